/** @import { ProblemDetails } from "./answers.js" */

/** @typedef {Record<string, string | number | null | undefined>} Params */

export class Problem extends Error {
  /**
   * @param {number} status 0 when there was no answer.
   * @param {ProblemDetails | null} [body]
   */
  constructor(status, body) {
    super(body?.detail ?? "saidwhen cannot be reached. Is it still running?");
    this.status = status;
    this.position = body?.position;
  }
}

/**
 * Empty parameters are left out. The number 0 is not empty.
 * @param {string} path
 * @param {Params} [params]
 */
export function address(path, params = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value || value === 0) query.set(name, String(value));
  }
  return query.size ? `v1/${path}?${query}` : `v1/${path}`;
}

/**
 * The answer is untyped, so views go through api.js, which gives each call its type.
 * @param {"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} path
 * @param {{params?: Params, body?: object, signal?: AbortSignal}} [options]
 */
export async function call(method, path, { params, body, signal } = {}) {
  /** @type {RequestInit} */
  const request = { method, signal };
  if (body instanceof File) request.body = body;
  else if (body) {
    request.headers = { "Content-Type": "application/json" };
    request.body = JSON.stringify(body);
  }
  let response;
  try {
    response = await fetch(address(path, params), request);
  } catch (error) {
    throw signal?.aborted ? error : new Problem(0);
  }
  const answer = await response.json().catch(() => null);
  signal?.throwIfAborted();
  if (response.status === 401) dispatchEvent(new Event("needs-key"));
  if (!response.ok) throw new Problem(response.status, answer);
  return answer;
}

/** @param {string} key */
export function useKey(key) {
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `saidwhen_key=${encodeURIComponent(key.trim())}; SameSite=Strict${secure}`;
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Runs `refresh` now and then every few seconds, until the view is left.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} refresh
 * @param {(error: unknown) => void} onError
 */
export async function keepFresh(signal, refresh, onError) {
  while (!signal.aborted) {
    try {
      await refresh();
    } catch (error) {
      if (!signal.aborted) onError(error);
    }
    await sleep(3000);
  }
}
