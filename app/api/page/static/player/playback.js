// The picture and sound, and the state that the player's parts share.

/** @import { VideoStatus } from "../answers.d.ts" */
/** @import { Child } from "../core/dom.js" */
import { address } from "../core/api.js";
import { h } from "../core/dom.js";
import { local } from "../core/store.js";
import { notice } from "../parts/widgets.js";

/**
 * @typedef {object} Playback
 * @property {number} timeS
 * @property {number} failures
 * @property {{anchor: number, head: number, isDragged?: boolean} | null} selection Words, by their numbers.
 * @property {import("./tools.js").Task | null} task
 */

const LEAD_S = 0.2; // So that the first sound of the word is not clipped.

/** @type {(id: string, startS: number) => Playback} */
export const playback = (id, startS) =>
  local(`playback ${id}`, { timeS: startS, failures: 0, selection: null, task: null }).value;

const media = () => document.querySelector("video");

export function togglePlaying() {
  if (media()?.paused) media()?.play().catch(() => {});
  else media()?.pause();
}

/** @param {number} timeS */
export function playFrom(timeS) {
  const element = media();
  if (!element) return;
  element.currentTime = timeS;
  element.play().catch(() => {});
}

/** @type {(video: VideoStatus, startS: number, state: Playback) => Child} */
export function screen({ id: video_id, has_thumbnail, duration_s }, startS, state) {
  if (duration_s === null) return null;
  if (state.failures > 1) {
    return h("div", { class: "screen" }, notice("warning", "The media is no longer stored here. The transcript is."));
  }
  // A browser reports a picture or a container that it cannot read, and the sound alone always plays.
  const source = address("GET /v1/videos/{video_id}/media", { video_id, audio: state.failures > 0 });
  return h("video", {
    class: has_thumbnail ? "screen" : "screen sound",
    controls: true,
    autoplay: true,
    playsinline: true,
    src: `${source}#t=${Math.max(0, startS - LEAD_S).toFixed(2)}`,
    poster: has_thumbnail && address("GET /v1/videos/{video_id}/thumbnail", { video_id }),
    onerror: () => state.failures++,
    ontimeupdate: (_, element) => (state.timeS = element.currentTime),
  });
}
