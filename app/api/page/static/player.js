import { address, get } from "./api.js";
import { fill, h, notice, outward } from "./dom.js";
import { clock, facts } from "./format.js";

const LEAD_S = 0.2; // So that the first sound of the word is not clipped.
let open = null;

export function showPlayer(id, startS, query, onClose) {
  if (open?.key === `${id} ${startS}`) return;
  if (open) {
    const { dialog } = open;
    open = null;
    dialog.close();
    dialog.remove();
  }
  if (!id) return;
  const dialog = h("dialog", { class: "player", "aria-label": "Player", onclose: () => open?.dialog === dialog && onClose() });
  const [heading, body] = [h("div"), h("div", { class: "stage" })];
  fill(dialog, h("div", { class: "bar" }, heading, h("button", { onclick: () => dialog.close() }, "Close")), body);
  open = { key: `${id} ${startS}`, dialog };
  document.body.append(dialog);
  dialog.showModal();
  load(encodeURIComponent(id), startS, query, heading, body).catch((error) => fill(body, notice("error", error.message)));
}

async function load(id, startS, query, heading, body) {
  const video = await get(`videos/${id}`);
  fill(heading, h("h2", { dir: "auto" }, video.title), h("p", { class: "quiet" }, video.accepted_at && facts(video)));
  const [transcript, found] = await Promise.all([get(`videos/${id}/transcript`), query ? get(`videos/${id}/moments`, { q: query }) : { moments: [] }]);
  if (!body.isConnected) return;
  const screen = h("div");
  const media = mediaElement(id, startS, video, screen);
  const downloads = ["txt", "srt", "vtt"].map((format) => h("a", { href: address(`videos/${id}/transcript`, { format }), download: `${video.id}.${format}` }, format.toUpperCase()));
  const origin = transcript.method === "captions" ? "From the publisher's captions" : transcript.model && `Heard by ${transcript.model}`;
  fill(screen, media, h("p", { class: "row quiet" }, video.page_url && outward(video.page_url, "Open at the source"), transcript.words.length > 0 && downloads, origin));
  fill(body, screen, transcript.words.length ? followingTranscript(transcript.words, found.moments, media, startS) : h("p", { class: "empty" }, video.reason));
}

function mediaElement(id, startS, video, screen) {
  const source = (audio) => `${address(`videos/${id}/media`, { audio })}#t=${Math.max(0, startS - LEAD_S).toFixed(2)}`;
  const poster = video.has_thumbnail && address(`videos/${id}/thumbnail`);
  const media = h("video", { controls: true, autoplay: true, playsinline: true, src: source(), poster, class: !poster && "sound" });
  // The browser may lack the codec. The decoded sound always plays, for as long as it is kept.
  media.addEventListener("error", () => {
    if (!media.src.includes("audio=")) media.src = source("true");
    else screen.replaceChild(notice("warning", "The media is no longer stored here. The transcript is."), media);
  });
  return media;
}

function followingTranscript(words, moments, media, startS) {
  const [lines, spans] = [[], []];
  let next = 0;
  words.forEach((word, index) => {
    const line = lines.at(-1);
    if (!line || line.childElementCount > 60 || (line.childElementCount > 8 && /[.?!。？！]$/.test(words[index - 1].word))) {
      lines.push(h("p", { dir: "auto" }, h("button", { class: "plain", "data-word": index }, clock(word.start_s))));
    }
    while (moments[next] && moments[next].end_s <= word.start_s && moments[next].start_s < word.start_s) next++;
    spans.push(h(moments[next]?.start_s <= word.start_s ? "mark" : "span", { "data-word": index }, word.word));
    lines.at(-1).append(word.joined ? "" : " ", spans.at(-1));
  });
  function seek(event) {
    const word = words[event.target.dataset.word];
    if (!word) return;
    media.currentTime = word.start_s;
    media.play().catch(() => {});
  }
  const panel = h("div", { class: "transcript", tabindex: 0, role: "region", "aria-label": "Transcript", onclick: seek }, lines);
  let [current, scrolledAt] = [null, -Infinity];
  for (const type of ["wheel", "touchmove"]) panel.addEventListener(type, () => (scrolledAt = performance.now()), { passive: true });
  function follow(timeS) {
    const span = spans[Math.max(0, words.findLastIndex((word) => word.start_s <= timeS + 0.05))];
    if (span === current) return;
    current?.classList.remove("now");
    (current = span).classList.add("now");
    if (performance.now() - scrolledAt > 4000) panel.scrollTop = span.offsetTop - panel.clientHeight / 3; // Unless they are reading elsewhere.
  }
  media.addEventListener("timeupdate", () => follow(media.currentTime));
  requestAnimationFrame(() => follow(startS));
  return panel;
}
