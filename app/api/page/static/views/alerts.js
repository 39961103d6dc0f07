/** @import { AlertStatus } from "../answers.d.ts" */
import { link } from "../core/address.js";
import { call } from "../core/api.js";
import { h } from "../core/elements.js";
import { ago } from "../core/format.js";
import { local, refresh, remote } from "../core/store.js";
import { toast } from "../core/toast.js";
import { alertDialog, lastMonth, searchOf } from "../parts/alert-form.js";
import { filtersInWords } from "../parts/filters.js";
import { action, loaded, outward, table } from "../parts/widgets.js";

const PREVIEWED_UNASKED = 3; // Each is a search, and only a few may run at once.

export function alertsView() {
  const alerts = remote("alerts", null, (signal) => call("GET /v1/alerts", {}, { signal }), () => 5000);
  const editing = local("editing alert", /** @type {AlertStatus | null} */ (null));
  const none = h(
    "p",
    { class: "empty" },
    "No alerts yet. ",
    link({}, {}, "Search"),
    " for something, then choose “Save as alert”.",
  );

  /** @param {AlertStatus[]} all */
  function list(all) {
    const rows = all.map((alert) =>
      row(alert, all.length <= PREVIEWED_UNASKED, () => (editing.value = alert), editing.value?.id === alert.id)
    );
    return table(["Alert", "Webhook", ""], rows, "alerts");
  }

  return [
    h("h1", {}, "Alerts"),
    loaded(alerts, ({ alerts }) => alerts.length ? list(alerts) : none),
    editing.value && alertDialog(editing.value, searchOf(editing.value), () => (editing.value = null)),
  ];
}

/** @type {(alert: AlertStatus, previews: boolean, edit: () => void, isEdited: boolean) => {key: string, cells: Child[]}} */
function row(alert, previews, edit, isEdited) {
  const { id: alert_id, name } = alert;
  const search = searchOf(alert);
  const wantsPreview = local(`wants preview ${alert_id}`, previews);

  async function test() {
    const { error } = await call("POST /v1/alerts/{alert_id}/test", { alert_id });
    toast(error ? `The test was not delivered. ${error}` : "The test was delivered.");
    await refresh();
  }

  async function remove() {
    if (!confirm(`Remove ${name}?`)) return;
    await call("DELETE /v1/alerts/{alert_id}", { alert_id });
    await refresh();
  }

  const filters = filtersInWords(search).map(({ text }) => ` · ${text}`);
  const about = [
    name !== alert.query && h("strong", { dir: "auto" }, name),
    h("p", {}, link(search, {}, h("code", {}, alert.query)), h("small", {}, filters)),
    wantsPreview.value
      ? !isEdited && lastMonth(search, alert)
      : action("Last month", () => (wantsPreview.value = true), name),
  ];
  const actions = [
    outward(alert.feed_url, "Feed"),
    action("Edit", edit, name),
    alert.webhook_host && action("Test", test, name),
    action("Remove", remove, name),
  ];
  return {
    key: alert_id,
    cells: [about, alert.webhook_host && deliveries(alert), h("span", { class: "actions" }, actions)],
  };
}

/** @param {AlertStatus} alert */
function deliveries({ webhook_host, last_delivery, last_failure }) {
  const isFailing = last_failure && (!last_delivery || Date.parse(last_failure.at) > Date.parse(last_delivery.at));
  const delivered = last_delivery &&
    `${last_delivery.is_test ? "A test was delivered" : "Last delivered"} ${ago(last_delivery.at)}.`;
  return h(
    "div",
    {},
    webhook_host,
    h("p", { class: "quiet" }, delivered ?? "Nothing has been delivered yet."),
    last_failure &&
      h("p", { class: isFailing ? "quiet error" : "quiet" }, `Failed ${ago(last_failure.at)}: ${last_failure.error}`),
  );
}
