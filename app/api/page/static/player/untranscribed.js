// The stretches that may be speech and have no words.

/** @import { Interval, VideoStatus } from "../answers.d.ts" */
import { call } from "../core/api.js";
import { h } from "../core/elements.js";
import { clock } from "../core/format.js";
import { refresh } from "../core/store.js";
import { isUnderWay, showWhenDone } from "../parts/videos.js";
import { action } from "../parts/widgets.js";
import { playFrom } from "./playback.js";

/** @type {(video: VideoStatus) => Child} */
export function untranscribedList(video) {
  /** @param {Interval} body */
  async function transcribe(body) {
    await call("POST /v1/videos/{video_id}/transcript/stretches", { video_id: video.id }, { body });
    await refresh();
    await showWhenDone(video.id);
  }

  /** @param {Interval} stretch */
  function row(stretch) {
    const { start_s, end_s } = stretch;
    const times = `${clock(start_s)} to ${clock(Math.ceil(end_s))}`;
    const middleS = (start_s + end_s) / 2;
    const wasTried = video.transcribed_anyway.some((tried) => tried.start_s <= middleS && middleS <= tried.end_s);
    return h(
      "li",
      { key: times },
      action(times, () => playFrom(start_s), "play"),
      h("span", { class: "quiet" }, wasTried && "The model made out no more."),
      !wasTried && !isUnderWay(video) && action("Transcribe anyway", () => transcribe(stretch), times),
    );
  }

  return video.untranscribed.length > 0 && h(
    "section",
    {},
    h("h3", {}, "May be speech, and has no words"),
    h("ul", { class: "entries" }, video.untranscribed.map(row)),
  );
}
