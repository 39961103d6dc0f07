import { get, keepFresh } from "./api.js";
import { fill, h, notice, table } from "./dom.js";
import { counted, span } from "./format.js";

export function healthView(_, signal) {
  const body = h("div");
  async function refresh() {
    const { stages, in_pipeline, coverage } = await get("status", {}, signal);
    const rows = Object.entries(stages).map(([name, stage]) => {
      const [tone, state] = stage.lag && !stage.workers ? ["failed", "no worker"] : stage.waiting_for ? ["retrying", `waiting: ${stage.waiting_for}`] : ["done", stage.lag ? "working" : "caught up"];
      return [name, h("span", { class: `badge ${tone}` }, state), stage.workers, stage.lag.toLocaleString(), `${stage.rate_per_s}/s`, span(stage.oldest_unfinished_s), stage.retrying, stage.dead_letters];
    });
    const hasDead = Object.values(stages).some((stage) => stage.dead_letters);
    fill(
      body,
      h("p", { class: "quiet" }, `${counted(in_pipeline, "video")} in the pipeline. Coverage is ${Math.round(coverage * 100)}%.`),
      table(["Stage", "State", "Workers", "Waiting", "Rate", "Oldest", "Retrying", "Dead letters"], rows),
      hasDead && h("p", { class: "quiet" }, "To see why jobs failed, run ", h("code", {}, "saidwhen dlq list"), "."),
    );
  }
  keepFresh(signal, refresh, (error) => fill(body, notice("error", error.message)));
  return [h("h1", {}, "Pipeline health"), body];
}
