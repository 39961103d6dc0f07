// The words follow the sound. They are selected with the mouse, a finger or the arrow keys.

/** @import { Moment, Span, TimedWord, Times } from "../answers.d.ts" */
/** @import { Playback } from "./playback.js" */
import { h, lazy } from "../core/elements.js";
import { clock, holds } from "../core/format.js";
import { afterDrawing, cached, local, redraw } from "../core/store.js";
import { div } from "../parts/widgets.js";
import { playFrom } from "./playback.js";
import { showsSpeakers } from "./tracks.js";

/** @typedef {{first: number, last: number}} Range Of words, by their numbers. */

const LEAST_WORDS_A_LINE = 8;
const MOST_WORDS_A_LINE = 60;
const LINES_A_BLOCK = 20; // The browser lays out only the blocks that are in view.
const SENTENCE_END = /[.?!。？！]["”’»]?$/;
const MOST_DISORDER_S = 30; // Where people talk at once, each one's utterance is whole, so times step back.
const READING_PAUSE_MS = 4000;
const KEYS = "Arrow keys move, Shift selects, Enter plays from there, and Space pauses.";
const blocks = cached(inBlocks);
/** @type {Playback | null} */
let shownState = null;

/**
 * The last word that has started by then. Of people who talk at once, it follows the first until they finish.
 * @type {(words: TimedWord[], timeS: number) => number}
 */
export function wordAt(words, timeS) {
  const dueS = timeS + 0.05;
  let [low, high] = [0, words.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (words[middle].start_s <= dueS - MOST_DISORDER_S) low = middle;
    else high = middle - 1;
  }
  let found = low;
  while (found + 1 < words.length && words[found + 1].start_s <= dueS) {
    const [word, next] = [words[found], words[found + 1]];
    if (next.start_s < word.start_s && timeS < word.end_s) break;
    found++;
  }
  return found;
}

/**
 * Within one turn. Where no sentence ends nearby, the longest pause stands in for that.
 * @type {(words: TimedWord[], at: number) => Range}
 */
export function sentenceAt(words, at) {
  /** @param {number} step */
  function end(step) {
    let [best, longestS] = [at, -Infinity];
    for (let index = at; Math.abs(index - at) <= MOST_WORDS_A_LINE / 2; index += step) {
      const earlier = Math.min(index, index + step);
      const [word, next] = [words[earlier], words[earlier + 1]];
      if (!word || !next || SENTENCE_END.test(word.word) || startsTurn(words, earlier + 1)) return index;
      const pauseS = Math.round(10 * (next.start_s - word.end_s)) / 10;
      if (pauseS >= longestS) [best, longestS] = [index, pauseS];
    }
    return best;
  }

  return { first: end(-1), last: end(1) };
}

/** @type {(words: TimedWord[], state: Playback) => Range | null} */
export function selected(words, { selection }) {
  if (!selection || Math.max(selection.anchor, selection.head) >= words.length) return null;
  return { first: Math.min(selection.anchor, selection.head), last: Math.max(selection.anchor, selection.head) };
}

/** @type {(words: TimedWord[], range: Range) => string} */
export const textOf = (words, { first, last }) =>
  words.slice(first, last + 1).map(({ word, joined }) => joined ? word : ` ${word}`).join("").trim();

/** @type {(words: TimedWord[], range: Range) => Times} */
export function timesOf(words, { first, last }) {
  const some = words.slice(first, last + 1);
  return {
    start_s: some.reduce((earliest, word) => Math.min(earliest, word.start_s), Infinity),
    end_s: some.reduce((latest, word) => Math.max(latest, word.end_s), 0),
  };
}

/** @type {(words: TimedWord[], index: number) => boolean} */
const startsTurn = (words, index) => words[index].speaker !== words[index - 1]?.speaker && showsSpeakers(words);

/** @param {TimedWord[]} words */
function inBlocks(words) {
  /** @type {Range[]} */
  const lines = [];
  for (const index of words.keys()) {
    const line = lines.at(-1);
    const length = line ? index - line.first : Infinity;
    const endsLine = length >= MOST_WORDS_A_LINE || words[index].start_s < words[index - 1].start_s ||
      startsTurn(words, index) || (length >= LEAST_WORDS_A_LINE && SENTENCE_END.test(words[index - 1].word));
    if (line && !endsLine) line.last = index;
    else lines.push({ first: index, last: index });
  }
  const count = Math.ceil(lines.length / LINES_A_BLOCK);
  return Array.from({ length: count }, (_, at) => lines.slice(at * LINES_A_BLOCK, (at + 1) * LINES_A_BLOCK));
}

/** @type {(words: TimedWord[], moments: Moment[] | undefined, notes: Span[], state: Playback) => Child} */
export function transcriptPanel(words, moments, notes, state) {
  const now = wordAt(words, state.timeS);
  const chosen = selected(words, state);
  const view = local("transcript view", { shown: -1, head: -1 }).value;
  const head = chosen && !state.selection?.isDragged ? state.selection?.head ?? -1 : -1;
  const isReading = performance.now() - state.scrolledAt < READING_PAUSE_MS || state.task;
  if (head !== view.head && head >= 0) afterDrawing(() => keepInView(head));
  else if (now !== view.shown && !isReading) afterDrawing(() => keepInView(now));
  Object.assign(view, { shown: now, head });
  shownState = state;

  /** @param {Range[]} lines */
  function block(lines) {
    const [first, last] = [lines[0].first, lines[lines.length - 1].last];
    const isChosen = chosen && chosen.first <= last && chosen.last >= first;
    const isNow = now >= first && now <= last;
    const inputs = [words, moments, notes, isNow && now, isChosen && `${chosen.first} ${chosen.last}`];
    return lazy(inputs, () => {
      const { start_s, end_s } = timesOf(words, { first, last });
      /** @type {(span: Times) => boolean} */
      const isHere = (span) => span.start_s <= end_s && span.end_s >= start_s;
      const said = moments?.filter((moment) => !moment.track && isHere(moment)) ?? [];
      const marks = { moments: said, notes: notes.filter(isHere), now, chosen };
      return div("block", lines.map((range) => line(words, range, marks)));
    });
  }

  /** @param {MouseEvent} event */
  function onclick({ target, shiftKey }) {
    const { word, line } = /** @type {HTMLElement} */ (target).dataset;
    if (!getSelection()?.isCollapsed || !(word ?? line)) return;
    const [first, last = first] = (word ?? line ?? "").split(" ").map(Number);
    state.selection = shiftKey && state.selection ? { ...state.selection, head: last } : { anchor: last, head: first };
    if (!shiftKey) playFrom(words[first].start_s);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key === "Enter") return playFrom(words[chosen?.first ?? now].start_s);
    const moved = movedBy(event, words, chosen ? state.selection : null, now);
    if (!moved) return;
    event.preventDefault();
    getSelection()?.removeAllRanges();
    state.selection = moved;
    state.scrolledAt = performance.now();
  }

  const region = {
    class: "transcript",
    tabindex: 0,
    role: "region",
    "aria-label": "Transcript",
    "aria-describedby": "keys",
  };
  return [
    h("div", { ...region, onclick, onkeydown }, blocks(words).map(block)),
    h("p", { id: "keys", class: "quiet keys" }, KEYS),
  ];
}

