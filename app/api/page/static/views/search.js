/** @import { AlsoHeard, Covers, NothingFound, Results } from "../answers.d.ts" */
import { amend, link } from "../core/address.js";
import { address, ask, call } from "../core/api.js";
import { h } from "../core/elements.js";
import { counted, day, olderEntries, span } from "../core/format.js";
import { focusAfterDrawing, local, remote } from "../core/store.js";
import { alertDialog } from "../parts/alert-form.js";
import {
  changed,
  chips,
  choice,
  filterParams,
  isNarrowed,
  namedFacets,
  periodAndLength,
  searchBox,
  withTerm,
} from "../parts/filters.js";
import {
  action,
  button,
  buttonLink,
  div,
  errorNotice,
  fileLink,
  loaded,
  notice,
  p,
  PHONE,
  quiet,
  toggle,
} from "../parts/widgets.js";
import { hitCard } from "./hit.js";
import { namesPanel } from "./names.js";
import { passageList } from "./passages.js";
import { comparedQueries, timelineChart } from "./timeline.js";

const MOST_PAGES = 100;
const FEW = 10;
const MOST_FACET_VALUES = 200;
const QUERIED_FACETS = { entity: "Names", label: "Labels", meta: "Metadata" };
const TIPS = [
  ["what was said about prices?", "the passages that answer"],
  ['"central bank"', "an exact phrase"],
  ["rates NEAR/5 rising", "within five words"],
  ["telescop*", "any ending"],
  ["sounds:Zelensky", "a name, however it was heard"],
  ['speaker:"Jane Roe" budget', "what one person said"],
  ["shown:budget", "text on the screen"],
  ["bridge -title:council", "without, and in one field"],
];

/** @typedef {{question: string, pages: Results[], whyNoMore?: unknown}} Found */

/** @param {Values} values */
const paramsOf = (values) => ({ q: values.q, sort: values.sort, mode: values.mode, ...filterParams(values) });
const retries = () => local("tries for more", 0);

/** @param {Values} values */
function search(values) {
  const params = { ...paramsOf(values), moments: "best", facet_size: FEW + 1 }; // One more shows whether there are others.
  const question = JSON.stringify(params);
  const count = Math.min(MOST_PAGES, Math.max(1, Math.floor(Number(values.pages)) || 1));

  /** @type {(signal: AbortSignal, earlier: Found | undefined) => Promise<Found>} */
  async function load(signal, earlier) {
    const pages = earlier?.question === question && earlier.pages.length < count ? [...earlier.pages] : [];
    while (pages.length < count && pages.at(-1)?.next_cursor !== null) {
      try {
        pages.push(await call("GET /v1/search", { ...params, cursor: pages.at(-1)?.next_cursor }, { signal }));
      } catch (whyNoMore) {
        if (!pages.length) throw whyNoMore;
        return { question, pages, whyNoMore };
      }
    }
    return { question, pages };
  }

  return remote("search", [params, count, retries().value], load);
}

/** @param {Values} values */
export function searchView(values) {
  const found = search(values);
  const first = found.value?.pages[0];
  const panel = local("panel", "");
  const isSaving = local("saving alert", false);
  const passages = first?.passages.length ? first.passages : null;
  const isRanked = Boolean(passages) || values.mode === "meaning";
  const hasChart = Boolean(values.q && first?.total) && !isRanked;
  const chart = hasChart && (!PHONE.matches || panel.value === "Timeline") &&
    timelineChart(values);

  /** @param {string} name */
  const opener = (name) => toggle(name, panel.value === name, () => (panel.value = panel.value === name ? "" : name));

  const bar = div(
    "row summary",
    h("h1", { "aria-live": "polite" }, !first ? "Search" : isRanked ? "Best passages" : counted(first.total, "video")),
    PHONE.matches && [opener("Filters"), hasChart && opener("Timeline")],
    values.q && Boolean(first?.total) && !isRanked && opener("Names"),
    Boolean(first?.total) && !isRanked && opener("Export"),
    values.q && first && !first.nothing_found && reportLink(values),
    values.q && !passages && button("Save as alert", () => (isSaving.value = true)),
  );
  /** @param {Found} answer */
  function list(answer) {
    if (passages) return passageList(passages, values);
    return first?.nothing_found ? nothing(first.nothing_found, values) : hits(answer, values);
  }
  const results = div(
    "results",
    bar,
    panel.value === "Export" && exports(values),
    PHONE.matches && panel.value === "Filters" && filters(values, first),
    chips(values),
    first &&
      [
        caveats(first.covers, values, Boolean(passages)),
        alsoHeard(first.also_heard_as, values),
        otherWays(first, values),
      ],
    (!values.q || (panel.value === "Names" && !isRanked)) && namesPanel(values, Boolean(values.q)),
    chart,
    loaded(found, list, values.q),
  );
  return [
    searchBox(values, "Search", "Words, a “phrase” or a question"),
    div("columns", results, !PHONE.matches && filters(values, first)),
    isSaving.value && alertDialog(null, values, isSaving.reset),
  ];
}

