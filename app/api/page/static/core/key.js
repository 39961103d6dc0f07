// The API key is in a cookie, since a player's and a picture's requests cannot carry a header.

import { redraw, show } from "./store.js";

const COOKIE = "saidwhen_key";

/** @type {{why: string | null} & PromiseWithResolvers<boolean> | null} */
export let question = null;

/**
 * Every call that needs a key waits for the one answer.
 * @param {string | null} why Null if there is no valid key at all, and so nothing else can be done.
 */
export function askForKey(why) {
  question ??= { why, ...Promise.withResolvers() };
  redraw();
  return question.promise;
}

/** @param {boolean} hasKey */
export function answerQuestion(hasKey) {
  question?.resolve(hasKey);
  question = null;
  redraw();
}

export const storedKey = () => document.cookie.match(`(?:^|; )${COOKIE}=([^;]*)`)?.[1] ?? "";

/** @type {string | null} The key that this page's answers were had with. Null once they are forgotten. */
let keyInUse = storedKey();

/** @param {string} encoded */
function store(encoded) {
  keyInUse = encoded;
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `${COOKIE}=${encoded}; SameSite=Strict${secure}${encoded ? "" : "; Max-Age=0"}`;
}

/**
 * A wrong key leaves the present one as it is.
 * @param {string} key
 * @returns {Promise<number>} The status with which the API answered it, or 0.
 */
export async function tryKey(key) {
  const before = storedKey();
  store(encodeURIComponent(key.trim()));
  const status = await fetch("v1/key").then((response) => response.status, () => 0);
  if (status === 0 || status === 401) store(before);
  return status;
}

function forget() {
  keyInUse = null;
  dispatchEvent(new Event("signout"));
  show(() => null);
}

export function signOut() {
  store("");
  otherTabs.postMessage("signed out");
  forget();
  location.assign("./");
}

function listen() {
  const channel = new BroadcastChannel(COOKIE);
  channel.onmessage = () => {
    forget();
    location.replace("./");
  };
  return channel;
}

// A page that is left stops listening, or a message would throw it out of the browser's memory.
let otherTabs = listen();
addEventListener("pagehide", () => otherTabs.close());

// Back can bring a page back from the browser's memory just as it was left, under a key that has gone since.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) otherTabs = listen();
  if (!persisted || keyInUse === storedKey()) return;
  forget();
  location.reload();
});