/**
 * Left and right go by a word. Up and down go by a sentence, and select it.
 * @type {(event: KeyboardEvent, words: TimedWord[], from: Playback["selection"], now: number) => Playback["selection"]}
 */
function movedBy({ key, shiftKey }, words, from, now) {
  const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key];
  if (!step) return null;
  const { anchor, head } = from ?? { anchor: now, head: now };
  const edge = shiftKey ? head : step > 0 ? Math.max(anchor, head) : Math.min(anchor, head);
  const at = from ? Math.max(0, Math.min(words.length - 1, edge + step)) : now;
  const { first, last } = key === "ArrowUp" || key === "ArrowDown" ? sentenceAt(words, at) : { first: at, last: at };
  return shiftKey ? { anchor, head: step > 0 ? last : first } : { anchor: first, head: last };
}

/** @type {(words: TimedWord[], range: Range, marks: {moments: Moment[], notes: Span[], now: number, chosen: Range | null}) => Child} */
function line(words, { first, last }, { moments, notes, now, chosen }) {
  const shown = words.slice(first, last + 1).flatMap((word, offset) => {
    const index = first + offset;
    const middleS = (word.start_s + word.end_s) / 2;
    const classes = [
      index === now && "now",
      chosen && index >= chosen.first && index <= chosen.last && "chosen",
      notes.some((note) => holds(note, middleS)) && "noted",
      word.correction ? "corrected" : word.heard && "respelt",
    ].filter(Boolean).join(" ");
    const title = word.correction
      ? `Corrected${word.heard ? ` from “${word.heard}”` : ""}.`
      : word.heard && `The model wrote “${word.heard}”.`;
    // Somebody else may be saying another word at that time.
    const isFound = moments.some((moment) => holds(moment, middleS) && moment.quote.includes(word.word));
    const attributes = { key: index, "data-word": index, class: classes || false, title: title || false };
    return [!word.joined && " ", h(isFound ? "mark" : "span", attributes, word.word)];
  });
  return h(
    "p",
    { dir: "auto" },
    h("time", { "data-line": `${first} ${last}` }, clock(words[first].start_s)),
    " ",
    startsTurn(words, first) && h("b", { class: "speaker" }, words[first].speaker),
    shown,
  );
}

