/** @import { Remote } from "../core/store.js" */
import { Problem } from "../core/api.js";
import { h } from "../core/elements.js";
import { afterDrawing, local } from "../core/store.js";
import { toastPlace } from "../core/toast.js";

export const PHONE = matchMedia("(max-width: 48rem)");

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

/** @type {(label: string, attributes: Attributes) => Child} */
export const field = (label, attributes) => h("label", {}, label, h("input", { dir: "auto", ...attributes }));

/** @type {(label: string, attributes: Attributes) => Child} */
export const textArea = (label, attributes) =>
  h("label", {}, label, h("textarea", { dir: "auto", rows: 3, ...attributes }));

/** @type {(label: Child, attributes: Attributes) => Child} */
export const checkbox = (label, attributes) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", ...attributes }), h("span", {}, label));

/** @type {(label: string, options: [string, string][], attributes: Attributes) => Child} */
export function menu(label, options, attributes) {
  const items = options.map(([value, text]) => h("option", { key: value, value }, text));
  return h("select", { "aria-label": label, ...attributes }, items);
}

/**
 * A button that opens the browser's own dialog.
 * @type {(label: string, attributes: Attributes, take: (files: File[]) => unknown) => Child}
 */
export function filePicker(label, attributes, take) {
  /** @type {Attributes["onchange"]} */
  const onchange = (_, input) => {
    const files = [...input.files ?? []];
    input.value = ""; // So that the same file can be chosen again.
    return files.length > 0 && take(files);
  };
  return h("label", { class: "button picker" }, label, h("input", { type: "file", onchange, ...attributes }));
}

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

/**
 * @param {unknown} error
 * @param {string} [query] The place at which it went wrong is marked.
 */
export function errorNotice(error, query) {
  if (!query || !(error instanceof Problem) || error.position == null) return notice("error", messageOf(error));
  const letters = [...query]; // The API counts code points.
  const before = letters.slice(0, error.position).join("");
  const culprit = h("mark", {}, letters[error.position] ?? "…");
  const after = letters.slice(error.position + 1).join("");
  return notice("error", error.message, h("p", {}, h("code", {}, before, culprit, after)));
}

/**
 * An answer, or why there is none yet. After a refresh has failed, the last answer stays under the reason.
 * @template T
 * @param {Remote<T>} answer
 * @param {(value: T) => Child} describe
 * @param {string} [query]
 */
export function loaded({ value, error, isStale }, describe, query) {
  const waiting = !error && h("p", { class: "quiet" }, "Loading…");
  return h(
    "div",
    { "aria-busy": isStale && "true" },
    !!error && errorNotice(error, query),
    value ? describe(value) : waiting,
  );
}

/**
 * Its handler gets the fields, one press at a time. A refusal appears under them.
 * @param {string} name
 * @param {(fields: Fields, element: HTMLFormElement) => unknown} handle
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function form(name, handle, attributes, ...children) {
  const state = local(`form ${name}`, { isBusy: false, refusal: "" });

  /** @type {Attributes["onsubmit"]} */
  const onsubmit = async (event, element) => {
    event.preventDefault();
    if (state.value.isBusy) return;
    state.value = { isBusy: true, refusal: "" };
    try {
      await handle(/** @type {Fields} */ (Object.fromEntries(new FormData(element))), element);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      state.value.refusal = error.message;
    } finally {
      state.value.isBusy = false;
    }
  };
  const refusal = state.value.refusal && h("div", { class: "wide" }, notice("error", state.value.refusal));
  return h("form", { ...attributes, onsubmit, "aria-busy": state.value.isBusy && "true" }, children, refusal);
}

/** @type {(label: string, cancel: (() => unknown) | null, ...more: Child[]) => Child} */
export const formButtons = (label, cancel, ...more) =>
  h("div", { class: "row" }, h("button", { class: "primary" }, label), cancel && button("Cancel", cancel), more);

/** @param {HTMLDialogElement | null} element */
function showModal(element) {
  element?.showModal();
  return () => element?.close(); // That gives the focus back.
}

/**
 * It is open for as long as it is drawn.
 * @param {string} label
 * @param {(() => unknown) | null} close Null if it cannot be dismissed.
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function dialog(label, close, attributes, ...children) {
  /** @type {Attributes} */
  const behaviour = {
    "aria-label": label,
    ref: showModal,
    onclose: (_, element) => element.isConnected && (close ? close() : element.showModal()),
  };
  return h("dialog", { ...behaviour, ...attributes }, children, toastPlace());
}

/** @type {(title: string, close: (() => unknown) | null, ...children: Child[]) => Child} */
export const titledDialog = (title, close, ...children) => dialog(title, close, {}, h("h2", {}, title), children);

/** @type {Attributes} It waits for the drawing to end, since a dialog opens only after its contents are there. */
export const FOCUSED = { ref: (element) => afterDrawing(() => element?.focus()) };

/**
 * For a box that shows a part of the address. Typing stays until that part changes.
 * @type {(value?: string) => Attributes}
 */
export const following = (value = "") => ({
  ref: (box) => {
    if (box && box.defaultValue !== value) box.value = box.defaultValue = value;
  },
});
