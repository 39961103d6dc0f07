// The picture and sound, and the state that the player's parts share.

/** @import { VideoStatus } from "../answers.d.ts" */
import { address } from "../core/api.js";
import { h } from "../core/elements.js";
import { local, redraw } from "../core/store.js";
import { isUnderWay } from "../parts/videos.js";
import { div, notice } from "../parts/widgets.js";

/**
 * @typedef {object} Playback
 * @property {number} timeS
 * @property {number} failures
 * @property {number} scrolledAt When the user last moved in the transcript.
 * @property {{anchor: number, head: number, isDragged?: boolean} | null} selection Words, by their numbers.
 * @property {import("./tools.js").Task | null} task
 */

const LEAD_S = 0.2; // So that the first sound of the word is not clipped.
/** @type {number | null} A place past what a live video's player has. */
let awaitedS = null;

/** @type {(id: string, startS: number) => Playback} */
export const playback = (id, startS) =>
  local(`playback ${id}`, { timeS: startS, failures: 0, scrolledAt: -Infinity, selection: null, task: null }).value;

const media = () => document.querySelector("video");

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
 * @type {(video: VideoStatus, startS: number, state: Playback) => {untilS: number | null, fromS: number}}
 */
function loadedPart(video, startS, state) {
  const recordedS = video.stream_id && isUnderWay(video) ? video.duration_s : null;
  const part = local(`loaded ${video.id} ${startS}`, { untilS: recordedS, fromS: startS }).value;
  const hasMore = awaitedS !== null && recordedS !== null && recordedS > (part.untilS ?? 0);
  if (hasMore || (recordedS === null) !== (part.untilS === null)) {
    Object.assign(part, { untilS: recordedS, fromS: awaitedS ?? state.timeS });
    state.failures = 0;
    awaitedS = null;
  }
  return part;
}

/** @type {(video: VideoStatus, startS: number, state: Playback) => Child} */
export function screen(video, startS, state) {
  const { id: video_id, has_thumbnail, duration_s } = video;
  if (duration_s === null) return null;
  const { untilS, fromS } = loadedPart(video, startS, state);
  if (state.failures > 1) {
    return div("screen", notice("warning", "The media is no longer stored here. The transcript is."));
  }
  // A browser reports a picture or a container that it cannot read, and the sound alone always plays.
  const source = address("GET /v1/videos/{video_id}/media", { video_id, audio: state.failures > 0, until_s: untilS });
  return h("video", {
    class: has_thumbnail ? "screen" : "screen sound",
    controls: true,
    autoplay: true,
    playsinline: true,
    src: `${source}#t=${Math.max(0, fromS - LEAD_S).toFixed(2)}`,
    poster: has_thumbnail && address("GET /v1/videos/{video_id}/thumbnail", { video_id }),
    onended: (_, element) => (awaitedS ??= untilS === null ? null : element.duration),
    onerror: () => state.failures++,
    ontimeupdate: (_, element) => (state.timeS = element.currentTime),
  });
}
