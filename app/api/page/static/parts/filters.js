// The controls that narrow a list of videos, and what they mean to the API.

/** @import { FacetValue } from "../answers.d.ts" */
import { go, link } from "../core/address.js";
import { call, TIME_ZONE } from "../core/api.js";
import { h } from "../core/elements.js";
import { date, languageName, span } from "../core/format.js";
import { local, refresh, remote } from "../core/store.js";
import { field, following, form, menu } from "./widgets.js";

/** @typedef {Record<string, FacetValue[]>} Facets */

/** @type {Record<string, string>} */
export const PERIODS = {
  "1h": "Last hour",
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
  "365d": "Last year",
};
/** @type {Record<string, string>} */
export const LENGTHS = { "0-60": "Under 1 minute", "60-1200": "1 to 20 minutes", "1200-": "Over 20 minutes" };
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
export const FILTER_NAMES = ["since", "until", "length", "state", "stage", "language", "source", "channel", "tag"];

/** @param {Values} values */
export function filterParams({ since, until, length = "", state, language, source, channel, tag }) {
  const [min_duration_s, max_duration_s] = length.split("-");
  return { since, until, min_duration_s, max_duration_s, state, language, source, channel, tag, time_zone: TIME_ZONE };
}

/**
 * Another list starts at its top.
 * @type {(values: Values, changes: Values) => Values}
 */
export const changed = (values, changes) => ({ ...values, pages: "", cursor: "", ...changes });

/** @param {Values} values */
export const isNarrowed = (values) => FILTER_NAMES.some((name) => values[name]);

/** What is typed and not yet sent goes along with a change of filter. */
const typed = () => /** @type {HTMLInputElement | null} */ (document.getElementById("q"))?.value ?? "";

/** @type {(values: Values, changes: Values) => void} */
export const narrow = (values, changes) => go(changed(values, { q: typed(), ...changes }));

/** @type {(values: Values, label: string, placeholder: string) => Child} */
export function searchBox(values, label, placeholder) {
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const isSame = typed() === (values.q ?? "") && !values.pages && !values.cursor;
    return isSame ? refresh() : narrow(values, {});
  }
  const box = h("input", {
    id: "q",
    type: "search",
    ...following(values.q),
    placeholder,
    "aria-label": label,
    autocomplete: "off",
  });
  return h("form", { role: "search", class: "searchbox", onsubmit }, box, h("button", { class: "primary" }, "Search"));
}

/**
 * @param {Values} values
 * @param {FilterName | "sort" | "mode"} name
 * @param {string} label
 * @param {[string, string][]} options The first stands for no choice.
 */
export function choice(values, name, label, options) {
  const value = options.some(([known]) => known === values[name]) ? values[name] : "";
  return menu(label, options, { value, onchange: (_, select) => narrow(values, { [name]: select.value }) });
}

/** @param {Values} values */
export const lengthChoice = (values) =>
  choice(values, "length", "Length", [["", "Any length"], ...Object.entries(LENGTHS)]);

/** @param {Values} values */
export function periodChoice(values) {
  const { since = "", until = "" } = values;
  const isTyping = local(`dates ${since} ${until}`, false);
  const hasDates = Boolean(until) || (since !== "" && !(since in PERIODS));
  /** @type {Attributes["onchange"]} */
  const onchange = (_, select) => {
    isTyping.value = select.value === "dates";
    if (!isTyping.value) narrow(values, { since: select.value, until: "" });
  };
  /** @type {[string, string][]} */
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
  const isOpen = hasDates || isTyping.value;
  return [menu("When", options, { value: isOpen ? "dates" : since, onchange }), isOpen && dates()];
}

/**
 * @param {Facets} facets
 * @returns {Record<"language" | "source" | "channel" | "tag", FacetValue[]>}
 */
export function namedFacets({ language = [], source = [], source_kind = [], channel = [], tag = [] }) {
  const byHand = source_kind.filter(({ value }) => value === "upload" || value === "url");
  return {
    language: language.map((one) => ({ ...one, label: languageName(one.value) })),
    source: [...source, ...byHand.map((one) => ({ ...one, label: SOURCE_KINDS[one.value] }))],
    channel,
    tag,
  };
}

/** @param {string} source_id */
function sourceName(source_id) {
  if (source_id in SOURCE_KINDS) return SOURCE_KINDS[source_id];
  const source = remote(
    `source ${source_id}`,
    null,
    (signal) => call("GET /v1/sources/{source_id}", { source_id }, { signal }),
  );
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
  const { length, state, stage, language, source, channel, tag } = values;
  const texts = {
    since: periodName(values),
    length: length && lengthName(length),
    state: state && (STATES[state] ?? state),
    stage: stage && `At ${stage}`,
    language: language && languageName(language),
    source: source && sourceName(source),
    channel: channel && `Channel: ${channel}`,
    tag: tag && `Tag: ${tag}`,
  };
  return Object.entries(texts).flatMap(([name, text]) => {
    return text ? [{ name, text, without: name === "since" ? { since: "", until: "" } : { [name]: "" } }] : [];
  });
}

/** @param {Values} values */
export function chips(values) {
  const all = filtersInWords(values).map(({ name, text, without }) => {
    return link(
      changed(values, without),
      { key: name, class: "chip", "aria-label": `Remove the filter ${text}` },
      `${text} ×`,
    );
  });
  return all.length > 0 && h("p", { class: "row chips" }, all);
}