/** @param {Values} values */
function reportLink(values) {
  const href = address("GET /v1/report", { q: values.q, ...filterParams(values) });
  return h("a", { href, class: "button", target: "_blank" }, "Report");
}

/** @param {Values} values */
function exports(values) {
  const q = comparedQueries(values);
  const params = { q, ...filterParams(values) };
  /** @type {(label: string, more: {format: string, transcripts?: boolean}) => Child} */
  const file = (label, more) => fileLink(address("GET /v1/export", { ...params, ...more }), label);
  return p(
    "card row links",
    file("CSV, a row a moment", { format: "csv" }),
    file("JSON Lines", { format: "jsonl" }),
    file("JSON Lines with whole transcripts", { format: "jsonl", transcripts: true }),
    q.length > 1 && h("small", { class: "wide" }, `Each has all ${q.length} queries, and says which found what.`),
  );
}

/** @type {(values: Values, first: Results | undefined) => Child} */
function filters(values, first) {
  const opened = local("whole facet", "");
  const more = { ...paramsOf(values), limit: 1, facet_size: MOST_FACET_VALUES };
  const whole = opened.value ? ask("GET /v1/search", more, { slot: "facets" }) : null;
  // Those of a question would count the videos that have all its words, and not those of its passages.
  const known = first?.passages.length ? {} : (!whole?.isStale && whole?.value || first)?.facets;
  const queried = Object.entries(QUERIED_FACETS).map(([name, title]) => ({ name, title, counts: known?.[name] ?? [] }));
  const facets = [...queried, ...namedFacets(known)].map(({ name, title, counts }) => {
    const isOpen = opened.value === name;
    const rows = counts.slice(0, isOpen ? Infinity : FEW).map(({ value, label, count, query }) => {
      const isChosen = query ? values.q?.includes(query) : values[/** @type {FilterName} */ (name)] === value;
      const attributes = { key: value, class: "facet", "aria-current": isChosen && "true" };
      const without = query ? { q: values.q?.replace(query, "").trim() } : { [name]: "" };
      const toggled = query && !isChosen
        ? withTerm(values, query)
        : changed(values, isChosen ? without : { [name]: value });
      return link(toggled, attributes, h("span", { dir: "auto" }, label), h("small", {}, count.toLocaleString()));
    });
    return rows.length > 0 && h(
      "section",
      { key: name },
      h("h2", {}, title),
      rows,
      isOpen && !!whole?.error && errorNotice(whole.error),
      rows.length >= MOST_FACET_VALUES && quiet("These are the commonest. Narrow the search to see others."),
      counts.length > FEW && action(isOpen ? "Fewer" : "More", () => (opened.value = isOpen ? "" : name), title),
    );
  });
  const order = choice(values, "sort", "Order", [["", "Best match"], ["recency", "Newest first"]]);
  const mode = first?.has_meaning &&
    choice(values, "mode", "Match", [["", "These words"], ["meaning", "Their meaning"]]);
  const tips = TIPS.map(([q, meaning]) => h("p", {}, link({ q }, {}, h("code", {}, q)), h("small", {}, meaning)));
  return h(
    "section",
    { class: "side", "aria-label": "Filters" },
    div("row filters", periodAndLength(values), order, mode),
    facets,
    h("section", { class: "tips" }, h("h2", {}, "Ways to search"), tips),
  );
}

/** @type {(variants: AlsoHeard[], values: Values) => Child} */
function alsoHeard(variants, values) {
  const offers = variants.map(({ text, videos, query }) => {
    const attributes = { class: "button", dir: "auto", title: `${counted(videos, "video")} with this added` };
    return link(changed(values, { q: query }), attributes, text, " ", h("small", {}, videos.toLocaleString()));
  });
  return offers.length > 0 &&
    p("row also-heard", h("span", { class: "quiet" }, "Also heard as"), offers);
}

