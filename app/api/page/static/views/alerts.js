/** @import { AlertStatus } from "../answers.d.ts" */
import { link } from "../core/address.js";
import { ask, call, callAndRefresh } from "../core/api.js";
import { h } from "../core/elements.js";
import { ago } from "../core/format.js";
import { local, refresh } from "../core/store.js";
import { toast } from "../core/toast.js";
import { alertDialog, lastMonth, searchOf } from "../parts/alert-form.js";
import { filtersInWords } from "../parts/filters.js";
import { action, actions, loaded, outward, p, quiet, slowAction, table } from "../parts/widgets.js";

const HEADINGS = ["Alert", "Sent to", ""];
const PREVIEWED_UNASKED = 3; // Each is a search, and only a few may run at once.

export function alertsView() {
  const alerts = ask("GET /v1/alerts", {}, { everyMs: 5000 });
  const editing = local("editing alert", /** @type {AlertStatus | null} */ (null));
  const none = p("empty", "No alerts yet. ", link({}, {}, "Search"), " for something, then choose “Save as alert”.");
  /** @param {AlertStatus[]} all */
  const list = (all) => table(HEADINGS, all.map((one) => row(one, all.length <= PREVIEWED_UNASKED, editing)), "alerts");
  return [
    h("h1", {}, "Alerts"),
    loaded(alerts, ({ alerts }) => alerts.length ? list(alerts) : none),
    editing.value && alertDialog(editing.value, searchOf(editing.value), editing.reset),
  ];
}

/** @type {(alert: AlertStatus, previews: boolean, editing: {value: AlertStatus | null}) => {key: string, cells: Child[]}} */
function row(alert, previews, editing) {
  const { id: alert_id, name } = alert;
  const search = searchOf(alert);
  const wantsPreview = local(`wants preview ${alert_id}`, previews);

  async function test() {
    const { error } = await call("POST /v1/alerts/{alert_id}/test", { alert_id });
    toast(error ? `The test was not delivered. ${error}` : "The test was delivered.");
    await refresh();
  }

  async function remove() {
    if (confirm(`Remove ${name}?`)) await callAndRefresh("DELETE /v1/alerts/{alert_id}", { alert_id });
  }

  const filters = filtersInWords(search).map(({ text }) => ` · ${text}`);
  const about = [
    name !== alert.query && h("strong", { dir: "auto" }, name),
    h("p", {}, link(search, {}, h("code", {}, alert.query)), h("small", {}, filters)),
    wantsPreview.value
      ? editing.value?.id !== alert_id && lastMonth(search, alert)
      : action("Last month", () => (wantsPreview.value = true), name),
    failure(alert),
  ];
  const buttons = [
    outward(alert.feed_url, "Feed"),
    action("Edit", () => (editing.value = alert), name),
    (alert.webhook_host || alert.email) && slowAction(alert_id, ["Test", "Testing…"], test, name),
    action("Remove", remove, name),
  ];
  return { key: alert_id, cells: [about, (alert.webhook_host || alert.email) && deliveries(alert), actions(buttons)] };
}

/** @param {AlertStatus} alert */
function deliveries({ webhook_host, email, email_schedule, last_delivery }) {
  const delivered = last_delivery &&
    `${last_delivery.is_test ? "A test was delivered" : "Last delivered"} ${ago(last_delivery.at)}.`;
  const mailed = email && (email_schedule === "daily" ? `${email}, daily` : email);
  return h(
    "div",
    {},
    [webhook_host, mailed].filter(Boolean).join(" and "),
    quiet(delivered ?? "Nothing has been delivered yet."),
  );
}

/** @param {AlertStatus} alert */
export const isFailing = ({ last_delivery, last_failure }) =>
  last_failure !== null && !(last_delivery && Date.parse(last_delivery.at) >= Date.parse(last_failure.at));

/** @param {AlertStatus} alert Its feed can fail too, so it need have no webhook. */
export function failure(alert) {
  const last = alert.last_failure;
  return last && p(isFailing(alert) ? "quiet error" : "quiet", `Failed ${ago(last.at)}: ${last.error}`);
}
