// The address bar is the only state, so any view can be bookmarked or shared.

/** @import { Attributes, Child } from "./dom.js" */
import { h } from "./dom.js";

/** @typedef {"since" | "until" | "length" | "state" | "language" | "source" | "channel"} FilterName */
/** @typedef {"view" | "q" | "sort" | "chart" | "video" | "t" | FilterName} Name */
/** @typedef {Partial<Record<Name, string>>} Values What the page reads. An address may hold other names too. */

/** @returns {Values} */
export const state = () => Object.fromEntries(new URLSearchParams(location.search));

/** @param {Values} values */
function addressOf(values) {
  const filled = Object.entries(values).filter(([, value]) => value);
  return `./?${new URLSearchParams(filled)}`;
}

/** @param {Values} values */
export function go(values) {
  history.pushState(null, "", addressOf(values));
  dispatchEvent(new Event("navigated"));
}

/**
 * @param {Values} values
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function link(values, attributes, ...children) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    go(values);
  }
  return h("a", { href: addressOf(values), onclick, ...attributes }, children);
}
