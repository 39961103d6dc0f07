/** @import { Child } from "./dom.js" */
/** @import { Values } from "./state.js" */
import { addView, sendFiles } from "./add.js";
import { alertsView } from "./alerts.js";
import { field, fill, form, h, required } from "./dom.js";
import { healthView } from "./health.js";
import { useKey } from "./http.js";
import { showPlayer } from "./player.js";
import { searchView } from "./search.js";
import { sourcesView } from "./sources.js";
import { go, link, state } from "./state.js";

/** @typedef {{name: string, label: string, build: (values: Values, signal: AbortSignal) => Child}} View */

/** @type {View} */
const SEARCH = { name: "search", label: "Search", build: searchView };
/** @type {View[]} */
const VIEWS = [
  SEARCH,
  { name: "add", label: "Add video", build: addView },
  { name: "sources", label: "Sources", build: sourcesView },
  { name: "alerts", label: "Alerts", build: alertsView },
  { name: "health", label: "Health", build: healthView },
];
const main = required("main");
/** @type {string | null} */
let shown = null;
let leaving = new AbortController();

function render() {
  const { video, t, ...values } = state();
  // Opening or closing the player leaves the results, and the place in them, as they are.
  if (JSON.stringify(values) !== shown) showView(values);
  showPlayer(video, Number(t) || 0, values.q, () => go(values));
}

/** @param {Values} values */
function showView(values) {
  shown = JSON.stringify(values);
  leaving.abort();
  leaving = new AbortController();
  const current = VIEWS.find((view) => view.name === values.view) ?? SEARCH;
  const focusedId = document.activeElement?.id ?? "";
  fill(required("nav"), VIEWS.map((view) => tab(view, view === current)));
  fill(main, current.build(values, leaving.signal));
  document.title = `${values.q || current.label} · saidwhen`;
  const toFocus = document.getElementById(focusedId) ?? document.getElementById("q");
  toFocus?.focus({ preventScroll: true });
}

/**
 * @param {View} view
 * @param {boolean} isCurrent
 */
function tab(view, isCurrent) {
  const values = view === SEARCH ? {} : { view: view.name };
  return link(values, { id: `tab-${view.name}`, "aria-current": isCurrent && "page" }, view.label);
}

function askForKey() {
  leaving.abort();
  shown = null;

  /** @param {Record<string, string>} fields */
  function accept({ key }) {
    useKey(key);
    render();
  }

  const keyField = field("API key", { name: "key", type: "password", required: true });
  const keyForm = form({ class: "row" }, accept, keyField, h("button", { class: "primary" }, "Continue"));
  fill(main, h("section", { class: "narrow" }, h("h1", {}, "This server needs a valid key"), keyForm));
}

addEventListener("needs-key", askForKey);
addEventListener("navigated", render);
addEventListener("popstate", render);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const files = event.dataTransfer?.files;
  if (!files?.length) return;
  event.preventDefault();
  sendFiles(files);
  go({ view: "add" });
});
addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input, select");
  if (event.key !== "/" || isTyping) return;
  event.preventDefault();
  const box = document.getElementById("q");
  if (box instanceof HTMLInputElement) box.select();
});
render();
