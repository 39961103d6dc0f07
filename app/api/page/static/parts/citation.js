// A citation between what is said before and after it, with buttons that move its ends.

/** @import { Citation, Times } from "../answers.d.ts" */
import { current } from "../core/address.js";
import { ask, TIME_ZONE } from "../core/api.js";
import { h } from "../core/elements.js";
import { local } from "../core/store.js";
import { copy } from "./videos.js";
import { button, div, loaded, p } from "./widgets.js";

/** @type {(video_id: string, times: Times, close: () => void) => Child} */
export function citationPanel(video_id, { start_s, end_s }, close) {
  const slot = `citation ${video_id} ${start_s} ${end_s}`;
  const ends = local(`ends of ${slot}`, { exact: false, move_start: 0, move_end: 0 }).value;
  const { time_zone = TIME_ZONE } = /** @type {Fields} */ (current());
  const params = { video_id, start_s, end_s, time_zone, ...ends };
  const answer = ask("GET /v1/videos/{video_id}/citation", params, { slot });

  /** @param {Citation} citation */
  function content({ before, quote, after, text }) {
    /** @type {(label: string, end: "move_start" | "move_end", words: number, hasRoom: unknown) => Child} */
    const mover = (label, end, words, hasRoom) =>
      button(label, () => hasRoom && (ends[end] += words), { "aria-disabled": !hasRoom && "true" });
    const hasSeveral = [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(quote)]
      .filter((part) => part.isWordLike).length > 1;
    const words = [h("small", {}, before), " ", h("mark", {}, quote), " ", h("small", {}, after)];
    return [
      h("p", { dir: "auto", "aria-live": "polite" }, words),
      p(
        "row",
        mover("Start earlier", "move_start", -1, before),
        mover("Start later", "move_start", 1, hasSeveral),
        mover("End earlier", "move_end", -1, hasSeveral),
        mover("End later", "move_end", 1, after),
        button("Only my words", () => Object.assign(ends, { exact: true, move_start: 0, move_end: 0 })),
      ),
      div(
        "row",
        button("Copy the citation", () => answer.isStale || copy(text), { class: "primary" }),
        button("Done", close),
      ),
    ];
  }

  return h("div", { role: "group", "aria-label": "Citation" }, loaded(answer, content));
}
