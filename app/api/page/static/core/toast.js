import { h, lazy } from "./elements.js";
import { redraw } from "./store.js";

const SHOWN_MS = 6000;
let message = "";
/** @type {number | undefined} */
let timer;
let places = 0;

/** @param {string} text */
export function toast(text) {
  message = text;
  clearTimeout(timer);
  if (text) timer = setTimeout(toast, SHOWN_MS, "");
  redraw();
}

/** A dialog hides what is under it, so each has a place of its own, and the last that is described gets the message. */
export function toastPlace() {
  const place = ++places;
  return lazy([place], () => h("div", { class: "toast", role: "status" }, place === places && message));
}
