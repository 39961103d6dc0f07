// Asking for a key, changing it and signing out.

import { ask, Problem, UNREACHABLE } from "../core/api.js";
import { answerQuestion, askForKey, question, signOut, storedKey, tryKey } from "../core/key.js";
import { refresh } from "../core/store.js";
import { field, form, formButtons, titledDialog } from "./forms.js";
import { action, button, quiet } from "./widgets.js";

export const caller = () => ask("GET /v1/key", {}, { version: storedKey() }).value;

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
    if (status === 0) throw new Problem(UNREACHABLE);
    answerQuestion(true);
  }

  const cancel = why ? () => answerQuestion(false) : null;
  const explanation = why ?? (storedKey() && "The key that you gave earlier is no longer accepted.");
  const box = field("API key", { name: "key", type: "password", required: true, autocomplete: "current-password" });
  const content = form("key", accept, {}, box, formButtons("Continue", cancel, why && button("Sign out", signOut)));
  return titledDialog(why ? "Change the key" : "This server needs a key", cancel, quiet(explanation), content);
}
