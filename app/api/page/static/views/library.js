/** @import { Edit, Library, VideoStatus } from "../answers.d.ts" */
/** @import { Named } from "../parts/bulk.js" */
import { link, playerLink } from "../core/address.js";
import { ask, call, Problem } from "../core/api.js";
import { h } from "../core/elements.js";
import { clock, counted, dateOf } from "../core/format.js";
import { local } from "../core/store.js";
import { forEachVideo } from "../parts/bulk.js";
import {
  chips,
  choice,
  filterParams,
  isNarrowed,
  namedFacets,
  periodAndLength,
  searchBox,
  STATES,
} from "../parts/filters.js";
import { checkbox } from "../parts/forms.js";
import {
  editDialog,
  editManyDialog,
  isUnderWay,
  retry,
  retryButton,
  stateBadge,
  stopButton,
  tagLinks,
  videoBadges,
} from "../parts/videos.js";
import {
  action,
  actions,
  badge,
  button,
  buttonLink,
  div,
  loaded,
  p,
  PHONE,
  quiet,
  table,
  toggle,
} from "../parts/widgets.js";
import { banNotice, bansView } from "./bans.js";

const CONFIDENCES = [["", "Any confidence"], ["0.8", "0.8 or less"], ["0.6", "0.6 or less"]];
const ADDED = [["", "Added ever"], ["1h", "Added in the last hour"], ["24h", "Added in 24 hours"], [
  "7d",
  "Added in 7 days",
]];
const SORTS = [
  ["", "Last added"],
  ["added-asc", "First added"],
  ["recency", "Newest date"],
  ["recency-asc", "Oldest date"],
  ["title", "Title, A to Z"],
  ["title-desc", "Title, Z to A"],
  ["channel", "Channel"],
  ["duration", "Longest"],
  ["duration-asc", "Shortest"],
  ["state", "State"],
];

/** @typedef {{marked: Map<string, Named>, isAllBut: boolean}} Selection Those that are marked, or all but those. */

/** @type {(videos: Named[], isAllBut?: boolean) => Selection} */
const selectionOf = (videos, isAllBut = false) => ({ marked: new Map(videos.map((one) => [one.id, one])), isAllBut });

/** @param {Values} values */
function paramsOf(values) {
  const [sort, order] = (values.sort ?? "").split("-");
  return { q: values.q, stage: values.stage, sort, order, ...filterParams(values) };
}

/** @param {Values} values */
export function libraryView(values) {
  if (values.state === "removed") return bansView(values);
  const params = { ...paramsOf(values), cursor: values.cursor };
  const library = ask("GET /v1/videos", params, { everyMs: (shown) => shown?.videos.some(isUnderWay) ? 2000 : 5000 });
  const showsFilters = local("library filters", false);
  const opener = toggle("Filters", showsFilters.value, () => (showsFilters.value = !showsFilters.value));
  const total = library.value && h("small", { "aria-live": "polite" }, ` ${counted(library.value.total, "video")}`);
  const bans = buttonLink({ view: "library", state: "removed" }, "Bans");
  return [
    div("row summary", h("h1", {}, "Library", total), bans, PHONE.matches && opener),
    searchBox(values, "Find in the library", "Words in the title, the description or the speech"),
    (!PHONE.matches || showsFilters.value) && filters(values, library.value),
    chips(values),
    loaded(library, (shown) => shown.videos.length || values.cursor ? shelf(shown, values) : nothing(values), values.q),
  ];
}

/** @type {(values: Values, library: Library | undefined) => Child} */
function filters(values, library) {
  const menus = namedFacets(library?.facets).map(({ name, title, counts }) => {
    const options = counts.map((one) => [one.value, `${one.label.slice(0, 60)} (${one.count.toLocaleString()})`]);
    return choice(values, name, title, [["", `Any ${name}`], ...options]);
  });
  const state = choice(values, "state", "State", [["", "Any state"], ...Object.entries(STATES)]);
  const order = choice(values, "sort", "Order", SORTS);
  const models = (library?.facets.model ?? []).map((
    { value, count },
  ) => [value, `${value} (${count.toLocaleString()})`]);
  const origins = [
    models.length > 1 && choice(values, "model", "Model", [["", "Any model"], ...models]),
    models.length > 0 && choice(values, "max_confidence", "Confidence", CONFIDENCES),
    choice(values, "added_since", "Added", ADDED),
  ];
  return div("row filters", order, state, menus, periodAndLength(values), origins);
}

/** @param {Values} values */
function nothing(values) {
  if (values.q || isNarrowed(values)) return p("empty", "No video matches.");
  return p("empty", "Nothing is here yet. ", link({ view: "add" }, {}, "Add videos"), ".");
}

