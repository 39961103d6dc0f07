// What has been added from this tab, and the queue that sends it. A reload keeps the list.

/** @import { Accepted, VideoStatus } from "../answers.d.ts" */
import { go } from "../core/address.js";
import { call, Problem, upload } from "../core/api.js";
import { sha256 } from "../core/sha256.js";
import { redraw } from "../core/store.js";
import { offerImport } from "./imports.js";
import { isUnderWay, retry } from "./videos.js";
import { messageOf } from "./widgets.js";

/**
 * @typedef {object} Job
 * @property {number} number
 * @property {string} name
 * @property {"waiting" | "reading" | "sending" | "sent" | "refused"} phase
 * @property {number} share Of the phase.
 * @property {string} [refusal]
 * @property {string} [banned] The ID under which it is refused.
 * @property {string} [done] What became of subtitles that were dropped.
 * @property {Accepted & Partial<VideoStatus>} [video]
 */

const STORAGE = "saidwhen-jobs";
const AT_ONCE = 2;
const IDS_A_CALL = 100;
const INTERRUPTED = "The page was reloaded before this was sent. Choose it again: nothing is sent twice.";
const LONE_SIDECAR = "No recording has its name. Add it with its recording, or from that video's player.";

/** @type {Job[]} Oldest first. */
export let jobs = JSON.parse(sessionStorage.getItem(STORAGE) ?? "[]");
/** @type {(() => Promise<void>)[]} */
const queue = [];
let senders = 0;
/** @type {WeakMap<Job, File>} Subtitles that could replace the transcript of the job's video. */
export const offers = new WeakMap();

/** @param {Job} job */
export const isUnsent = ({ phase }) => phase !== "sent" && phase !== "refused";

/** @param {Job} job */
export const isUnfinished = (job) => isUnsent(job) || (job.video !== undefined && isUnderWay(job.video));

export const isSending = () => jobs.some(isUnsent);

export function clearFinished() {
  jobs = jobs.filter(isUnfinished);
}

/** @type {(name: string, fields?: Partial<Job>) => Job} */
function addJob(name, fields) {
  /** @type {Job} */
  const job = { number: (jobs.at(-1)?.number ?? 0) + 1, name, phase: "waiting", share: 0, ...fields };
  jobs.push(job);
  return job;
}

/** @param {string} url */
export async function sendAddress(url) {
  const video = await call("POST /v1/videos", {}, { body: { url } });
  addJob(new URL(url).host + new URL(url).pathname, { phase: "sent", video });
}

/** @param {DataTransfer} dropped */
export async function sendDropped(dropped) {
  const entries = [...dropped.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.length) return sendFiles([...dropped.files]);
  await sendNamed(new Map((await Promise.all(entries.map(filesUnder))).flat()));
}

/** @type {(entry: FileSystemEntry) => Promise<[string, File][]>} */
async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((...settle) => /** @type {FileSystemFileEntry} */ (entry).file(...settle));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  while (true) {
    /** @type {FileSystemEntry[]} A hundred at a time. */
    const some = await new Promise((...settle) => reader.readEntries(...settle));
    if (!some.length) return found.flat();
    found.push(...await Promise.all(some.map(filesUnder)));
  }
}

/** @param {File[]} files */
export const sendFiles = (files) =>
  sendNamed(new Map(files.map((file) => [file.webkitRelativePath || file.name, file])));

/** @param {Map<string, File>} files By their paths. */
async function sendNamed(files) {
  const names = [...files.keys()].sort();
  const chosen = names.filter((name) => !name.includes("/"));
  const plan = await call("POST /v1/uploads/plan", {}, { body: { names, chosen } });
  /** @param {string} name */
  const fileOf = (name) => /** @type {File} */ (files.get(name));
  const lists = plan.source_lists.filter((name) => chosen.includes(name));
  if (lists.length === names.length) return offerImport(lists.map(fileOf));
  go({ view: "add" });
  let lone = plan.lone_sidecars;
  for (const { name, sidecars, suggested } of plan.recordings) {
    if (suggested && confirm(`Use ${suggested} for ${name}? Their names differ.`)) {
      sidecars.push(suggested);
      lone = lone.filter((other) => other !== suggested);
    }
  }
  const alone = plan.transcripts.filter(({ name }) => !plan.recordings.some(({ suggested }) => suggested === name));
  for (const name of lone.filter((name) => !alone.some(({ sidecars }) => sidecars.includes(name)))) {
    const video = chosen.includes(name) && !isInfo(name) ? await videoNamed(name) : undefined;
    const transcript = alone.find((one) => one.name === name);
    if (video) offers.set(addJob(name, { phase: "sent", video }), fileOf(name));
    else if (transcript) {
      const job = addJob(name);
      queue.push(() => sendAlone(job, fileOf(name), transcript.sidecars.map(fileOf)));
    } else addJob(name, { phase: "refused", refusal: LONE_SIDECAR });
  }
  for (const name of lists) addJob(name, { phase: "refused", refusal: "Import a list of sources under Sources." });
  for (const { name, sidecars } of plan.recordings) {
    const job = addJob(name);
    queue.push(() => send(job, fileOf(name), sidecars.map(fileOf)));
  }
  while (senders < Math.min(AT_ONCE, queue.length)) sendQueued();
  if (!plan.recordings.length && !plan.lone_sidecars.length) {
    throw new Problem("There are no audio or video files in that.");
  }
}

/** @param {string} name */
const isInfo = (name) => /\.info\.json$/i.test(name);

/** @param {string} path */
const stemOf = (path) => path.replace(/^.*\/|\.[^./]*$/g, "");

