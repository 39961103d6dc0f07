// What each stage has done with the video.

import { ask } from "../core/api.js";
import { h } from "../core/elements.js";
import { counted, date } from "../core/format.js";
import { local } from "../core/store.js";
import { loaded } from "../parts/widgets.js";

/** @type {(video_id: string, version: unknown) => Child} */
export function historyList(video_id, version) {
  const isOpen = local(`history ${video_id}`, false);
  const list = () =>
    loaded(ask("GET /v1/videos/{video_id}/history", { video_id }, { version }), ({ events }) => {
      const rows = events.map(({ at, stage, outcome, version, wait_s = 0, work_s = 0, attempts = 1, cause }) => {
        const times = wait_s + work_s > 0 && `waited ${wait_s.toFixed(1)} s, worked ${work_s.toFixed(1)} s`;
        const facts = [date(at), times, attempts > 1 && counted(attempts, "attempt"), cause, version].filter(Boolean);
        return h("li", {}, h("span", {}, `${stage}: ${outcome} `, h("small", {}, facts.join(" · "))));
      });
      return h("ul", { class: "entries", tabindex: 0 }, rows);
    });
  /** @type {Attributes["ontoggle"]} */
  const ontoggle = (_, element) => (isOpen.value = element.open);
  return h("details", { ontoggle }, h("summary", { class: "quiet" }, "History"), isOpen.value && list());
}
