import { call, get } from "./api.js";
import { field, fill, form, h, notice, outward, table, toast } from "./dom.js";
import { link } from "./state.js";

export function alertsView(_, signal) {
  const list = h("div");
  const row = (alert) => [
    alert.name,
    link({ q: alert.query }, {}, h("code", {}, alert.query)),
    outward(alert.feed_url, "Atom"),
    alert.webhook_host,
    h("button", { class: "plain", onclick: () => confirm(`Remove ${alert.name}?`) && call("DELETE", `alerts/${alert.id}`).then(refresh, (error) => toast(error.message)) }, "Remove"),
  ];
  const none = h("p", { class: "empty" }, "No alerts yet. ", link({}, {}, "Search"), " for something, then choose “Save as alert”.");
  const refresh = () =>
    get("alerts", {}, signal).then(
      ({ alerts }) => fill(list, alerts.length ? table(["Name", "Query", "Feed", "Webhook", ""], alerts.map(row)) : none),
      (error) => fill(list, notice("error", error.message)),
    );
  refresh();
  return [h("h1", {}, "Alerts"), list];
}

export function alertDialog({ q, language, source, channel }) {
  const filters = Object.entries({ lang: language, source, channel }).filter(([, value]) => value);
  const query = filters.length ? [`(${q})`, ...filters.map(([name, value]) => `${name}:"${value.replaceAll('"', " ")}"`)].join(" ") : q;
  const dialog = h("dialog", { "aria-label": "Save as alert", onclose: () => dialog.remove() });
  const close = (label) => h("button", { type: "button", onclick: () => dialog.close() }, label);
  async function save(body) {
    const alert = await call("POST", "alerts", { body });
    const secret = alert.webhook_host && field("Signing secret, shown only now", { value: alert.secret, readonly: true });
    fill(dialog, h("h2", {}, "Alert saved"), field("Its feed, for any feed reader", { value: alert.feed_url, readonly: true }), secret, close("Done"));
    dialog.querySelector("input").select();
  }
  const fields = [field("Query", { name: "query", value: query, required: true }), field("Name (optional)", { name: "name" }), field("Webhook, such as Slack's (optional)", { name: "webhook_url", type: "url" })];
  document.body.append(fill(dialog, h("h2", {}, "Hear of the next one"), form({}, save, fields, h("div", { class: "row" }, h("button", { class: "primary" }, "Save"), close("Cancel")))));
  dialog.showModal();
}
