// Views describe elements, and `patch` changes only what differs, so focus, scroll and typing survive any redraw.
// Strings become text nodes, so nothing from a video or a feed can be markup.

/** @typedef {Described | string | number | false | null | undefined | Children} Child */
/** @typedef {Pick<unknown[], "flat"> & {[index: number]: Child}} Children JSDoc refuses `Child[]` as circular. */
/** @typedef {GlobalEventHandlersEventMap & {mount: Event, unmount: Event}} Events */
/** @typedef {HTMLInputElement & HTMLVideoElement & HTMLDialogElement & HTMLFormElement} Target */
/** @typedef {{[Name in keyof Events as `on${Name}`]?: (event: Events[Name], element: Target) => unknown}} Handlers */
/** @typedef {Handlers & Record<string, string | number | boolean | null | undefined | Function>} Attributes */

/**
 * @typedef {object} Described
 * @property {string} tag
 * @property {Attributes} attributes
 * @property {Child[]} children
 * @property {{inputs: unknown[], build: () => Child}} [lazy]
 */

/** @typedef {{node: ChildNode, described: Described | string, children: Map<string, Shown>}} Shown */

const SVG = new Set(["svg", "rect", "g", "polyline"]);
/** @type {WeakMap<EventTarget, Shown>} */
const shownAt = new WeakMap();
/** @type {(handler: () => unknown) => unknown} */
let runHandler = (handler) => handler();

/** @param {typeof runHandler} run */
export function runHandlersThrough(run) {
  runHandler = run;
}

/**
 * A `key` attribute names an item in a list. Any other child is known by its place among its siblings.
 * @type {(tag: string, attributes?: Attributes, ...children: Child[]) => Described}
 */
export const h = (tag, attributes = {}, ...children) => ({ tag, attributes, children });

/**
 * Its children are described again only when one of `inputs` is another value.
 * @type {(tag: string, attributes: Attributes, inputs: unknown[], build: () => Child) => Described}
 */
export const lazy = (tag, attributes, inputs, build) => ({ tag, attributes, children: [], lazy: { inputs, build } });

/**
 * @param {Element} root
 * @param {Child[]} children
 */
export function patch(root, ...children) {
  const shown = shownAt.get(root) ?? { node: root, described: "", children: new Map() };
  if (!shownAt.has(root)) root.replaceChildren();
  shownAt.set(root, shown);
  /** @type {Element[]} */
  const mounted = [];
  patchChildren(shown, children, mounted);
  for (const element of mounted) element.dispatchEvent(new Event("mount"));
}

/**
 * @param {Child} child
 * @param {string} place
 * @param {Map<string, Described | string>} found
 */
function flatten(child, place, found) {
  if (Array.isArray(child)) {
    child.forEach((inner, index) => flatten(inner, `${place}.${inner?.attributes?.key ?? index}`, found));
  } else if (typeof child === "string" || typeof child === "number") {
    if (child !== "") found.set(place, String(child));
  } else if (child) found.set(`${place} ${/** @type {Described} */ (child).tag}`, /** @type {Described} */ (child));
  return found;
}

/** @type {(parent: Shown, children: Child, mounted: Element[]) => void} */
function patchChildren(parent, children, mounted) {
  const wanted = flatten(children, "", new Map());
  for (const [place, shown] of parent.children) {
    if (wanted.has(place)) continue;
    unmount(shown);
    shown.node.remove();
    parent.children.delete(place);
  }
  let next = parent.node.firstChild;
  for (const [place, described] of wanted) {
    const shown = parent.children.get(place) ?? create(described, mounted);
    parent.children.set(place, shown);
    if (shown.node === next) next = next.nextSibling;
    else parent.node.insertBefore(shown.node, next);
    update(shown, described, mounted);
  }
}

/** @type {(described: Described | string, mounted: Element[]) => Shown} */
function create(described, mounted) {
  if (typeof described === "string") return { node: new Text(described), described, children: new Map() };
  const { tag, attributes } = described;
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (attributes.onmount) mounted.push(node);
  return { node, described: h(tag), children: new Map() };
}

/** @param {Shown} shown */
function unmount(shown) {
  if (typeof shown.described === "string") return;
  shown.children.forEach(unmount);
  if (shown.described.attributes.onunmount) shown.node.dispatchEvent(new Event("unmount"));
}

/** @type {(shown: Shown, described: Described | string, mounted: Element[]) => void} */
function update(shown, described, mounted) {
  const before = shown.described;
  shown.described = described;
  if (typeof described === "string" || typeof before === "string") {
    if (before !== described) shown.node.nodeValue = String(described);
    return;
  }
  const { lazy, attributes } = described;
  const isSame = lazy && before.lazy && lazy.inputs.every((input, index) => input === before.lazy?.inputs[index]);
  if (!isSame) patchChildren(shown, lazy ? [lazy.build()] : described.children, mounted);
  for (const name in before.attributes) {
    if (!(name in attributes)) set(shown, name, null);
  }
  for (const [name, value] of Object.entries(attributes)) {
    const followsState = name === "checked" || (name === "value" && described.tag === "select");
    if (value !== before.attributes[name] || followsState) set(shown, name, value);
  }
}

/**
 * A field's `value` is set only when its description changes, so what is being typed stays.
 * @type {(shown: Shown, name: string, value: unknown) => void}
 */
function set(shown, name, value) {
  const element = /** @type {Target} */ (shown.node);
  if (name === "key") return;
  if (name.startsWith("on")) {
    shownAt.set(element, shown);
    element.addEventListener(name.slice(2), dispatch, { passive: name === "onwheel" || name === "ontouchmove" });
  } else if (name === "checked") element.checked = Boolean(value);
  else if (name === "value" && element.matches("input, select, textarea")) element.value = String(value ?? "");
  else if (value === false || value == null || (name === "href" && !isWebAddress(String(value)))) {
    element.removeAttribute(name);
  } else element.setAttribute(name, value === true ? "" : String(value));
}

/** @param {Event} event */
function dispatch(event) {
  const element = /** @type {Target} */ (event.currentTarget);
  const handler = /** @type {Described} */ (shownAt.get(element)?.described).attributes[`on${event.type}`];
  if (typeof handler === "function") runHandler(() => handler(event, element));
}

/** @param {string} value */
function isWebAddress(value) {
  try {
    return ["http:", "https:"].includes(new URL(value, location.href).protocol);
  } catch {
    return false;
  }
}
