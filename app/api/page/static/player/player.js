/** @import { Span, VideoStatus, VideoTranscript } from "../answers.d.ts" */
import { closePlayer, playerLink } from "../core/address.js";
import { address, ask, call } from "../core/api.js";
import { h } from "../core/elements.js";
import { clock, facts } from "../core/format.js";
import { local, remote } from "../core/store.js";
import { dialog, filePicker } from "../parts/forms.js";
import {
  editDialog,
  isUnderWay,
  metadataLines,
  retryButton,
  showWhenDone,
  stopButton,
  tagLabels,
  videoBadges,
  WHY_IT_STAYS,
} from "../parts/videos.js";
import { action, button, div, fileLink, loaded, messageOf, notice, outward, p, quiet } from "../parts/widgets.js";
import { correctionList } from "./corrections.js";
import { historyList } from "./history.js";
import { playback, screen, togglePlaying } from "./playback.js";
import { noteList, toolbar } from "./tools.js";
import { speakerList, trackLists } from "./tracks.js";
import { transcriptPanel } from "./transcript.js";
import { untranscribedList } from "./untranscribed.js";

/** @type {Span[]} */
const NO_NOTES = [];
const TRACKS_AWAITED_MS = 120_000;

/** @type {(video_id: string, startS: number, q: string) => Child} */
export function player(video_id, startS, q) {
  const status = ask("GET /v1/videos/{video_id}", { video_id }, {
    everyMs: (video) => Boolean(video && (isUnderWay(video) || video.sound_check === "pending")) && 1500,
  });
  const video = status.value;
  const isEditing = local("editing in player", false);
  const isGone = ["withdrawn", "removing", "removed"].includes(video?.state ?? "");

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const target = /** @type {Element} */ (event.target);
    if (event.key !== " " || target.matches("input, textarea, select, button, summary, video")) return;
    event.preventDefault();
    togglePlaying();
  }

  const about = video && [
    h("h2", { dir: "auto" }, video.title),
    quiet(
      facts(video),
      tagLabels([...video.tags, ...metadataLines(video)]),
      videoBadges(video),
      " ",
      stopButton(video),
    ),
  ];
  const buttons = [video && !isGone && button("Edit", () => (isEditing.value = true)), button("Close", closePlayer)];
  const whole = dialog(
    "Player",
    closePlayer,
    { key: video_id, class: "player", onkeydown },
    // The focus starts here and not on a button, so that Space pauses.
    div("bar", h("div", { tabindex: -1, autofocus: true }, about), div("row", buttons)),
    loaded(
      status,
      (video) => isGone ? notice("error", video.reason ?? "This video was removed.") : stage(video, startS, q),
    ),
  );
  return [whole, video && isEditing.value && editDialog(video, isEditing.reset)];
}

/** @type {(video: VideoStatus, startS: number, q: string) => Child} */
function stage(video, startS, q) {
  const video_id = video.id;
  const state = playback(video_id, startS);
  const transcript = ask("GET /v1/videos/{video_id}/transcript", { video_id }, {
    version: video.sound_check === "pending", // A check moves its words, and may add some.
    everyMs: (known) => isUnderWay(video) && (known ? Boolean(video.stream_id) && 3000 : 1500),
  });
  const wasUnderWay = local(`was under way ${video_id}`, false);
  if (wasUnderWay.value && !isUnderWay(video) && (!transcript.value || video.stream_id)) transcript.reload();
  wasUnderWay.value = isUnderWay(video);
  const notes = ask("GET /v1/videos/{video_id}/tracks/notes", { video_id });
  // Tracks come after the words, so a video that is opened at once is looked at again for a while.
  const openedAt = local(`opened ${video_id}`, performance.now()).value;
  const everyMs = performance.now() - openedAt < TRACKS_AWAITED_MS && 5000;
  const tracks = ask("GET /v1/videos/{video_id}/tracks", { video_id }, { everyMs }).value?.tracks ?? {};
  const lacksSpeakers = Boolean(tracks.speakers && transcript.value?.words[0]?.speaker === null);
  if (lacksSpeakers) remote(`speakers ${video_id}`, null, () => transcript.reload(), 3000);
  const words = transcript.value?.words ?? [];
  const growing = { slot: `found ${video_id}`, version: video.live && words.length };
  const found = q && transcript.value ? ask("GET /v1/videos/{video_id}/moments", { video_id, q }, growing).value : null;
  const spans = notes.value?.spans ?? NO_NOTES;
  const whyNoWords = video.reason ?? (isUnderWay(video) ? "Its words will appear here." : "It has no words.");
  const absence = p("empty", whyNoWords, " ", retryButton(video));
  const hasNoWords = transcript.value ? !words.length : video.state !== "done" && transcript.error;
  return div(
    "stage",
    screen(video, startS, state),
    div(
      "words",
      hasNoWords ? absence : loaded(transcript, () => transcriptPanel(words, found?.moments, spans, state)),
      toolbar(video, transcript.value, state, notes.reload),
    ),
    div(
      "extras",
      video.deleted_at_source && notice("warning", WHY_IT_STAYS),
      !video.has_recording && attachment(video_id),
      recordingFacts(video),
      untranscribedList(video),
      links(video, transcript.value),
      speakerList(video_id, words),
      trackLists(video_id, tracks, state),
      noteList(video_id, spans, state, notes.reload),
      transcript.value && correctionList(video_id),
      historyList(video_id, [video.state, video.stage]),
    ),
  );
}

