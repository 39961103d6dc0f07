// What can be done with the selected words, or with the sentence that is being said.

/** @import { Elsewhere, Span, TimedWord, VideoStatus, VideoTranscript } from "../answers.d.ts" */
/** @import { Playback } from "./playback.js" */
import { call } from "../core/api.js";
import { h } from "../core/elements.js";
import { clock, counted } from "../core/format.js";
import { focusAfterDrawing } from "../core/store.js";
import { citationPanel } from "../parts/citation.js";
import { noteForm } from "../parts/note-form.js";
import { cite, tagLabels } from "../parts/videos.js";
import { action, button } from "../parts/widgets.js";
import { clipForm } from "./clip.js";
import { correctionForm, mendForm } from "./corrections.js";
import { entry, entryList } from "./entries.js";
import { turnForm } from "./tracks.js";
import { selected, sentenceAt, textOf, timesOf, wordAt } from "./transcript.js";

/** @typedef {{start_s: number, end_s: number, quote: string}} Stretch */
/** @typedef {{kind: "correct" | "save" | "clip" | "turn" | "cite", stretch: Stretch, note?: Span} | {kind: "mend", elsewhere: Elsewhere}} Task */

const WORDLESS_S = 10;

/** @type {(video: VideoStatus, transcript: VideoTranscript | undefined, state: Playback) => Stretch} */
function stretchOf({ duration_s }, transcript, state) {
  const words = transcript?.words ?? [];
  if (!words.length) {
    const end_s = Math.min(duration_s ?? Infinity, state.timeS + WORDLESS_S);
    return { start_s: Math.max(0, end_s - WORDLESS_S), end_s, quote: "" };
  }
  const range = selected(words, state) ?? sentenceAt(words, wordAt(words, state.timeS));
  return { ...timesOf(words, range), quote: textOf(words, range) };
}

/** @type {(video: VideoStatus, transcript: VideoTranscript | undefined, state: Playback, reloadNotes: () => unknown) => Child} */
export function toolbar(video, transcript, state, reloadNotes) {
  if (video.duration_s === null && !transcript) return null;
  const stretch = stretchOf(video, transcript, state);
  const { start_s, end_s, quote } = stretch;
  const isSelected = Boolean(transcript && selected(transcript.words, state));
  /** @type {(label: string, kind: "correct" | "save" | "clip" | "turn") => Child} */
  const starter = (label, kind) => button(label, () => (state.task = { kind, stretch }));
  const excerpt = quote.length > 70 ? `${quote.slice(0, 40)} … ${quote.slice(-25)}` : quote;
  const hint = quote
    ? "These act on the sentence being said, or on words that you select."
    : "These act on ten seconds from here.";
  return [
    h(
      "p",
      { class: "quiet chosen-words", role: "status" },
      isSelected
        ? [h("bdi", {}, `“${excerpt}”`), " ", action("Clear", () => (state.selection = null), "the selection")]
        : hint,
    ),
    h(
      "div",
      { class: "row tools", role: "group", "aria-label": "With these words" },
      transcript && starter("Correct", "correct"),
      quote && video.state === "done" && starter("Speaker", "turn"),
      starter("Save moment", "save"),
      starter("Clip", "clip"),
      quote && button("Cite", () => {
        state.task = { kind: "cite", stretch };
        return cite(video.id, start_s, end_s);
      }),
    ),
    state.task && taskPanel(video, transcript?.words ?? [], state, state.task, reloadNotes),
  ];
}

/** @type {(video: VideoStatus, words: TimedWord[], state: Playback, task: Task, reloadNotes: () => unknown) => Child} */
function taskPanel(video, words, state, task, reloadNotes) {
  /** @param {Task | null} [next] */
  function close(next = null) {
    if (state.task !== task) return;
    state.task = next;
    if (!next) focusAfterDrawing(".transcript, .tools button");
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== "Escape") return;
    event.preventDefault(); // Or the whole player would close.
    close();
  }

  function content() {
    if (task.kind === "cite") return citationPanel(video.id, task.stretch, () => close());
    if (task.kind === "mend") return mendForm(video.id, task.elsewhere, () => close());
    if (task.kind === "turn") return turnForm(video.id, task.stretch, words, () => close());
    if (task.kind === "clip") return clipForm(video, task.stretch, () => close());
    if (task.kind === "save") {
      return noteForm(video.id, task.note ?? task.stretch, task.stretch.quote, () => [close(), reloadNotes()]);
    }
    return correctionForm(video.id, task.stretch, (elsewhere) => {
      state.selection = null;
      close(elsewhere ? { kind: "mend", elsewhere } : null);
    });
  }

  const key = task.kind === "mend"
    ? task.kind
    : JSON.stringify([task.kind, task.stretch.start_s, task.stretch.end_s, task.note?.id]);
  return h("div", { key, class: "task", onkeydown }, content());
}

/** @type {(video_id: string, notes: Span[], state: Playback, reloadNotes: () => unknown) => Child} */
export function noteList(video_id, notes, state, reloadNotes) {
  /** @param {Span} note */
  function row(note) {
    const { id, start_s, end_s, text, tags } = note;

    async function remove() {
      if (text && !confirm("Remove this saved moment and its note?")) return;
      await call("DELETE /v1/videos/{video_id}/tracks/notes/{note_id}", { video_id, note_id: id });
      await reloadNotes();
    }

    const edit = () => (state.task = { kind: "save", stretch: { start_s, end_s, quote: "" }, note });
    const of = `the moment at ${clock(start_s)}`;
    return entry(id, start_s, [text, tagLabels(tags)], action("Edit", edit, of), action("Remove", remove, of));
  }

  return notes.length > 0 &&
    entryList(counted(notes.length, "saved moment"), notes.map(row));
}
