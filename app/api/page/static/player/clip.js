/** @import { VideoStatus } from "../answers.d.ts" */
/** @import { Stretch } from "./tools.js" */
import { address, ask, call, download, Problem } from "../core/api.js";
import { h } from "../core/elements.js";
import { exactClock, secondsIn } from "../core/format.js";
import { local } from "../core/store.js";
import { toast } from "../core/toast.js";
import { checkbox, field, FOCUSED, form, formButtons } from "../parts/forms.js";
import { button, div, loaded, quiet } from "../parts/widgets.js";
import { pause } from "./playback.js";

/** @param {Fields} fields */
function timesIn({ from, to }) {
  const [start_s, end_s] = [from, to].map(secondsIn);
  if (Number.isNaN(start_s + end_s)) throw new Problem("Write each time like 1:23.5.");
  return { start_s, end_s };
}

/** @type {(video: VideoStatus, stretch: Stretch, close: () => void) => Child} */
export function clipForm({ id: video_id, estimated_times }, { start_s, end_s, quote }, close) {
  const slot = `clip ${video_id} ${start_s} ${end_s}`;
  const edges = quote && ask("GET /v1/videos/{video_id}/clip/times", { video_id, start_s, end_s }, { slot });
  const sample = local(`sound of ${slot}`, "");

  function forgetSample() {
    URL.revokeObjectURL(sample.value);
    sample.reset();
  }

  /** @type {(event: Event, element: Target) => Promise<void>} */
  async function listen(_, { form }) {
    const times = timesIn(/** @type {Fields} */ (Object.fromEntries(new FormData(form ?? undefined))));
    pause();
    const sound = await call("GET /v1/videos/{video_id}/clip", { video_id, ...times, audio: true });
    forgetSample();
    sample.value = URL.createObjectURL(/** @type {Blob} */ (sound));
  }

  /** @param {Fields} fields */
  async function cut(fields) {
    const params = { video_id, ...timesIn(fields), subtitles: Boolean(fields.subtitles), burn: Boolean(fields.burn) };
    toast("Making the clip…");
    await download(address("GET /v1/videos/{video_id}/clip", params)).finally(() => toast(""));
    toast("The clip is saved.");
    forgetSample();
    close();
  }

  /** @param {{start_s: number, end_s: number}} times */
  const filled = (times) =>
    form(
      "clip",
      cut,
      {},
      div(
        "row pair",
        field("From", { name: "from", defaultValue: exactClock(times.start_s), oninput: forgetSample, ...FOCUSED }),
        field("To", { name: "to", defaultValue: exactClock(times.end_s), oninput: forgetSample }),
      ),
      estimated_times && quiet("These times are estimated from subtitles, so listen first."),
      quote && checkbox("With subtitles", { name: "subtitles" }),
      quote && checkbox("Burn subtitles into the picture", { name: "burn" }),
      sample.value && h("audio", { src: sample.value, controls: true, autoplay: true, "aria-label": "The clip" }),
      formButtons("Download the clip", close, button("Listen", () => {}, { onclick: listen })),
    );
  return edges ? loaded(edges, filled) : filled({ start_s, end_s });
}
