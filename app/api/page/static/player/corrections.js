/** @import { Elsewhere, Mend, NewCorrection } from "../answers.d.ts" */
/** @import { Stretch } from "./tools.js" */
import { ask, call } from "../core/api.js";
import { h } from "../core/elements.js";
import { clock, counted } from "../core/format.js";
import { local } from "../core/store.js";
import { toast } from "../core/toast.js";
import { checkbox, FOCUSED, form, formButtons, textArea } from "../parts/forms.js";
import { showWhenDone } from "../parts/videos.js";
import { action, button, div, messageOf } from "../parts/widgets.js";
import { entry, entryList } from "./entries.js";
import { playFrom } from "./playback.js";

/** @type {Attributes} */
const SELECTED = { ref: (box) => [box?.focus(), box?.select()] };

/** @type {(video_id: string, body: NewCorrection) => Promise<{id: string}>} */
const addCorrection = (video_id, body) => call("POST /v1/videos/{video_id}/corrections", { video_id }, { body });

/** @type {(video_id: string, stretch: Stretch, close: (elsewhere?: Elsewhere) => void) => Child} */
export function correctionForm(video_id, { start_s, end_s, quote }, close) {
  /** @param {Fields} fields */
  async function correct({ text }) {
    if (text.trim() === quote) return close();
    const { id } = await addCorrection(video_id, { start_s, end_s, text, was: quote });
    toast("The correction is saved.");
    await showWhenDone(video_id);
    const params = { video_id, correction_id: id };
    const elsewhere = await call("GET /v1/videos/{video_id}/corrections/{correction_id}/elsewhere", params);
    close(elsewhere.places.length ? elsewhere : undefined);
  }

  /** @type {Attributes} */
  const behaviour = {
    ...quote.includes(" ") ? FOCUSED : SELECTED,
    onkeydown: (event, box) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      box.form?.requestSubmit();
    },
  };
  const words = textArea("What was said", {
    name: "text",
    defaultValue: quote,
    maxlength: 2000,
    rows: 2,
    ...behaviour,
  });
  const play = button("Play it", () => playFrom(start_s));
  return form("correction", correct, {}, words, formButtons("Save", () => close(), play));
}

/**
 * In another video the same letters may be right, so those start unticked.
 * @type {(video_id: string, elsewhere: Elsewhere, close: () => void) => Child}
 */
export function mendForm(video_id, { wrong, right, places, has_more }, close) {
  const ticked = local("ticked places", new Set(places.filter((place) => place.video_id === video_id))).value;

  async function mend() {
    /** @type {string[]} */
    const refusals = [];
    for (const { video_id, start_s, end_s, was, text } of ticked) {
      await addCorrection(video_id, { start_s, end_s, was, text }).catch((error) => refusals.push(messageOf(error)));
    }
    await showWhenDone(video_id);
    const left = refusals.length ? ` ${counted(refusals.length, "place")} could not be. ${refusals[0]}` : "";
    toast(`Corrected ${counted(ticked.size - refusals.length, "more place")}.${left}`);
    close();
  }

  /** @param {Mend} place */
  function row(place) {
    const where = place.video_id === video_id ? clock(place.start_s) : `${place.title}, ${clock(place.start_s)}`;
    const label = [h("small", {}, where), ` ${place.before} `, h("mark", {}, place.was), ` ${place.after}`];
    return checkbox(label, {
      checked: ticked.has(place),
      onchange: (_, box) => box.checked ? ticked.add(place) : ticked.delete(place),
    });
  }

  const tickAll = action("Tick all", () => places.forEach((place) => ticked.add(place)));
  const count = `${has_more ? "at least " : ""}${counted(places.length, "other place")}`;
  return form(
    "mend",
    mend,
    {},
    h("h3", { tabindex: -1, ...FOCUSED }, `“${wrong}” is in ${count}. Make it “${right}” there too?`),
    div("places", places.map(row)),
    formButtons(`Correct ${counted(ticked.size, "place")}`, close, ticked.size < places.length && tickAll),
  );
}

/** @param {string} video_id */
export function correctionList(video_id) {
  const answer = ask("GET /v1/videos/{video_id}/corrections", { video_id });
  const rows = (answer.value?.corrections ?? []).toReversed().map(({ id, start_s, was, text }) => {
    async function undo() {
      await call("DELETE /v1/videos/{video_id}/corrections/{correction_id}", { video_id, correction_id: id });
      await showWhenDone(video_id);
      toast("The correction is undone.");
    }

    const change = [h("del", {}, was), " ", h("ins", {}, text)];
    return entry(id, start_s, change, action("Undo", undo, `the correction at ${clock(start_s)}`));
  });
  return rows.length > 0 &&
    entryList(counted(rows.length, "correction"), rows);
}
