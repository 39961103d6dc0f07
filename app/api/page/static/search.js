import { alertDialog } from "./alerts.js";
import { address, get } from "./api.js";
import { fill, h, notice } from "./dom.js";
import { counted, day, languageName, span } from "./format.js";
import { hitCard } from "./hit.js";
import { go, link } from "./state.js";
import { timelineChart } from "./timeline.js";

const CHOICES = {
  since: ["When", { "": "Any time", "1h": "Last hour", "24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days", "365d": "Last year" }],
  length: ["Length", { "": "Any length", "0-60": "Under 1 minute", "60-1200": "1 to 20 minutes", "1200-": "Over 20 minutes" }],
  state: ["State", { "": "Any state", done: "Done", processing: "Processing", failed: "Failed" }],
  sort: ["Order", { "": "Best match", recency: "Newest first" }],
};
const FACETS = { language: "Language", source: "Source", channel: "Channel" };
const TIPS = [
  ['"central bank"', "an exact phrase"],
  ["rates NEAR/5 rising", "within five words"],
  ["telescop*", "any ending"],
  ["Zelensky~", "a name that may be misheard"],
  ["bridge -title:council", "without, and in one field"],
];

export function searchView(values, signal) {
  const { length = "", view, ...rest } = values;
  const [min_duration_s, max_duration_s] = length.split("-");
  const params = { ...rest, min_duration_s, max_duration_s };
  const [results, side, chart] = [h("div", { class: "results" }, h("p", { class: "quiet" }, "Searching…")), h("aside"), h("div")];

  get("search", params, signal).then(
    (found) => {
      fill(results, summary(found, values, params), caveats(found.covers), chart, found.total ? hits(found, params, values, signal) : nothing(values));
      fill(side, facets(found.facets, values), h("section", { class: "tips" }, h("h2", {}, "Ways to search"), TIPS.map(tip)));
      if (found.total && values.q) get("timeline", params, signal).then((timeline) => fill(chart, timelineChart(timeline, values)), () => {});
    },
    (error) => signal.aborted || fill(results, failure(error, values.q)),
  );
  return [searchForm(values), h("div", { class: "columns" }, results, side)];
}

function searchForm(values) {
  const box = h("input", { id: "q", type: "search", value: values.q, placeholder: "Words or a “phrase” that someone said", "aria-label": "Search", autocomplete: "off" });
  const change = (changes) => go({ ...values, q: box.value, ...changes });
  const choice = ([name, [label, options]]) => {
    const all = { ...options, ...(values[name] && !options[values[name]] && { [values[name]]: name === "since" ? `From ${values[name].slice(0, 16)}` : values[name] }) };
    const onchange = (event) => change({ [name]: event.target.value, ...(name === "since" && { until: "" }) });
    return h("select", { id: name, "aria-label": label, onchange }, Object.entries(all).map(([value, text]) => h("option", { value, selected: value === (values[name] ?? "") }, text)));
  };
  const chips = ["until", ...Object.keys(FACETS)].filter((name) => values[name]);
  const chip = (name) => link({ ...values, [name]: "" }, { class: "chip", "aria-label": `Remove the ${name} filter` }, `${name}: ${values[name].slice(0, 24)} ×`);
  return h(
    "form",
    { role: "search", onsubmit: (event) => (event.preventDefault(), change({})) },
    h("div", { class: "searchbox" }, box, h("button", { class: "primary" }, "Search")),
    h("div", { class: "row filters" }, Object.entries(CHOICES).map(choice), chips.map(chip)),
  );
}

function summary(found, values, params) {
  const download = (format, label) => h("a", { class: "button", href: address("export", { ...params, format }), download: true }, label);
  return h(
    "div",
    { class: "row summary" },
    h("h1", { "aria-live": "polite" }, counted(found.total, "video")),
    found.total > 0 && [download("csv", "Export CSV"), download("jsonl", "JSON Lines")],
    values.q && h("button", { onclick: () => alertDialog(values) }, "Save as alert"),
  );
}

function caveats({ in_pipeline, oldest_in_pipeline_s, coverage, gaps }) {
  const lines = [
    in_pipeline > 0 && `Not searchable yet: ${counted(in_pipeline, "video")}, the oldest waiting ${span(oldest_in_pipeline_s ?? 0)}.`,
    coverage < 1 && `Only ${Math.round(coverage * 100)}% of discovered videos are being taken.`,
    gaps.length > 0 && `Sources have ${counted(gaps.length, "gap")} in this period, the latest on ${day(gaps.at(-1).end)}.`,
  ].filter(Boolean);
  return lines.length > 0 && notice("warning", lines.join(" "));
}

function hits(first, params, values, signal) {
  const [list, foot] = [h("div"), h("div", { class: "more" })];
  function add(page) {
    const cards = page.hits.map((hit) => hitCard(hit, values));
    list.append(...cards);
    const more = () => get("search", { ...params, cursor: page.next_cursor }, signal).then(add, (error) => foot.prepend(failure(error)));
    fill(foot, page.next_cursor && h("button", { onclick: more }, "Show more"));
    if (page !== first) cards[0]?.querySelector("h2 a").focus();
  }
  add(first);
  return [list, foot];
}

function nothing(values) {
  const { q, sort, ...filters } = values;
  const isNarrowed = Object.keys(filters).length > 0;
  if (!q && !isNarrowed) {
    return h("div", { class: "empty" }, h("h2", {}, "Nothing here yet"), h("p", {}, link({ view: "add" }, {}, "Add a video"), " or ", link({ view: "sources" }, {}, "watch a source"), ", and its words will be searchable here."));
  }
  const advice = "Try fewer words, drop the quotes, or put ~ after a name that the model may have misheard.";
  return h("div", { class: "empty" }, h("h2", {}, "Nobody said that"), h("p", {}, advice), isNarrowed && h("p", {}, link({ q }, {}, "Search without the filters")));
}

function failure(error, query = "") {
  const letters = [...query];
  const place = error.position != null && h("p", {}, h("code", {}, letters.slice(0, error.position).join(""), h("mark", {}, letters[error.position] ?? "…"), letters.slice(error.position + 1).join("")));
  return notice("error", error.message, place);
}

function facets(counts, values) {
  const row = (name) => ({ value, label, count }) => {
    const isChosen = values[name] === value;
    const text = name === "language" ? languageName(value) : label;
    return link({ ...values, [name]: isChosen ? "" : value }, { class: "facet", "aria-current": isChosen && "true" }, h("span", {}, text), h("small", {}, count.toLocaleString()));
  };
  const byHand = counts.source_kind.filter(({ value }) => ["upload", "url"].includes(value));
  const all = { ...counts, source: [...counts.source, ...byHand.map((kind) => ({ ...kind, label: kind.value === "url" ? "Pasted addresses" : "Uploads" }))] };
  return Object.entries(FACETS).map(([name, title]) => all[name].length > 0 && h("section", {}, h("h2", {}, title), all[name].map(row(name))));
}

const tip = ([query, meaning]) => h("p", {}, link({ q: query }, {}, h("code", {}, query)), h("small", {}, meaning));
