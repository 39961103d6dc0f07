/** @import { Alert } from "./answers.js" */
/** @import { Values } from "./state.js" */
import * as api from "./api.js";
import { errorNotice, field, fill, form, h, outward, table, toastError } from "./dom.js";
import { link } from "./state.js";

const HEADINGS = ["Name", "Query", "Feed", "Webhook", ""];

/**
 * @param {Values} _
 * @param {AbortSignal} signal
 */
export function alertsView(_, signal) {
  const list = h("div");
  const advice = [link({}, {}, "Search"), " for something, then choose “Save as alert”."];
  const none = h("p", { class: "empty" }, "No alerts yet. ", advice);

  async function refresh() {
    try {
      const { alerts } = await api.alerts(signal);
      fill(list, alerts.length ? table(HEADINGS, alerts.map(row)) : none);
    } catch (error) {
      fill(list, errorNotice(error));
    }
  }

  /** @param {Alert} alert */
  function row(alert) {
    function remove() {
      if (confirm(`Remove ${alert.name}?`)) api.removeAlert(alert.id).then(refresh, toastError);
    }
    return [
      alert.name,
      link({ q: alert.query }, {}, h("code", {}, alert.query)),
      outward(alert.feed_url, "Atom"),
      alert.webhook_host,
      h("button", { class: "plain", onclick: remove }, "Remove"),
    ];
  }

  refresh();
  return [h("h1", {}, "Alerts"), list];
}

/**
 * An alert is only a query, so the filters that the query language can express go into it.
 * @param {Values} values
 */
function alertQuery({ q, language, source, channel }) {
  const clauses = [];
  for (const [name, value] of Object.entries({ lang: language, source, channel })) {
    if (value) clauses.push(`${name}:"${value.replaceAll('"', " ")}"`);
  }
  return clauses.length ? `(${q}) ${clauses.join(" ")}` : q;
}

/** @param {Values} values */
export function alertDialog(values) {
  const dialog = h("dialog", { "aria-label": "Save as alert" });
  dialog.addEventListener("close", () => dialog.remove());

  /** @param {string} label */
  const closeButton = (label) => h("button", { type: "button", onclick: () => dialog.close() }, label);

  /** @param {Record<string, string>} fields */
  async function save({ query, name, webhook_url }) {
    const alert = await api.addAlert({ query, name, webhook_url });
    const feed = field("Its feed, for any feed reader", { value: alert.feed_url, readonly: true });
    const secret = field("Signing secret, shown only now", { value: alert.secret, readonly: true });
    fill(dialog, h("h2", {}, "Alert saved"), feed, alert.webhook_host && secret, closeButton("Done"));
    feed.querySelector("input")?.select();
  }

  const fields = [
    field("Query", { name: "query", value: alertQuery(values), required: true }),
    field("Name (optional)", { name: "name" }),
    field("Webhook, such as Slack's (optional)", { name: "webhook_url", type: "url" }),
  ];
  const buttons = h("div", { class: "row" }, h("button", { class: "primary" }, "Save"), closeButton("Cancel"));
  fill(dialog, h("h2", {}, "Hear of the next one"), form({}, save, fields, buttons));
  document.body.append(dialog);
  dialog.showModal();
}
