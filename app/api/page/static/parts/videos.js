// What several views show of a video, and do to it.

/** @import { Edit, VideoStatus } from "../answers.d.ts" */
import { current, link, playerLink } from "../core/address.js";
import { call, callAndRefresh, Problem, sleep, TIME_ZONE } from "../core/api.js";
import { h } from "../core/elements.js";
import { clock, counted, isoDate, span } from "../core/format.js";
import { refresh } from "../core/store.js";
import { toast } from "../core/toast.js";
import { STATES } from "./filters.js";
import { field, formDialog, textArea } from "./forms.js";
import { action, badge, quiet } from "./widgets.js";

/** @type {Record<string, string>} A stage that is not here shows its own name. */
export const STAGE_LABELS = {
  "fetch": "Fetching",
  "detect-language": "Listening for speech",
  "transcribe": "Transcribing",
  "enrich": "Finishing",
  "index": "Indexing",
};
export const WHY_IT_STAYS =
  "Its publisher deleted it. It stays here because someone kept it, noted it, corrected it or gave it a track.";
const METADATA_LABEL = "Metadata, a line each, as in ticker: MMM";
const DATE_LABEL = "Date, as in 2014-05-06, 2014-05 or 2014";

/** @param {{state: VideoStatus["state"]}} video */
export const isUnderWay = ({ state }) => ["queued", "processing", "retrying"].includes(state);

/** @param {{state: VideoStatus["state"], stage?: string | null, live?: boolean}} video */
export function stateName({ state, stage, live }) {
  if (live) return "Live";
  return state === "processing" && stage ? STAGE_LABELS[stage] ?? stage : STATES[state] ?? "Removed";
}

/** @param {VideoStatus} video */
export function stateBadge(video) {
  const tones = /** @type {const} */ ({ done: "good", failed: "error", retrying: "warning" });
  if (video.live) return badge("error", "● Live");
  return badge(tones[/** @type {keyof typeof tones} */ (video.state)] ?? "", stateName(video));
}

/** @param {VideoStatus} video */
export function videoBadges(video) {
  const { state, doubtful, untranscribed_s, estimated_times } = video;
  const length = span(Math.max(1, untranscribed_s));
  const badges = [
    state !== "done" && stateBadge(video),
    video.deleted_at_source && badge("warning", "Deleted at its source", WHY_IT_STAYS),
    doubtful && badge("warning", "Doubtful transcript", "Words may be wrong or missing. Listen before you quote it."),
    untranscribed_s > 0 && badge("", `${length} untranscribed`, "That much may be speech, and has no words."),
    !video.has_recording && badge("", "No recording", "Only its transcript was added."),
    estimated_times && badge("", "Estimated times", "Its words only share out their subtitles' times."),
  ];
  return badges.map((one) => one && [" ", one]);
}

/** @type {(tags: string[], view: string) => Child} */
export const tagLinks = (tags, view) =>
  tags.map((tag) => [" ", link({ view, tag: tag.toLowerCase() }, { class: "tag" }, tag)]);

/** @param {string[]} tags */
export const tagLabels = (tags) => tags.map((tag) => [" ", h("span", { class: "tag" }, tag)]);

/** @type {(video_id: string, startS: number, ...quote: Child[]) => Child} */
export const momentLink = (video_id, startS, ...quote) =>
  playerLink(video_id, startS, { class: "moment" }, h("time", {}, clock(startS)), quote);

/** @param {string} video_id */
export const retry = (video_id) => call("POST /v1/videos/{video_id}/retry", { video_id });

/** @type {(video: VideoStatus, of?: string) => Child} */
export const retryButton = ({ id, state }, of) =>
  state === "failed" && action("Retry", async () => {
    await retry(id);
    toast("It is being tried again.");
    await refresh();
  }, of);

/** @type {(video: {id: string, live?: boolean, title?: string | null}) => Child} */
export const stopButton = ({ id, live, title }) =>
  live && action("Stop recording", async () => {
    await call("POST /v1/videos/{video_id}/stop", { video_id: id });
    toast("The recording has stopped. What it has is kept.");
    await refresh();
  }, title ?? "");

/**
 * Waits until a change to its words is searchable, and then shows it.
 * @param {string} video_id
 */
