/** @import { Times, VideoStatus } from "../answers.d.ts" */
import { current } from "./address.js";

const UNITS = [{ name: "d", sizeS: 86400 }, { name: "h", sizeS: 3600 }, { name: "min", sizeS: 60 }];
const SECOND = { name: "s", sizeS: 1 };
// Making one costs far more than using it.
const CALENDAR = {
  day: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" }),
  month: new Intl.DateTimeFormat(undefined, { year: "numeric", month: "long", timeZone: "UTC" }),
  year: new Intl.DateTimeFormat(undefined, { year: "numeric", timeZone: "UTC" }),
};
const LANGUAGES = new Intl.DisplayNames(["en"], { type: "language" });
/** @type {Map<string | undefined, Record<"moment" | "iso", Intl.DateTimeFormat>>} */
const zoned = new Map();

/** Those for the address's time zone, or else the reader's. */
function formats(timeZone = current().time_zone) {
  try {
    const known = zoned.get(timeZone) ?? {
      moment: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short", timeZone }),
      iso: new Intl.DateTimeFormat("en-US", { year: "numeric", month: "2-digit", day: "2-digit", timeZone }),
    };
    zoned.set(timeZone, known);
    return known;
  } catch {
    return formats("UTC"); // The API says what is wrong with it.
  }
}

/** @param {string} time */
function isoDay(time) {
  const [month, day, year] = formats().iso.format(new Date(time)).split("/");
  return `${year}-${month}-${day}`;
}

/** @param {number} number */
const twoDigits = (number) => String(number).padStart(2, "0");

/** @param {number} seconds */
export function clock(seconds) {
  const hours = Math.floor(seconds / 3600);
  const minutes = Math.floor((seconds / 60) % 60);
  const rest = twoDigits(Math.floor(seconds % 60));
  return hours ? `${hours}:${twoDigits(minutes)}:${rest}` : `${minutes}:${rest}`;
}

/** @type {(times: Times, timeS: number) => boolean} */
export const holds = ({ start_s, end_s }, timeS) => start_s <= timeS && timeS <= end_s;

/** @param {number} seconds */
export function exactClock(seconds) {
  const hundredths = Math.round(seconds * 100);
  return `${clock(hundredths / 100)}.${twoDigits(hundredths % 100)}`;
}

/**
 * Of 83.5, 1:23.5 or 1:02:03. NaN for anything else.
 * @param {string} text
 */
export function secondsIn(text) {
  if (!/^(\d+:){0,2}\d+([.,]\d+)?$/.test(text.trim())) return NaN;
  return text.replace(",", ".").split(":").reduce((total, part) => total * 60 + Number(part), 0);
}

/** @param {number | null} seconds */
export function span(seconds) {
  if (seconds == null) return null;
  const unit = UNITS.find(({ sizeS }) => seconds >= 2 * sizeS) ?? SECOND;
  return `${Math.max(0, Math.round(seconds / unit.sizeS))} ${unit.name}`;
}

/** @param {string | null} time */
export const ago = (time) => time && `${span((Date.now() - Date.parse(time)) / 1000)} ago`;

/** @param {string} time */
export const day = (time) => date(isoDay(time));

/**
 * A year, a month or a day is the same in every time zone. A time is shown in the page's.
 * @param {string} text ISO 8601, as from the API or the address.
 */
export function date(text) {
  const format = { 4: CALENDAR.year, 7: CALENDAR.month, 10: CALENDAR.day }[text.length] ?? formats().moment;
  return /^\d{4}(-|$)/.test(text) && !Number.isNaN(Date.parse(text)) ? format.format(new Date(text)) : text;
}

/**
 * As much of it as is known, as in 2014 or 2014-05-06. Empty if none is.
 * @param {VideoStatus} video
 */
export function isoDate({ published_at, published_precision }) {
  if (!published_at) return "";
  if (published_precision !== "time") return published_at.slice(0, { year: 4, month: 7, day: 10 }[published_precision]);
  return isoDay(published_at);
}

/** @param {VideoStatus} video */
export function dateOf(video) {
  return video.published_at ? date(isoDate(video)) : video.accepted_at && `added ${day(video.accepted_at)}`;
}

/** @type {(count: number, noun: string, plural?: string) => string} */
export const counted = (count, noun, plural = `${noun}s`) => `${count.toLocaleString()} ${count === 1 ? noun : plural}`;

/** @param {string} code */
export const languageName = (code) => /^[a-z]{2,3}$/i.test(code) ? LANGUAGES.of(code) ?? code : code;

/** @param {VideoStatus} video */
export function facts(video) {
  const language = video.language && languageName(video.language);
  return [video.channel, dateOf(video), language].filter(Boolean).join(" · ");
}

/** @param {{older_left: number, older_uncounted: number | boolean}} of */
export function olderEntries({ older_left, older_uncounted }) {
  const known = counted(older_left, "older entry", "older entries");
  if (!older_uncounted) return older_left ? known : null;
  return older_left ? `more than ${known}` : "older entries";
}
