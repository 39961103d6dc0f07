// The controls that narrow a list of videos, and what they mean to the API.

/** @import { FacetValue } from "../answers.d.ts" */
import { go, hasDates, link } from "../core/address.js";
import { ask, TIME_ZONE } from "../core/api.js";
import { h } from "../core/elements.js";
import { date, languageName, span } from "../core/format.js";
import { afterDrawing, local, refresh } from "../core/store.js";
import { field, following, form, menu, submit } from "./forms.js";
import { p } from "./widgets.js";

/** @type {Record<string, string>} */
const PERIODS = {
  "1h": "Last hour",
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
  "365d": "Last year",
};
/** @type {Record<string, string>} */
export const LENGTHS = { "0-60": "Under 1 minute", "60-1200": "1 to 20 minutes", "1200-": "Over 20 minutes" };
export const LENGTH_OPTIONS = [["", "Any length"], ...Object.entries(LENGTHS)];
/** @type {Record<string, string>} */
export const STATES = {
  done: "Done",
  queued: "Queued",
  processing: "Processing",
  retrying: "Retrying",
  failed: "Failed",
  withdrawn: "Withdrawn",
};
/** @type {Record<string, string>} */
export const SOURCE_KINDS = {
  upload: "Uploads",
  url: "Pasted addresses",
  feed: "Feed",
  youtube: "YouTube",
  peertube: "PeerTube",
  mastodon: "Mastodon",
  bluesky: "Bluesky",
};
/** @type {FilterName[]} */
const FILTER_NAMES = ["since", "until", "length", "state", "stage", "language", "source", "channel", "tag"];
/** @type {Record<OriginName, string>} How and when a video was transcribed. These go to the API as they are. */
const ORIGINS = {
  added_since: "Added since",
  added_until: "Added until",
  transcribed_since: "Transcribed since",
  transcribed_until: "Transcribed until",
  model: "Model",
  processing_version: "Version",
  max_confidence: "Confidence at most",
};
const ORIGIN_NAMES = /** @type {OriginName[]} */ (Object.keys(ORIGINS));

/** @param {Values} values */
export function filterParams({ since, until, length = "", state, language, source, channel, tag, ...rest }) {
  const time_zone = rest.time_zone || TIME_ZONE;
  const [min_duration_s, max_duration_s] = length.split("-");
  const origins = /** @type {Partial<Record<OriginName, string>>} */ (
    Object.fromEntries(ORIGIN_NAMES.map((name) => [name, rest[name]]))
  );
  return { since, until, min_duration_s, max_duration_s, state, language, source, channel, tag, ...origins, time_zone };
}

/**
 * Another list starts at its top.
 * @type {(values: Values, changes: Values) => Values}
 */
export const changed = (values, changes) => ({ ...values, pages: "", cursor: "", interval: "", ...changes });

/** @param {Values} values */
export const isNarrowed = (values) => [...FILTER_NAMES, ...ORIGIN_NAMES].some((name) => values[name]);

/**
 * With one more thing that must hold.
 * @type {(values: Values, term: string) => Values}
 */
export function withTerm(values, term) {
  const { q = "" } = values;
  return changed(values, { q: `${/\bOR\b|\|/.test(q) ? `(${q})` : q} ${term}`.trim() });
}

/** What is typed and not yet sent goes along with a change of filter. */
const typed = () => /** @type {HTMLInputElement | null} */ (document.getElementById("q"))?.value ?? "";

/** @type {(values: Values, changes: Values) => void} */
export const narrow = (values, changes) => go(changed(values, { q: typed(), ...changes }));

/** @type {(values: Values, label: string, placeholder: string) => Child} */
export function searchBox(values, label, placeholder) {
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    if (typed() === (values.q ?? "")) afterDrawing(refresh);
    narrow(values, {});
  }
  const described = { placeholder, "aria-label": label };
  const box = h("input", { id: "q", type: "search", autocomplete: "off", ...described, ...following(values.q) });
  return h("form", { role: "search", class: "searchbox", onsubmit }, box, submit("Search"));
}

/**
 * @param {Values} values
 * @param {FilterName | OriginName | "sort" | "mode"} name
 * @param {string} label
 * @param {string[][]} options The first stands for no choice.
 */
export function choice(values, name, label, options) {
  const value = options.some(([known]) => known === values[name]) ? values[name] : "";
  return menu(label, options, { value, onchange: (_, select) => narrow(values, { [name]: select.value }) });
}

