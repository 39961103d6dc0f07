import { call, get, keepFresh } from "./api.js";
import { field, fill, form, h, notice, table, toast } from "./dom.js";
import { ago, counted } from "./format.js";
import { link } from "./state.js";

const MOST_SHOWN = 500;

export function sourcesView(_, signal) {
  const list = h("div");
  async function refresh() {
    const { sources } = await get("sources", {}, signal);
    sources.sort((a, b) => Boolean(b.failures) - Boolean(a.failures));
    const focused = list.contains(document.activeElement) && document.activeElement.id;
    const rows = table(["Source", "Kind", "State", "Last success", "Videos", "Gaps", ""], sources.slice(0, MOST_SHOWN).map(row));
    const rest = sources.length > MOST_SHOWN && h("p", { class: "quiet" }, `${counted(sources.length - MOST_SHOWN, "more source")}: see saidwhen sources list.`);
    fill(list, sources.length ? [rows, rest] : h("p", { class: "empty" }, "Nothing is watched yet."));
    if (focused) document.getElementById(focused)?.focus();
  }
  function row(source) {
    const act = (method, body) => call(method, `sources/${source.id}`, { body }).then(refresh, (error) => toast(error.message));
    const [tone, state] = source.paused ? ["", "paused"] : source.failures ? ["failed", "failing"] : source.last_success_at ? ["done", "ok"] : ["", "new"];
    const name = source.title || source.url;
    return [
      [link({ source: source.id }, { id: `open-${source.id}` }, name), source.failures > 0 && h("small", { class: "block" }, source.last_error)],
      source.kind,
      h("span", { class: `badge ${tone}` }, state),
      ago(source.last_success_at),
      source.videos_found.toLocaleString(),
      source.gaps.length,
      h(
        "span",
        { class: "actions" },
        h("button", { id: `pause-${source.id}`, class: "plain", onclick: () => act("PATCH", { paused: !source.paused }) }, source.paused ? "Resume" : "Pause"),
        h("button", { id: `remove-${source.id}`, class: "plain", onclick: () => confirm(`Stop watching ${name}? Its videos stay.`) && act("DELETE") }, "Remove"),
      ),
    ];
  }
  async function add({ url }, element) {
    await call("POST", "sources", { body: { url } });
    element.reset();
    await refresh();
  }
  keepFresh(signal, refresh, (error) => fill(list, notice("error", error.message)));
  const label = "A feed, a page that links to one, a YouTube, PeerTube or Mastodon address, or bsky.app";
  return [h("h1", {}, "Sources"), form({ class: "row" }, add, field(label, { name: "url", required: true }), h("button", { class: "primary" }, "Watch")), list];
}
