/** @import { Accepted, Video, VideoState } from "./answers.js" */
import * as api from "./api.js";
import { field, fill, form, h, messageOf } from "./dom.js";
import { sleep } from "./http.js";
import { link } from "./state.js";

// A stage that is not here shows its own name, and leaves the bar where it is.
const STAGE_LABELS = new Map([
  ["fetch", "Fetching"],
  ["detect-language", "Listening for speech"],
  ["transcribe", "Transcribing"],
  ["enrich", "Finishing"],
  ["index", "Indexing"],
]);
/** @type {VideoState[]} */
const FINAL_STATES = ["done", "failed", "withdrawn", "removing", "removed"];
const TRANSCRIPT_ENDING = /(\.[a-z]{2}(-\w+)?)?\.(srt|vtt|json)$/i;
const LONE_TRANSCRIPT = "Add a transcript together with a recording of the same name, or from that video's player.";
const POLL_EVERY_MS = 600;
// It outlives the view, so that progress is still there after a look at the results.
const jobs = h("div", { "aria-live": "polite" });

export function addView() {
  const picker = h("input", { type: "file", multiple: true });
  picker.addEventListener("change", () => sendFiles(picker.files ?? []));
  const addressLabel = "Or paste the address of a file, a stream or a watch page";
  const addressField = field(addressLabel, { name: "url", type: "url", required: true });
  return h(
    "section",
    { class: "narrow" },
    h("h1", {}, "Add a video"),
    h("label", { class: "dropzone" }, "Drop video or audio files anywhere on this page, or choose them", picker),
    h("p", { class: "quiet" }, "Include an SRT or VTT file of the same name to use it as the transcript."),
    form({ class: "row" }, sendAddress, addressField, h("button", { class: "primary" }, "Add")),
    jobs,
  );
}

/**
 * @param {Record<string, string>} fields
 * @param {HTMLFormElement} element
 */
async function sendAddress({ url }, element) {
  const accepted = await api.addVideo(url);
  element.reset();
  follow(url, () => Promise.resolve(accepted));
}

/** @param {Iterable<File>} files */
export function sendFiles(files) {
  const transcripts = [...files].filter((file) => TRANSCRIPT_ENDING.test(file.name));
  const recordings = [...files].filter((file) => !transcripts.includes(file));
  const unused = new Set(transcripts);
  for (const file of recordings) {
    const stem = file.name.replace(/\.[^.]*$/, "");
    const isOnlyPair = recordings.length === 1 && transcripts.length === 1;
    const transcript = transcripts.find(({ name }) => isOnlyPair || name.replace(TRANSCRIPT_ENDING, "") === stem);
    if (transcript) unused.delete(transcript);
    follow(file.name, (onProgress) => api.upload(file, transcript, onProgress));
  }
  for (const { name } of unused) follow(name, () => Promise.reject(new Error(LONE_TRANSCRIPT)));
}

/**
 * @param {string} name
 * @param {(onProgress: (share: number) => void) => Promise<Accepted>} send
 */
async function follow(name, send) {
  const title = h("h2", {}, name);
  const status = h("p", { class: "quiet" }, "Sending");
  // Sending is the first step.
  const bar = h("progress", { max: 1 + STAGE_LABELS.size, value: 0, "aria-label": "Progress" });
  jobs.prepend(h("article", { class: "job" }, title, bar, status));

  /** @param {string} text */
  function say(text) {
    // A screen reader would read out the same text again.
    if (status.textContent !== text) fill(status, text);
  }

  /** @param {Partial<Video>} video */
  function showProgress({ state, stage, reason }) {
    const step = [...STAGE_LABELS.keys()].indexOf(stage ?? "");
    if (step >= 0) bar.value = 1 + step;
    const activity = state === "queued" ? "Queued" : stageLabel(stage);
    say(`${activity}. ${reason ?? ""}`);
  }

  try {
    const accepted = await send((share) => (bar.value = share));
    bar.value = 1;
    showProgress(accepted);
    const video = await finalStatus(accepted.id, showProgress);
    if (video.state !== "done") throw new Error(video.reason ?? "It was removed.");
    bar.value = bar.max;
    fill(title, link({ view: "add", video: video.id }, {}, video.title));
    say(video.reason ?? "Searchable now.");
  } catch (error) {
    bar.remove();
    status.className = "notice error";
    say(messageOf(error));
  }
}

/** @param {string | null | undefined} stage */
function stageLabel(stage) {
  if (!stage) return "Checking";
  return STAGE_LABELS.get(stage) ?? stage;
}

/**
 * A call that fails is only tried again, since the video goes on without the page.
 * @param {string} id
 * @param {(video: Video) => void} onProgress
 */
export async function finalStatus(id, onProgress) {
  while (true) {
    await sleep(POLL_EVERY_MS);
    const video = await api.video(id).catch(() => null);
    if (!video) continue;
    if (FINAL_STATES.includes(video.state)) return video;
    onProgress(video);
  }
}
