import { get } from "./api.js";
import { fill, h, outward, toast } from "./dom.js";
import { clock, counted, day, facts } from "./format.js";
import { link } from "./state.js";

const SHOWN = 3;
const UNSURE = 0.5;

export function hitCard(hit, values) {
  const opening = (t) => ({ ...values, video: hit.id, t });
  const first = opening(hit.moments[0]?.start_s);
  const moments = h("ol", { class: "moments" });
  const show = (list) => fill(moments, list.map((moment) => momentRow(hit, moment, opening(moment.start_s))));
  async function showAll(event) {
    const all = await get(`videos/${hit.id}/moments`, { q: values.q }).catch((error) => toast(error.message));
    if (!all) return;
    show(all.moments).children[SHOWN]?.querySelector("a").focus();
    event.target.remove();
  }
  show(hit.moments.slice(0, SHOWN));
  const picture = hit.has_thumbnail ? h("img", { src: `v1/videos/${hit.id}/thumbnail`, alt: "", loading: "lazy" }) : h("img", { class: "blank", src: "page/icon.svg", alt: "" });
  const state = hit.state !== "done" && h("span", { class: `badge ${hit.state}` }, `${hit.state} at ${hit.stage}`);
  return h(
    "article",
    { class: "hit" },
    link(first, { class: "picture", tabindex: -1, "aria-hidden": "true" }, picture, hit.duration_s && h("small", {}, clock(hit.duration_s)) || null),
    h(
      "div",
      {},
      h("h2", { dir: "auto" }, link(first, {}, hit.title)),
      h("p", { class: "quiet" }, facts(hit), hit.partial && " · partly damaged", " ", state),
      hit.reason && h("p", { class: "quiet" }, hit.reason),
      !hit.moments.length && hit.description && h("p", { class: "description", dir: "auto" }, hit.description),
      moments,
      hit.moment_count > SHOWN && h("button", { class: "plain", onclick: showAll }, `Show all ${hit.moment_count} moments`),
      hit.copy_count > 0 && h("details", {}, h("summary", {}, counted(hit.copy_count, "re-upload")), hit.copies.map((copy) => h("p", {}, link({ ...first, video: copy.id }, {}, copy.title), h("small", {}, ` ${facts(copy)}`)))),
    ),
  );
}

function momentRow(hit, moment, opening) {
  const quote = h("q", { dir: "auto" }, moment.before, h("mark", {}, moment.quote), moment.after);
  return h(
    "li",
    {},
    link(opening, { class: "moment" }, h("time", {}, clock(moment.start_s)), quote),
    h(
      "span",
      { class: "actions" },
      moment.confidence < UNSURE && h("span", { class: "badge retrying", title: "The model was unsure of these words. Listen before you quote them." }, "unsure"),
      h("button", { class: "plain", onclick: () => cite(hit, moment) }, "Cite"),
      outward(moment.url, "Source"),
    ),
  );
}

async function cite(hit, moment) {
  const about = [hit.title, hit.channel, day(hit.published_at ?? hit.accepted_at), `at ${clock(moment.start_s)}`].filter(Boolean).join(", ");
  const citation = `“${moment.text}” — ${about}. ${moment.url}`;
  try {
    await navigator.clipboard.writeText(citation);
    toast("Citation copied");
  } catch {
    prompt("Copy this citation", citation); // Browsers offer the clipboard only to https and localhost.
  }
}
