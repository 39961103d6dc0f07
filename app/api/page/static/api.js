// Each call that the page makes, with the type of its answer.

/** @import { Accepted, Alert, Moment, Operation, Results, Source, Status } from "./answers.js" */
/** @import { Timeline, Transcript, Video } from "./answers.js" */
/** @import { Params } from "./http.js" */
import { address, call, Problem } from "./http.js";

const FILTERS = ["since", "until", "min_duration_s", "max_duration_s", "state", "language", "source", "channel"];
const SEARCH_PARAMS = ["q", ...FILTERS, "sort", "limit", "cursor", "collapse"];
const TIMELINE_PARAMS = ["q", ...FILTERS, "interval"];
const EXPORT_PARAMS = ["q", ...FILTERS, "format"];

/**
 * The API refuses parameters that it does not know, and the page's address may hold anything.
 * @param {string[]} names
 * @param {Params} params
 */
const only = (names, params) => Object.fromEntries(names.map((name) => [name, params[name]]));

/** @param {string} id */
const videoPath = (id) => `videos/${encodeURIComponent(id)}`;

/** @type {(params: Params, signal: AbortSignal) => Promise<Results>} */
export const search = (params, signal) => call("GET", "search", { params: only(SEARCH_PARAMS, params), signal });

/** @type {(params: Params, signal: AbortSignal) => Promise<Timeline>} */
export const timeline = (params, signal) => call("GET", "timeline", { params: only(TIMELINE_PARAMS, params), signal });

/** @type {(params: Params, format: "csv" | "jsonl") => string} */
export const exportAddress = (params, format) => address("export", only(EXPORT_PARAMS, { ...params, format }));

/** @type {(id: string) => Promise<Video>} */
export const video = (id) => call("GET", videoPath(id));

/** @type {(id: string) => Promise<Transcript>} */
export const transcript = (id) => call("GET", `${videoPath(id)}/transcript`);

/** @type {(id: string, file: File) => Promise<Video>} */
export const supplyTranscript = (id, file) => call("PUT", `${videoPath(id)}/transcript`, { body: file });

/** @type {(id: string) => Promise<Video>} */
export const removeTranscript = (id) => call("DELETE", `${videoPath(id)}/transcript`);

/** @type {(id: string, q: string | undefined) => Promise<{moments: Moment[]}>} */
export const moments = (id, q) => call("GET", `${videoPath(id)}/moments`, { params: { q } });

/** @type {(id: string, format: string) => string} */
export const transcriptAddress = (id, format) => address(`${videoPath(id)}/transcript`, { format });

/** @type {(id: string) => string} */
export const thumbnailAddress = (id) => address(`${videoPath(id)}/thumbnail`);

/** @type {(id: string, params?: {audio?: "true"}) => string} */
export const mediaAddress = (id, params) => address(`${videoPath(id)}/media`, params);

/** @type {(url: string) => Promise<Accepted>} */
export const addVideo = (url) => call("POST", "videos", { body: { url } });

/**
 * Asks for room first, because a browser shows a refusal only once it has sent the whole file.
 * @param {File} file
 * @param {File | undefined} transcript
 * @param {(share: number) => void} onProgress
 * @returns {Promise<Accepted>}
 */
export async function upload(file, transcript, onProgress) {
  await call("GET", "uploads/room", { params: { size_bytes: file.size } });
  const body = new FormData();
  body.append("file", file);
  if (transcript) body.append("transcript", transcript);
  return new Promise((resolve, reject) => {
    // fetch cannot report how much of a body has been sent.
    const request = new XMLHttpRequest();
    request.open("POST", address("videos"));
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () => {
      if (request.status === 202) resolve(request.response);
      else reject(new Problem(request.status, request.response));
    };
    request.send(body);
  });
}

/** @type {(signal: AbortSignal) => Promise<{sources: Source[]}>} */
export const sources = (signal) => call("GET", "sources", { signal });

/** @type {(url: string) => Promise<Source>} */
export const addSource = (url) => call("POST", "sources", { body: { url } });

/** @type {(id: string, change: {paused?: boolean, vocabulary?: string[]}) => Promise<Source>} */
export const changeSource = (id, change) => call("PATCH", `sources/${id}`, { body: change });

/** @type {(id: string) => Promise<unknown>} */
export const removeSource = (id) => call("DELETE", `sources/${id}`);

/** @type {(signal: AbortSignal) => Promise<{alerts: Alert[]}>} */
export const alerts = (signal) => call("GET", "alerts", { signal });

/** @type {(alert: {query: string, name: string, webhook_url: string}) => Promise<Alert & {secret: string}>} */
export const addAlert = (alert) => call("POST", "alerts", { body: alert });

/** @type {(id: string) => Promise<unknown>} */
export const removeAlert = (id) => call("DELETE", `alerts/${id}`);

/** @type {(signal: AbortSignal) => Promise<Status>} */
export const status = (signal) => call("GET", "status", { signal });

/** @type {(signal: AbortSignal) => Promise<{operations: Operation[]}>} */
export const operations = (signal) => call("GET", "operations", { signal });

/** @type {(id: string) => Promise<unknown>} */
export const cancelOperation = (id) => call("DELETE", `operations/${encodeURIComponent(id)}`);
