// Does one thing to many, with progress. It goes on when another view is opened.

import { Problem } from "../core/api.js";
import { h } from "../core/elements.js";
import { redraw, refresh } from "../core/store.js";
import { action, div, messageOf, p } from "./widgets.js";

const AT_ONCE = 4;
const MOST_FAILURES_SHOWN = 200;

/**
 * @typedef {object} Run
 * @property {string} label
 * @property {number} total
 * @property {number} done
 * @property {string[]} failures
 * @property {boolean} isStopped
 * @property {boolean} isOver
 * @property {() => unknown} [again] For those that were not done.
 * @property {Child} [after] Shown once it is over.
 */
/** @typedef {{id: string, title: string | null}} Named */

/** @type {Run[]} */
let runs = [];

/**
 * @template T
 * @param {string} label What has been done to each, such as Removed.
 * @param {T[]} items
 * @param {(item: T) => string} nameOf
 * @param {(item: T) => Promise<unknown>} act
 * @param {(done: T[]) => Child} [after] What to say of those that were done.
 * @returns {Promise<{left: T[], failure?: string}>} Those that were not, and the first reason.
 */
export async function forEach(label, items, nameOf, act, after) {
  /** @type {Run} */
  const run = { label, total: items.length, done: 0, failures: [], isStopped: false, isOver: false };
  runs = [...runs.filter((earlier) => !earlier.isOver), run];
  const waiting = items.values();
  const left = new Set(items);

  async function work() {
    for (const item of waiting) {
      if (run.isStopped) return;
      try {
        await act(item);
        left.delete(item);
        run.done++;
      } catch (error) {
        const failsForAll = error instanceof Problem && [0, 400, 403].includes(error.status);
        const failure = failsForAll ? error.message : `${nameOf(item)}: ${messageOf(error)}`;
        if (!run.failures.includes(failure)) run.failures.push(failure);
        run.isStopped ||= failsForAll;
      }
      redraw();
    }
  }

  redraw();
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  run.isOver = true;
  if (left.size) run.again = () => forEach(label, [...left], nameOf, act, after);
  if (run.done) run.after = after?.(items.filter((item) => !left.has(item)));
  refresh();
  redraw();
  return { left: [...left], failure: run.failures[0] };
}

/** @type {(label: string, videos: Named[], act: (video_id: string) => Promise<unknown>, after?: (done: Named[]) => Child) => Promise<{left: Named[], failure?: string}>} */
export const forEachVideo = (label, videos, act, after) =>
  forEach(label, videos, ({ title }) => title ?? "", ({ id }) => act(id), after);

addEventListener("signout", () => (runs = []));

export const isRunning = () => runs.some((run) => !run.isOver);

export const bulkProgress = () => h("div", { class: "runs", role: "status" }, runs.map(progress));

/** @param {Run} run */
function progress(run) {
  const { label, total, done, failures, isOver, again, after } = run;
  const dismiss = () => (runs = runs.filter((other) => other !== run));
  const reasons = failures.slice(0, MOST_FAILURES_SHOWN).map((failure) => h("li", {}, failure));
  return div(
    "card",
    p(
      "row",
      `${label} ${done.toLocaleString()} of ${total.toLocaleString()}.`,
      again && action("Try the rest again", again),
      isOver ? action("Dismiss", dismiss) : action("Stop", () => (run.isStopped = true)),
    ),
    after,
    !isOver && h("progress", { max: total, value: done + failures.length, "aria-label": label }),
    failures.length > 0 && h("ul", { class: "error failures", tabindex: 0 }, reasons),
  );
}
