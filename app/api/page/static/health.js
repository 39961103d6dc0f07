/** @import { StageStatus } from "./answers.js" */
/** @import { Values } from "./state.js" */
import * as api from "./api.js";
import { badge, errorNotice, fill, h, table } from "./dom.js";
import { counted, span } from "./format.js";
import { keepFresh } from "./http.js";
import { operationsSection } from "./operations.js";

const HEADINGS = ["Stage", "State", "Workers", "Waiting", "Rate", "Oldest", "Retrying", "Dead letters"];

/**
 * @param {Values} _
 * @param {AbortSignal} signal
 */
export function healthView(_, signal) {
  const body = h("div");

  async function refresh() {
    const { stages, in_pipeline, coverage } = await api.status(signal);
    const summary = `${counted(in_pipeline, "video")} in the pipeline. Coverage is ${Math.round(coverage * 100)}%.`;
    const hasDead = Object.values(stages).some((stage) => stage.dead_letters);
    fill(
      body,
      h("p", { class: "quiet" }, summary),
      table(HEADINGS, Object.entries(stages).map(row), { class: "stages" }),
      hasDead && h("p", { class: "quiet" }, "To see why jobs failed, run ", h("code", {}, "saidwhen dlq list"), "."),
    );
  }

  keepFresh(signal, refresh, (error) => fill(body, errorNotice(error)));
  return [h("h1", {}, "Pipeline health"), body, operationsSection(signal)];
}

/** @param {[string, StageStatus]} entry */
function row([name, stage]) {
  return [
    name,
    stateBadge(stage),
    stage.workers,
    stage.lag.toLocaleString(),
    `${stage.rate_per_s}/s`,
    span(stage.oldest_unfinished_s),
    stage.retrying,
    stage.dead_letters,
  ];
}

/** @param {StageStatus} stage */
function stateBadge(stage) {
  if (stage.lag && !stage.workers) return badge("failed", "no worker");
  if (stage.waiting_for) return badge("retrying", `waiting: ${stage.waiting_for}`);
  return badge("done", stage.lag ? "working" : "caught up");
}
