import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { go, link } from "./state.js";

const [STEP, HEIGHT, LEAST_BARS] = [10, 100, 30];

export function timelineChart({ interval, periods }, values) {
  const asShare = values.chart === "share";
  const size = (period) => (asShare ? period.share : period.count);
  const most = Math.max(...periods.map(size));
  if (!most) return null;
  const precise = ["minute", "hour"].includes(interval);
  const when = (period) => new Date(period.start).toLocaleString(undefined, { dateStyle: "medium", ...(precise ? { timeStyle: "short" } : { timeZone: "UTC" }) });
  const percent = (share) => `${+(share * 100).toPrecision(2)}%`;
  const usual = `${asShare ? "Share of all videos" : "Videos"} a ${interval}, up to ${asShare ? percent(most) : most.toLocaleString()}`;
  const caption = h("span", {}, usual);
  const width = Math.max(periods.length, LEAST_BARS) * STEP;

  function bar(period, index) {
    const text = `${when(period)}: ${counted(period.count, "video")}, ${percent(period.share)} of ${period.total.toLocaleString()}`;
    const narrow = () => go({ ...values, since: period.start, until: periods[index + 1]?.start ?? values.until });
    const [x, height] = [width - (periods.length - index) * STEP, period.count ? Math.max(3, (size(period) / most) * HEIGHT) : 0];
    const describe = () => fill(caption, text);
    const behaviour = period.count > 0 && { tabindex: 0, role: "button", "aria-label": text, onclick: narrow, onkeydown: (event) => event.key === "Enter" && narrow(), onfocus: describe };
    return h("g", { onmouseenter: describe, ...behaviour }, h("rect", { class: "lane", x, width: STEP, height: HEIGHT }), h("rect", { x: x + 1, y: HEIGHT - height, width: STEP - 2, height }));
  }
  return h(
    "figure",
    { class: "timeline" },
    h("figcaption", {}, caption, link({ ...values, chart: asShare ? "" : "share" }, {}, asShare ? "Show counts" : "Show share")),
    h("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, preserveAspectRatio: "none", role: "group", "aria-label": usual, onmouseleave: () => fill(caption, usual) }, periods.map(bar)),
    h("div", { class: "axis" }, h("span", {}, periods.length >= LEAST_BARS && when(periods[0])), h("span", {}, periods.length >= LEAST_BARS ? when(periods.at(-1)) : `Since ${when(periods[0])}`)),
  );
}
