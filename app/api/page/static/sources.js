/** @import { Source } from "./answers.js" */
/** @import { Values } from "./state.js" */
import * as api from "./api.js";
import { badge, errorNotice, field, fill, form, h, refill, table, toastError } from "./dom.js";
import { ago, counted } from "./format.js";
import { keepFresh } from "./http.js";
import { link } from "./state.js";

const MOST_SHOWN = 500;
const HEADINGS = ["Source", "Kind", "State", "Last success", "Videos", "Gaps", ""];
const ADDRESS_LABEL = "A feed, a page that links to one, a YouTube, PeerTube or Mastodon address, or bsky.app";

/**
 * @param {Values} _
 * @param {AbortSignal} signal
 */
export function sourcesView(_, signal) {
  const list = h("div");

  async function refresh() {
    const { sources } = await api.sources(signal);
    if (!sources.length) {
      fill(list, h("p", { class: "empty" }, "Nothing is watched yet."));
      return;
    }
    const failingFirst = sources.toSorted((a, b) => Number(b.failures > 0) - Number(a.failures > 0));
    const rows = failingFirst.slice(0, MOST_SHOWN).map((source) => row(source, refresh));
    const unshown = sources.length - rows.length;
    const rest = h("p", { class: "quiet" }, `${counted(unshown, "more source")}: see saidwhen sources list.`);
    refill(list, table(HEADINGS, rows), unshown > 0 && rest);
  }

  /**
   * @param {Record<string, string>} fields
   * @param {HTMLFormElement} element
   */
  async function add({ url }, element) {
    await api.addSource(url);
    element.reset();
    await refresh();
  }

  keepFresh(signal, refresh, (error) => fill(list, errorNotice(error)));
  const addressField = field(ADDRESS_LABEL, { name: "url", required: true });
  const addForm = form({ class: "row" }, add, addressField, h("button", { class: "primary" }, "Watch"));
  return [h("h1", {}, "Sources"), addForm, list];
}

/**
 * @param {Source} source
 * @param {() => Promise<void>} refresh
 */
function row(source, refresh) {
  const { id, paused } = source;
  const name = source.title || source.url;

  function toggle() {
    api.changeSource(id, { paused: !paused }).then(refresh, toastError);
  }

  function editVocabulary() {
    const names = prompt(
      "Names to spell this way in its new videos, with commas between",
      source.vocabulary.join(", "),
    );
    if (names !== null) api.changeSource(id, { vocabulary: names.split(",") }).then(refresh, toastError);
  }

  function remove() {
    if (confirm(`Stop watching ${name}? Its videos stay.`)) api.removeSource(id).then(refresh, toastError);
  }

  const lastError = source.failures > 0 && h("small", { class: "block" }, source.last_error);
  const actions = h(
    "span",
    { class: "actions" },
    h("button", { id: `pause-${id}`, class: "plain", onclick: toggle }, paused ? "Resume" : "Pause"),
    h("button", { id: `vocabulary-${id}`, class: "plain", onclick: editVocabulary }, "Vocabulary"),
    h("button", { id: `remove-${id}`, class: "plain", onclick: remove }, "Remove"),
  );
  return [
    [link({ source: id }, { id: `open-${id}` }, name), lastError],
    source.kind,
    stateBadge(source),
    ago(source.last_success_at),
    source.videos_found.toLocaleString(),
    source.gaps.length,
    actions,
  ];
}

/** @param {Source} source */
function stateBadge(source) {
  if (source.paused) return badge("", "paused");
  if (source.failures) return badge("failed", "failing");
  return source.last_success_at ? badge("done", "ok") : badge("", "new");
}
