/** @import { Period, Timeline } from "../answers.d.ts" */
import { amend, go, link } from "../core/address.js";
import { ask } from "../core/api.js";
import { h } from "../core/elements.js";
import { counted, date } from "../core/format.js";
import { local } from "../core/store.js";
import { changed, filterParams } from "../parts/filters.js";
import { form, menu } from "../parts/forms.js";
import { action, div, loaded, p } from "../parts/widgets.js";

const MOST_QUERIES = 5;
const STEP = 10;
const HEIGHT = 100;
const LEAST_HEIGHT = 3;
const LEAST_LANES = 12;
const MOST_GROUPS = 40; // More periods than this are compared as lines.
const MEASURES = [["", "Videos"], ["mentions", "Mentions"], ["share", "Share of videos"]];

/** @param {Values} values */
export const comparedQueries = ({ q = "", versus = "" }) =>
  [...new Set([q, ...q ? versus.split("\n").filter(Boolean) : []])].slice(0, MOST_QUERIES);

/**
 * The same comparison, listing the videos of another of its queries. Only its words count, as in the chart.
 * @type {(values: Values, queries: string[], q: string) => Values}
 */
const listing = (values, queries, q) =>
  changed(values, { q, versus: queries.filter((other) => other !== q).join("\n"), mode: "" });

/** @param {Values} values */
export function timelineChart(values) {
  const q = comparedQueries(values);
  const others = q.slice(1);
  const interval = values.interval ?? "";
  const by = values.chart === "mentions" ? "mentions" : "videos";
  const timeline = ask("GET /v1/timeline", { q, by, interval, ...filterParams(values) });
  /** @param {string[]} queries */
  const compare = (queries) => amend({ versus: [...new Set(queries)].join("\n") });

  /** @type {(fields: Fields, element: HTMLFormElement) => void} */
  function add({ versus }, element) {
    compare([...others, versus.trim()]);
    element.reset();
  }

  const legend = q.map((query, index) => {
    const remove = index > 0 &&
      action("×", () => compare(others.filter((other) => other !== query)), `stop comparing ${query}`);
    const name = index > 0 ? link(listing(values, q, query), { title: "List its videos" }, query) : query;
    return h("span", { key: index, class: `legend series-${index}`, dir: "auto" }, name, " ", remove);
  });
  const box = h("input", {
    name: "versus",
    required: true,
    placeholder: "Compare with…",
    "aria-label": "Compare with",
  });
  const measure = menu("Count", MEASURES, {
    value: values.chart ?? "",
    onchange: (_, select) => amend({ chart: select.value }),
  });
  const intervals = [...new Set(["", ...timeline.value?.intervals ?? [], interval])];
  const period = menu("Period", intervals.map((name) => [name, name ? `By ${name}` : "Best period"]), {
    value: interval,
    onchange: (_, select) => amend({ interval: select.value }),
  });
  return h(
    "section",
    { class: "card timeline", "aria-label": "Timeline" },
    loaded(timeline, (answer) => answer.periods.length > 0 && chart(answer, values)),
    div(
      "row filters",
      others.length > 0 && legend,
      q.length < MOST_QUERIES && form("compare", add, { class: "compare" }, box, h("button", {}, "Compare")),
      measure,
      period,
    ),
  );
}

