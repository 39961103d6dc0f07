/** @import { Discard, Group, Letter, Library, OperationStatus, Plan, StageStatus, VideoStatus } from "../answers.d.ts" */
import { amend, link, playerLink } from "../core/address.js";
import { ask, callAndRefresh } from "../core/api.js";
import { h } from "../core/elements.js";
import { ago, counted, span } from "../core/format.js";
import { toast } from "../core/toast.js";
import { forEachVideo } from "../parts/bulk.js";
import { caller } from "../parts/keys.js";
import { retry, retryButton, STAGE_LABELS } from "../parts/videos.js";
import {
  action,
  actions,
  badge,
  button,
  buttonLink,
  div,
  loaded,
  outward,
  p,
  quiet,
  slowAction,
  table,
} from "../parts/widgets.js";
import { failure, isFailing } from "./alerts.js";
import { everything } from "./library.js";
import { outcomesInWords, releaseTable } from "./releases.js";

const STAGE_HEADINGS = ["Stage", "State", "Workers", "Waiting", "Rate", "Oldest", "Retrying", "Failed"];
const FAILURES_SHOWN = 20;
const POLLED = { everyMs: 3000 };
const SELDOM_POLLED = { everyMs: 15_000 }; // There may be thousands.

/** @type {(id: string, ...children: Child[]) => Child} It can be given the focus. */
const section = (id, ...children) => h("section", { class: "apart", id, tabindex: -1 }, children);

/** @param {Values} values */
export function healthView({ stage }) {
  const status = ask("GET /v1/status", {}, POLLED);
  const params = { state: "failed", stage, limit: FAILURES_SHOWN };
  const failed = ask("GET /v1/videos", params, { ...POLLED, slot: "failed" });
  const isAdmin = caller()?.role === "admin";
  return [
    h("h1", {}, "Pipeline health"),
    loaded(status, ({ stages, in_pipeline, coverage }) => [
      quiet(`${counted(in_pipeline, "video")} in the pipeline. Coverage is ${Math.round(coverage * 100)}%.`),
      table(STAGE_HEADINGS, Object.entries(stages).map(stageRow), "stages"),
    ]),
    section("failures", loaded(failed, (library) => failures(library, stage))),
    releaseTable(isAdmin),
    failingSources(),
    failingAlerts(),
    isAdmin && otherFailures(),
    isAdmin && operations(),
  ];
}

/** @param {[string, StageStatus]} entry */
function stageRow([name, stage]) {
  function showFailures() {
    amend({ stage: name in STAGE_LABELS ? name : "" });
    document.getElementById(name in STAGE_LABELS ? "failures" : "other-failures")?.focus();
  }

  const count = stage.dead_letters.toLocaleString();
  const cells = [
    h("strong", {}, name),
    stageBadge(stage),
    stage.workers,
    stage.lag.toLocaleString(),
    `${stage.rate_per_s}/s`,
    span(stage.oldest_unfinished_s),
    stage.retrying,
    stage.dead_letters ? action(count, showFailures, `failed at ${name}`) : count,
  ];
  return { key: name, cells };
}

/** @param {StageStatus} stage */
function stageBadge(stage) {
  if (stage.lag && !stage.workers) return badge("error", "no worker");
  if (stage.waiting_for) return badge("warning", `waiting: ${stage.waiting_for.replaceAll("_", " ")}`);
  return badge("good", stage.lag ? "working" : "caught up");
}

/** @type {(library: Library, stage: string | undefined) => Child} */
function failures({ total, videos }, stage) {
  const inLibrary = { view: "library", state: "failed", stage };
  const retryAll = async () => forEachVideo("Retried", await everything(inLibrary, total), retry);

  /** @param {VideoStatus} video */
  function row(video) {
    const url = video.page_url ?? video.media_url;
    const about = [playerLink(video.id, 0, { dir: "auto" }, video.title), quiet(url ? outward(url, url) : "Uploaded")];
    const again = retryButton(video, video.title ?? "") || "Being tried again";
    return { key: video.id, cells: [about, video.reason, again] };
  }

  return [
    div(
      "row summary",
      h("h2", {}, `${counted(total, "failed video")}${stage ? ` at ${stage}` : ""}`),
      stage && action("Every stage", () => amend({ stage: "" })),
      total > 1 && button("Retry all", retryAll),
    ),
    total > 0 && table(["Video", "Reason", ""], videos.map(row), "failures-table"),
    total > videos.length && h("p", {}, buttonLink(inLibrary, "See them all in the library")),
  ];
}

function failingSources() {
  const all = ask("GET /v1/sources", {}, SELDOM_POLLED).value?.sources ?? [];
  const failing = all.filter(({ state }) => ["failing", "videos_failing", "no_media"].includes(state));
  const rows = failing.map(({ id, title, url, problem, last_success_at }) => {
    const name = link({ view: "sources", q: title || url }, { dir: "auto" }, title || url);
    return { key: id, cells: [name, problem, ago(last_success_at) ?? "Never"] };
  });
  return troubled("source", ["Source", "Reason", "Last success"], rows);
}

