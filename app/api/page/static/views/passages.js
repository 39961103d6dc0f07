// The passages that answer a question.

/** @import { Passage } from "../answers.d.ts" */
import { amend, playerLink } from "../core/address.js";
import { ask } from "../core/api.js";
import { h } from "../core/elements.js";
import { counted, date } from "../core/format.js";
import { local } from "../core/store.js";
import { filterParams } from "../parts/filters.js";
import { noteDialog } from "../parts/note-form.js";
import { copy, momentLink } from "../parts/videos.js";
import { action, badge, button, div, errorNotice, outward, p, quiet } from "../parts/widgets.js";

const A_PAGE = 10;
const MOST_PAGES = 5;
const ONLY_MEANING = "It has none of your words, and may be about something else.";

/** @type {(first: Passage[], values: Values) => Child} */
export function passageList(first, values) {
  const pages = Math.min(MOST_PAGES, Math.max(1, Math.floor(Number(values.pages)) || 1));
  const limit = pages * A_PAGE;
  const more = pages > 1 ? ask("GET /v1/passages", { q: values.q, limit, ...filterParams(values) }) : null;
  const passages = more?.value?.passages ?? first;
  const hasMore = pages < MOST_PAGES && passages.length >= (more?.isLoading ? A_PAGE : limit);
  return [
    passages.map(passageCard),
    !!more?.error && errorNotice(more.error),
    hasMore && div("more", button("Show more", () => amend({ pages: String(pages + 1) }))),
  ];
}

/** @param {Passage} passage */
function passageCard(passage) {
  const { video_id, start_s, end_s, text, title, repeats } = passage;
  const key = `${video_id} ${start_s}`;
  const isSaving = local(`saving passage ${key}`, false);
  const when = `${passage.date_kind === "added" ? "added " : ""}${date(passage.date)}`;
  return h(
    "article",
    { key, class: "card passage", "data-place": key },
    h("h2", { dir: "auto" }, playerLink(video_id, start_s, {}, title)),
    quiet([passage.channel, when].filter(Boolean).join(" · ")),
    passageQuote(passage),
    p(
      "actions",
      action("Cite", () => copy(passage.citation), title),
      action("Save", () => (isSaving.value = true), title),
      outward(passage.url, "Source"),
      passage.crosses_turn && badge("warning", "several speakers", "No one person says all of it."),
      !passage.matched.length && badge("", "close in meaning", ONLY_MEANING),
      repeats > 0 && badge("", counted(repeats, "near repeat")),
    ),
    isSaving.value && noteDialog(video_id, { start_s, end_s }, text, isSaving.reset),
  );
}

/** @param {Passage} passage */
export function passageQuote({ video_id, start_s, speaker, text, matched }) {
  const escaped = matched.toSorted((a, b) => b.length - a.length).map((word) =>
    word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
  );
  const pieces = matched.length ? text.split(new RegExp(`(?<![A-Za-z])(${escaped.join("|")})(?![A-Za-z])`)) : [text];
  const words = pieces.map((piece, place) => place % 2 ? h("mark", {}, piece) : piece);
  const name = speaker && [h("b", { class: "speaker" }, speaker), " "];
  return momentLink(video_id, start_s, h("span", {}, name, h("q", { dir: "auto" }, words)));
}
