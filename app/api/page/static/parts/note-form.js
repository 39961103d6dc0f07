import { ask, call } from "../core/api.js";
import { h } from "../core/elements.js";
import { local } from "../core/store.js";
import { toast } from "../core/toast.js";
import { field, FOCUSED, form, formButtons, textArea, titledDialog } from "./forms.js";
import { loaded, notice } from "./widgets.js";

/** @typedef {{start_s: number, end_s: number, id?: string, text?: string, tags?: string[]}} Note Without an ID it is new. */

/**
 * A note that exists is read afresh, since a list may not have caught up with its last edit.
 * @type {(video_id: string, note: Note, quote: string, close: () => unknown) => Child}
 */
export function noteForm(video_id, note, quote, close) {
  if (!note.id) return filledForm(video_id, note, quote, close);
  const slot = `note ${note.id}`;
  const version = local(`opened ${slot}`, performance.now()).value;
  return loaded(ask("GET /v1/videos/{video_id}/tracks/notes", { video_id }, { slot, version }), ({ spans }) => {
    const stored = spans.find(({ id }) => id === note.id);
    return stored ? filledForm(video_id, stored, quote, close) : notice("error", "This saved moment was removed.");
  });
}

/** @type {typeof noteForm} */
function filledForm(video_id, { id, start_s, end_s, ...written }, quote, close) {
  /** @param {Fields} fields */
  async function save({ text, tags }) {
    const body = { text, tags: [tags] };
    if (id) await call("PATCH /v1/videos/{video_id}/tracks/notes/{note_id}", { video_id, note_id: id }, { body });
    else await call("POST /v1/videos/{video_id}/tracks/notes", { video_id }, { body: { ...body, start_s, end_s } });
    toast("Moment saved");
    await close();
  }

  return form(
    "note",
    save,
    {},
    quote && h("blockquote", { dir: "auto", tabindex: quote.length > 200 && 0 }, quote),
    textArea("Note", { name: "text", defaultValue: written.text, maxlength: 2000, rows: 2, ...FOCUSED }),
    field("Tags, with commas between", { name: "tags", defaultValue: written.tags?.join(", ") }),
    formButtons("Save", close),
  );
}

/** @type {typeof noteForm} */
export function noteDialog(video_id, note, quote, close) {
  const title = note.id ? "Edit the saved moment" : "Save the moment";
  return titledDialog(title, close, noteForm(video_id, note, quote, close));
}
