// Who and what is being talked about, in all videos or within a search.

/** @import { Count, NamedEntity } from "../answers.d.ts" */
import { link } from "../core/address.js";
import { ask } from "../core/api.js";
import { h } from "../core/elements.js";
import { counted, day, languageName } from "../core/format.js";
import { local } from "../core/store.js";
import { filterParams, withTerm } from "../parts/filters.js";
import { menu } from "../parts/forms.js";
import { div, errorNotice, p, quiet } from "../parts/widgets.js";
import { passageQuote } from "./passages.js";

const RISING = 5;
const MOST_NAMED = 15;
const KINDS = [["", "Every kind"], ["person", "People"], ["organisation", "Organisations"], ["place", "Places"]];
const ORDERS = [["videos", "In most videos"], ["mentions", "Said most often"]];

/** @type {(values: Values, wasAskedFor: boolean) => Child} Unasked, it shows only if it has something to say. */
export function namesPanel(values, wasAskedFor) {
  const chosen = local("names", { kind: "", sort: "videos" }).value;
  const params = { q: values.q, ...filterParams(values) };
  const rising = ask("GET /v1/entities", { ...params, sort: "rising", limit: RISING }, { slot: "rising" });
  const common = ask("GET /v1/entities", { ...params, ...chosen, limit: MOST_NAMED }, { slot: "most named" });
  const { entities = [], languages = [] } = common.value ?? {};
  if (!wasAskedFor && !entities.length && !chosen.kind) return null;
  const names = entities.map(({ name, query, videos, mentions }) => {
    const title = `${counted(mentions, "time")} in ${counted(videos, "video")}`;
    const count = h("small", {}, (chosen.sort === "videos" ? videos : mentions).toLocaleString());
    return link(withTerm(values, query), { key: query, class: "chip", dir: "auto", title }, name, "\u00a0", count);
  });
  /** @type {(label: string, options: string[][], name: "kind" | "sort") => Child} */
  const choice = (label, options, name) =>
    menu(label, options, { value: chosen[name], onchange: (_, select) => (chosen[name] = select.value) });
  const where = languages.length ? ` They are looked for in ${languages.map(languageName).join(", ")}.` : "";
  const error = rising.error ?? common.error;
  return h(
    "section",
    { class: "card names", "aria-label": "Names" },
    Boolean(rising.value?.entities.length) &&
      [h("h2", {}, "Rising"), rising.value?.entities.map((one) => rise(one, values))],
    div(
      "row summary",
      h("h2", {}, "Named most"),
      choice("Kind of name", KINDS, "kind"),
      choice("Order of names", ORDERS, "sort"),
    ),
    names.length ? p("row", names) : quiet(common.value ? `No names have been found.${where}` : "Loading…"),
    !!error && errorNotice(error),
  );
}

/** @type {(entity: NamedEntity, values: Values) => Child} */
function rise({ name, query, rise, passage }, values) {
  return rise && h(
    "div",
    { key: query, class: "rise" },
    div(
      "row",
      h("h3", { dir: "auto" }, link(withTerm(values, query), {}, name)),
      h("small", {}, `${counted(rise.videos, "video")} since ${day(rise.since)}, and ${rise.videos_before} before`),
      sparkline(rise.timeline),
    ),
    passage && passageQuote(passage),
  );
}

/** @param {Count[]} counts */
function sparkline(counts) {
  const most = Math.max(1, ...counts.map(({ videos }) => videos));
  const bars = counts.map(({ videos }, x) => h("rect", { x, y: most - videos, width: 0.8, height: videos }));
  const label = `Videos in each of ${counts.length} periods from ${day(counts[0].start)}: ${
    counts.map((one) => one.videos).join(", ")
  }`;
  const frame = { viewBox: `0 0 ${counts.length} ${most}`, preserveAspectRatio: "none" };
  return h("svg", { ...frame, role: "img", "aria-label": label }, bars);
}
