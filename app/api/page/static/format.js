export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (number) => String(number).padStart(2, "0");
  return hours ? `${hours}:${two(minutes)}:${two(rest)}` : `${minutes}:${two(rest)}`;
}

export function span(seconds) {
  if (seconds == null) return null;
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(0, Math.round(seconds / size))} ${unit}`;
}

export const ago = (time) => time && `${span((Date.now() - new Date(time)) / 1000)} ago`;

export const day = (time) => new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const languageName = (code) => new Intl.DisplayNames(["en"], { type: "language" }).of(code);

export const facts = (video) =>
  [video.channel, day(video.published_at ?? video.accepted_at), video.language && languageName(video.language)]
    .filter(Boolean)
    .join(" · ");
