// Does one thing to many, with progress. It goes on when another view is opened.

import { Problem } from "../core/api.js";
import { h } from "../core/elements.js";
import { redraw, refresh } from "../core/store.js";
import { action, div, messageOf, p } from "./widgets.js";

const AT_ONCE = 4;
const MOST_FAILURES_SHOWN = 200;

/** @typedef {{label: string, total: number, done: number, failures: string[], isStopped: boolean, isOver: boolean}} Run */

/** @type {Run[]} */
let runs = [];

/**
 * @template T
 * @param {string} label What has been done to each, such as Removed.
 * @param {T[]} items
 * @param {(item: T) => string} nameOf
 * @param {(item: T) => Promise<unknown>} act
 */
export async function forEach(label, items, nameOf, act) {
  /** @type {Run} */
  const run = { label, total: items.length, done: 0, failures: [], isStopped: false, isOver: false };
  runs = [...runs.filter((earlier) => !earlier.isOver), run];
  const waiting = items.values();

  async function work() {
    for (const item of waiting) {
      if (run.isStopped) return;
      try {
        await act(item);
        run.done++;
      } catch (error) {
        run.failures.push(`${nameOf(item)}: ${messageOf(error)}`);
        run.isStopped ||= error instanceof Problem && [0, 403].includes(error.status); // The rest would fail too.
      }
      redraw();
    }
  }

  redraw();
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  run.isOver = true;
  await refresh();
}

/** @type {(label: string, videos: {id: string, title: string | null}[], act: (video_id: string) => Promise<unknown>) => Promise<void>} */
export const forEachVideo = (label, videos, act) =>
  forEach(label, videos, ({ title }) => title ?? "", ({ id }) => act(id));

addEventListener("signout", () => (runs = []));

export const isRunning = () => runs.some((run) => !run.isOver);

export const bulkProgress = () => h("div", { role: "status" }, runs.map(progress));

/** @param {Run} run */
function progress(run) {
  const { label, total, done, failures, isOver } = run;
  const dismiss = () => (runs = runs.filter((other) => other !== run));
  const reasons = failures.slice(0, MOST_FAILURES_SHOWN).map((failure) => h("li", {}, failure));
  return div(
    "card",
    p(
      "row",
      `${label} ${done.toLocaleString()} of ${total.toLocaleString()}.`,
      isOver ? action("Dismiss", dismiss) : action("Stop", () => (run.isStopped = true)),
    ),
    !isOver && h("progress", { max: total, value: done + failures.length, "aria-label": label }),
    failures.length > 0 && h("ul", { class: "error failures", tabindex: 0 }, reasons),
  );
}
