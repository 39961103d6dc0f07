/** @import { Discard, Group, Library, OperationStatus, StageStatus, VideoStatus } from "../answers.d.ts" */
import { amend, link, playerLink } from "../core/address.js";
import { call } from "../core/api.js";
import { h } from "../core/elements.js";
import { ago, counted, span } from "../core/format.js";
import { refresh, remote } from "../core/store.js";
import { toast } from "../core/toast.js";
import { forEach } from "../parts/bulk.js";
import { caller } from "../parts/keys.js";
import { retry, STAGE_LABELS } from "../parts/videos.js";
import { action, badge, button, loaded, outward, table } from "../parts/widgets.js";
import { everything } from "./library.js";

const STAGE_HEADINGS = ["Stage", "State", "Workers", "Waiting", "Rate", "Oldest", "Retrying", "Failed"];
const FAILURES_SHOWN = 20;
const every = () => 3000;

/** @param {Values} values */
export function healthView({ stage }) {
  const status = remote("status", null, (signal) => call("GET /v1/status", {}, { signal }), every);
  const params = { state: "failed", stage, limit: FAILURES_SHOWN };
  const failed = remote("failed", params, (signal) => call("GET /v1/videos", params, { signal }), every);
  const isAdmin = caller()?.role === "admin";
  return [
    h("h1", {}, "Pipeline health"),
    loaded(status, ({ stages, in_pipeline, coverage }) => [
      h(
        "p",
        { class: "quiet" },
        `${counted(in_pipeline, "video")} in the pipeline. Coverage is ${Math.round(coverage * 100)}%.`,
      ),
      table(STAGE_HEADINGS, Object.entries(stages).map(stageRow), "stages"),
    ]),
    h(
      "section",
      { class: "apart", id: "failures", tabindex: -1 },
      loaded(failed, (library) => failures(library, stage)),
    ),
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

  async function retryAll() {
    const all = await everything(inLibrary, total);
    await forEach(
      "Retried",
      all,
      ({ title }) => title ?? "",
      ({ id }) => call("POST /v1/videos/{video_id}/retry", { video_id: id }),
    );
  }

  /** @param {VideoStatus} video */
  function row(video) {
    const url = video.page_url ?? video.media_url;
    const about = [
      playerLink(video.id, 0, { dir: "auto" }, video.title),
      h("p", { class: "quiet" }, url ? outward(url, url) : "Uploaded"),
    ];
    const again = video.state === "failed"
      ? action("Retry", () => retry(video), video.title ?? "")
      : "Being tried again";
    return { key: video.id, cells: [about, video.reason, again] };
  }

  return [
    h(
      "div",
      { class: "row summary" },
      h("h2", {}, `${counted(total, "failed video")}${stage ? ` at ${stage}` : ""}`),
      stage && action("Every stage", () => amend({ stage: "" })),
      total > 1 && button("Retry all", retryAll),
    ),
    total > 0 && table(["Video", "Reason", ""], videos.map(row), "failures-table"),
    total > videos.length && h("p", {}, link(inLibrary, { class: "button" }, "See them all in the library")),
  ];
}

/** Those that are not a video's own, such as a webhook's. */
function otherFailures() {
  const letters = remote("letters", null, (signal) => call("GET /v1/dead-letters", { limit: 0 }, { signal }), every);

  /** @param {Group} group */
  function row({ stage, cause, count, example }) {
    /** @param {"redrive" | "discard"} verb */
    async function settle(verb) {
      const body = /** @type {Discard} */ ({ stage, cause });
      const outcome = await call(`POST /v1/dead-letters/${verb}`, {}, { body });
      toast(
        `${
          verb === "redrive" ? "Sent again" : "Discarded"
        }: ${outcome.count.toLocaleString()} of ${count.toLocaleString()}.`,
      );
      await refresh();
    }
    const actions = [
      action("Send again", () => settle("redrive"), example),
      action("Discard", () => settle("discard"), example),
    ];
    return {
      key: `${stage} ${cause}`,
      cells: [example, stage, count.toLocaleString(), h("span", { class: "actions" }, actions)],
    };
  }

  const groups =
    letters.value?.groups.filter(({ stage, cause }) => !(stage in STAGE_LABELS) || cause === "undecodable") ?? [];
  const content = [
    h("h2", {}, "Other failures"),
    table(["For example", "Stage", "Count", ""], groups.map(row), "letters"),
  ];
  return groups.length > 0 && h("section", { class: "apart", id: "other-failures", tabindex: -1 }, content);
}

function operations() {
  const all =
    remote("operations", null, (signal) => call("GET /v1/operations", {}, { signal }), every).value?.operations ?? [];
  const headings = ["Operation", "State", "Progress", "Requested", "Finished", ""];
  return all.length > 0 &&
    h("section", { class: "apart" }, h("h2", {}, "Operations"), table(headings, all.map(operationRow), "operations"));
}

/** @param {OperationStatus} operation */
function operationRow({ id, kind, state, done, total, error, requested_at, finished_at, cancellable }) {
  const cancel = () => call("DELETE /v1/operations/{operation_id}", { operation_id: id }).then(refresh);
  const count = total === null ? done.toLocaleString() : `${done.toLocaleString()} of ${total.toLocaleString()}`;
  // A bar with no value shows work of unknown length.
  const bar = state === "running" &&
    h("progress", { max: total || null, value: total ? done : null, "aria-label": `Progress of the ${kind}` });
  const cells = [
    [h("strong", {}, kind), error && h("p", { class: "quiet error" }, error)],
    badge(state === "done" ? "good" : state === "failed" ? "error" : "", state),
    h("div", {}, bar, count),
    ago(requested_at),
    ago(finished_at),
    cancellable && action("Cancel", cancel, kind),
  ];
  return { key: id, cells };
}
