// Removed videos, which cannot be added again until their bans are lifted.

/** @import { Removal, Removals } from "../answers.d.ts" */
/** @import { Named } from "../parts/bulk.js" */
import { ask, call } from "../core/api.js";
import { h } from "../core/elements.js";
import { day } from "../core/format.js";
import { forEachVideo } from "../parts/bulk.js";
import { action, actions, buttonLink, div, liftBanButton, loaded, p, quiet, table } from "../parts/widgets.js";

/** @param {Values} values */
export function bansView(values) {
  /** @param {Removal} removal */
  const row = ({ id, accepted_at }) => ({
    key: id,
    cells: [h("code", {}, id), accepted_at && day(accepted_at), actions(liftBanButton(id))],
  });
  /** @param {Removals} page */
  const list = ({ removals, next_cursor }) => [
    removals.length ? table(["ID", "First added", ""], removals.map(row), "bans") : p("empty", "No video is banned."),
    next_cursor && p("more", buttonLink({ ...values, cursor: next_cursor }, "Next")),
  ];
  return [
    div("row summary", h("h1", {}, "Banned videos"), buttonLink({ view: "library" }, "Back to the library")),
    div(
      "summary",
      quiet(
        "Their titles were erased with them. Lifting a ban brings nothing back, but lets the video be added again.",
      ),
    ),
    loaded(ask("GET /v1/removals", { cursor: values.cursor }), list),
  ];
}

/** @param {Named[]} removed */
export function banNotice(removed) {
  const lift = () =>
    forEachVideo("Lifted", removed, (video_id) => call("DELETE /v1/removals/{video_id}", { video_id }));
  const [subject, label] = removed.length > 1 ? ["They are", "Lift the bans"] : ["It is", "Lift the ban"];
  return p("row", `${subject} banned from being added again.`, action(label, lift));
}
