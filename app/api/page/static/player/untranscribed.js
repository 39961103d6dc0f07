// The stretches that may be speech and have no words.

/** @import { Interval, VideoStatus } from "../answers.d.ts" */
import { callAndRefresh } from "../core/api.js";
import { h } from "../core/elements.js";
import { clock, holds } from "../core/format.js";
import { isUnderWay, showWhenDone } from "../parts/videos.js";
import { action } from "../parts/widgets.js";
import { entryList } from "./entries.js";
import { playFrom } from "./playback.js";

/** @type {(video: VideoStatus) => Child} */
export function untranscribedList(video) {
  /** @param {Interval} body */
  async function transcribe(body) {
    await callAndRefresh("POST /v1/videos/{video_id}/transcript/stretches", { video_id: video.id }, { body });
    await showWhenDone(video.id);
  }

  /** @param {Interval} stretch */
  function row(stretch) {
    const { start_s, end_s } = stretch;
    const times = `${clock(start_s)} to ${clock(Math.ceil(end_s))}`;
    const wasTried = video.transcribed_anyway.some((tried) => holds(tried, (start_s + end_s) / 2));
    return h(
      "li",
      { key: times },
      action(times, () => playFrom(start_s), "play"),
      h("span", { class: "quiet" }, wasTried && "The model made out no more."),
      !wasTried && !isUnderWay(video) && action("Transcribe anyway", () => transcribe(stretch), times),
    );
  }

  return video.untranscribed.length > 0 && entryList("May be speech, and has no words", video.untranscribed.map(row));
}
