/** @import { Video } from "./answers.js" */

const UNITS = [{ name: "d", sizeS: 86400 }, { name: "h", sizeS: 3600 }, { name: "min", sizeS: 60 }];
const SECOND = { name: "s", sizeS: 1 };

/** @param {number} number */
const twoDigits = (number) => String(number).padStart(2, "0");

/** @param {number} seconds */
export function clock(seconds) {
  const hours = Math.floor(seconds / 3600);
  const minutes = Math.floor((seconds / 60) % 60);
  const rest = twoDigits(Math.floor(seconds % 60));
  return hours ? `${hours}:${twoDigits(minutes)}:${rest}` : `${minutes}:${rest}`;
}

/** @param {number | null} seconds */
export function span(seconds) {
  if (seconds == null) return null;
  const unit = UNITS.find(({ sizeS }) => seconds >= 2 * sizeS) ?? SECOND;
  return `${Math.max(0, Math.round(seconds / unit.sizeS))} ${unit.name}`;
}

/** @param {string | null} time */
export function ago(time) {
  if (!time) return null;
  const elapsedS = (Date.now() - Date.parse(time)) / 1000;
  return `${span(elapsedS)} ago`;
}

/** @param {string} time */
export const day = (time) => new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });

/** @param {Video} video */
export function dayOf(video) {
  const time = video.published_at ?? video.accepted_at;
  return time ? day(time) : null;
}

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} code */
export const languageName = (code) => new Intl.DisplayNames(["en"], { type: "language" }).of(code);

/** @param {Video} video */
export function facts(video) {
  const language = video.language && languageName(video.language);
  return [video.channel, dayOf(video), language].filter(Boolean).join(" · ");
}
