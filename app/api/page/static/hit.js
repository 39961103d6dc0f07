/** @import { Hit, Moment } from "./answers.js" */
/** @import { Values } from "./state.js" */
import * as api from "./api.js";
import { fill, h, outward, toast, toastError } from "./dom.js";
import { clock, counted, dayOf, facts } from "./format.js";
import { link } from "./state.js";

const SHOWN = 3;
const UNSURE = 0.5;
const UNSURE_ADVICE = "The model was unsure of these words. Listen before you quote them.";

/**
 * @param {Hit} hit
 * @param {Values} values
 */
export function hitCard(hit, values) {
  const opening = playing(values, hit, hit.moments[0]?.start_s);
  const state = hit.state !== "done" && h("span", { class: `badge ${hit.state}` }, `${hit.state} at ${hit.stage}`);
  const description = hit.description && h("p", { class: "description", dir: "auto" }, hit.description);
  const text = h(
    "div",
    {},
    h("h2", { dir: "auto" }, link(opening, {}, hit.title)),
    h("p", { class: "quiet" }, facts(hit), hit.partial && " · partly damaged", " ", state),
    hit.reason && h("p", { class: "quiet" }, hit.reason),
    hit.moments.length === 0 && description,
    momentList(hit, values),
    hit.copy_count > 0 && copies(hit, opening),
  );
  return h("article", { class: "hit" }, picture(hit, opening), text);
}

/**
 * @param {Values} values
 * @param {Hit} hit
 * @param {number | undefined} startS
 * @returns {Values}
 */
function playing(values, hit, startS) {
  return { ...values, video: hit.id, t: startS ? String(startS) : "" };
}

/**
 * @param {Hit} hit
 * @param {Values} opening
 */
function picture(hit, opening) {
  const image = hit.has_thumbnail
    ? h("img", { src: api.thumbnailAddress(hit.id), alt: "", loading: "lazy" })
    : h("img", { class: "blank", src: "page/icon.svg", alt: "" });
  const duration = hit.duration_s ? h("small", {}, clock(hit.duration_s)) : null;
  return link(opening, { class: "picture", tabindex: -1, "aria-hidden": "true" }, image, duration);
}

/**
 * @param {Hit} hit
 * @param {Values} opening
 */
function copies(hit, opening) {
  const rows = hit.copies.map((copy) => {
    const title = link({ ...opening, video: copy.id }, {}, copy.title);
    return h("p", {}, title, h("small", {}, ` ${facts(copy)}`));
  });
  return h("details", {}, h("summary", {}, counted(hit.copy_count, "re-upload")), rows);
}

/**
 * @param {Hit} hit
 * @param {Values} values
 */
function momentList(hit, values) {
  /** @param {Moment} moment */
  const row = (moment) => momentRow(hit, moment, playing(values, hit, moment.start_s));
  const list = h("ol", { class: "moments" }, hit.moments.slice(0, SHOWN).map(row));
  const more = h("button", { class: "plain", onclick: showAll }, `Show all ${hit.moment_count} moments`);

  async function showAll() {
    const all = await api.moments(hit.id, values.q).catch(toastError);
    if (!all) return;
    fill(list, all.moments.map(row));
    list.children[SHOWN]?.querySelector("a")?.focus();
    more.remove();
  }
  return [list, hit.moment_count > SHOWN && more];
}

/**
 * @param {Hit} hit
 * @param {Moment} moment
 * @param {Values} opening
 */
function momentRow(hit, moment, opening) {
  const quote = h("q", { dir: "auto" }, moment.before, h("mark", {}, moment.quote), moment.after);
  const actions = h(
    "span",
    { class: "actions" },
    moment.kind === "sounds_like" && mark("sounds like", "It only sounds like what you asked for."),
    moment.crosses_sentence && mark("two sentences", "The phrase starts in one sentence and ends in the next."),
    moment.heard && mark("respelt", `The model wrote “${moment.heard}”.`),
    moment.confidence < UNSURE && mark("unsure", UNSURE_ADVICE),
    h("button", { class: "plain", onclick: () => cite(hit, moment) }, "Cite"),
    outward(moment.url, "Source"),
  );
  return h("li", {}, link(opening, { class: "moment" }, h("time", {}, clock(moment.start_s)), quote), actions);
}

/** @type {(text: string, title: string) => HTMLElement} */
const mark = (text, title) => h("span", { class: "badge retrying", title }, text);

/**
 * @param {Hit} hit
 * @param {Moment} moment
 */
async function cite(hit, moment) {
  const about = [hit.title, hit.channel, dayOf(hit), `at ${clock(moment.start_s)}`].filter(Boolean).join(", ");
  const citation = `“${moment.text}” — ${about}. ${moment.url}`;
  try {
    await navigator.clipboard.writeText(citation);
    toast("Citation copied");
  } catch {
    prompt("Copy this citation", citation); // Browsers offer the clipboard only to https and localhost.
  }
}
