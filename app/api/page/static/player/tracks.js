// Who speaks in the video, and its other tracks.

/** @import { ShownSpan, ShownTrack, TimedWord } from "../answers.d.ts" */
/** @import { Playback } from "./playback.js" */
/** @import { Stretch } from "./tools.js" */
import { ask, callAndRefresh } from "../core/api.js";
import { h } from "../core/elements.js";
import { clock, counted, holds } from "../core/format.js";
import { cached, focusAfterDrawing, local } from "../core/store.js";
import { field, FOCUSED, form, formButtons } from "../parts/forms.js";
import { action, quiet } from "../parts/widgets.js";
import { entry, entryList } from "./entries.js";
import { playFrom } from "./playback.js";

const UNKNOWN = "unknown";
const MOST_SHOWN = 200;
const MOST_TIMES = 30;
const BUILT_IN = ["notes", "speakers", "screen", "meaning", "entities"];

/** @type {(words: TimedWord[]) => string[]} */
const speakersIn = cached((words) => [...new Set(words.flatMap(({ speaker }) => speaker ?? []))]);

/** @param {string | null} speaker */
export const isNamed = (speaker) => Boolean(speaker) && !/^(Speaker \d+|unknown)$/.test(speaker ?? "");

/** @param {TimedWord[]} words */
export function showsSpeakers(words) {
  const known = speakersIn(words).filter((speaker) => speaker !== UNKNOWN);
  return known.length > 1 || known.some(isNamed);
}

/** @type {(label: string, known: string[]) => Child} */
const nameField = (label, known) => [
  field(label, { name: "name", required: true, maxlength: 100, list: "speakers", autocomplete: "off", ...FOCUSED }),
  h("datalist", { id: "speakers" }, known.map((value) => h("option", { value }))),
];

/** @type {(video_id: string, words: TimedWord[]) => Child} */
export function speakerList(video_id, words) {
  const speakers = speakersIn(words);
  const naming = local(`naming ${video_id}`, "");
  const others = speakers.filter((speaker) => speaker !== naming.value);
  const merges = ask("GET /v1/videos/{video_id}/speakers/merges", { video_id }).value?.merges ?? [];

  /** @param {string} speaker Whose button gets the focus. */
  function close(speaker) {
    naming.reset();
    focusAfterDrawing(`[aria-label="${CSS.escape(`Name: ${speaker}`)}"]`);
  }

  /** @param {Fields} fields */
  async function save(fields) {
    const body = { speaker: naming.value, name: fields.name.trim().replace(/\s+/g, " ") };
    const question = `Give all that ${body.speaker} says to ${body.name}? That merges the two, and can be undone.`;
    if (others.includes(body.name) && !confirm(question)) return;
    await callAndRefresh("POST /v1/videos/{video_id}/speakers", { video_id }, { body });
    close(body.name);
  }

  /** @param {string} speaker */
  async function unmerge(speaker) {
    await callAndRefresh("POST /v1/videos/{video_id}/speakers/unmerge", { video_id }, { body: { speaker } });
    close(speaker);
  }

  /** @param {string} speaker */
  function row(speaker) {
    const firstS = words.find((word) => word.speaker === speaker)?.start_s ?? 0;
    return entry(speaker, firstS, speaker, action("Name", () => (naming.value = speaker), speaker));
  }

  const merged = merges.map(({ speaker, into }) =>
    quiet(`${speaker} was merged into ${into}. `, action("Undo", () => unmerge(speaker), `the merge of ${speaker}`))
  );
  const label = `Who is ${naming.value}? Another speaker's name merges the two`;
  const buttons = formButtons("Save", () => close(naming.value));
  const asking = naming.value !== "" && form("speaker", save, { key: naming.value }, nameField(label, others), buttons);
  const title = counted(speakers.filter((speaker) => speaker !== UNKNOWN).length, "speaker");
  return speakers.length > 0 && entryList(title, speakers.map(row), merged, asking);
}

/** @type {(video_id: string, stretch: Stretch, words: TimedWord[], close: () => void) => Child} */
export function turnForm(video_id, { start_s, end_s }, words, close) {
  /** @param {Fields} fields */
  async function save({ name }) {
    await callAndRefresh("POST /v1/videos/{video_id}/turns", { video_id }, { body: { start_s, end_s, speaker: name } });
    close();
  }

  return form("turn", save, {}, nameField("Who says these words?", speakersIn(words)), formButtons("Save", close));
}

/** @type {(video_id: string, tracks: Record<string, ShownTrack>, state: Playback) => Child} */
export function trackLists(video_id, tracks, { timeS }) {
  /** @param {string} name */
  async function remove(name) {
    if (!confirm(`Remove the track “${name}” from this video? That cannot be undone.`)) return;
    await callAndRefresh("DELETE /v1/videos/{video_id}/tracks/{name}", { video_id, name });
  }

  return Object.entries(tracks).filter(([name]) => name !== "speakers" && name !== "notes").map(([name, { spans }]) => {
    if (name === "entities") return h("div", { key: name }, nameList(spans));
    // A long track shows the part that is being played.
    const begun = spans.length > MOST_SHOWN ? spans.findLastIndex((span) => span.start_s <= timeS) : 0;
    const first = Math.floor(Math.max(0, begun) / MOST_SHOWN) * MOST_SHOWN;
    const rows = spans.slice(first, first + MOST_SHOWN).map((span, index) =>
      entry(
        index,
        span.start_s,
        h(holds(span, timeS) ? "strong" : "span", {}, span.text, span.score != null && ` (${span.score})`),
      )
    );
    const part = spans.length > rows.length &&
      h("small", {}, ` ${first + 1} to ${first + rows.length} of ${spans.length}`);
    const removal = !BUILT_IN.includes(name) && [" ", action("Remove", () => remove(name), `the track ${name}`)];
    return h("div", { key: name }, entryList([name === "screen" ? "On screen" : name, part, removal], rows));
  });
}

/** @type {(spans: ShownSpan[]) => ShownSpan[][]} The commonest first. */
const byName = cached((spans) =>
  [...Map.groupBy(spans, ({ text }) => text).values()].sort((a, b) => b.length - a.length)
);

/** @param {ShownSpan[]} spans */
function nameList(spans) {
  const rows = byName(spans).slice(0, MOST_SHOWN).map((own) => {
    const { text, kind } = own[0];
    const times = own.slice(0, MOST_TIMES).map(({ start_s }) => action(clock(start_s), () => playFrom(start_s), text));
    const rest = own.length > MOST_TIMES && h("small", {}, `and ${own.length - MOST_TIMES} more`);
    return h(
      "li",
      { key: text },
      h("span", { dir: "auto" }, text, " ", h("small", {}, kind)),
      h("span", { class: "times" }, times, rest),
    );
  });
  return entryList(counted(byName(spans).length, "name"), rows);
}
