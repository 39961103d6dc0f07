// Elements are built only here. Strings become text nodes, so nothing from a video or a feed can be markup.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Pick<unknown[], "flat"> & {[index: number]: Child}} Children JSDoc refuses `Child[]` as circular. */
/** @typedef {HTMLElementTagNameMap & Pick<SVGElementTagNameMap, "svg" | "rect" | "g">} Tags */
/** @typedef {GlobalEventHandlersEventMap} Events */
/** @typedef {{[Name in keyof Events as `on${Name}`]?: (event: Events[Name]) => unknown}} Handlers */
/** @typedef {Handlers & Record<string, string | number | boolean | null | undefined | Function>} Attributes */

const SVG = new Set(["svg", "rect", "g"]);
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * @template {keyof Tags} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {Tags[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  /** @type {Element} */
  const element = SVG.has(tag) ? document.createElementNS(SVG_NAMESPACE, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name === "href" && !isWebAddress(String(value))) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, children);
  return /** @type {Tags[Tag]} */ (element);
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  append(element, children);
}

/**
 * @param {Element} element
 * @param {Child} child
 */
function append(element, child) {
  if (Array.isArray(child)) child.forEach((inner) => append(element, inner));
  else if (typeof child === "number") element.append(String(child));
  else if (child) element.append(/** @type {Node | string} */ (child));
}

/** @param {string} value */
function isWebAddress(value) {
  try {
    return ["http:", "https:"].includes(new URL(value, location.href).protocol);
  } catch {
    return false;
  }
}

/**
 * An element that the page's HTML always has.
 * @param {string} selector
 */
export function required(selector) {
  const element = document.querySelector(selector);
  if (!element) throw new Error(`The page has no ${selector}.`);
  return element;
}

/** @type {(href: string, ...children: Child[]) => HTMLElement} */
export const outward = (href, ...children) => h("a", { href, target: "_blank", rel: "noopener noreferrer" }, children);

/**
 * @param {"warning" | "error"} kind
 * @param {Child[]} children
 */
export function notice(kind, ...children) {
  const role = kind === "error" ? "alert" : null;
  return h("div", { class: `notice ${kind}`, role }, children);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const errorNotice = (error) => notice("error", messageOf(error));

/** @type {(tone: "" | "done" | "retrying" | "failed", text: string) => HTMLElement} */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {Attributes} [attributes]
 */
export function table(headings, rows, attributes) {
  const headingCells = headings.map((heading) => h("th", { scope: "col" }, heading));
  const head = h("thead", {}, h("tr", {}, headingCells));
  const body = h("tbody", {}, rows.map(tableRow));
  return h("div", { class: "scroll", tabindex: 0 }, h("table", attributes, head, body));
}

/** @param {Child[]} cells */
const tableRow = (cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell ?? "–")));

/**
 * Like `fill`, but the focus passes to the new control with the same ID, so a refresh does not strand the keyboard.
 * @param {Element} element
 * @param {Child[]} children
 */
export function refill(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement?.id : null;
  fill(element, children);
  if (focused) document.getElementById(focused)?.focus();
}

/** @type {number | undefined} */
let toastTimer;

/** @param {string} text */
export function toast(text) {
  const element = required("#toast");
  fill(element, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), 5000);
}

/** @param {unknown} error */
export const toastError = (error) => toast(messageOf(error));

/**
 * A form whose handler gets its fields, and whose errors appear under it.
 * @param {Attributes} attributes
 * @param {(fields: Record<string, string>, element: HTMLFormElement) => unknown} handle
 * @param {Child[]} children
 */
export function form(attributes, handle, ...children) {
  const problem = h("div", { class: "wide" });
  const element = h("form", { ...attributes, onsubmit }, children, problem);

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    fill(problem);
    const fields = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(element)));
    try {
      await handle(fields, element);
    } catch (error) {
      fill(problem, errorNotice(error));
    }
    element.ariaBusy = "false";
  }
  return element;
}

/** @type {(label: string, attributes: Attributes) => HTMLElement} */
export const field = (label, attributes) => h("label", {}, label, h("input", attributes));
