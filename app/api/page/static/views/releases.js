// How each model and version is doing, and mending what a bad one wrote.

/** @import { OperationStatus, Plan, Release, WordChange } from "../answers.d.ts" */
import { link, playerLink } from "../core/address.js";
import { ask, call } from "../core/api.js";
import { h } from "../core/elements.js";
import { ago, counted } from "../core/format.js";
import { local, remote } from "../core/store.js";
import { titledDialog } from "../parts/forms.js";
import { action, button, div, errorNotice, loaded, messageOf, notice, p, quiet, table } from "../parts/widgets.js";

const HEADINGS = ["Model", "Videos", "Confidence", "Words a minute", "Untranscribed", "No words", "Last used", ""];
const CHANGES_SHOWN = 5;
const DIFFERENCES_SHOWN = 8;

/** @param {number | null} share */
const percent = (share) => share === null ? null : `${Math.round(share * 100)}%`;

/** @param {boolean} isAdmin */
export function releaseTable(isAdmin) {
  const releases = ask("GET /v1/quality", {}, { everyMs: 15_000 }).value?.releases ?? [];
  const mending = local("mending", /** @type {Release | null} */ (null));

  /** @param {Release} release */
  function row(release) {
    const { model, processing_version, videos } = release;
    const cells = [
      [h("strong", {}, model), quiet(processing_version)],
      link(
        { view: "library", model, processing_version },
        { "aria-label": `${counted(videos, "video")} of ${model}` },
        videos.toLocaleString(),
      ),
      release.confidence,
      release.words_a_minute,
      percent(release.untranscribed_share),
      percent(release.no_words_share),
      ago(release.last_at),
      isAdmin && action("Replay", () => (mending.value = release), model),
    ];
    return { key: model + processing_version, cells };
  }

  return [
    releases.length > 0 &&
    h("section", { class: "apart" }, h("h2", {}, "Transcription"), table(HEADINGS, releases.map(row), "releases")),
    mending.value && replayDialog(mending.value, mending.reset),
  ];
}

/** @type {(release: Release, close: () => void) => Child} */
function replayDialog({ model, processing_version }, close) {
  const scope = { stage: /** @type {const} */ ("transcribe"), model, processing_version };
  const plan = remote(
    "replay plan",
    scope,
    (signal) => call("POST /v1/replays", {}, { body: { ...scope, force: true }, signal }),
  );
  const started = local("replay", { id: "", isTrial: false, refusal: "" });
  const { id: operation_id, isTrial, refusal } = started.value;
  const operation = operation_id
    ? ask("GET /v1/operations/{operation_id}", { operation_id }, { everyMs: (one) => !one?.finished_at && 1000 })
    : null;
  const isBusy = operation !== null && !operation.value?.finished_at;

  /** @param {boolean} trial */
  async function start(trial) {
    if (isBusy) return;
    try {
      const body = trial ? { ...scope, trial } : { ...scope, force: true, execute: true };
      const { id } = /** @type {OperationStatus} */ (/** @type {unknown} */ (await call("POST /v1/replays", {}, {
        body,
        isAsync: true,
      })));
      started.value = { id, isTrial: trial, refusal: "" };
    } catch (error) {
      started.value.refusal = messageOf(error);
    }
  }

  const busy = { "aria-disabled": isBusy && "true" };
  return titledDialog(
    "Transcribe them again",
    close,
    quiet(`Those that ${model} heard, as ${processing_version}. The workers use the model that they have now.`),
    loaded(plan, ({ records, recomputed_audio_hours, notes }) => [
      p("", `${counted(records, "video")}, with ${recomputed_audio_hours.toFixed(2)} hours of sound.`),
      notes.map((note) => notice("warning", note)),
    ]),
    operation && h("div", { role: "status" }, loaded(operation, (one) => progress(one, isTrial))),
    refusal && errorNotice(refusal),
    div(
      "row apart",
      button("Try five first", () => start(true), busy),
      button("Replay them all", () => start(false), { class: "primary", ...busy }),
      button("Close", close),
    ),
  );
}

/** @type {(operation: OperationStatus, isTrial: boolean) => Child} */
function progress({ state, done, total, error, result }, isTrial) {
  if (state === "queued" || state === "running") {
    return p("", `${done.toLocaleString()} of ${(total ?? 0).toLocaleString()} are finished.`);
  }
  if (!result) return notice("error", error ?? "It was cancelled.");
  const plan = /** @type {Plan} */ (result);
  return [
    p("", isTrial && "Nothing was published. ", outcomesInWords(plan)),
    plan.changes.slice(0, CHANGES_SHOWN).map(comparison),
  ];
}

/** @param {Plan} plan */
export const outcomesInWords = ({ finished, failed, changed }) =>
  `Of ${counted(finished, "video")}, ${changed.toLocaleString()} changed and ${failed.toLocaleString()} failed.`;

/** @param {WordChange} change */
function comparison({ id: video_id, changed, words_before, words_after }) {
  const differences =
    ask("GET /v1/videos/{video_id}/comparison", { video_id }, { version: [changed, words_after] }).value?.differences ??
      [];
  const title = ask("GET /v1/videos/{video_id}", { video_id }).value?.title ?? video_id;
  const rows = differences.slice(0, DIFFERENCES_SHOWN).map(({ context, before, after }) =>
    h("p", { dir: "auto" }, h("small", {}, context), " ", h("del", {}, before), " ", h("ins", {}, h("mark", {}, after)))
  );
  const size = h("small", {}, ` ${percent(changed)} changed, from ${words_before} words to ${words_after}`);
  return h("div", { key: video_id }, h("h3", { dir: "auto" }, playerLink(video_id, 0, {}, title), size), rows);
}
