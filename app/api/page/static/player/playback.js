// The picture and sound, and the state that the player's parts share.

/** @import { VideoStatus } from "../answers.d.ts" */
import { address, sleep } from "../core/api.js";
import { h } from "../core/elements.js";
import { local, redraw } from "../core/store.js";
import { isUnderWay } from "../parts/videos.js";
import { div, messageOf, notice, quiet } from "../parts/widgets.js";
import { playConverted } from "./conversion.js";

/**
 * @typedef {object} Playback
 * @property {number} timeS
 * @property {number} scrolledAt When the user last moved in the transcript.
 * @property {{anchor: number, head: number, isDragged?: boolean} | null} selection Words, by their numbers.
 * @property {import("./tools.js").Task | null} task
 */

/**
 * @typedef {object} Loading
 * @property {number | null} untilS Of a recording that is still growing.
 * @property {number} fromS
 * @property {number} reachedS
 * @property {boolean} isPaused
 * @property {number} way In WAYS.
 * @property {number} attempt
 * @property {number | null} failedAtS
 * @property {boolean} isCut
 * @property {boolean} isSoundOnly
 * @property {string} reason Why this way is being tried.
 */

const WAYS = ["file with a picture", "converted", "file", "sound"]; // Each is tried if the one before fails.
const UNTRIED = { isPaused: false, failedAtS: null, isCut: false, isSoundOnly: false, reason: "" };
const RETRY_MS = 2000;
const LEAD_S = 0.2; // So that the first sound of the word is not clipped.
/** @type {number | null} A place past what a live video's player has. */
let awaitedS = null;

/** @type {(id: string, startS: number) => Playback} */
export const playback = (id, startS) =>
  local(`playback ${id}`, { timeS: startS, scrolledAt: -Infinity, selection: null, task: null }).value;

const media = () => document.querySelector("video");

export const pause = () => media()?.pause();

export function togglePlaying() {
  if (media()?.paused) media()?.play().catch(() => {});
  else media()?.pause();
}

/** @param {number} timeS */
export function playFrom(timeS) {
  const element = media();
  if (!element) return;
  awaitedS = timeS >= element.duration ? timeS : null;
  redraw();
  element.currentTime = timeS;
  element.play().catch(() => {});
}

/**
 * A recording grows, and a file that is being played must not. So it is loaded again when more of it is wanted.
 * @type {(video: VideoStatus, startS: number, state: Playback) => Loading}
 */
function loadedPart(video, startS, state) {
  const recordedS = video.stream_id && isUnderWay(video) ? video.duration_s : null;
  /** @param {number} fromS */
  const from = (fromS) => ({ ...UNTRIED, way: video.has_thumbnail ? 0 : 2, untilS: recordedS, fromS, reachedS: fromS });
  const part = local(`loaded ${video.id} ${startS}`, { ...from(startS), attempt: 0 }).value;
  const hasMore = awaitedS !== null && recordedS !== null && recordedS > (part.untilS ?? 0);
  if (hasMore || (recordedS === null) !== (part.untilS === null)) {
    Object.assign(part, from(awaitedS ?? state.timeS), { attempt: part.attempt + 1 });
    awaitedS = null;
  }
  return part;
}

/**
 * An element's error does not tell a lost connection from a missing file, or from one that it cannot read.
 * @param {string} source
 * @returns {Promise<"stored" | "gone" | "unknown">}
 */
async function presenceOf(source) {
  /** @type {RequestInit} */
  const request = { headers: { Range: "bytes=0-0" }, redirect: "manual", cache: "no-store" };
  const response = await fetch(source, request).catch(() => null);
  if (response?.ok) return "stored";
  return response?.type === "opaqueredirect" || [404, 410].includes(response?.status ?? 0) ? "gone" : "unknown";
}

/** @type {(video: VideoStatus, startS: number, state: Playback) => Child} */
export function screen(video, startS, state) {
  const { id: video_id, has_thumbnail, duration_s } = video;
  if (duration_s === null) return null;
  const loading = loadedPart(video, startS, state);
  const { untilS, attempt, isSoundOnly } = loading;
  const way = WAYS[loading.way];
  if (!way) return div("screen", notice("warning", loading.reason));
  const source = address("GET /v1/videos/{video_id}/media", { video_id, audio: way === "sound", until_s: untilS });
  const fromS = Math.max(0, loading.fromS - LEAD_S);

  /** @param {Partial<Loading>} changes */
  function reload(changes) {
    if (loading.attempt !== attempt) return;
    const isPaused = media()?.played.length ? media()?.paused : loading.isPaused;
    const again = { attempt: attempt + 1, fromS: loading.reachedS, isPaused, isCut: false, isSoundOnly: false };
    Object.assign(loading, again, changes);
    redraw();
  }

  const tryNextWay = (reason = loading.reason) => reload({ way: loading.way + 1, failedAtS: null, reason });

  /** @param {boolean} isCut */
  function onConnection(isCut) {
    loading.isCut = isCut;
    redraw();
  }

  /** @type {(event: Event, element: Target) => Promise<void>} */
  async function onerror(_, element) {
    if (way === "converted") return tryNextWay("This browser cannot show its picture.");
    let presence;
    while ((presence = await presenceOf(source)) === "unknown" && element.isConnected) {
      onConnection(true);
      await sleep(RETRY_MS);
    }
    if (presence === "gone") return tryNextWay("The media is no longer stored here. The transcript is.");
    const failsAgain = !loading.isCut && loading.failedAtS !== null &&
      Math.abs(loading.reachedS - loading.failedAtS) < 2;
    if (failsAgain) tryNextWay(way === "sound" ? "This browser cannot play it." : undefined);
    else reload({ failedAtS: loading.reachedS });
  }

  /** @type {(event: Event, element: Target) => void} */
  function onloadedmetadata(_, element) {
    if (way === "file with a picture" && !element.videoWidth) tryNextWay();
    else loading.isSoundOnly = !element.videoWidth;
  }

  /** @param {HTMLVideoElement | null} element */
  function convert(element) {
    if (!element || element.src) return;
    playConverted(element, { video_id, durationS: duration_s ?? 0, fromS }, onConnection)
      .catch((error) => tryNextWay(messageOf(error)));
  }

  return div(
    "screen",
    h("video", {
      key: attempt,
      class: !has_thumbnail && "sound",
      controls: true,
      autoplay: !loading.isPaused,
      playsinline: true,
      ...way === "converted" ? { ref: convert } : { src: `${source}#t=${fromS.toFixed(2)}` },
      poster: has_thumbnail && address("GET /v1/videos/{video_id}/thumbnail", { video_id }),
      onended: (_, element) => (awaitedS ??= untilS === null ? null : element.duration),
      onerror,
      onloadedmetadata,
      ontimeupdate: (_, element) => element.readyState > 0 && (state.timeS = loading.reachedS = element.currentTime),
    }),
    loading.isCut && notice("warning", "The media cannot be reached. Trying again…"),
    isSoundOnly && quiet(untilS === null ? `Sound only. ${loading.reason}` : "Sound only while it is live."),
  );
}
