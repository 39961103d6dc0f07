// The controls that make and narrow a search.

/** @import { Facets, FacetValue } from "./answers.js" */
/** @import { Name, Values } from "./state.js" */
import { h } from "./dom.js";
import { languageName } from "./format.js";
import { go, link } from "./state.js";

/** @typedef {{name: Name, label: string, options: Record<string, string>}} Choice */

/** @type {Choice[]} */
const CHOICES = [
  {
    name: "since",
    label: "When",
    options: {
      "": "Any time",
      "1h": "Last hour",
      "24h": "Last 24 hours",
      "7d": "Last 7 days",
      "30d": "Last 30 days",
      "365d": "Last year",
    },
  },
  {
    name: "length",
    label: "Length",
    options: { "": "Any length", "0-60": "Under 1 minute", "60-1200": "1 to 20 minutes", "1200-": "Over 20 minutes" },
  },
  {
    name: "state",
    label: "State",
    options: { "": "Any state", done: "Done", processing: "Processing", failed: "Failed" },
  },
  { name: "sort", label: "Order", options: { "": "Best match", recency: "Newest first" } },
];
/** @type {Name[]} */
const CHIPS = ["until", "language", "source", "channel"];

/** @param {Values} values */
export function searchForm(values) {
  const box = h("input", {
    id: "q",
    type: "search",
    value: values.q,
    placeholder: "Words or a “phrase” that someone said",
    "aria-label": "Search",
    autocomplete: "off",
  });

  /** @param {Values} changes */
  const change = (changes) => go({ ...values, q: box.value, ...changes });

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    change({});
  }

  const menus = CHOICES.map((choice) => menu(choice, values[choice.name] ?? "", change));
  const chips = CHIPS.map((name) => chip(name, values));
  return h(
    "form",
    { role: "search", onsubmit },
    h("div", { class: "searchbox" }, box, h("button", { class: "primary" }, "Search")),
    h("div", { class: "row filters" }, menus, chips),
  );
}

/**
 * @param {Choice} choice
 * @param {string} chosen The address may hold a value that the menu lacks, such as a date from the timeline.
 * @param {(changes: Values) => void} change
 */
function menu({ name, label, options }, chosen, change) {
  const texts = { ...options };
  texts[chosen] ??= name === "since" ? `From ${chosen.slice(0, 16)}` : chosen;
  const items = Object.entries(texts).map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  const select = h("select", { id: name, "aria-label": label }, items);
  select.addEventListener("change", () => {
    // An end that was chosen for another start could leave no period at all.
    const cleared = name === "since" ? { until: "" } : {};
    change({ [name]: select.value, ...cleared });
  });
  return select;
}

/**
 * @param {Name} name
 * @param {Values} values
 */
function chip(name, values) {
  const value = values[name];
  if (!value) return null;
  const attributes = { class: "chip", "aria-label": `Remove the ${name} filter` };
  return link({ ...values, [name]: "" }, attributes, `${name}: ${value.slice(0, 24)} ×`);
}

/**
 * @param {Facets} counts
 * @param {Values} values
 */
export function facets(counts, values) {
  const languages = counts.language.map((one) => ({ ...one, label: languageName(one.value) ?? one.label }));
  const byHand = counts.source_kind
    .filter((kind) => ["upload", "url"].includes(kind.value))
    .map((kind) => ({ ...kind, label: kind.value === "url" ? "Pasted addresses" : "Uploads" }));
  return [
    facet("language", "Language", languages, values),
    facet("source", "Source", [...counts.source, ...byHand], values),
    facet("channel", "Channel", counts.channel, values),
  ];
}

/**
 * @param {Name} name
 * @param {string} title
 * @param {FacetValue[]} counts
 * @param {Values} values
 */
function facet(name, title, counts, values) {
  if (!counts.length) return null;
  const rows = counts.map(({ value, label, count }) => {
    const isChosen = values[name] === value;
    const toggled = { ...values, [name]: isChosen ? "" : value };
    const attributes = { class: "facet", "aria-current": isChosen && "true" };
    return link(toggled, attributes, h("span", {}, label), h("small", {}, count.toLocaleString()));
  });
  return h("section", {}, h("h2", {}, title), rows);
}
