/** @import { Job } from "../parts/uploads.js" */
import { link, playerLink } from "../core/address.js";
import { h } from "../core/elements.js";
import { remote } from "../core/store.js";
import { field, filePicker, form, submit } from "../parts/forms.js";
import {
  clearFinished,
  followJobs,
  isAwaited,
  isGone,
  isSending,
  isUnfinished,
  isUnsent,
  jobs,
  offers,
  replaceTranscript,
  sendAddress,
  sendAlone,
  sendFiles,
} from "../parts/uploads.js";
import { isUnderWay, STAGE_LABELS, stateName, stopButton } from "../parts/videos.js";
import { action, button, div, errorNotice, liftBanButton, notice, p, quiet } from "../parts/widgets.js";

const POLL_EVERY_MS = 1000;
const RECHECK_EVERY_MS = 5000; // A finished video may be removed, in this tab or another.
const MOST_SHOWN = 100;
const ADDRESS_LABEL = "Or paste the address of a file, a stream or a watch page";
const STAGES = Object.keys(STAGE_LABELS);
const PHASES = { waiting: "Waiting to be sent", reading: "Reading", sending: "Sending" };

export function addView() {
  const shown = jobs.toReversed().sort((a, b) => urgency(b) - urgency(a)).slice(0, MOST_SHOWN);
  const { error } = remote("jobs", null, (signal) => followJobs(jobs.filter(isAwaited), signal), POLL_EVERY_MS);
  remote("shown jobs", null, (signal) => followJobs(shown.filter((job) => !isAwaited(job)), signal), RECHECK_EVERY_MS);

  /** @type {(fields: Fields, element: HTMLFormElement) => Promise<void>} */
  async function add({ url }, element) {
    await sendAddress(url);
    element.reset();
  }

  const addressField = field(ADDRESS_LABEL, { name: "url", type: "url", required: true });
  const pickers = [
    filePicker("Choose files", { multiple: true }, sendFiles),
    filePicker("Choose a folder", { webkitdirectory: true }, sendFiles),
  ];
  const rest = jobs.length > shown.length &&
    quiet("The rest are in the ", link({ view: "library" }, {}, "library"), ".");
  return h(
    "section",
    { class: "narrow" },
    h("h1", {}, "Add videos"),
    div(
      "dropzone",
      h("p", {}, "Drop recordings, transcripts or a whole folder, anywhere on this page"),
      p("row", pickers),
      quiet("A recording brings the subtitles and the .info.json of its name. Nothing is sent twice."),
    ),
    form("address", add, { class: "row" }, addressField, submit("Add")),
    !!error && errorNotice(error),
    jobs.length > 0 && summary(),
    shown.map((job) => card(job, Boolean(error))),
    rest,
  );
}

/** @param {Job} job */
const hasTrouble = (job) =>
  job.phase === "refused" || job.video?.state === "failed" || Boolean(job.video?.warnings.length);

/**
 * Only a long list is put in this order, so that the cards of a short one stay where they are.
 * @param {Job} job
 */
function urgency(job) {
  if (jobs.length <= MOST_SHOWN || job.phase === "waiting") return 0;
  return isUnsent(job) ? 3 : hasTrouble(job) ? 2 : 1;
}

function summary() {
  /** @type {(test: (job: Job) => unknown) => number} */
  const count = (test) => jobs.filter(test).length;
  const counts = {
    "to send": count(isUnsent),
    "being transcribed": count(({ video }) => video?.is_new && isUnderWay(video)),
    "searchable": count(({ video }) => video?.is_new && video.state === "done"),
    "already here": count(({ video }) => video && !video.is_new && !isGone(video)),
    "removed": count(({ video }) => video && isGone(video)),
    "not added": count(({ phase, video }) => phase === "refused" || (video?.is_new && video.state === "failed")),
  };
  const text = Object.entries(counts).flatMap(([name, number]) => number ? `${number.toLocaleString()} ${name}` : [])
    .join(" · ");
  return [
    p("row summary", h("span", { role: "status" }, text), action("Clear finished", clearFinished)),
    isSending() && notice("warning", "Keep this page open until everything is sent."),
  ];
}

/** @type {(job: Job, isOutOfTouch: boolean) => Child} */
function card(job, isOutOfTouch) {
  const { video, phase, share } = job;
  const step = video ? 2 + Math.max(0, STAGES.indexOf(video.stage ?? "")) : Number(phase === "sending") + share;
  const offered = offers.get(job);
  const isSearchable = video?.state === "done" || video?.live;
  const title = video && isSearchable ? playerLink(video.id, 0, {}, video.title ?? job.name) : job.name;
  return h(
    "article",
    { key: job.number, class: "card job" },
    h("h2", { dir: "auto" }, title),
    isUnfinished(job) && !isSearchable &&
      h("progress", { max: 2 + STAGES.length, value: step, "aria-label": `Progress of ${job.name}` }),
    status(job, isOutOfTouch),
    video?.warnings.map((warning) => notice("warning", warning)),
    video && !isGone(video) && offers.has(job) &&
      p(
        "row",
        button(`Replace its transcript with ${video.replacement}`, () => replaceTranscript(job)),
        offered?.name === job.name.split("/").at(-1) &&
          button("Add it as another", () => offered && sendAlone(job, offered, [])),
      ),
    job.done && h("p", { role: "status" }, job.done),
  );
}

/** @type {(job: Job, isOutOfTouch: boolean) => Child} */
function status({ video, phase, refusal, banned }, isOutOfTouch) {
  if (!video) {
    return refusal
      ? p("error", refusal, banned && [" ", liftBanButton(banned)])
      : quiet(PHASES[/** @type {"waiting"} */ (phase)]);
  }
  if (isGone(video)) return p("error", video.state === "withdrawn" ? video.reason : "It was removed.");
  const known = video.is_new ? "" : "Already here. ";
  if (video.state === "done") return quiet(known, video.reason ?? "Searchable now.");
  if (!isUnderWay(video)) return p("error", known, video.reason);
  if (video.live && !isOutOfTouch) {
    return quiet("Live. Its words are searchable as they are said. ", stopButton(video));
  }
  const activity = isOutOfTouch ? "It was sent. Its state is not known just now" : stateName(video);
  return quiet(known, `${activity}. ${isOutOfTouch ? "" : video.reason ?? ""}`);
}
