// The address holds what is shown and the place in it, so a reload, Back and a shared link all bring that back.

import { TIME_ZONE } from "./api.js";
import { h } from "./elements.js";
import { isLoading, redraw } from "./store.js";

/** @typedef {{scrollY?: number, openedPlayer?: boolean}} Visit */

const SETTLE_MS = 150;
let isReturning = true;
/** @type {number | undefined} */
let settling;

/** @returns {Values} */
export const current = () => Object.fromEntries(new URLSearchParams(location.search));

/** @returns {Visit} */
const visit = () => history.state ?? {};

/** @param {Values} values */
export const hasDates = ({ since = "", until = "" }) => [since, until].some((time) => /^\d{4}-/.test(time));

/** @param {Values} values Dates take their time zone along, so that a link means the same days to everyone. */
function addressOf(values) {
  const time_zone = hasDates(values) ? values.time_zone || TIME_ZONE : "";
  const filled = Object.entries({ ...values, time_zone }).filter(([, value]) => value);
  return `./?${new URLSearchParams(filled.toSorted(([a], [b]) => a.localeCompare(b)))}`;
}

/** @param {Values} values */
export function go(values) {
  if (addressOf(values) === addressOf(current())) return;
  notePlace();
  history.pushState({}, "", addressOf(values));
  scrollTo(0, 0);
  redraw();
}

/**
 * For a change that Back should not step through.
 * @param {Values} changes
 */
export function amend(changes) {
  history.replaceState(visit(), "", addressOf({ ...current(), ...changes }) + location.hash);
  redraw();
}

/** @type {(video: string, startS?: number) => Values} */
const playing = (video, startS) => ({ ...current(), video, t: startS ? String(startS) : "" });

/** @type {(video: string, startS?: number) => void} */
function openPlayer(video, startS) {
  if (current().video) return amend(playing(video, startS));
  notePlace();
  history.pushState({ ...visit(), openedPlayer: true }, "", addressOf(playing(video, startS)) + location.hash);
  redraw();
}

/** It leaves no step in the history, or Back would open it again. */
export function closePlayer() {
  const { openedPlayer } = visit();
  history.replaceState({ ...visit(), openedPlayer: false }, "");
  if (openedPlayer) history.back();
  else amend({ video: "", t: "" });
}

/** @type {(values: Values, follow: () => void, attributes: Attributes, children: Child[]) => Child} */
function anchor(values, follow, attributes, children) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    follow();
  }
  return h("a", { href: addressOf(values), onclick, ...attributes }, children);
}

/** @type {(values: Values, attributes: Attributes, ...children: Child[]) => Child} */
export const link = (values, attributes, ...children) => anchor(values, () => go(values), attributes, children);

/** @type {(video: string, startS: number | undefined, attributes: Attributes, ...children: Child[]) => Child} */
export const playerLink = (video, startS, attributes, ...children) =>
  anchor(playing(video, startS), () => openPlayer(video, startS), attributes, children);

/** This browser gets the very pixel. Another gets the first item in view, which the address names. */
function notePlace() {
  clearTimeout(settling);
  if (isReturning) return;
  const items = scrollY > innerHeight / 2 ? [...document.querySelectorAll("[data-place]")] : [];
  const first = items.find((item) => item.getBoundingClientRect().top >= 0);
  const hash = first ? `#at-${first.getAttribute("data-place")}` : "";
  history.replaceState({ ...visit(), scrollY }, "", location.pathname + location.search + hash);
}

/** It is tried after each drawing, since the page grows as its answers come. */
export function returnToPlace() {
  if (!isReturning) return;
  const item = document.querySelector(`[data-place="${CSS.escape(location.hash.slice("#at-".length))}"]`);
  if (visit().scrollY === undefined && item) item.scrollIntoView();
  else scrollTo(0, visit().scrollY ?? 0);
  isReturning = isLoading();
}

history.scrollRestoration = "manual";
addEventListener("popstate", () => {
  clearTimeout(settling);
  isReturning = true;
  redraw();
});
addEventListener("scroll", () => {
  clearTimeout(settling);
  settling = setTimeout(notePlace, SETTLE_MS);
});
addEventListener("beforeunload", notePlace);
for (const type of ["wheel", "touchstart", "keydown", "pointerdown"]) {
  addEventListener(type, () => (isReturning = false), { passive: true, capture: true });
}
