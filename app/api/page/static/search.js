/** @import { AlsoHeard, Covers, NothingFound, Results } from "./answers.js" */
/** @import { Params } from "./http.js" */
/** @import { Values } from "./state.js" */
import { alertDialog } from "./alerts.js";
import * as api from "./api.js";
import { errorNotice, fill, h, notice } from "./dom.js";
import { facets, searchForm } from "./filters.js";
import { counted, day, span } from "./format.js";
import { hitCard } from "./hit.js";
import { Problem } from "./http.js";
import { link } from "./state.js";
import { timelineChart } from "./timeline.js";

const TIPS = [
  ['"central bank"', "an exact phrase"],
  ["rates NEAR/5 rising", "within five words"],
  ["telescop*", "any ending"],
  ["sounds:Zelensky", "a name, however it was heard"],
  ["bridge -title:council", "without, and in one field"],
];

/**
 * @param {Values} values
 * @param {AbortSignal} signal
 */
export function searchView(values, signal) {
  const results = h("div", { class: "results" }, h("p", { class: "quiet" }, "Searching…"));
  const side = h("aside");
  const chart = h("div");

  /** @param {Results} found */
  function show(found) {
    const list = found.nothing_found ? nothing(found.nothing_found, values) : hits(found, values, signal);
    fill(results, summary(found, values), caveats(found.covers), alsoHeard(found.also_heard_as, values), chart, list);
    fill(side, facets(found.facets, values), tips());
    if (found.total && values.q) showTimeline();
  }

  async function showTimeline() {
    // The results stand without it.
    const timeline = await api.timeline(paramsOf(values), signal).catch(() => null);
    if (timeline) fill(chart, timelineChart(timeline, values));
  }

  /** @param {unknown} error */
  function showFailure(error) {
    if (!signal.aborted) fill(results, failure(error, values.q));
  }

  api.search(paramsOf(values), signal).then(show, showFailure);
  return [searchForm(values), h("div", { class: "columns" }, results, side)];
}

/**
 * @param {Values} values
 * @returns {Params}
 */
function paramsOf({ length = "", ...rest }) {
  const [min_duration_s, max_duration_s] = length.split("-");
  return { ...rest, min_duration_s, max_duration_s };
}

/**
 * @param {Results} found
 * @param {Values} values
 */
function summary(found, values) {
  const params = paramsOf(values);
  const downloads = [
    h("a", { class: "button", href: api.exportAddress(params, "csv"), download: true }, "Export CSV"),
    h("a", { class: "button", href: api.exportAddress(params, "jsonl"), download: true }, "JSON Lines"),
  ];
  return h(
    "div",
    { class: "row summary" },
    h("h1", { "aria-live": "polite" }, counted(found.total, "video")),
    found.total > 0 && downloads,
    values.q && h("button", { onclick: () => alertDialog(values) }, "Save as alert"),
  );
}

/**
 * @param {AlsoHeard[]} variants
 * @param {Values} values
 */
function alsoHeard(variants, values) {
  const offers = variants.map(({ text, videos, query }) => {
    const attributes = { class: "button", dir: "auto", title: `Add the ${counted(videos, "video")} with this` };
    return link({ ...values, q: query }, attributes, text, " ", h("small", {}, videos.toLocaleString()));
  });
  return offers.length > 0 &&
    h("p", { class: "row also-heard" }, h("span", { class: "quiet" }, "Also heard as"), offers);
}

/** @param {Covers} covers */
function caveats({ in_pipeline, oldest_in_pipeline_s, held, coverage, gaps, rebuilding }) {
  const lines = rebuilding ? ["The index is being rebuilt. Until then, some forms of a word are missed."] : [];
  if (in_pipeline > 0) {
    const oldest = span(oldest_in_pipeline_s ?? 0);
    lines.push(`Not searchable yet: ${counted(in_pipeline, "video")}, the oldest waiting ${oldest}.`);
  }
  if (held > 0) lines.push(`Waiting for a paused source: ${counted(held, "video")}.`);
  if (coverage < 1) lines.push(`Only ${Math.round(coverage * 100)}% of discovered videos are being taken.`);
  const latestGap = gaps.at(-1);
  if (latestGap) {
    lines.push(`Sources have ${counted(gaps.length, "gap")} in this period, the latest on ${day(latestGap.end)}.`);
  }
  return lines.length ? notice("warning", lines.join(" ")) : null;
}

/**
 * @param {Results} first
 * @param {Values} values
 * @param {AbortSignal} signal
 */
function hits(first, values, signal) {
  const list = h("div");
  const foot = h("div", { class: "more" });

  /** @param {Results} page */
  function add(page) {
    function showMore() {
      const params = { ...paramsOf(values), cursor: page.next_cursor };
      api.search(params, signal).then(add, (error) => foot.prepend(failure(error)));
    }
    const cards = page.hits.map((hit) => hitCard(hit, values));
    list.append(...cards);
    fill(foot, page.next_cursor && h("button", { onclick: showMore }, "Show more"));
    if (page !== first) cards[0]?.querySelector("h2")?.querySelector("a")?.focus();
  }

  add(first);
  return [list, foot];
}

/**
 * @param {NothingFound} why
 * @param {Values} values
 */
function nothing(why, { q, sort: _, ...filters }) {
  const isNarrowed = Object.keys(filters).length > 0;
  if (!q && !isNarrowed) {
    const add = link({ view: "add" }, {}, "Add a video");
    const watch = link({ view: "sources" }, {}, "watch a source");
    const invitation = h("p", {}, add, " or ", watch, ", and its words will be searchable here.");
    return h("div", { class: "empty" }, h("h2", {}, "Nothing here yet"), invitation);
  }
  return h(
    "div",
    { class: "empty" },
    h("h2", {}, why.hidden_by_filters ? "Hidden by the filters" : "Not found"),
    h("p", {}, why.summary),
    why.hidden_by_filters > 0 && h("p", {}, link({ q }, { class: "button" }, "Search without the filters")),
    !why.hidden_by_filters && advice(q ?? "", filters),
  );
}

/**
 * @param {string} query
 * @param {Values} filters
 */
function advice(query, filters) {
  const words = query.replace(/^"(.*)"$/, "$1");
  if (!/^[\p{L}\p{M} .'’-]+$/u.test(words) || /\b(OR|AND|NOT|NEAR)\b|(^| )-/.test(words)) return null;
  const bySound = link({ ...filters, q: `sounds:"${words}"` }, {}, "search by its sound");
  return h("p", {}, "Try fewer words or, if it may have been misheard, ", bySound, ".");
}

/**
 * @param {unknown} error
 * @param {string} [query]
 */
function failure(error, query = "") {
  if (!(error instanceof Problem) || error.position == null) return errorNotice(error);
  const letters = [...query]; // The API counts code points.
  const before = letters.slice(0, error.position).join("");
  const culprit = h("mark", {}, letters[error.position] ?? "…");
  const after = letters.slice(error.position + 1).join("");
  return notice("error", error.message, h("p", {}, h("code", {}, before, culprit, after)));
}

function tips() {
  const rows = TIPS.map(([query, meaning]) => {
    const example = link({ q: query }, {}, h("code", {}, query));
    return h("p", {}, example, h("small", {}, meaning));
  });
  return h("section", { class: "tips" }, h("h2", {}, "Ways to search"), rows);
}