function failingAlerts() {
  const failing = ask("GET /v1/alerts", {}, SELDOM_POLLED).value?.alerts.filter(isFailing) ?? [];
  const rows = failing.map((alert) => {
    return { key: alert.id, cells: [link({ view: "alerts" }, { dir: "auto" }, alert.name), failure(alert)] };
  });
  return troubled("alert", ["Alert", "Reason"], rows);
}

/** @type {(noun: string, headings: string[], rows: {key: string, cells: Child[]}[]) => Child} */
const troubled = (noun, headings, rows) =>
  rows.length > 0 && section(
    `failing-${noun}s`,
    h("h2", {}, counted(rows.length, `failing ${noun}`)),
    table(headings, rows.slice(0, FAILURES_SHOWN), "troubled"),
    rows.length > FAILURES_SHOWN && h("p", {}, buttonLink({ view: `${noun}s` }, `See all the ${noun}s`)),
  );

/** @param {Letter} letter */
function unposted({ id, alert_name, video_id, title }) {
  const video = title ? playerLink(video_id, 0, { dir: "auto" }, title) : "a video that is gone";
  const alert = alert_name ? ["The alert ", h("strong", { dir: "auto" }, alert_name)] : "An alert that is gone";
  return h("li", { key: id }, alert, " did not post ", video, ".");
}

/** Those that are not a video's own, such as a webhook's. */
function otherFailures() {
  const letters = ask("GET /v1/dead-letters", { limit: 0 }, POLLED);
  const hasPosts = letters.value?.groups.some(({ stage }) => stage === "alert");
  const posts = hasPosts && ask("GET /v1/dead-letters", { stage: "alert", limit: 100 }, { ...POLLED, slot: "posts" });

  /** @param {Group} group */
  function row({ stage, cause, count, example }) {
    const key = `${stage} ${cause}`;
    const body = /** @type {Discard} */ ({ stage, cause });

    // Only its stage can tell whether the next try works, so nothing is called sent.
    async function redrive() {
      const forced = { body: { ...body, force: true, wait: false } };
      const { count, dropped } = await callAndRefresh("POST /v1/dead-letters/redrive", {}, forced);
      const queued = count > dropped
        ? `${counted(count - dropped, "is", "are")} queued for another try. Any that fails will be back here.`
        : "Nothing was sent.";
      toast(dropped ? `${queued} ${counted(dropped, "was", "were")} for something that is gone.` : queued);
    }

    async function discard() {
      const { count } = await callAndRefresh("POST /v1/dead-letters/discard", {}, { body });
      toast(`Discarded ${count.toLocaleString()}.`);
    }

    const own = posts && stage === "alert" && posts.value?.letters.filter((letter) => letter.cause === cause) || [];
    const about = [example, own.length > 0 && h("ul", { class: "failures", tabindex: 0 }, own.map(unposted))];
    const buttons = actions(
      slowAction(key, ["Try again", "Queuing…"], redrive, example),
      slowAction(key, ["Discard", "Discarding…"], discard, example),
    );
    return { key, cells: [about, stage, count.toLocaleString(), buttons] };
  }

  const groups =
    letters.value?.groups.filter(({ stage, cause }) => !(stage in STAGE_LABELS) || cause === "undecodable") ?? [];
  const list = table(["For example", "Stage", "Count", ""], groups.map(row), "letters");
  return groups.length > 0 && section("other-failures", h("h2", {}, "Other failures"), list);
}

function operations() {
  const all = ask("GET /v1/operations", {}, POLLED).value?.operations ?? [];
  const list = table(
    ["Operation", "State", "Progress", "Requested", "Finished", ""],
    all.map(operationRow),
    "operations",
  );
  return all.length > 0 && section("operations", h("h2", {}, "Operations"), list);
}

/** @param {OperationStatus} operation */
function operationRow({ id, kind, state, done, total, error, requested_at, finished_at, cancellable, result }) {
  const cancel = () => callAndRefresh("DELETE /v1/operations/{operation_id}", { operation_id: id });
  const count = total === null ? done.toLocaleString() : `${done.toLocaleString()} of ${total.toLocaleString()}`;
  // A bar with no value shows work of unknown length.
  const plan = kind === "replay" && /** @type {Plan | null} */ (result);
  const bar = state === "running" &&
    h("progress", { max: total || null, value: total ? done : null, "aria-label": `Progress of the ${kind}` });
  const cells = [
    [
      h("strong", {}, kind),
      error && p("quiet error", error),
      plan && plan.finished > 0 && quiet(outcomesInWords(plan)),
    ],
    badge(state === "done" ? "good" : state === "failed" ? "error" : "", state),
    h("div", {}, bar, count),
    ago(requested_at),
    ago(finished_at),
    cancellable && action("Cancel", cancel, kind),
  ];
  return { key: id, cells };
}
