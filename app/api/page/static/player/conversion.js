// A picture that this browser cannot play is converted by the server, a little ahead of what is being watched.

import { call, Problem, sleep } from "../core/api.js";

const TYPE = 'video/mp4; codecs="avc1.42e01f, mp4a.40.2"';
const STEP_S = 3.2; // A whole number of AAC frames, so that parts join with no click.
const LONGEST_PART_S = 8 * STEP_S;
const SLACK_S = 0.2;
const MOST_REFUSALS = 5;
/** @type {typeof MediaSource | undefined} An iPhone has only the managed kind. */
const Source = globalThis.MediaSource ?? Reflect.get(globalThis, "ManagedMediaSource");

/** @type {(buffer: SourceBuffer, timeS: number) => number | null} */
function loadedUntilS({ buffered }, timeS) {
  for (let at = 0; at < buffered.length; at++) {
    if (buffered.start(at) <= timeS + SLACK_S && timeS <= buffered.end(at) + SLACK_S) return buffered.end(at);
  }
  return null;
}

/** @type {(target: EventTarget, name: string) => Promise<unknown>} */
const next = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));

/**
 * It ends when the element has gone, and throws a Problem if there is no picture to be had.
 * @param {HTMLVideoElement} element
 * @param {{video_id: string, durationS: number, fromS: number}} what
 * @param {(isCut: boolean) => void} onConnection
 */
export async function playConverted(element, { video_id, durationS, fromS }, onConnection) {
  if (!Source?.isTypeSupported(TYPE)) throw new Problem("This browser cannot show its picture.");
  const source = new Source();
  const url = URL.createObjectURL(source);
  Object.assign(element, { disableRemotePlayback: true, src: url, currentTime: fromS });
  await next(source, "sourceopen");
  URL.revokeObjectURL(url);
  source.duration = durationS;
  const buffer = source.addSourceBuffer(TYPE);
  const isWanted = () => element.isConnected && !element.error && source.readyState !== "closed";
  let [lengthS, refusals] = [STEP_S, 0];
  while (isWanted()) {
    const nowS = Math.min(element.currentTime, durationS - SLACK_S);
    const untilS = loadedUntilS(buffer, nowS);
    const start_s = Math.max(0, untilS === null ? Math.floor(nowS / STEP_S) : Math.round(untilS / STEP_S)) * STEP_S;
    const isAtEnd = untilS !== null && untilS >= durationS - SLACK_S;
    if (isAtEnd && source.readyState === "open") source.endOfStream();
    if (isAtEnd || start_s > nowS + LONGEST_PART_S) {
      await sleep(200);
      continue;
    }
    // The first part after a jump is short, to start soon. Later ones are long, since each opens the file anew.
    lengthS = untilS === null ? STEP_S : Math.min(2 * lengthS, LONGEST_PART_S);
    try {
      const part = await call("GET /v1/videos/{video_id}/media/part", { video_id, start_s, end_s: start_s + lengthS });
      const bytes = await /** @type {Blob} */ (part).arrayBuffer();
      if (!isWanted()) return;
      buffer.timestampOffset = start_s;
      buffer.appendBuffer(bytes);
    } catch (error) {
      if (!(error instanceof Problem) || (error.status && (error.status < 500 || ++refusals > MOST_REFUSALS))) {
        throw error;
      }
      onConnection(true);
      await sleep(2000);
      continue;
    }
    await next(buffer, "updateend");
    refusals = 0;
    onConnection(false);
    if (isWanted() && (loadedUntilS(buffer, start_s + SLACK_S) ?? 0) <= Math.max(start_s, untilS ?? 0)) {
      throw new Problem("Its picture could not be converted.");
    }
  }
}
