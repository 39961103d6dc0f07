import { addView, sendFiles } from "./add.js";
import { alertsView } from "./alerts.js";
import { useKey } from "./api.js";
import { field, fill, form, h } from "./dom.js";
import { healthView } from "./health.js";
import { showPlayer } from "./player.js";
import { searchView } from "./search.js";
import { sourcesView } from "./sources.js";
import { go, link, state } from "./state.js";

const VIEWS = {
  search: ["Search", searchView],
  add: ["Add video", addView],
  sources: ["Sources", sourcesView],
  alerts: ["Alerts", alertsView],
  health: ["Health", healthView],
};
const main = document.querySelector("main");
let shown;
let leaving = new AbortController();

function render() {
  const { video, t, ...values } = state();
  const name = Object.hasOwn(VIEWS, values.view) ? values.view : "search";
  // Opening or closing the player leaves the results, and the place in them, as they are.
  if (JSON.stringify(values) !== shown) {
    shown = JSON.stringify(values);
    leaving.abort();
    leaving = new AbortController();
    const focused = document.activeElement?.id;
    const tab = ([view, [label]]) => link(view === "search" ? {} : { view }, { id: `tab-${view}`, "aria-current": view === name && "page" }, label);
    fill(document.querySelector("nav"), Object.entries(VIEWS).map(tab));
    fill(main, VIEWS[name][1](values, leaving.signal));
    document.title = `${values.q || VIEWS[name][0]} · saidwhen`;
    (document.getElementById(focused) ?? document.getElementById("q"))?.focus({ preventScroll: true });
  }
  showPlayer(video, Number(t) || 0, values.q, () => go(values));
}

function askForKey() {
  leaving.abort();
  shown = null;
  const accept = ({ key }) => (useKey(key), render());
  const keyField = field("API key", { name: "key", type: "password", required: true });
  fill(main, h("section", { class: "narrow" }, h("h1", {}, "This server needs a valid key"), form({ class: "row" }, accept, keyField, h("button", { class: "primary" }, "Continue"))));
}

addEventListener("needs-key", askForKey);
addEventListener("navigated", render);
addEventListener("popstate", render);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  sendFiles(event.dataTransfer.files);
  go({ view: "add" });
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  document.getElementById("q")?.select();
});
render();