/** @param {Values} values */
export const periodAndLength = (values) => [periodChoice(values), choice(values, "length", "Length", LENGTH_OPTIONS)];

/** @param {Values} values */
function periodChoice(values) {
  const { since = "", until = "" } = values;
  const isTyping = local(`dates ${since} ${until}`, false);
  const isSet = Boolean(until) || (since !== "" && !(since in PERIODS));
  /** @type {Attributes["onchange"]} */
  const onchange = (_, select) => {
    isTyping.value = select.value === "dates";
    if (!isTyping.value) narrow(values, { since: select.value, until: "" });
  };
  const options = [["", "Any time"], ...Object.entries(PERIODS), ["dates", "Between dates"]];
  const dates = () =>
    form(
      "dates",
      (fields) => narrow(values, fields),
      { class: "row dates" },
      field("From", { name: "since", type: "date", ...following(since.slice(0, 10)) }),
      field("To", { name: "until", type: "date", ...following(until.slice(0, 10)) }),
      h("button", {}, "Apply"),
    );
  const isOpen = isSet || isTyping.value;
  return [menu("When", options, { value: isOpen ? "dates" : since, onchange }), isOpen && dates()];
}

/** @type {(facets?: Record<string, FacetValue[]>) => {name: FilterName, title: string, counts: FacetValue[]}[]} */
export function namedFacets({ language = [], source = [], source_kind = [], channel = [], tag = [] } = {}) {
  const languages = language.map((one) => ({ ...one, label: languageName(one.value) }));
  const byHand = source_kind.filter(({ value }) => value === "upload" || value === "url");
  const sources = [...source, ...byHand.map((one) => ({ ...one, label: SOURCE_KINDS[one.value] }))];
  return [
    { name: "language", title: "Language", counts: languages },
    { name: "source", title: "Source", counts: sources },
    { name: "channel", title: "Channel", counts: channel },
    { name: "tag", title: "Tag", counts: tag },
  ];
}

/** @param {string} source_id */
function sourceName(source_id) {
  if (source_id in SOURCE_KINDS) return SOURCE_KINDS[source_id];
  const source = ask("GET /v1/sources/{source_id}", { source_id });
  return source.value ? source.value.title || source.value.url : "One source";
}

/** @param {string} length */
function lengthName(length) {
  const [least, most] = length.split("-").map(Number);
  return LENGTHS[length] ?? (most ? `${span(least)} to ${span(most)} long` : `Over ${span(least)} long`);
}

/** @param {Values} values */
function periodName({ since, until }) {
  if (since && since in PERIODS) return until ? `${PERIODS[since]}, until ${date(until)}` : PERIODS[since];
  if (since && until) return since === until ? date(since) : `${date(since)} to ${date(until)}`;
  return since ? `From ${date(since)}` : until && `Until ${date(until)}`;
}

/**
 * Each filter that is set, in words, with the change that takes it away.
 * @param {Values} values
 * @returns {{name: string, text: string, without: Values}[]}
 */
export function filtersInWords(values) {
  const { length, state, stage, language, source, channel, tag, time_zone = TIME_ZONE } = values;
  const isElsewhere = hasDates(values) && time_zone !== TIME_ZONE;
  const texts = {
    since: isElsewhere ? `${periodName(values)}, ${time_zone.replaceAll("_", " ")} time` : periodName(values),
    length: length && lengthName(length),
    state: state && (STATES[state] ?? state),
    stage: stage && `At ${stage}`,
    language: language && languageName(language),
    source: source && sourceName(source),
    channel: channel && `Channel: ${channel}`,
    tag: tag && `Tag: ${tag}`,
    ...Object.fromEntries(ORIGIN_NAMES.map((name) => [name, values[name] && `${ORIGINS[name]}: ${values[name]}`])),
  };
  return Object.entries(texts).flatMap(([name, text]) => {
    return text ? [{ name, text, without: name === "since" ? { since: "", until: "" } : { [name]: "" } }] : [];
  });
}

/** @type {(filter: {name: string, text: string}) => Attributes} */
export const asChip = ({ name, text }) => ({ key: name, class: "chip", "aria-label": `Remove the filter ${text}` });

/** @param {Values} values */
export function chips(values) {
  const all = filtersInWords(values).map((one) => link(changed(values, one.without), asChip(one), `${one.text} ×`));
  return all.length > 0 && p("row chips", all);
}
