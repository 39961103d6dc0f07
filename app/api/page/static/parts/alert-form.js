// Saving a search as an alert, and editing one.

/** @import { AlertStatus, Edited } from "../answers.d.ts" */
import { ask, call, callAndRefresh } from "../core/api.js";
import { h } from "../core/elements.js";
import { counted } from "../core/format.js";
import { local, redrawAround } from "../core/store.js";
import { asChip, filterParams, filtersInWords, LENGTH_OPTIONS, LENGTHS } from "./filters.js";
import { checkbox, field, FOCUSED, form, formButtons, menu, titledDialog } from "./forms.js";
import { button, div, loaded, p } from "./widgets.js";

const SCHEDULES = [["at_once", "At once"], ["daily", "Daily digest"]];
const TITLES_SHOWN = 3;
const TYPING_PAUSE_MS = 400;
/** @type {number | undefined} */
let typing;

/**
 * The search that an alert stands for.
 * @type {(alert: AlertStatus) => Values}
 */
export function searchOf({ query, filters: { min_duration_s, max_duration_s, ...rest } }) {
  const bounds = [min_duration_s, max_duration_s].map((seconds) => seconds ? Number(seconds) : "");
  return { q: query, length: min_duration_s || max_duration_s ? bounds.join("-") : "", ...rest };
}

/**
 * Only finished videos are matched, so there is no state. An empty filter is one to take away.
 * @type {(values: Values) => Record<string, string>}
 */
function filtersOf(values) {
  const { state: _, ...params } = filterParams(values);
  if (!values.since && !values.until) params.time_zone = "";
  return Object.fromEntries(Object.entries(params).map(([name, value]) => [name, value ?? ""]));
}

/** @type {(values: Values, alert: AlertStatus | null) => Child} */
export function lastMonth(values, alert) {
  const params = { q: values.q, ...filtersOf(values) };
  const preview = ask("GET /v1/alerts/preview", params, { slot: `preview ${alert?.id}` });
  return loaded(preview, ({ total, videos }) => {
    const titles = videos.slice(0, TITLES_SHOWN).map(({ title }) => `“${title}”`).join(", ");
    const examples = total > TITLES_SHOWN ? `, such as ${titles}` : titles && `: ${titles}`;
    return p("quiet preview", `In the last 30 days it would have matched ${counted(total, "video")}${examples}.`);
  }, values.q);
}

/** @type {(alert: AlertStatus | null, search: Values, close: () => void) => Child} */
export function alertDialog(alert, search, close) {
  const draft = local("alert draft", { ...search, state: "", stage: "" });
  const saved = local("alert saved", /** @type {Edited | null} */ (null));
  const schedule = local("alert schedule", alert?.email_schedule ?? "at_once");
  if (saved.value) return titledDialog("Alert saved", close, addresses(saved.value, close));

  /** @param {Fields} fields */
  async function save({ query, name, webhook_url, no_webhook, email, email_schedule, tag, channel }) {
    const webhook = no_webhook ? "" : webhook_url || null;
    const body = {
      query,
      name,
      webhook_url: webhook,
      email,
      email_schedule: /** @type {"daily"} */ (email_schedule),
      ...filtersOf({ ...draft.value, tag, channel }),
    };
    const answer = alert
      ? await callAndRefresh("PATCH /v1/alerts/{alert_id}", { alert_id: alert.id }, { body })
      : await call("POST /v1/alerts", {}, { body });
    if (answer.secret) saved.value = answer;
    else close();
  }

  /** @param {Values} changes */
  const change = (changes) => Object.assign(draft.value, changes);
  /** @type {(name: "q" | "tag" | "channel") => Attributes} */
  const previewed = (name) => ({
    defaultValue: search[name],
    oninput: (_, input) => {
      clearTimeout(typing);
      typing = setTimeout(redrawAround, TYPING_PAUSE_MS, () => change({ [name]: input.value }));
    },
  });
  const length = draft.value.length ?? "";
  const chips = filtersInWords({ ...draft.value, tag: "", channel: "", length: length in LENGTHS ? "" : length })
    .map((one) => button(`${one.text} ×`, () => change(one.without), asChip(one)));
  const lengthMenu = menu("Length", LENGTH_OPTIONS, {
    value: length in LENGTHS ? length : "",
    onchange: (_, select) => change({ length: select.value }),
  });
  const webhookLabel = alert?.webhook_host
    ? `Another webhook, in place of the one at ${alert.webhook_host}`
    : "Webhook, such as Slack's (optional)";
  const ownName = alert && alert.name !== alert.query ? alert.name : "";
  const fields = [
    field("Query", { name: "query", required: true, ...previewed("q") }),
    div(
      "row pair",
      field("Channel", { name: "channel", ...previewed("channel") }),
      field("Tag", { name: "tag", ...previewed("tag") }),
    ),
    div("row filters", lengthMenu, chips),
    h("div", { role: "status" }, lastMonth(draft.value, alert)),
    field("Name (optional)", { name: "name", maxlength: 200, defaultValue: ownName }),
    field(webhookLabel, { name: "webhook_url", type: "url" }),
    alert?.webhook_host && checkbox("Stop posting to a webhook", { name: "no_webhook" }),
    ask("GET /v1/alerts", {}, { slot: "can email" }).value?.can_email && div(
      "row pair",
      field("Email (optional)", { name: "email", type: "email", defaultValue: alert?.email ?? "" }),
      menu("When to mail", SCHEDULES, {
        name: "email_schedule",
        value: schedule.value,
        onchange: (_, select) => (schedule.value = select.value),
      }),
    ),
  ];
  const title = alert ? "Edit the alert" : "Save as alert";
  return titledDialog(title, close, form("alert", save, {}, fields, formButtons("Save", close)));
}

/** @type {(alert: Edited, close: () => void) => Child} */
function addresses({ feed_url, webhook_host, secret }, close) {
  return [
    field("Its feed, for any feed reader", { value: feed_url, readonly: true, ...FOCUSED }),
    webhook_host && field("Signing secret, shown only now", { value: secret, readonly: true }),
    button("Done", close),
  ];
}
