/** @import { Change, SourceStatus } from "../answers.d.ts" */
import { amend, link } from "../core/address.js";
import { ask, call, callAndRefresh } from "../core/api.js";
import { h } from "../core/elements.js";
import { ago, counted, olderEntries } from "../core/format.js";
import { local, refresh } from "../core/store.js";
import { toast } from "../core/toast.js";
import { SOURCE_KINDS } from "../parts/filters.js";
import { field, filePicker, form, formDialog, submit, textArea } from "../parts/forms.js";
import { backCatalogueBox, importDialog, offerImport } from "../parts/imports.js";
import { action, actions, badge, div, loaded, outward, p, quiet, table } from "../parts/widgets.js";

const MOST_SHOWN = 200;
const HEADINGS = ["Source", "State", "Last success", "Videos", ""];
const ADDRESS_LABEL = "A feed, a page that links to one, a YouTube, PeerTube or Mastodon address, or bsky.app";
/** @type {Partial<Record<SourceStatus["state"], "good" | "warning" | "error">>} */
const TONES = { ok: "good", failing: "error", videos_failing: "error", no_media: "warning" };

/** @param {Values} values */
export function sourcesView(values) {
  const sources = ask("GET /v1/sources", {}, { everyMs: 3000 });

  /** @type {(fields: Fields, element: HTMLFormElement) => Promise<void>} */
  async function add({ url, all }, element) {
    const source = await call("POST /v1/sources", {}, { body: { url, backfill: all ? "all" : null } });
    element.reset();
    if (!source.is_new) toast("That is watched already.");
    await refresh();
  }

  const addressField = field(ADDRESS_LABEL, { name: "url", required: true });
  const older = div("wide", backCatalogueBox("its whole back catalogue"));
  return [
    div("row summary", h("h1", {}, "Sources"), filePicker("Import OPML or Takeout", {}, offerImport)),
    form("source", add, { class: "row" }, addressField, submit("Watch"), older),
    loaded(sources, ({ sources }) => list(sources, values.q ?? "")),
    importDialog(),
  ];
}

/** @type {(sources: SourceStatus[], q: string) => Child} */
function list(sources, q) {
  if (!sources.length) return p("empty", "Nothing is watched yet.");
  const editing = local("vocabulary", /** @type {SourceStatus | null} */ (null));
  const matching = sources.filter(({ title, url }) => `${title} ${url}`.toLowerCase().includes(q.toLowerCase()));
  const troubledFirst = matching.toSorted((a, b) => Number(Boolean(b.problem)) - Number(Boolean(a.problem)));
  const rows = troubledFirst.slice(0, MOST_SHOWN).map((source) => row(source, () => (editing.value = source)));
  const finder = field("Find a source", { type: "search", value: q, oninput: (_, input) => amend({ q: input.value }) });
  return [
    (sources.length > 10 || q) && finder,
    table(HEADINGS, rows, "sources"),
    matching.length > rows.length &&
    quiet(`Type a name to find the other ${counted(matching.length - rows.length, "source")}.`),
    editing.value && vocabularyDialog(editing.value, editing.reset),
  ];
}

/** @type {(source_id: string, body: Change) => Promise<unknown>} */
const change = (source_id, body) => callAndRefresh("PATCH /v1/sources/{source_id}", { source_id }, { body });

/** @type {(source: SourceStatus, editVocabulary: () => void) => {key: string, cells: Child[]}} */
function row(source, editVocabulary) {
  const { id, paused, url, problem, gaps, videos_failed } = source;
  const name = source.title || url;
  const older = olderEntries(source);
  const latestGap = gaps.at(-1);
  const isTakingAll = source.backfill === "all";

  async function remove() {
    if (!confirm(`Stop watching ${name}? Its videos stay.`)) return;
    await callAndRefresh("DELETE /v1/sources/{source_id}", { source_id: id });
  }

  const toggleOlder = action(
    isTakingAll ? "Stop" : "Take all",
    () => change(id, { backfill: isTakingAll ? 0 : "all" }),
    `older entries of ${name}`,
  );
  const about = [
    link({ view: "library", source: id }, { dir: "auto" }, name),
    quiet(`${SOURCE_KINDS[source.kind] ?? source.kind} · `, outward(url, url)),
    problem && p("quiet error", problem),
    older && quiet(isTakingAll ? `Still to take: ${older}. ` : `Not taken: ${older}. `, toggleOlder),
    latestGap && quiet(`${counted(gaps.length, "gap")}, the latest ${ago(latestGap.end)}. ${latestGap.reason}`),
  ];
  const failed = videos_failed > 0 &&
    [", ", link({ view: "library", source: id, state: "failed" }, {}, `${videos_failed.toLocaleString()} failed`)];
  const buttons = [
    action(paused ? "Resume" : "Pause", () => change(id, { paused: !paused }), name),
    action(source.picture ? "Sound only" : "Read the screen", () => change(id, { picture: !source.picture }), name),
    action("Vocabulary", editVocabulary, name),
    action("Remove", remove, name),
  ];
  const videos = h("span", {}, source.videos_found.toLocaleString(), failed);
  const state = badge(TONES[source.state] ?? "", source.state.replace("_", " "));
  return { key: id, cells: [about, state, ago(source.last_success_at), videos, actions(buttons)] };
}

/** @type {(source: SourceStatus, close: () => void) => Child} */
function vocabularyDialog({ id, vocabulary }, close) {
  const label = "Names to spell this way in its new videos, one a line";
  const box = textArea(label, { name: "names", rows: 6, defaultValue: vocabulary.join("\n") });
  return formDialog("Vocabulary", close, ({ names }) => change(id, { vocabulary: names.split(/[,\n]/) }), box);
}
