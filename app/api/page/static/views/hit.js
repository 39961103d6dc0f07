/** @import { Hit, Moment } from "../answers.d.ts" */
import { playerLink } from "../core/address.js";
import { address, ask } from "../core/api.js";
import { h } from "../core/elements.js";
import { clock, counted, facts } from "../core/format.js";
import { focusAfterDrawing, local } from "../core/store.js";
import { citationPanel } from "../parts/citation.js";
import { noteDialog } from "../parts/note-form.js";
import { cite, momentLink, tagLinks, videoBadges } from "../parts/videos.js";
import { action, actions, badge, div, errorNotice, outward, quiet } from "../parts/widgets.js";
import { isNamed } from "../player/tracks.js";

const SHOWN = 3;
const UNSURE = 0.5;
const UNSURE_ADVICE = "The model was unsure of these words. Listen before you quote them.";

/** @type {(hit: Hit, q: string | undefined) => Child} */
export function hitCard(hit, q) {
  const startS = hit.moments[0]?.start_s;
  const description = hit.description && h("p", { class: "description", dir: "auto" }, hit.description);
  return h(
    "article",
    { key: hit.id, class: "card hit", "data-place": hit.id },
    picture(hit, startS),
    h(
      "div",
      {},
      h("h2", { dir: "auto" }, playerLink(hit.id, startS, {}, hit.title)),
      quiet(facts(hit), hit.partial && " · partly missing", videoBadges(hit), tagLinks(hit.tags, "")),
    ),
    div(
      "said",
      hit.reason && quiet(hit.reason),
      hit.moments.length ? momentList(hit, q) : description,
      hit.copy_count > 0 && copies(hit, startS),
    ),
  );
}

/** @type {(hit: Hit, startS: number | undefined) => Child} */
function picture(hit, startS) {
  const hasFrame = local(`has frame ${hit.id} ${startS}`, hit.moments[0]?.kind === "shown");
  const at_s = hasFrame.value ? startS : null;
  const src = address("GET /v1/videos/{video_id}/thumbnail", { video_id: hit.id, at_s });
  const image = hit.has_thumbnail
    ? h("img", { loading: "lazy", src, alt: "", onerror: () => (hasFrame.value = false) })
    : h("img", { class: "blank", src: "page/icon.svg", alt: "" });
  const duration = hit.duration_s ? h("small", {}, clock(hit.duration_s)) : null;
  return playerLink(hit.id, startS, { class: "picture", tabindex: -1, "aria-hidden": "true" }, image, duration);
}

/** @type {(hit: Hit, startS: number | undefined) => Child} */
function copies(hit, startS) {
  const rows = hit.copies.map((copy) =>
    h("p", {}, playerLink(copy.id, startS, {}, copy.title), h("small", {}, ` ${facts(copy)}`))
  );
  return h("details", {}, h("summary", {}, counted(hit.copy_count, "re-upload")), rows);
}

/** @type {(hit: Hit, q: string | undefined) => Child} */
function momentList(hit, q) {
  const video_id = hit.id;
  const wantsAll = local(`all moments ${video_id} ${q}`, false);
  const saving = local(`saving ${video_id}`, /** @type {Moment | null} */ (null));
  const all = wantsAll.value ? ask("GET /v1/videos/{video_id}/moments", { video_id, q }) : null;
  const moments = all?.value?.moments ?? hit.moments.slice(0, SHOWN);
  const label = wantsAll.value ? "Show fewer" : `Show all ${hit.moment_count} moments`;
  const chosen = saving.value;
  return [
    h("ol", { class: "moments" }, moments.map((moment) => momentRow(hit, moment, () => (saving.value = moment)))),
    !!all?.error && errorNotice(all.error),
    hit.moment_count > SHOWN && action(label, () => (wantsAll.value = !wantsAll.value)),
    chosen && noteDialog(video_id, { start_s: chosen.start_s, end_s: chosen.end_s }, chosen.text, saving.reset),
  ];
}

/** @type {(hit: Hit, moment: Moment, save: () => void) => Child} */
function momentRow(hit, moment, save) {
  const { start_s, end_s, heard } = moment;
  const citing = local(`citing ${hit.id}`, /** @type {number | null} */ (null));
  const matched = ["meaning", "turn"].includes(moment.kind) ? moment.quote : h("mark", {}, moment.quote);
  const words = moment.crosses_turn ? moment.text : [moment.before, matched, moment.after];
  const speaker = isNamed(moment.speaker) && [h("b", { class: "speaker" }, moment.speaker), " "];
  const quote = h("span", {}, speaker, h("q", { dir: "auto" }, words));

  function startCiting() {
    citing.value = start_s;
    return cite(hit.id, start_s, end_s);
  }

  function stopCiting() {
    citing.reset();
    focusAfterDrawing(`[data-place="${hit.id}"] [data-start="${start_s}"] .actions button`);
  }

  const beside = actions(
    moment.crosses_turn && badge("warning", "several speakers", "No one person says all of it."),
    moment.kind === "sounds_like" && badge("warning", "sounds like", "It only sounds like what you asked for."),
    moment.track && badge("", moment.kind === "shown" ? "on screen" : moment.track),
    moment.score !== null && badge("", `score ${moment.score}`),
    moment.crosses_sentence &&
      badge("warning", "two sentences", "The phrase starts in one sentence and ends in the next."),
    moment.corrected
      ? badge("good", "corrected", heard ? `It was “${heard}”.` : undefined)
      : heard && badge("warning", "respelt", `The model wrote “${heard}”.`),
    (moment.confidence ?? 1) < UNSURE && badge("warning", "unsure", UNSURE_ADVICE),
    !moment.track && action("Cite", startCiting),
    action("Save", save),
    outward(moment.url, "Source"),
  );
  return [
    h("li", { "data-start": start_s }, momentLink(hit.id, start_s, quote), beside),
    citing.value === start_s && !moment.track && h("li", {}, citationPanel(hit.id, moment, stopCiting)),
  ];
}