/** @type {(results: Results, values: Values) => Child} */
function otherWays({ total, passages, on_screen, same_moment, has_meaning }, values) {
  /** @type {(changes: Values, text: string) => Child} */
  const offer = (changes, text) => buttonLink(changed(values, changes), text);
  const offers = [
    values.mode === "meaning" && offer({ mode: "" }, "Only these words"),
    values.mode === "words" && offer({ mode: "" }, "Best passages"),
    passages.length && total && offer({ mode: "words" }, `All these words are in ${counted(total, "video")}`),
    same_moment && offer({ q: same_moment }, "Only at the same moment"),
    !values.mode && !passages.length && values.q && has_meaning && total < FEW &&
    offer({ mode: "meaning" }, "Search by meaning"),
    on_screen && offer({ q: on_screen.query }, `On screen in ${counted(on_screen.videos, "video")}`),
  ].filter(Boolean);
  return offers.length > 0 && p("row also-heard", offers);
}

/** @type {(covers: Covers, values: Values, hasPassages: boolean) => Child} */
function caveats(covers, { q = "", mode }, hasPassages) {
  const { in_pipeline, oldest_in_pipeline_s, held, coverage, gaps, rebuilding } = covers;
  const older = olderEntries(covers);
  const latestGap = gaps.at(-1);
  const asked = {
    speakers: /speaker:/i.test(q),
    screen: /shown:/i.test(q),
    meaning: mode === "meaning" || hasPassages,
    entities: !q || /entity:/i.test(q),
  };
  const unreached = Object.entries(covers.tracks)
    .filter(([name, count]) => count > 0 && (asked[/** @type {"meaning"} */ (name)] ?? true))
    .map(([name, count]) => `The ${name} track has yet to reach ${counted(count, "video")}.`);
  const lines = [
    ...unreached,
    rebuilding && "The index is being rebuilt. Until then, some forms of a word are missed.",
    in_pipeline > 0 &&
    `Not searchable yet: ${counted(in_pipeline, "video")}, the oldest waiting ${span(oldest_in_pipeline_s ?? 0)}.`,
    covers.partly_untranscribed > 0 && `Partly untranscribed: ${counted(covers.partly_untranscribed, "video")}.`,
    covers.unchecked > 0 && `Not checked against their sound: ${counted(covers.unchecked, "video")}.`,
    held > 0 && `Waiting for a paused source: ${counted(held, "video")}.`,
    coverage < 1 && `Only ${Math.round(coverage * 100)}% of discovered videos are being taken.`,
    latestGap && `Sources have ${counted(gaps.length, "gap")} in this period, the latest on ${day(latestGap.end)}.`,
    older && [`Not taken from `, link({ view: "sources" }, {}, "sources"), `: ${older}.`],
  ].filter(Boolean);
  return lines.length > 0 && notice("warning", lines.map((line) => [line, " "]));
}

/** @type {(found: Found, values: Values) => Child} */
function hits({ pages, whyNoMore }, values) {
  const all = pages.flatMap((page) => page.hits);
  const firstNew = local("first new hit", Infinity);
  if (all[firstNew.value]) {
    focusAfterDrawing(`[data-place="${all[firstNew.value].id}"] h2 a`, { preventScroll: true });
    firstNew.reset();
  }

  function showMore() {
    firstNew.value = all.length;
    if (whyNoMore) retries().value++;
    amend({ pages: String(pages.length + 1) }); // Counted from what is shown, so a second press asks for the same.
  }

  const end = pages.length < MOST_PAGES
    ? button("Show more", showMore)
    : "Narrow the search, or export it, to see the rest.";
  const doubt = values.mode === "meaning" &&
    quiet("Some passage is always closest, so these may be about something else.");
  const cards = [doubt, all.map((hit) => hitCard(hit, values.q))];
  return [cards, !!whyNoMore && errorNotice(whyNoMore), pages.at(-1)?.next_cursor && div("more", end)];
}

/** @type {(why: NothingFound, values: Values) => Child} */
function nothing(why, values) {
  const { q } = values;
  if (!q && !isNarrowed(values)) {
    const add = link({ view: "add" }, {}, "Add a video");
    const watch = link({ view: "sources" }, {}, "watch a source");
    const invitation = h("p", {}, add, " or ", watch, ", and its words will be searchable here.");
    return div("empty", h("h2", {}, "Nothing here yet"), invitation);
  }
  return div(
    "empty",
    h("h2", {}, why.hidden_by_filters ? "Hidden by the filters" : "Not found"),
    h("p", {}, why.summary),
    why.hidden_by_filters
      ? h("p", {}, buttonLink({ q }, "Search without the filters"))
      : advice(why.try_instead, values),
  );
}

/** @type {(queries: string[], values: Values) => Child} */
function advice(queries, values) {
  const offers = queries.map((q) => link(changed(values, { q }), { class: "chip", dir: "auto" }, q));
  return offers.length > 0 && p("row more", "Try", offers);
}
