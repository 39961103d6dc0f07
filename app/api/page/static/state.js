// The address bar is the only state, so any view can be bookmarked or shared.

import { h } from "./dom.js";

export const state = () => Object.fromEntries(new URLSearchParams(location.search));

export const addressOf = (values) => `./?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;

export function go(values) {
  history.pushState(null, "", addressOf(values));
  dispatchEvent(new Event("navigated"));
}

export function link(values, attributes, ...children) {
  function onclick(event) {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    go(values);
  }
  return h("a", { href: addressOf(values), onclick, ...attributes }, children);
}
