// Asking for a key, changing it and signing out.

import { call, Problem } from "../core/api.js";
import { h } from "../core/elements.js";
import { answerQuestion, askForKey, question, signOut, storedKey, tryKey } from "../core/key.js";
import { refresh, remote } from "../core/store.js";
import { action, button, field, form, formButtons, titledDialog } from "./widgets.js";

export const caller = () => remote("key", storedKey(), (signal) => call("GET /v1/key", {}, { signal })).value;

export function keyButton() {
  const { has_key, role } = caller() ?? {};
  const change = async () => await askForKey(`Your key has the ${role} role.`) && refresh();
  return has_key && action("Key", change);
}

export function keyDialog() {
  if (!question) return null;
  const { why } = question;

  /** @param {Fields} fields */
  async function accept({ key }) {
    const status = await tryKey(key);
    if (status === 401) throw new Problem("That API key is wrong.");
    if (status === 0) throw new Problem("saidwhen cannot be reached. Is it still running?");
    answerQuestion(true);
  }

  const cancel = why ? () => answerQuestion(false) : null;
  const explanation = why ?? (storedKey() && "The key that you gave earlier is no longer accepted.");
  return titledDialog(
    why ? "Change the key" : "This server needs a key",
    cancel,
    h("p", { class: "quiet" }, explanation),
    form(
      "key",
      accept,
      {},
      field("API key", { name: "key", type: "password", required: true, autocomplete: "current-password" }),
      formButtons("Continue", cancel, why && button("Sign out", signOut)),
    ),
  );
}
