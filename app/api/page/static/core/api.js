// Calls to the API, by the names in its reference. One that lacks a key or is told to wait goes on once it can.

/** @import { Calls } from "../answers.d.ts" */
/** @import { Every } from "./store.js" */
import { askForKey } from "./key.js";
import { refresh, remote } from "./store.js";
import { toast } from "./toast.js";

/** @typedef {string | number | boolean | string[] | null | undefined} Value */
/** @typedef {Record<string, Value>} Params */
/** @typedef {{status: number, body: unknown, header: (name: string) => string | null}} Reply */
/** @template {keyof Calls} Name @typedef {Partial<Record<Calls[Name]["names"], Value>>} ParamsOf */

export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const UNREACHABLE = "saidwhen cannot be reached. Is it still running?";

/** @typedef {{detail?: string, position?: number, errors?: Record<string, string>, banned?: string}} Details */

/** @type {Record<string, string>} The API's fields, as the page names them. */
const FIELDS = {
  published_at: "date",
  add_tags: "tags",
  remove_tags: "tags",
  webhook_url: "webhook",
  url: "address",
  start_s: "start",
  end_s: "end",
  min_duration_s: "length",
  max_duration_s: "length",
  q: "query",
  text: "text",
};

/** What went wrong, in words for the user. */
export class Problem extends Error {
  /**
   * @param {string} message
   * @param {number} [status] 0 when there was no answer.
   * @param {Details} [details] `position` is in a query, and `banned` is a video's ID.
   */
  constructor(message, status = 0, details = {}) {
    super(message);
    this.status = status;
    this.details = details;
  }
}

/**
 * The API writes for programmers.
 * @param {Details} details
 */
function inWords({ detail = UNREACHABLE, errors, banned }) {
  if (banned) return "This video was removed, and is banned from being added again.";
  /** @param {string} text */
  const plain = (text) => text.replace(/`(\w+)`/g, (whole, name) => FIELDS[name] ? `the ${FIELDS[name]}` : whole);
  const sentences = Object.entries(errors ?? {}).map(([name, text]) => {
    const advice = name ? `Check the ${FIELDS[name] ?? name.replaceAll("_", " ")}: ` : "";
    return advice + text.replace(/\.?$/, ".");
  });
  const text = sentences.join(" ") || detail;
  return plain(text).replace(/^the /, "The ");
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Empty parameters are left out. The number 0 is not empty.
 * @type {<Name extends keyof Calls>(name: Name, params?: ParamsOf<Name>) => string}
 */
export function address(name, params) {
  let path = name.slice(name.indexOf("/") + 1);
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(/** @type {Params} */ (params ?? {}))) {
    if (path.includes(`{${key}}`)) path = path.replace(`{${key}}`, encodeURIComponent(String(value)));
    else if (Array.isArray(value)) value.forEach((one) => query.append(key, one));
    else if (value || value === 0) query.set(key, String(value));
  }
  return query.size ? `${path}?${query}` : path;
}

/**
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {ParamsOf<Name>} [params]
 * @param {{body?: Calls[Name]["body"] | Blob | FormData, signal?: AbortSignal, isAsync?: boolean}} [options]
 * @returns {Promise<Calls[Name]["answer"]>}
 */
export async function call(name, params, { body, signal, isAsync } = {}) {
  /** @type {RequestInit} */
  const request = { method: name.split(" ")[0], signal };
  if (body instanceof Blob || body instanceof FormData) request.body = body;
  else if (body) {
    const headers = { "Content-Type": "application/json", ...isAsync && { Prefer: "respond-async" } };
    Object.assign(request, { headers, body: JSON.stringify(body) });
  }
  const reply = await answered(() => fetched(address(name, params), request), signal);
  return /** @type {Calls[Name]["answer"]} */ (reply.body);
}

/**
 * An answer to draw. While other parameters load, the last answer of the same `slot` stays: by default, of the same path.
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {ParamsOf<Name>} [params]
 * @param {{everyMs?: Every<Calls[Name]["answer"]>, version?: unknown, slot?: string}} [options] Another `version` loads it again.
 */
export function ask(name, params, { everyMs, version, slot = address(name, params).split("?")[0] } = {}) {
  return remote(slot, [params, version], (signal) => call(name, params, { signal }), everyMs);
}

/** @type {typeof call} It ends once everything on the screen has been loaded again. */
export async function callAndRefresh(name, params, options) {
  const answer = await call(name, params, options);
  await refresh();
  return answer;
}

/**
 * For a file that takes a while to make, so that the wait and any refusal can be shown.
 * @param {string} url
 */
export async function download(url) {
  const { body, header } = await answered(() => fetched(url, {}));
  const [, plain = "", encoded] = /"(.*)"(?:; filename\*=UTF-8''(.*))?/.exec(header("Content-Disposition") ?? "") ?? [];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(/** @type {Blob} */ (body));
  link.download = encoded ? decodeURIComponent(encoded) : plain;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * fetch cannot report how much of a body has been sent.
 * @param {FormData} form
 * @param {(share: number) => void} onProgress
 */
export async function upload(form, onProgress) {
  /** @returns {Promise<Reply>} */
  const send = () =>
    new Promise((resolve) => {
      const request = new XMLHttpRequest();
      const header = request.getResponseHeader.bind(request);
      request.open("POST", address("POST /v1/videos"));
      request.responseType = "json";
      request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
      request.onloadend = () => resolve({ status: request.status, body: request.response, header });
      request.send(form);
    });
  return /** @type {Calls["POST /v1/videos"]["answer"]} */ ((await answered(send)).body);
}

/** @type {(url: string, request: RequestInit) => Promise<Reply>} */
async function fetched(url, request) {
  try {
    const response = await fetch(url, { ...request, cache: "no-store" }); // Or Back would need no key.
    const { status, headers } = response;
    const body = await (headers.get("Content-Type")?.includes("json") ? response.json() : response.blob());
    return { status, body, header: (name) => headers.get(name) };
  } catch {
    return { status: 0, body: null, header: () => null };
  }
}

/** @type {(send: () => Promise<Reply>, signal?: AbortSignal) => Promise<Reply>} */
async function answered(send, signal) {
  while (true) {
    const reply = await send();
    signal?.throwIfAborted();
    if (reply.status >= 200 && reply.status < 300) return reply;
    const details = /** @type {Details} */ (reply.body ?? {});
    const problem = new Problem(inWords(details), reply.status, details);
    const needsAnotherKey = reply.status === 401 || (reply.status === 403 && /\brole\b/.test(problem.message));
    if (reply.status === 429) {
      const waitS = Number(reply.header("Retry-After")) || 2;
      toast(`${problem.message} Going on in ${waitS} s.`);
      await sleep(waitS * 1000);
    } else if (!needsAnotherKey || !await askForKey(reply.status === 401 ? null : problem.message)) throw problem;
  }
}
