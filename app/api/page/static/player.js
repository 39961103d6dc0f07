/** @import { Transcript, Video, VideoState } from "./answers.js" */
import { finalStatus } from "./add.js";
import * as api from "./api.js";
import { errorNotice, fill, h, notice, outward } from "./dom.js";
import { facts } from "./format.js";
import { followingTranscript } from "./transcript.js";

const LEAD_S = 0.2; // So that the first sound of the word is not clipped.
/** @type {VideoState[]} */
const GONE_STATES = ["withdrawn", "removing", "removed"];
/** @type {{key: string, dialog: HTMLDialogElement} | null} */
let open = null;

/**
 * @param {string | undefined} id Without one, the player only closes.
 * @param {number} startS
 * @param {string | undefined} query
 * @param {() => void} onClose Called only when the user closes it.
 */
export function showPlayer(id, startS, query, onClose) {
  const key = `${id} ${startS}`;
  if (open?.key === key) return;
  closePlayer();
  if (!id) return;
  const heading = h("div");
  const body = h("div", { class: "stage" });
  const dialog = h("dialog", { class: "player", "aria-label": "Player" });
  dialog.addEventListener("close", () => {
    if (open?.dialog === dialog) onClose();
  });
  const closeButton = h("button", { onclick: () => dialog.close() }, "Close");
  fill(dialog, h("div", { class: "bar" }, heading, closeButton), body);
  open = { key, dialog };
  document.body.append(dialog);
  dialog.showModal();
  load(id, startS, query, heading, body).catch((error) => fill(body, errorNotice(error)));
}

function closePlayer() {
  const dialog = open?.dialog;
  open = null;
  dialog?.close();
  dialog?.remove();
}

/**
 * @param {string} id
 * @param {number} startS
 * @param {string | undefined} query
 * @param {HTMLElement} heading
 * @param {HTMLElement} body
 */
async function load(id, startS, query, heading, body) {
  const video = await api.video(id);
  fill(heading, h("h2", { dir: "auto" }, video.title), h("p", { class: "quiet" }, video.accepted_at && facts(video)));
  if (GONE_STATES.includes(video.state)) {
    fill(body, notice("error", video.reason ?? "This video was removed."));
    return;
  }
  const finding = query ? api.moments(id, query) : { moments: [] };
  const [transcript, { moments }] = await Promise.all([api.transcript(id), finding]);
  if (!body.isConnected) return;
  const media = mediaElement(video, startS);
  const reload = () => load(id, media.currentTime, query, heading, body);
  const screen = h("div", {}, media, linksRow(video, transcript), ownTranscript(video, transcript, reload));
  const words = transcript.words.length
    ? followingTranscript(transcript.words, moments, media, startS)
    : h("p", { class: "empty" }, video.reason);
  fill(body, screen, words);
}

/**
 * @param {Video} video
 * @param {Transcript} transcript
 */
function linksRow(video, transcript) {
  const source = video.page_url && outward(video.page_url, "Open at the source");
  const downloads = ["txt", "srt", "vtt"].map((format) => {
    const href = api.transcriptAddress(video.id, format);
    return h("a", { href, download: `${video.id}.${format}` }, format.toUpperCase());
  });
  return h("p", { class: "row quiet" }, source, transcript.words.length > 0 && downloads, originOf(transcript));
}

/**
 * @param {Video} video
 * @param {Transcript} transcript
 * @param {() => Promise<void>} reload
 */
function ownTranscript(video, transcript, reload) {
  const status = h("div", { "aria-live": "polite" });
  const picker = h("input", { type: "file", accept: ".srt,.vtt,.json", hidden: true, onchange: supply });

  function supply() {
    const file = picker.files?.[0];
    if (file) follow(api.supplyTranscript(video.id, file));
  }

  /** @param {Promise<Video>} change */
  async function follow(change) {
    fill(status, h("p", { class: "quiet" }, "Changing the transcript…"));
    try {
      await change;
      await finalStatus(video.id, () => {});
      await reload();
    } catch (error) {
      picker.value = "";
      fill(status, errorNotice(error));
    }
  }

  const choose = h("button", { class: "plain", onclick: () => picker.click() }, "Use my transcript");
  const revert = h(
    "button",
    { class: "plain", onclick: () => follow(api.removeTranscript(video.id)) },
    "Use the model's",
  );
  return [h("p", { class: "row" }, choose, transcript.method === "supplied" && revert, picker), status];
}

/** @param {Transcript} transcript */
function originOf({ method, model }) {
  if (method === "supplied") return "From a supplied transcript";
  if (method === "captions") return "From the publisher's captions";
  return model ? `Heard by ${model}` : null;
}

/**
 * @param {Video} video
 * @param {number} startS
 */
function mediaElement(video, startS) {
  const fragment = `#t=${Math.max(0, startS - LEAD_S).toFixed(2)}`;
  const media = h("video", {
    controls: true,
    autoplay: true,
    playsinline: true,
    src: api.mediaAddress(video.id) + fragment,
    poster: video.has_thumbnail && api.thumbnailAddress(video.id),
    class: !video.has_thumbnail && "sound",
  });
  // The browser may lack the codec. The decoded sound always plays, for as long as it is kept.
  media.addEventListener("error", () => {
    if (!media.src.includes("audio=")) media.src = api.mediaAddress(video.id, { audio: "true" }) + fragment;
    else media.replaceWith(notice("warning", "The media is no longer stored here. The transcript is."));
  });
  return media;
}
