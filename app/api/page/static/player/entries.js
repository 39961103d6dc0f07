// The lists beside the transcript, whose entries each have a place in the video.

import { h } from "../core/elements.js";
import { clock } from "../core/format.js";
import { action } from "../parts/widgets.js";
import { playFrom } from "./playback.js";

/** @type {(title: Child, entries: Child[], ...after: Child[]) => Child} */
export const entryList = (title, entries, ...after) =>
  h("section", {}, h("h3", {}, title), h("ul", { class: "entries" }, entries), after);

/** @type {(key: string | number, startS: number, content: Child, ...buttons: Child[]) => Child} */
export function entry(key, startS, content, ...buttons) {
  const play = action(clock(startS), () => playFrom(startS), "play");
  return h("li", { key }, play, h("span", { dir: "auto" }, content), buttons);
}
