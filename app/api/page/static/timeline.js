/** @import { Period, Timeline } from "./answers.js" */
/** @import { Attributes } from "./dom.js" */
/** @import { Values } from "./state.js" */
import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { go, link } from "./state.js";

const STEP = 10;
const HEIGHT = 100;
const LEAST_HEIGHT = 3;
const LEAST_BARS = 30;

/**
 * @param {Timeline} timeline
 * @param {Values} values
 */
export function timelineChart({ interval, periods }, values) {
  const asShare = values.chart === "share";
  const sizes = periods.map((period) => (asShare ? period.share : period.count));
  const most = Math.max(...sizes);
  if (!most) return null;
  const title = asShare
    ? `Share of all videos a ${interval}, up to ${percent(most)}`
    : `Videos a ${interval}, up to ${most.toLocaleString()}`;
  const caption = h("span", {}, title);
  const width = Math.max(periods.length, LEAST_BARS) * STEP;

  /**
   * @param {Period} period
   * @param {number} index
   */
  function bar(period, index) {
    const share = `${percent(period.share)} of ${period.total.toLocaleString()}`;
    const text = `${when(period, interval)}: ${counted(period.count, "video")}, ${share}`;
    const describe = () => fill(caption, text);
    const narrow = () => go({ ...values, since: period.start, until: periods[index + 1]?.start ?? values.until });
    const x = width - (periods.length - index) * STEP;
    const height = period.count ? Math.max(LEAST_HEIGHT, (sizes[index] / most) * HEIGHT) : 0;
    const behaviour = period.count > 0 ? { ...asButton(text, narrow), onfocus: describe } : {};
    return h(
      "g",
      { onmouseenter: describe, ...behaviour },
      h("rect", { class: "lane", x, width: STEP, height: HEIGHT }),
      h("rect", { x: x + 1, y: HEIGHT - height, width: STEP - 2, height }),
    );
  }

  const toggle = link({ ...values, chart: asShare ? "" : "share" }, {}, asShare ? "Show counts" : "Show share");
  const frame = {
    viewBox: `0 0 ${width} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "group",
    "aria-label": title,
    onmouseleave: () => fill(caption, title),
  };
  return h(
    "figure",
    { class: "timeline" },
    h("figcaption", {}, caption, toggle),
    h("svg", frame, periods.map(bar)),
    axis({ interval, periods }),
  );
}

/**
 * SVG has no buttons of its own.
 * @param {string} label
 * @param {() => void} press
 * @returns {Attributes}
 */
function asButton(label, press) {
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key === "Enter") press();
  }
  return { tabindex: 0, role: "button", "aria-label": label, onclick: press, onkeydown };
}

/** @param {Timeline} timeline */
function axis({ interval, periods }) {
  const first = when(periods[0], interval);
  const last = when(periods[periods.length - 1], interval);
  // A few bars stand at the right, with nothing at the left to label.
  const labels = periods.length >= LEAST_BARS ? [first, last] : ["", `Since ${first}`];
  return h("div", { class: "axis" }, labels.map((label) => h("span", {}, label)));
}

/**
 * @param {Period} period
 * @param {Timeline["interval"]} interval
 */
function when(period, interval) {
  const start = new Date(period.start);
  if (interval === "minute" || interval === "hour") {
    return start.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  }
  return start.toLocaleString(undefined, { dateStyle: "medium", timeZone: "UTC" });
}

/** @param {number} share */
const percent = (share) => `${Number((share * 100).toPrecision(2))}%`;