/** @type {(timeline: Timeline, values: Values) => Child} */
function chart({ periods, interval, queries, by }, values) {
  const asShare = values.chart === "share";
  const sizes = periods.map(({ counts, total }) => counts.map((count) => asShare ? count / (total || 1) : count));
  const most = Math.max(...sizes.flat());
  const lanes = Math.max(periods.length, LEAST_LANES);
  const left = (lanes - periods.length) * STEP / 2;
  const pointed = local("timeline pointed", -1);
  const filled = periods.flatMap((period, index) => period.counts.some(Boolean) ? [index] : []);
  const stop = filled.includes(pointed.value) ? pointed.value : filled.at(-1);
  const noun = by === "mentions" ? "mention" : "video";
  const title = asShare
    ? `Share of all videos by ${interval}, up to ${percent(most)}`
    : `${by === "mentions" ? "Mentions" : "Videos"} by ${interval}, up to ${most.toLocaleString()}`;
  const asLines = queries.length > 1 && periods.length > MOST_GROUPS;
  /** @param {number} size */
  const heightOf = (size) => size ? Math.max(LEAST_HEIGHT, (size / most) * HEIGHT) : 0;

  /** @param {Period} period */
  function inWords(period) {
    const amounts = period.counts.map((count, index) => {
      const amount = asShare
        ? `${percent(count / (period.total || 1))} of ${counted(period.total, "video")}`
        : counted(count, noun);
      return queries.length > 1 ? `${queries[index]} ${amount}` : amount;
    });
    return `${periodName(period, interval)}: ${amounts.join("; ")}`;
  }

  /** @type {(period: Period, index: number) => Child} */
  function lane(period, index) {
    const x = left + index * STEP;
    const width = (STEP - 2) / queries.length;
    const point = () => (pointed.value = index);
    const { since, until, counts } = period;
    /** @param {Event} event A bar opens its own query, and the rest of its lane the first that has any videos. */
    function open({ target }) {
      const series = /** @type {Element} */ (target).getAttribute("data-series") ?? counts.findIndex(Boolean);
      go({ ...listing(values, queries, queries[Number(series)]), since, until });
    }
    const bars = sizes[index].map((size, series) => {
      const height = heightOf(size);
      const shape = { x: x + 1 + series * width, y: HEIGHT - height, width, height };
      return h("rect", { class: `series-${series}`, "data-series": series, ...shape });
    });
    const pressing = filled.includes(index)
      ? { ...asButton(open), tabindex: index === stop ? 0 : -1, onfocus: point }
      : {};
    const label = filled.includes(index) && inWords(period);
    const background = h("rect", { class: "lane", x, width: STEP, height: HEIGHT });
    return h(
      "g",
      { key: period.start, onmouseenter: point, "aria-label": label, ...pressing },
      background,
      !asLines && bars,
      period.gathered && h("line", { x1: x + STEP, x2: x + STEP, y2: HEIGHT }),
    );
  }

  const lines = queries.map((_, series) => {
    const points = sizes.map((size, index) => `${left + (index + 0.5) * STEP},${HEIGHT - heightOf(size[series])}`);
    return h("polyline", { class: `series-${series}`, points: points.join(" ") });
  });
  const frame = {
    viewBox: `0 0 ${lanes * STEP} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "group",
    "aria-label": title,
    onmouseleave: () => (pointed.value = -1),
    onfocusout: () => (pointed.value = -1),
  };
  const [first, last] = [periods[0], periods[periods.length - 1]].map((period) => periodName(period, interval));
  const ends = periods.length >= LEAST_LANES ? [first, last] : [first === last ? first : `${first} to ${last}`];
  return [
    p("caption", periods[pointed.value] ? inWords(periods[pointed.value]) : title),
    h("svg", frame, periods.map(lane), asLines && lines),
    div("axis", ends.map((end) => h("span", {}, end))),
  ];
}

/**
 * SVG has no buttons of its own. The arrow keys go from one to the next.
 * @type {(press: (event: Event) => void) => Attributes}
 */
function asButton(press) {
  /** @type {Attributes["onkeydown"]} */
  const onkeydown = (event, element) => {
    const all = [...element.parentElement?.querySelectorAll("[role=button]") ?? []];
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) /** @type {SVGElement | undefined} */ (all[all.indexOf(element) + step])?.focus();
    else if (event.key === "Enter" || event.key === " ") press(event);
    else return;
    event.preventDefault();
  };
  return { role: "button", onclick: press, onkeydown };
}

/**
 * The API gives times in the page's zone, so their first ten characters are the day there.
 * @type {(period: Period, interval: Timeline["interval"]) => string}
 */
function periodName({ start, end, gathered }, interval) {
  if (gathered) return `Before ${date(end.slice(0, 10))}`;
  if (interval === "minute" || interval === "hour") return date(start);
  if (interval === "quarter") return `Q${Math.ceil(Number(start.slice(5, 7)) / 3)} ${start.slice(0, 4)}`;
  const name = date(start.slice(0, { year: 4, month: 7, week: 10, day: 10 }[interval]));
  return interval === "week" ? `Week of ${name}` : name;
}

/** @param {number} share */
const percent = (share) => `${Number((share * 100).toPrecision(2))}%`;
