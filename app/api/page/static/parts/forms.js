// Fields, forms and the dialogs that hold them.

import { Problem } from "../core/api.js";
import { h } from "../core/elements.js";
import { afterDrawing, local } from "../core/store.js";
import { toastPlace } from "../core/toast.js";
import { button, div, errorNotice } from "./widgets.js";

/** @param {string} text */
export const submit = (text) => h("button", { class: "primary" }, text);

/** @type {(label: string, attributes: Attributes) => Child} */
export const field = (label, attributes) => h("label", {}, label, h("input", { dir: "auto", ...attributes }));

/** @type {(label: string, attributes: Attributes) => Child} */
export const textArea = (label, attributes) =>
  h("label", {}, label, h("textarea", { dir: "auto", rows: 3, ...attributes }));

/** @type {(label: Child, attributes: Attributes) => Child} */
export const checkbox = (label, attributes) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", ...attributes }), h("span", {}, label));

/** @type {(label: string, options: string[][], attributes: Attributes) => Child} */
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
 * Its handler gets the fields, one press at a time. A refusal appears under them.
 * @param {string} name
 * @param {(fields: Fields, element: HTMLFormElement) => unknown} handle
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function form(name, handle, attributes, ...children) {
  const state = local(`form ${name}`, { isBusy: false, refusal: /** @type {Problem | null} */ (null) });

  /** @type {Attributes["onsubmit"]} */
  const onsubmit = async (event, element) => {
    event.preventDefault();
    if (state.value.isBusy) return;
    state.value = { isBusy: true, refusal: null };
    try {
      await handle(/** @type {Fields} */ (Object.fromEntries(new FormData(element))), element);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      state.value.refusal = error;
      afterDrawing(() => element.querySelector(".notice")?.scrollIntoView({ block: "nearest" }));
    } finally {
      state.value.isBusy = false;
    }
  };
  const refusal = state.value.refusal && div("wide", errorNotice(state.value.refusal));
  return h("form", { ...attributes, onsubmit, "aria-busy": state.value.isBusy && "true" }, children, refusal);
}

/** @type {(label: string, cancel: (() => unknown) | null, ...more: Child[]) => Child} */
export const formButtons = (label, cancel, ...more) =>
  div("row", submit(label), cancel && button("Cancel", cancel), more);

/** @param {HTMLDialogElement | null} element */
function showModal(element) {
  element?.showModal();
  return () => element?.close(); // That gives the focus back.
}

/**
 * It is open for as long as it is drawn. Without `close` it cannot be dismissed.
 * @type {(label: string, close: (() => unknown) | null, attributes: Attributes, ...children: Child[]) => Child}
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

/** @type {(title: string, close: () => void, save: (fields: Fields) => Promise<unknown>, ...fields: Child[]) => Child} */
export function formDialog(title, close, save, ...fields) {
  const content = form("dialog", (filled) => save(filled).then(close), {}, fields, formButtons("Save", close));
  return titledDialog(title, close, content);
}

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
