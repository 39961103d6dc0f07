/** @import { Described } from "./dom.js" */
import { h } from "./dom.js";
import { redraw } from "./store.js";

const SHOWN_MS = 6000;
let message = "";
/** @type {number | undefined} */
let timer;
/** @type {Described | undefined} */
let lastPlace;

/** @param {string} text */
export function toast(text) {
  message = text;
  clearTimeout(timer);
  if (text) timer = setTimeout(toast, SHOWN_MS, "");
  redraw();
}

/** A dialog hides what is under it, so each has a place of its own, and the last that is drawn gets the message. */
export function toastPlace() {
  if (lastPlace) lastPlace.children = [];
  lastPlace = h("div", { class: "toast", role: "status" }, message);
  return lastPlace;
}
