// The screen is a function of three things: the address, the API's answers (`remote`) and passing state (`local`).
// Whatever changes one of them calls `redraw`. What the last drawing did not ask for is dropped.

// @ts-types="../vendor/preact/used.d.ts"
import { render } from "../vendor/preact/preact.js";

/**
 * @template T
 * @typedef {object} Remote
 * @property {T | undefined} value After a refresh has failed, it is the last that was had.
 * @property {unknown} error
 * @property {boolean} isStale The value is the answer to what was asked before.
 * @property {() => Promise<void>} reload
 */

/**
 * @template T
 * @typedef {(signal: AbortSignal, earlier: T | undefined) => Promise<T>} Load
 */

const ANSWERS_KEPT = 20;
/** @type {Map<string, Resource>} */
const resources = new Map();
/** @type {Map<string, {value: unknown}>} */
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

class Resource {
  /** @type {unknown} */
  value;
  /** @type {unknown} */
  error;
  isStale = false;
  isLoading = false;
  question = "";
  everyMs = 0;
  /** @type {Load<unknown>} */
  load = () => Promise.resolve();
  #request = new AbortController();
  /** @type {number | undefined} */
  #timer;

  /** @param {string} question */
  ask(question) {
    const earlier = this.value;
    this.question = question;
    this.error = undefined;
    this.isStale = !recent.has(question) && earlier !== undefined;
    this.value = recent.get(question) ?? earlier;
    this.#run(earlier);
  }

  reload = () => this.#run(undefined);

  /** @param {unknown} earlier */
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
 * @param {(value: T | undefined) => number | false} [everyMs] How often to load it again.
 * @returns {Remote<T>}
 */
export function remote(name, inputs, load, everyMs = () => false) {
  const resource = resources.get(name) ?? new Resource();
  const question = JSON.stringify([name, inputs]);
  resources.set(name, resource);
  used.add(name);
  resource.load = /** @type {Load<unknown>} */ (load);
  if (resource.question !== question) resource.ask(question);
  resource.everyMs = everyMs(/** @type {T} */ (resource.value)) || 0;
  resource.keepFresh();
  return /** @type {Remote<T>} */ (resource);
}

/**
 * State that lasts for as long as it is drawn, such as which dialog is open.
 * @template T
 * @param {string} name
 * @param {T} initial
 * @returns {{value: T}}
 */
export function local(name, initial) {
  if (!locals.has(name)) locals.set(name, { value: initial });
  used.add(name);
  return /** @type {{value: T}} */ (locals.get(name));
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
}

/** @param {() => Child} screen */
export function show(screen) {
  describe = screen;
  redraw();
}
