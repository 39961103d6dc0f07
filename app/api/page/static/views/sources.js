/** @import { Change, SourceStatus } from "../answers.d.ts" */
import { amend, link } from "../core/address.js";
import { call } from "../core/api.js";
import { h } from "../core/elements.js";
import { ago, counted, olderEntries } from "../core/format.js";
import { local, refresh, remote } from "../core/store.js";
import { toast } from "../core/toast.js";
import { SOURCE_KINDS } from "../parts/filters.js";
import { backCatalogueBox, importDialog, offerImport } from "../parts/imports.js";
import {
  action,
  badge,
  field,
  filePicker,
  form,
  formButtons,
  loaded,
  outward,
  table,
  textArea,
  titledDialog,
} from "../parts/widgets.js";

const MOST_SHOWN = 200;
const HEADINGS = ["Source", "State", "Last success", "Videos", ""];
const ADDRESS_LABEL = "A feed, a page that links to one, a YouTube, PeerTube or Mastodon address, or bsky.app";
/** @type {Record<SourceStatus["state"], Parameters<typeof badge>>} */
const BADGES = {
  new: ["", "new"],
  ok: ["good", "ok"],
  paused: ["", "paused"],
  removed: ["", "removed"],
  failing: ["error", "failing"],
  videos_failing: ["error", "videos failing"],
  no_media: ["warning", "no media"],
};

/** @param {Values} values */
export function sourcesView(values) {
  const sources = remote("sources", null, (signal) => call("GET /v1/sources", {}, { signal }), () => 3000);

  /** @type {(fields: Fields, element: HTMLFormElement) => Promise<void>} */
  async function add({ url, all }, element) {
    const source = await call("POST /v1/sources", {}, { body: { url, backfill: all ? "all" : null } });
    element.reset();
    if (!source.is_new) toast("That is watched already.");
    await refresh();
  }

  const addressField = field(ADDRESS_LABEL, { name: "url", required: true });
  const older = h("div", { class: "wide" }, backCatalogueBox("its whole back catalogue"));
  return [
    h("div", { class: "row summary" }, h("h1", {}, "Sources"), filePicker("Import OPML or Takeout", {}, offerImport)),
    form("source", add, { class: "row" }, addressField, h("button", { class: "primary" }, "Watch"), older),
    loaded(
      sources,
      ({ sources }) =>
        sources.length ? list(sources, values.q ?? "") : h("p", { class: "empty" }, "Nothing is watched yet."),
    ),
    importDialog(),
  ];
}

/** @type {(sources: SourceStatus[], q: string) => Child} */
function list(sources, q) {
  const editing = local("vocabulary", /** @type {SourceStatus | null} */ (null));
  const matching = sources.filter(({ title, url }) => `${title} ${url}`.toLowerCase().includes(q.toLowerCase()));
  const troubledFirst = matching.toSorted((a, b) => Number(Boolean(b.problem)) - Number(Boolean(a.problem)));
  const rows = troubledFirst.slice(0, MOST_SHOWN).map((source) => row(source, () => (editing.value = source)));
  const finder = field("Find a source", { type: "search", value: q, oninput: (_, input) => amend({ q: input.value }) });
  return [
    (sources.length > 10 || q) && finder,
    table(HEADINGS, rows, "sources"),
    matching.length > rows.length &&
    h("p", { class: "quiet" }, `Type a name to find the other ${counted(matching.length - rows.length, "source")}.`),
    editing.value && vocabularyDialog(editing.value, () => (editing.value = null)),
  ];
}

/** @type {(source_id: string, body: Change) => Promise<void>} */
async function change(source_id, body) {
  await call("PATCH /v1/sources/{source_id}", { source_id }, { body });
  await refresh();
}

/** @type {(source: SourceStatus, editVocabulary: () => void) => {key: string, cells: Child[]}} */
function row(source, editVocabulary) {
  const { id, paused, url, problem, gaps, videos_failed } = source;
  const name = source.title || url;
  const older = olderEntries(source);
  const isTakingAll = source.backfill === "all";

  async function remove() {
    if (!confirm(`Stop watching ${name}? Its videos stay.`)) return;
    await call("DELETE /v1/sources/{source_id}", { source_id: id });
    await refresh();
  }

  const toggleOlder = action(
    isTakingAll ? "Stop" : "Take all",
    () => change(id, { backfill: isTakingAll ? 0 : "all" }),
    `older entries of ${name}`,
  );
  const about = [
    link({ view: "library", source: id }, { dir: "auto" }, name),
    h("p", { class: "quiet" }, `${SOURCE_KINDS[source.kind] ?? source.kind} · `, outward(url, url)),
    problem && h("p", { class: "quiet error" }, problem),
    older &&
    h("p", { class: "quiet" }, isTakingAll ? `Still to take: ${older}. ` : `Not taken: ${older}. `, toggleOlder),
    gaps.length > 0 &&
    h(
      "p",
      { class: "quiet" },
      `${counted(gaps.length, "gap")}, the latest ${ago(gaps[gaps.length - 1].end)}. ${gaps[gaps.length - 1].reason}`,
    ),
  ];
  const failed = videos_failed > 0 &&
    [", ", link({ view: "library", source: id, state: "failed" }, {}, `${videos_failed.toLocaleString()} failed`)];
  const actions = [
    action(paused ? "Resume" : "Pause", () => change(id, { paused: !paused }), name),
    action(source.picture ? "Sound only" : "Read the screen", () => change(id, { picture: !source.picture }), name),
    action("Vocabulary", editVocabulary, name),
    action("Remove", remove, name),
  ];
  const videos = h("span", {}, source.videos_found.toLocaleString(), failed);
  return {
    key: id,
    cells: [
      about,
      badge(...BADGES[source.state]),
      ago(source.last_success_at),
      videos,
      h("span", { class: "actions" }, actions),
    ],
  };
}

/** @type {(source: SourceStatus, close: () => void) => Child} */
function vocabularyDialog({ id, vocabulary }, close) {
  /** @param {Fields} fields */
  async function save({ names }) {
    await change(id, { vocabulary: names.split(/[,\n]/) });
    close();
  }

  const names = textArea("Names to spell this way in its new videos, one a line", {
    name: "names",
    rows: 6,
    defaultValue: vocabulary.join("\n"),
  });
  return titledDialog("Vocabulary", close, form("vocabulary", save, {}, names, formButtons("Save", close)));
}
