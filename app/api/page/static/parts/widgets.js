/** @import { Remote } from "../core/store.js" */
import { link } from "../core/address.js";
import { callAndRefresh, Problem } from "../core/api.js";
import { h } from "../core/elements.js";
import { local } from "../core/store.js";
import { toast } from "../core/toast.js";

export const PHONE = matchMedia("(max-width: 48rem)");

/** @type {(tag: string) => (classes: string, ...children: Child[]) => Child} */
const styled = (tag) => (classes, ...children) => h(tag, { class: classes }, ...children);
export const div = styled("div");
export const p = styled("p");

/** @param {Child[]} children */
export const quiet = (...children) => p("quiet", ...children);

/** @param {Child[]} children A row's buttons and links. */
export const actions = (...children) => h("span", { class: "actions" }, ...children);

/** @type {(values: Values, text: string) => Child} */
export const buttonLink = (values, text) => link(values, { class: "button" }, text);

/** @type {(href: string, label: string, classes?: string) => Child} */
export const fileLink = (href, label, classes) => h("a", { href, class: classes, download: "" }, label);

/** @type {(href: string, ...children: Child[]) => Child} */
export const outward = (href, ...children) => h("a", { href, target: "_blank", rel: "noopener noreferrer" }, children);

/** @type {(kind: "warning" | "error", ...children: Child[]) => Child} */
export const notice = (kind, ...children) =>
  h("div", { class: `notice ${kind}`, role: kind === "error" && "alert" }, children);

/** @type {(tone: "" | "good" | "warning" | "error", text: string, title?: string) => Child} */
export const badge = (tone, text, title) => h("span", { class: `badge ${tone}`, title }, text);

/** @type {(text: string, press: () => unknown, attributes?: Attributes) => Child} */
export const button = (text, press, attributes) => h("button", { type: "button", onclick: press, ...attributes }, text);

/**
 * One of a row's buttons. `of` tells a screen reader which row.
 * @type {(text: string, press: () => unknown, of?: string) => Child}
 */
export const action = (text, press, of) =>
  button(text, press, { class: "plain", "aria-label": of && `${text}: ${of}` });

/**
 * One whose work takes a while. It says so meanwhile, and is not pressed twice.
 * @type {(key: string, texts: [idle: string, busy: string], press: () => Promise<unknown>, of: string) => Child}
 */
export function slowAction(key, [idle, busy], press, of) {
  const isBusy = local(`busy ${idle} ${key}`, false);
  const text = isBusy.value ? busy : idle;

  async function run() {
    if (isBusy.value) return;
    isBusy.value = true;
    await press().finally(isBusy.reset);
  }

  return button(text, run, { class: "plain", "aria-label": `${text}: ${of}`, "aria-disabled": isBusy.value && "true" });
}

/** @param {string} video_id */
export function liftBanButton(video_id) {
  async function lift() {
    await callAndRefresh("DELETE /v1/removals/{video_id}", { video_id });
    toast("The ban is lifted. The video can be added again.");
  }

  return slowAction(video_id, ["Lift the ban", "Lifting…"], lift, video_id);
}

/** @type {(text: string, isOpen: boolean, press: () => unknown) => Child} */
export const toggle = (text, isOpen, press) => button(text, press, { "aria-expanded": String(isOpen) });

/**
 * On a phone each row becomes a card, and each cell has its heading beside it.
 * @type {(headings: string[], rows: {key: string, cells: Child[]}[], name: string) => Child}
 */
export function table(headings, rows, name) {
  const head = headings.map((heading) => heading ? h("th", { scope: "col" }, heading) : h("td"));
  /** @type {(content: Child, column: number) => Child} */
  const cell = (content, column) => h("td", { "data-heading": column > 0 && headings[column] }, content);
  const body = rows.map(({ key, cells }) => h("tr", { key, "data-place": key }, cells.map(cell)));
  return h("table", { class: name }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(error: unknown, query?: string) => Child} The place at which the query went wrong is marked. */
export function errorNotice(error, query) {
  const { position, banned } = error instanceof Problem ? error.details : {};
  if (!query || position == null) return notice("error", messageOf(error), banned && [" ", liftBanButton(banned)]);
  const letters = [...query]; // The API counts code points.
  const before = letters.slice(0, position).join("");
  const culprit = h("mark", {}, letters[position] ?? "…");
  const after = letters.slice(position + 1).join("");
  return notice("error", messageOf(error), h("p", {}, h("code", {}, before, culprit, after)));
}

/**
 * An answer, or why there is none yet. After a refresh has failed, the last answer stays under the reason.
 * @type {<T>(answer: Remote<T>, describe: (value: T) => Child, query?: string) => Child}
 */
export function loaded({ value, error, isStale }, describe, query) {
  const content = value ? describe(value) : !error && quiet("Loading…");
  return h("div", { "aria-busy": isStale && "true" }, !!error && errorNotice(error, query), content);
}