export async function showWhenDone(video_id) {
  for (let pauseMs = 150;; pauseMs *= 1.3) {
    const video = await call("GET /v1/videos/{video_id}", { video_id });
    if (video.live) toast("It will show with the next words.");
    if (video.live || !isUnderWay(video)) break;
    await sleep(Math.min(pauseMs, 2000));
  }
  await refresh();
}

/** @type {(video_id: string, start_s: number, end_s: number) => Promise<void>} */
export async function cite(video_id, start_s, end_s) {
  const params = { video_id, start_s, end_s, time_zone: current().time_zone ?? TIME_ZONE };
  await copy((await call("GET /v1/videos/{video_id}/citation", params)).text);
}

/** @param {string} citation */
export async function copy(citation) {
  try {
    await navigator.clipboard.writeText(citation);
    toast("Citation copied");
  } catch {
    prompt("Copy this citation", citation); // Browsers offer the clipboard only to https and localhost.
  }
}

/** @param {VideoStatus} video */
export const metadataLines = ({ metadata }) => Object.entries(metadata).map(([key, value]) => `${key}: ${value}`);

/** @param {string} text */
function metadataIn(text) {
  const pairs = text.split("\n").filter((line) => line.trim()).map((line) => /^(.*?)[:=](.*)$/.exec(line.trim()));
  if (pairs.includes(null)) throw new Problem("Write each line of metadata as in ticker: MMM.");
  return Object.fromEntries(pairs.map((pair) => [pair?.[1].trim().toLowerCase(), pair?.[2]]));
}

/**
 * Only what was changed is sent, so that its source can still change the rest.
 * @type {(video: VideoStatus, close: () => void) => Child}
 */
export function editDialog(video, close) {
  /** @type {Fields} */
  const before = {
    title: video.title ?? "",
    published_at: isoDate(video),
    channel: video.channel ?? "",
    description: video.description ?? "",
    tags: video.tags.join(", "),
    metadata: metadataLines(video).join("\n"),
  };

  /** @param {Fields} fields */
  async function save(fields) {
    const body = Object.fromEntries(Object.entries(fields).filter(([name, value]) => value !== before[name]));
    const taken = Object.fromEntries(Object.keys(video.metadata).map((key) => [key, ""]));
    const metadata = "metadata" in body ? { ...taken, ...metadataIn(body.metadata) } : undefined;
    await callAndRefresh("PATCH /v1/videos/{video_id}", { video_id: video.id }, { body: { ...body, metadata } });
  }

  const fields = [
    field("Title", { name: "title", defaultValue: before.title, required: true, maxlength: 500 }),
    field(DATE_LABEL, { name: "published_at", defaultValue: before.published_at }),
    field("Channel", { name: "channel", defaultValue: before.channel, maxlength: 500 }),
    textArea("Description", { name: "description", defaultValue: before.description, maxlength: 2000 }),
    field("Tags, with commas between", { name: "tags", defaultValue: before.tags }),
    textArea(METADATA_LABEL, { name: "metadata", rows: 2, defaultValue: before.metadata }),
  ];
  return formDialog("Edit the video", close, save, fields);
}

/** @type {(count: number, apply: (edit: Edit) => Promise<unknown>, close: () => void) => Child} */
export function editManyDialog(count, apply, close) {
  /** @param {Fields} fields */
  async function save({ metadata, ...fields }) {
    const filled = Object.fromEntries(Object.entries(fields).filter(([, value]) => value.trim()));
    await apply(metadata.trim() ? { ...filled, metadata: metadataIn(metadata) } : filled);
  }
  const fields = [
    quiet("A field that is left empty stays as it is in each."),
    field("Add tags, with commas between", { name: "add_tags" }),
    field("Remove tags", { name: "remove_tags" }),
    field("Channel", { name: "channel", maxlength: 500 }),
    field(DATE_LABEL, { name: "published_at" }),
    field("Title", { name: "title", maxlength: 500 }),
    textArea("Description", { name: "description", maxlength: 2000 }),
    textArea(METADATA_LABEL, { name: "metadata", rows: 2 }),
  ];
  return formDialog(`Edit ${counted(count, "video")}`, close, save, fields);
}
