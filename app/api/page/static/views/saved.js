/** @import { SavedMoment, SavedMoments } from "../answers.d.ts" */
import { playerLink } from "../core/address.js";
import { address, ask, call, TIME_ZONE } from "../core/api.js";
import { h } from "../core/elements.js";
import { date } from "../core/format.js";
import { local } from "../core/store.js";
import { toast } from "../core/toast.js";
import { chips, choice, searchBox } from "../parts/filters.js";
import { noteDialog } from "../parts/note-form.js";
import { copy, momentLink, tagLinks } from "../parts/videos.js";
import { action, buttonLink, div, fileLink, loaded, p, quiet } from "../parts/widgets.js";

const REFRESH_MS = 2000; // A change takes a moment to reach the index.

/** @param {Values} values */
export function savedView(values) {
  const wanted = { q: values.q, tag: values.tag, time_zone: TIME_ZONE };
  const saved = ask("GET /v1/notes", { ...wanted, cursor: values.cursor }, { everyMs: REFRESH_MS });
  const tags = (saved.value?.tags ?? []).map((tag) => [tag, tag]);
  /** @type {(label: string, format: string) => Child} */
  const file = (label, format) => fileLink(address("GET /v1/notes/export", { ...wanted, format }), label, "button");
  return [
    h("h1", {}, "Saved moments"),
    searchBox(values, "Find a saved moment", "Words in the note or the quote"),
    div(
      "row filters",
      choice(values, "tag", "Tag", [["", "Any tag"], ...tags]),
      Boolean(saved.value?.moments.length) && [file("Export CSV", "csv"), file("JSON Lines", "jsonl")],
      Boolean(saved.value?.moments.length) && !values.q &&
        h("a", { href: address("GET /v1/report", wanted), class: "button", target: "_blank" }, "Report"),
    ),
    chips({ view: values.view, q: values.q, tag: values.tag }),
    loaded(saved, (page) => list(page, values), values.q),
  ];
}

/** @type {(page: SavedMoments, values: Values) => Child} */
function list({ moments, next_cursor }, values) {
  const editing = local("editing note", /** @type {SavedMoment | null} */ (null));
  const advice = values.q || values.tag
    ? "No saved moment matches."
    : "Nothing is saved yet. Choose Save beside a quote, or in the player.";

  /** @param {SavedMoment} moment */
  async function remove({ video_id, id, text }) {
    if (!confirm(`Remove this saved moment${text ? " and its note" : ""}?`)) return;
    await call("DELETE /v1/videos/{video_id}/tracks/notes/{note_id}", { video_id, note_id: id });
    toast("Removed");
  }

  /** @param {SavedMoment} moment */
  function card(moment) {
    const { id, video_id, start_s, title } = moment;
    const when = `${moment.date_kind === "added" ? "added " : ""}${date(moment.date)}`;
    return h(
      "article",
      { key: video_id + id, class: "card", "data-place": video_id + id },
      h("h2", { dir: "auto" }, playerLink(video_id, start_s, {}, title)),
      quiet([moment.channel, when].filter(Boolean).join(" · "), tagLinks(moment.tags, "saved")),
      momentLink(video_id, start_s, h("q", { dir: "auto" }, moment.quote)),
      moment.text && h("p", { class: "note", dir: "auto" }, moment.text),
      p(
        "actions",
        action("Cite", () => copy(moment.citation)),
        action("Edit", () => (editing.value = moment)),
        action("Remove", () => remove(moment)),
      ),
    );
  }

  return [
    moments.length || next_cursor ? moments.map(card) : p("empty", advice),
    next_cursor && p("more", buttonLink({ ...values, cursor: next_cursor }, "Earlier ones")),
    editing.value && noteDialog(editing.value.video_id, editing.value, editing.value.quote, editing.reset),
  ];
}
