// The screen is a function of three things: the address, the API's answers (`remote`) and passing state (`local`).
// Whatever changes one of them calls `redraw`. What the last drawing did not ask for is dropped.

// @ts-types="../vendor/preact/used.d.ts"
import { render } from "../vendor/preact/preact.js";

/** @template T @typedef {(signal: AbortSignal, earlier: T | undefined) => Promise<T>} Load */
/** @template T @typedef {number | false | ((value: T | undefined) => number | false)} Every */
/** @template T @typedef {{value: T, reset: () => void}} Local */

const ANSWERS_KEPT = 20;
/** @type {Map<string, Remote<unknown>>} */
const resources = new Map();
/** @type {Map<string, Local<unknown>>} */
const locals = new Map();
/** @type {Map<string, unknown>} So that Back shows its screen at once. */
const recent = new Map();
/** @type {Set<string>} */
const used = new Set();
/** @type {(() => void)[]} */
let effects = [];
/** @type {() => Child} */
let describe = () => null;
let isDue = false;

/** @template T */
export class Remote {
  /** @type {T | undefined} After a refresh has failed, it is the last that was had. */
  value;
  /** @type {unknown} */
  error;
  isStale = false; // The value is the answer to what was asked before.
  isLoading = false;
  question = "";
  everyMs = 0;
  /** @type {Load<T>} */
  load = () => Promise.reject();
  #request = new AbortController();
  /** @type {number | undefined} */
  #timer;

  /** @param {string} question */
  ask(question) {
    const earlier = this.value;
    this.question = question;
    this.error = undefined;
    this.isStale = !recent.has(question) && earlier !== undefined;
    this.value = /** @type {T} */ (recent.get(question)) ?? earlier;
    this.#run(earlier);
  }

  reload = () => this.#run(undefined);

  /** @param {T | undefined} earlier */
  async #run(earlier) {
    this.stop();
    const { signal } = this.#request = new AbortController();
    this.isLoading = true;
    try {
      const value = await this.load(signal, earlier);
      signal.throwIfAborted();
      [this.value, this.error] = [value, undefined];
      remember(this.question, value);
    } catch (error) {
      if (signal.aborted) return;
      [this.value, this.error] = [this.isStale ? undefined : this.value, error];
    }
    this.isStale = this.isLoading = false;
    redraw();
  }

  keepFresh() {
    if (!this.everyMs || this.isLoading || this.#timer) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      if (document.hidden) this.keepFresh();
      else this.reload();
    }, this.everyMs);
  }

  stop() {
    this.#request.abort();
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}

/** @type {(question: string, value: unknown) => void} */
function remember(question, value) {
  recent.delete(question);
  recent.set(question, value);
  if (recent.size > ANSWERS_KEPT) recent.delete([...recent.keys()][0]);
}

/**
 * An answer from the API. It is loaded when first drawn, and again when `inputs` change.
 * @template T
 * @param {string} name
 * @param {unknown} inputs
 * @param {Load<T>} load
 * @param {Every<T>} [everyMs] How often to load it again.
 */
export function remote(name, inputs, load, everyMs = false) {
  if (!resources.has(name)) resources.set(name, new Remote());
  const resource = /** @type {Remote<T>} */ (resources.get(name));
  const question = JSON.stringify([name, inputs]);
  used.add(name);
  resource.load = load;
  if (resource.question !== question) resource.ask(question);
  resource.everyMs = (typeof everyMs === "function" ? everyMs(resource.value) : everyMs) || 0;
  resource.keepFresh();
  return resource;
}

/**
 * State that lasts for as long as it is drawn, such as which dialog is open.
 * @type {<T>(name: string, initial: T) => Local<T>}
 */
export function local(name, initial) {
  if (!locals.has(name)) locals.set(name, { value: initial, reset: () => (state.value = initial) });
  const state = /** @type {Local<typeof initial>} */ (locals.get(name));
  used.add(name);
  return state;
}

/**
 * For what is slow to derive from an answer, and is needed at every drawing.
 * @type {<Answer extends object, T>(derive: (answer: Answer) => T) => (answer: Answer) => T}
 */
export function cached(derive) {
  const known = new WeakMap();
  return (answer) => (known.has(answer) ? known : known.set(answer, derive(answer))).get(answer);
}

/** After a change, or when the user asks again. */
export async function refresh() {
  recent.clear();
  await Promise.all([...resources.values()].map((resource) => resource.reload()));
}

export const isLoading = () => [...resources.values()].some((resource) => resource.isLoading);

/** @param {() => void} effect For scrolling and moving the focus, once the screen is up to date. */
export function afterDrawing(effect) {
  effects.push(effect);
}

/** @type {(selector: string, options?: FocusOptions) => void} */
export const focusAfterDrawing = (selector, options) =>
  afterDrawing(() => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus(options));

export function redraw() {
  if (!isDue) queueMicrotask(draw);
  isDue = true;
}

/**
 * The screen follows whatever a handler changes, at once and again when it has finished.
 * @param {() => unknown} handler
 */
export function redrawAround(handler) {
  redraw();
  const result = handler();
  if (result instanceof Promise) result.finally(redraw);
}

function draw() {
  isDue = false;
  used.clear();
  const places = placesAround(document.activeElement);
  render(describe(), document.body);
  for (const [name, resource] of resources) {
    if (used.has(name)) continue;
    resource.stop();
    resources.delete(name);
  }
  for (const name of locals.keys()) {
    if (!used.has(name)) locals.delete(name);
  }
  const due = effects;
  effects = [];
  for (const effect of due) effect();
  keepFocus(places);
}

/**
 * An element and its neighbours, then its parent and the parent's neighbours, and so on.
 * @type {(element: Element | null) => (Element | null)[]}
 */
const placesAround = (element) =>
  element && element !== document.body
    ? [element, element.nextElementSibling, element.previousElementSibling, ...placesAround(element.parentElement)]
    : [];

/**
 * When what had the focus is gone, the nearest thing that is left takes it, or the keyboard would start from the top.
 * @param {(Element | null)[]} places
 */
function keepFocus(places) {
  for (const place of places) {
    if (document.activeElement !== document.body) return;
    if (!(place instanceof HTMLElement) || !place.isConnected) continue;
    if (place.tabIndex < 0) place.tabIndex = -1;
    place.focus({ preventScroll: true });
  }
}

/** @param {() => Child} screen Nothing that an earlier one held is kept. */
export function show(screen) {
  describe = screen;
  recent.clear();
  redraw();
}