/** @type {(library: Library, values: Values) => Child} */
function shelf(library, values) {
  const selection = local(`selection ${JSON.stringify(paramsOf({ ...values, sort: "" }))}`, selectionOf([]));
  const editing = local("editing", /** @type {VideoStatus | null} */ (null));
  const { marked, isAllBut } = selection.value;
  const count = isAllBut ? library.total - marked.size : marked.size;
  /** @param {Named} video */
  const isChosen = ({ id }) => marked.has(id) !== isAllBut;

  /** @type {(videos: Named[], chooses: boolean) => void} */
  function choose(videos, chooses) {
    const others = [...selection.value.marked.values()].filter(({ id }) => !videos.some((video) => video.id === id));
    selection.value = selectionOf(chooses === isAllBut ? others : [...others, ...videos], isAllBut);
  }

  /** @param {VideoStatus} video */
  function row(video) {
    const title = video.title ?? "";
    const box = h("input", {
      type: "checkbox",
      "aria-label": `Select ${title}`,
      checked: isChosen(video),
      onchange: (_, input) => choose([video], input.checked),
    });
    const about = h(
      "div",
      { dir: "auto" },
      playerLink(video.id, 0, {}, title),
      quiet(video.channel, tagLinks(video.tags, "library")),
      video.reason && quiet(video.reason),
    );
    const cells = [
      div("named", box, about),
      dateOf(video),
      video.duration_s ? clock(video.duration_s) : null,
      [
        video.state === "done" && stateBadge(video),
        videoBadges(video),
        video.keep && [" ", badge("", "Kept", "Its original never expires.")],
      ],
      actions(action("Edit", () => (editing.value = video), title), retryButton(video, title), stopButton(video)),
    ];
    return { key: video.id, cells };
  }

  const { previous_cursor, next_cursor } = library;
  const wholePage = checkbox("Select this page", {
    checked: library.videos.every(isChosen),
    onchange: (_, input) => choose(library.videos, input.checked),
  });
  return [
    div("row selection", wholePage, count > 0 && bulkActions(selection, count, library.total, values)),
    table(["Video", "Date", "Length", "State", ""], library.videos.map(row), "library"),
    h(
      "nav",
      { class: "row more", "aria-label": "Pages" },
      values.cursor && buttonLink({ ...values, cursor: "" }, "First"),
      previous_cursor && buttonLink({ ...values, cursor: previous_cursor }, "Previous"),
      next_cursor && buttonLink({ ...values, cursor: next_cursor }, "Next"),
    ),
    editing.value && editDialog(editing.value, editing.reset),
  ];
}

/** @type {(selection: {value: Selection}, count: number, total: number, values: Values) => Child} */
function bulkActions(selection, count, total, values) {
  const before = selection.value;
  const isEditing = local("editing many", false);

  /**
   * Those that it did not work on stay selected.
   * @type {(label: string, act: (video_id: string) => Promise<unknown>, after?: (done: Named[]) => Child) => Promise<string | undefined>}
   */
  async function apply(label, act, after) {
    const { marked, isAllBut } = before;
    const videos = isAllBut ? (await everything(values, total)).filter(({ id }) => !marked.has(id)) : marked.values();
    const { left, failure } = await forEachVideo(label, [...videos].slice(0, count), act, after);
    if (selection.value === before) selection.value = selectionOf(left);
    return failure;
  }

  /** @type {(label: string, body: Edit) => Promise<string | undefined>} */
  const edit = (label, body) => apply(label, (video_id) => call("PATCH /v1/videos/{video_id}", { video_id }, { body }));

  /** @param {Edit} body The dialog stays open after a failure, with what was typed. */
  async function save(body) {
    const failure = await edit("Edited", body);
    if (failure) throw new Problem(failure);
  }

  function remove() {
    const question = `Erase ${counted(count, "video")}, with the transcripts, notes and uploads? That cannot be ` +
      "undone. Each is also banned: nothing can add it again until the ban is lifted, under Bans in the Library.";
    return confirm(question) &&
      apply("Removed", (video_id) => call("DELETE /v1/videos/{video_id}", { video_id }), banNotice);
  }

  return [
    h("strong", { role: "status" }, `${count.toLocaleString()} selected`),
    count < total && action(`Select all ${total.toLocaleString()}`, () => (selection.value = selectionOf([], true))),
    action("Clear", () => (selection.value = selectionOf([]))),
    button("Edit", () => (isEditing.value = true)),
    button("Keep", () => edit("Kept", { keep: true }), { title: "Never let a fetched original expire" }),
    button("Let expire", () => edit("No longer keeping", { keep: false })),
    button("Retry", () => apply("Retried", retry)),
    button("Remove", remove, { class: "error" }),
    isEditing.value && editManyDialog(count, save, isEditing.reset),
  ];
}

/**
 * Oldest first, and no more than were counted, so that one which has arrived since is left alone.
 * @type {(values: Values, total: number) => Promise<Named[]>}
 */
export async function everything(values, total) {
  const params = { ...paramsOf(values), sort: "added", order: "asc", limit: 100 };
  const videos = [];
  /** @type {string | null} */
  let cursor = "";
  while (cursor !== null && videos.length < total) {
    /** @type {Library} */
    const page = await call("GET /v1/videos", { ...params, cursor });
    videos.push(...page.videos.map(({ id, title }) => ({ id, title })));
    cursor = page.next_cursor;
  }
  return videos.slice(0, total);
}
