import { current, link, returnToPlace } from "./core/address.js";
import { Problem } from "./core/api.js";
import { h } from "./core/elements.js";
import { afterDrawing, redraw, redrawAround, show } from "./core/store.js";
import { toast, toastPlace } from "./core/toast.js";
import { bulkProgress, isRunning } from "./parts/bulk.js";
import { keyButton, keyDialog } from "./parts/keys.js";
import { isSending, sendDropped } from "./parts/uploads.js";
import { PHONE } from "./parts/widgets.js";
import { player } from "./player/player.js";
import { addView } from "./views/add.js";
import { alertsView } from "./views/alerts.js";
import { healthView } from "./views/health.js";
import { libraryView } from "./views/library.js";
import { savedView } from "./views/saved.js";
import { searchView } from "./views/search.js";
import { sourcesView } from "./views/sources.js";

/** @type {{name: string, label: string, describe: (values: Values) => Child}[]} */
const VIEWS = [
  { name: "", label: "Search", describe: searchView },
  { name: "library", label: "Library", describe: libraryView },
  { name: "saved", label: "Saved", describe: savedView },
  { name: "add", label: "Add", describe: addView },
  { name: "sources", label: "Sources", describe: sourcesView },
  { name: "alerts", label: "Alerts", describe: alertsView },
  { name: "health", label: "Health", describe: healthView },
];

function screen() {
  const { video, t, ...values } = current();
  const view = VIEWS.find(({ name }) => name === values.view) ?? VIEWS[0];
  const tabs = VIEWS.map(({ name, label }) =>
    link({ view: name }, { "aria-current": name === view.name && "page" }, label)
  );
  const icon = h("img", { src: "page/icon.svg", alt: "", width: 26, height: 26 });
  const brand = link({}, { class: "brand" }, icon, "saidwhen");
  document.title = `${values.q || view.label} · saidwhen`;
  afterDrawing(returnToPlace);
  return [
    toastPlace(),
    h("header", {}, brand, h("nav", { "aria-label": "Views" }, tabs), keyButton()),
    h("main", {}, h("div", { key: view.name }, view.describe(values)), bulkProgress()),
    video && player(video, Number(t) || 0, view.name ? "" : values.q ?? ""),
    keyDialog(),
  ];
}

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Problem)) return;
  event.preventDefault();
  toast(event.reason.message);
});
PHONE.addEventListener("change", redraw);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const dropped = event.dataTransfer;
  if (!dropped?.files.length) return;
  event.preventDefault();
  redrawAround(() => sendDropped(dropped));
});
addEventListener("beforeunload", (event) => {
  if (isSending() || isRunning()) event.preventDefault();
});
addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input, select, textarea");
  const box = document.getElementById("q");
  if (event.key !== "/" || isTyping || !(box instanceof HTMLInputElement)) return;
  event.preventDefault();
  box.select();
});
afterDrawing(() => !location.search && document.getElementById("q")?.focus());
show(screen);