/**
 * The only video that these subtitles are named after: by the file that this tab sent, or else by its title.
 * @type {(subtitles: string) => Promise<Job["video"]>}
 */
async function videoNamed(subtitles) {
  const stems = [stemOf(subtitles), stemOf(subtitles).replace(/\.[a-z]{2,3}([-_][\w-]+)?$/i, "")];
  /** @param {string | null} name */
  const isNamed = (name) => stems.some((stem) => stem.toLowerCase() === name?.toLowerCase());
  const sent = jobs.flatMap(({ name, video }) => video && isNamed(stemOf(name)) ? [video.id] : []);
  const asked = sent.length ? { id: [...new Set(sent)] } : { q: `title:"${stems[1].replaceAll('"', " ")}"` };
  const { videos } = await call("GET /v1/videos", asked).catch(() => ({ videos: [] }));
  const found = videos.filter((video) => !isGone(video) && (sent.length || isNamed(video.title)));
  const warnings = [`${subtitles} has not been used yet.`];
  return found.length === 1 ? { ...found[0], is_new: false, warnings, replacement: subtitles } : undefined;
}

/** @param {{state: VideoStatus["state"]}} video */
export const isGone = ({ state }) => ["removing", "removed", "withdrawn"].includes(state);

/** @param {Job} job */
export async function replaceTranscript(job) {
  const file = offers.get(job);
  if (!job.video || !file) return;
  const status = await call("PUT /v1/videos/{video_id}/transcript", { video_id: job.video.id }, { body: file });
  Object.assign(job.video, status, { warnings: job.video.warnings.slice(0, -1), replacement: null });
  job.done = `Its transcript is now ${file.name}.`;
  offers.delete(job);
}

async function sendQueued() {
  senders++;
  while (queue.length) await queue.shift()?.();
  senders--;
}

/** @type {(job: Job, transcript: File, sidecars: File[]) => Promise<void>} With no recording. */
export async function sendAlone(job, transcript, sidecars) {
  const form = new FormData();
  form.append("transcript", transcript, transcript.name);
  for (const sidecar of sidecars) form.append("sidecar", sidecar, sidecar.name);
  try {
    Object.assign(job, { video: await upload(form, () => {}), phase: "sent" });
    offers.delete(job);
  } catch (error) {
    refuse(job, error);
  }
  redraw();
}

/** @type {(job: Job, error: unknown) => void} */
function refuse(job, error) {
  const banned = error instanceof Problem ? error.details.banned : undefined;
  Object.assign(job, { phase: "refused", video: undefined, refusal: messageOf(error), banned });
}

/** @type {(job: Job, file: File, sidecars: File[]) => Promise<void>} */
async function send(job, file, sidecars) {
  /** @type {(phase: Job["phase"]) => (share: number) => void} */
  const progress = (phase) => (share) => {
    Object.assign(job, { phase, share });
    redraw();
  };
  const form = new FormData();
  for (const sidecar of sidecars) form.append("sidecar", sidecar, sidecar.name);
  try {
    job.video = await completeIfHere(await sha256(file, progress("reading")), sidecars, form);
    if (!job.video) {
      progress("sending")(0);
      await call("GET /v1/uploads/room", { size_bytes: file.size }); // A browser shows a refusal only after sending all.
      form.append("file", file, file.name);
      job.video = await upload(form, progress("sending"));
    }
    job.phase = "sent";
    const offered = sidecars.find(({ name }) => name.replace(/\s+/g, " ") === job.video?.replacement);
    if (offered) offers.set(job, offered);
  } catch (error) {
    refuse(job, error);
    if (error instanceof Problem && error.status === 415) await offerImport([file]).catch(() => {});
  }
  redraw();
}

/**
 * A file that is here already is given only what it lacks, and subtitles, which may have been corrected.
 * @type {(sha256: string, sidecars: File[], form: FormData) => Promise<Accepted | undefined>}
 */
async function completeIfHere(sha256, sidecars, form) {
  const known = await call("GET /v1/uploads/{sha256}", { sha256 }).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (!known) return;
  const video_id = known.id;
  const isWanted = sidecars.some(({ name }) => !isInfo(name) || known.lacks.includes("info"));
  const given = isWanted ? await call("POST /v1/videos/{video_id}/sidecars", { video_id }, { body: form }) : null;
  if (known.state === "failed") await retry(video_id);
  return { id: video_id, is_new: false, warnings: [], replacement: null, ...given, state: "processing" };
}

/** @param {Job} job */
export const isAwaited = ({ video }) => video !== undefined && (isUnderWay(video) || !("title" in video));

/**
 * One call asks after them all. A video that is not known has been removed, and its ban lifted.
 * @type {(some: Job[], signal: AbortSignal) => Promise<true>}
 */
export async function followJobs(some, signal) {
  const followed = some.flatMap(({ video }) => video ?? []).slice(0, IDS_A_CALL);
  const id = followed.map((video) => video.id);
  const { videos } = id.length ? await call("GET /v1/videos", { id }, { signal }) : { videos: [] };
  const unknown = { state: "removed", title: null, reason: null, live: false };
  for (const video of followed) Object.assign(video, videos.find((found) => found.id === video.id) ?? unknown);
  return true;
}

for (const job of jobs.filter(isUnsent)) Object.assign(job, { phase: "refused", refusal: INTERRUPTED });
addEventListener("signout", () => (jobs = []));
addEventListener("pagehide", () => {
  const kept = jobs.slice(-5000).map(({ video, ...job }) => ({
    ...job,
    video: video && { ...video, description: null },
  }));
  sessionStorage.setItem(STORAGE, JSON.stringify(kept));
});
