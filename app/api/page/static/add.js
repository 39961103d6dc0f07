import { call, get, upload } from "./api.js";
import { field, fill, form, h } from "./dom.js";
import { link } from "./state.js";

const STEPS = { fetch: "Fetching", "detect-language": "Listening for speech", transcribe: "Transcribing", enrich: "Finishing", index: "Indexing" };
// It outlives the view, so that progress is still there after a look at the results.
const jobs = h("div", { "aria-live": "polite" });

export function addView() {
  const picker = h("input", { type: "file", multiple: true, onchange: (event) => sendFiles(event.target.files) });
  async function submit({ url }, element) {
    const accepted = await call("POST", "videos", { body: { url } });
    element.reset();
    follow(url, async () => accepted);
  }
  return h(
    "section",
    { class: "narrow" },
    h("h1", {}, "Add a video"),
    h("label", { class: "dropzone" }, "Drop video or audio files anywhere on this page, or choose them", picker),
    form({ class: "row" }, submit, field("Or paste the address of a file, a stream or a watch page", { name: "url", type: "url", required: true }), h("button", { class: "primary" }, "Add")),
    jobs,
  );
}

export function sendFiles(files) {
  for (const file of files) follow(file.name, (onProgress) => upload(file, onProgress));
}

async function follow(name, send) {
  const [title, status, bar] = [h("h2", {}, name), h("p", { class: "quiet" }, "Sending"), h("progress", { max: 6, value: 0, "aria-label": "Progress" })];
  jobs.prepend(h("article", { class: "job" }, title, bar, status));
  const say = (text) => status.textContent === text || fill(status, text);
  try {
    let video = await send((share) => (bar.value = share));
    const { id } = video;
    while (!["done", "failed", "removed"].includes(video.state) || !("title" in video)) {
      bar.value = 1 + Math.max(0, Object.keys(STEPS).indexOf(video.stage));
      say(`${video.state === "queued" ? "Queued" : (STEPS[video.stage] ?? "Checking")}. ${video.reason ?? ""}`);
      await new Promise((resolve) => setTimeout(resolve, 600));
      video = await get(`videos/${id}`).catch(() => video);
    }
    if (video.state !== "done") throw new Error(video.reason ?? "It was removed.");
    bar.value = bar.max;
    fill(title, link({ view: "add", video: id }, {}, video.title));
    say(video.reason ?? "Searchable now.");
  } catch (error) {
    bar.remove();
    status.className = "notice error";
    say(error.message);
  }
}
