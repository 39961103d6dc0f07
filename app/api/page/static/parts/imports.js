// Importing an OPML file, a Takeout file or any list of addresses as sources.

/** @import { ListedSources } from "../answers.d.ts" */
import { go } from "../core/address.js";
import { call } from "../core/api.js";
import { h } from "../core/elements.js";
import { counted } from "../core/format.js";
import { redraw } from "../core/store.js";
import { forEach } from "./bulk.js";
import { checkbox, form, formButtons, titledDialog } from "./forms.js";
import { quiet } from "./widgets.js";

const MOST_SHOWN = 100;
/** @type {ListedSources | null} */
let offered = null;

/** @param {File[]} files */
export async function offerImport(files) {
  const lists = await Promise.all(files.map((body) => call("POST /v1/sources/lists", {}, { body })));
  const addresses = [...new Set(lists.flatMap((list) => list.addresses))];
  offered = { addresses, passed_over: lists.flatMap((list) => list.passed_over) };
  go({ view: "sources" });
  redraw();
}

/** @param {string} name */
export const backCatalogueBox = (name) => checkbox(`Also take ${name}, with no alerts for old items`, { name: "all" });

export function importDialog() {
  if (!offered) return null;
  const { addresses, passed_over } = offered;
  const close = () => (offered = null);

  /** @param {Fields} fields */
  function watch({ all }) {
    close();
    const how = { backfill: all ? /** @type {const} */ ("all") : null, even_if_down: true };
    forEach("Watching", addresses, (url) => url, (url) => call("POST /v1/sources", {}, { body: { url, ...how } }));
  }

  const listed = addresses.slice(0, MOST_SHOWN).map((url) => h("li", {}, url));
  const lines = passed_over.slice(0, 5).map(({ line, text }) => quiet(`Line ${line} has no address: ${text}`));
  return titledDialog(
    `Watch ${counted(addresses.length, "source")}`,
    close,
    h("ul", { class: "failures", tabindex: 0 }, listed),
    lines,
    passed_over.length > lines.length && quiet(`Nor do ${passed_over.length - lines.length} more.`),
    form("import", watch, {}, backCatalogueBox("their whole back catalogues"), formButtons("Import", close)),
  );
}