/**
 * Blocks take their true height only once they are near the view, so a far jump is made again.
 * @param {number} index
 */
function keepInView(index, tries = 3) {
  const panel = document.querySelector(".transcript");
  const word = panel?.querySelector(`[data-word="${index}"]`);
  if (!panel || !word) return;
  const top = word.getBoundingClientRect().top - panel.getBoundingClientRect().top;
  const isInView = top >= 0 && top < panel.clientHeight * 0.8;
  if (!isInView) panel.scrollTop += top - panel.clientHeight / 3;
  if (tries > 0 && (!isInView || tries < 3)) requestAnimationFrame(() => keepInView(index, tries - 1));
}

// Preact's listeners are not passive, and so would hold up scrolling.
for (const type of ["wheel", "touchmove", "pointerdown"]) {
  addEventListener(type, ({ target }) => {
    if (shownState && target instanceof Element && target.closest(".transcript")) {
      shownState.scrolledAt = performance.now();
    }
  }, { passive: true, capture: true });
}

document.addEventListener("selectionchange", () => {
  const selection = getSelection();
  const panel = document.querySelector(".transcript");
  if (!shownState || !selection || selection.isCollapsed || !panel?.contains(selection.anchorNode)) return;
  const range = selection.getRangeAt(0);
  const touched = [...panel.children].filter((block) => range.intersectsNode(block));
  const ends = new Set([touched[0], touched.at(-1)]);
  const inside = [...ends].flatMap((block) => [...block?.querySelectorAll("[data-word]") ?? []]).filter((word) =>
    overlaps(range, word)
  );
  if (!inside.length) return;
  const [anchor, head] = [inside[0], inside[inside.length - 1]].map((word) => Number(word.getAttribute("data-word")));
  shownState.selection = { anchor, head, isDragged: true };
  redraw();
});

/** @type {(range: globalThis.Range, word: Element) => boolean} By at least one letter. */
function overlaps(range, word) {
  const text = /** @type {Text} */ (word.firstChild);
  const touchesOnlyEdge = (range.startContainer === text && range.startOffset === text.length) ||
    (range.endContainer === text && range.endOffset === 0);
  return text !== null && range.intersectsNode(text) && !touchesOnlyEdge;
}
