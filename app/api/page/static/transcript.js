/** @import { Moment, Word } from "./answers.js" */
import { h } from "./dom.js";
import { clock } from "./format.js";

const LEAST_WORDS_A_LINE = 8;
const MOST_WORDS_A_LINE = 60;
const SENTENCE_END = /[.?!。？！]$/;
const READING_PAUSE_MS = 4000;

/**
 * Marks the word that is being said and keeps it in view. A click on any word plays from there.
 * @param {Word[]} words
 * @param {Moment[]} moments
 * @param {HTMLMediaElement} media
 * @param {number} startS
 */
export function followingTranscript(words, moments, media, startS) {
  const spans = wordSpans(words, moments.toSorted((a, b) => a.start_s - b.start_s));
  const attributes = { class: "transcript", tabindex: 0, role: "region", "aria-label": "Transcript", onclick: seek };
  const panel = h("div", attributes, inLines(words, spans));
  /** @type {HTMLElement | null} */
  let current = null;
  let scrolledAt = -Infinity;

  /** @param {MouseEvent} event */
  function seek({ target }) {
    if (!(target instanceof HTMLElement) || !target.dataset.word) return;
    media.currentTime = words[Number(target.dataset.word)].start_s;
    media.play().catch(() => {});
  }

  /** @param {number} timeS */
  function follow(timeS) {
    const index = words.findLastIndex((word) => word.start_s <= timeS + 0.05);
    const span = spans[Math.max(0, index)];
    if (span === current) return;
    current?.classList.remove("now");
    span.classList.add("now");
    current = span;
    const isReadingElsewhere = performance.now() - scrolledAt <= READING_PAUSE_MS;
    if (!isReadingElsewhere) panel.scrollTop = span.offsetTop - panel.clientHeight / 3;
  }

  for (const type of ["wheel", "touchmove"]) {
    panel.addEventListener(type, () => (scrolledAt = performance.now()), { passive: true });
  }
  media.addEventListener("timeupdate", () => follow(media.currentTime));
  requestAnimationFrame(() => follow(startS));
  return panel;
}

/**
 * Both lists are in order of time, so one pass finds the words that lie in a moment.
 * @param {Word[]} words
 * @param {Moment[]} moments
 */
function wordSpans(words, moments) {
  let next = 0;
  return words.map((word, index) => {
    while (next < moments.length && isOver(moments[next], word.start_s)) next++;
    const isMatch = next < moments.length && moments[next].start_s <= word.start_s;
    const respelt = word.heard ? { class: "respelt", title: `The model wrote “${word.heard}”.` } : {};
    return h(isMatch ? "mark" : "span", { "data-word": index, ...respelt }, word.word);
  });
}

/** @type {(moment: Moment, timeS: number) => boolean} */
const isOver = (moment, timeS) => moment.end_s <= timeS && moment.start_s < timeS;

/**
 * @param {Word[]} words
 * @param {HTMLElement[]} spans
 */
function inLines(words, spans) {
  /** @type {HTMLElement[]} */
  const lines = [];
  let length = 0;
  for (const [index, word] of words.entries()) {
    const endsSentence = length >= LEAST_WORDS_A_LINE && SENTENCE_END.test(words[index - 1].word);
    if (index === 0 || endsSentence || length >= MOST_WORDS_A_LINE) {
      const time = h("button", { class: "plain", "data-word": index }, clock(word.start_s));
      lines.push(h("p", { dir: "auto" }, time));
      length = 0;
    }
    lines.at(-1)?.append(word.joined ? "" : " ", spans[index]);
    length++;
  }
  return lines;
}
