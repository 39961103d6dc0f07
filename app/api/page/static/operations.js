/** @import { Operation } from "./answers.js" */
import * as api from "./api.js";
import { badge, errorNotice, fill, h, refill, table, toastError } from "./dom.js";
import { ago } from "./format.js";
import { keepFresh, Problem } from "./http.js";

const HEADINGS = ["Operation", "State", "Progress", "Requested", "Finished", ""];

/**
 * Empty when there are no operations, or when the key is not an admin's.
 * @param {AbortSignal} signal
 */
export function operationsSection(signal) {
  const section = h("section", { class: "apart" });

  async function refresh() {
    const { operations } = await api.operations(signal);
    if (!operations.length) {
      fill(section);
      return;
    }
    operations.sort((a, b) => Date.parse(b.requested_at) - Date.parse(a.requested_at));
    refill(section, h("h2", {}, "Operations"), table(HEADINGS, operations.map(row), { class: "operations" }));
  }

  /** @param {Operation} operation */
  function row(operation) {
    const cancel = () => api.cancelOperation(operation.id).then(refresh).catch(toastError);
    const cancelButton = h("button", { id: `cancel-${operation.id}`, class: "plain", onclick: cancel }, "Cancel");
    return [
      [operation.kind, operation.error && h("small", { class: "block error" }, operation.error)],
      stateBadge(operation),
      progress(operation),
      ago(operation.requested_at),
      ago(operation.finished_at),
      operation.cancellable && cancelButton,
    ];
  }

  /** @param {unknown} error */
  function showError(error) {
    const isForbidden = error instanceof Problem && error.status === 403;
    fill(section, isForbidden ? null : errorNotice(error));
  }

  keepFresh(signal, refresh, showError);
  return section;
}

/** @param {Operation} operation */
function stateBadge({ state }) {
  const tone = state === "done" || state === "failed" ? state : "";
  return badge(tone, state);
}

/** @param {Operation} operation */
function progress({ kind, state, done, total }) {
  const text = total === null ? done.toLocaleString() : `${done.toLocaleString()} of ${total.toLocaleString()}`;
  if (state !== "running") return text;
  // A bar with no value shows work of unknown length.
  const extent = total ? { max: total, value: done } : {};
  return [h("progress", { ...extent, class: "block", "aria-label": `Progress of the ${kind}` }), text];
}