/** @param {string} video_id */
function attachment(video_id) {
  const state = local(`attaching ${video_id}`, { isBusy: false, refusal: "" });

  /** @param {File[]} files */
  async function attach([file]) {
    const body = new FormData();
    body.append("file", file, file.name);
    state.value = { isBusy: true, refusal: "" };
    try {
      await call("POST /v1/videos/{video_id}/recording", { video_id }, { body });
      await showWhenDone(video_id);
      state.reset();
    } catch (error) {
      state.value = { isBusy: false, refusal: messageOf(error) };
    }
  }

  const { isBusy, refusal } = state.value;
  return [
    p(
      "row quiet links",
      "This transcript has no recording.",
      isBusy ? "Attaching…" : filePicker("Attach its recording", {}, attach),
    ),
    refusal && notice("error", refusal),
  ];
}

/** @param {VideoStatus} video */
function recordingFacts({ gaps, follows, followed_by }) {
  const missed = gaps.map(({ start_s, end_s }) => `${clock(start_s)} to ${clock(end_s)}`).join(", ");
  return [
    missed && notice("warning", `Not recorded: ${missed}.`),
    (follows || followed_by) &&
    p(
      "row links",
      follows && playerLink(follows, 0, {}, "Earlier in this stream"),
      followed_by && playerLink(followed_by, 0, {}, "Later in this stream"),
    ),
  ];
}

/** @type {(video: VideoStatus, transcript: VideoTranscript | undefined) => Child} */
function links({ id: video_id, page_url, has_recording }, transcript) {
  const downloads = ["txt", "srt", "vtt"].map((format) =>
    fileLink(address("GET /v1/videos/{video_id}/transcript", { video_id, format }), format.toUpperCase())
  );
  const refusal = local(`transcript refusal ${video_id}`, "");

  /** @param {File[]} files */
  async function supply([body]) {
    refusal.reset();
    try {
      await call("PUT /v1/videos/{video_id}/transcript", { video_id }, { body });
      await showWhenDone(video_id);
    } catch (error) {
      refusal.value = messageOf(error);
    }
  }

  async function revert() {
    if (!confirm("Go back to what the model hears?")) return;
    await call("DELETE /v1/videos/{video_id}/transcript", { video_id });
    await showWhenDone(video_id);
  }

  return [
    p(
      "row quiet links",
      page_url && outward(page_url, "Open at the source"),
      Boolean(transcript?.words.length) && downloads,
      transcript && originOf(transcript),
    ),
    p(
      "row links",
      filePicker("Use my transcript", { accept: ".srt,.vtt,.sbv,.ttml,.dfxp,.xml,.ass,.ssa,.json3,.json" }, supply),
      has_recording && transcript?.method === "supplied" && action("Use the model's", revert),
    ),
    refusal.value && notice("error", refusal.value),
  ];
}

/** @param {VideoTranscript} transcript */
function originOf({ method, model }) {
  if (method === "supplied") return "From a supplied transcript";
  if (method === "captions") return "From the publisher's captions";
  return model ? `Heard by ${model}` : null;
}
