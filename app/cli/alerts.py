"""Saved searches."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from app.cli.client import call, segment
from app.cli.output import ago, console, counted, print_json, print_table
from app.cli.search import Narrow, Words, joined_query, query_params
from app.errors import UserError

commands = App(name="alerts", help="Hear of the next video that matches a search.")


@Parameter(name="*")
@dataclass(frozen=True)
class Delivery:
    name: str | None = None
    webhook_url: Annotated[str | None, Parameter(name="--webhook")] = None
    webhook_format: Annotated[Literal["json", "slack"] | None, Parameter(name="--format")] = None
    email: str | None = None
    email_schedule: Literal["at_once", "daily"] | None = None


def _save(method: str, path: str, query: tuple[str, ...], request: dict[str, Any], *, json: bool) -> None:
    text = joined_query(query) if query or method == "POST" else None
    alert = call(method, path, json=request | {"query": text})
    if json:
        print_json(alert)
        return
    console.print(f"{alert['id']}  {alert['name']}\nFeed: {alert['feed_url']}")
    if alert["webhook_host"] and alert["secret"]:
        console.print(f"Signing secret, shown only now: {alert['secret']}")


@commands.command
def add(
    *query: Words,
    delivery: Delivery | None = None,
    narrow: Narrow | None = None,
    json: bool = False,
) -> None:
    """Save a search, with its filters. It gets an Atom feed. With --webhook or --email, matches are sent too."""
    _save("POST", "/v1/alerts", query, asdict(delivery or Delivery()) | asdict(narrow or Narrow()), json=json)


@commands.command
def edit(
    alert_id: str,
    /,
    *query: Words,
    delivery: Delivery | None = None,
    narrow: Narrow | None = None,
    clear_filters: bool = False,
    json: bool = False,
) -> None:
    """Change an alert. It keeps its feed and its secret. An empty value takes an address or a filter away."""
    filters = asdict(narrow or Narrow())
    if clear_filters:
        filters = {name: "" if value is None else value for name, value in filters.items() if name != "state"}
    _save("PATCH", f"/v1/alerts/{segment(alert_id)}", query, asdict(delivery or Delivery()) | filters, json=json)


@commands.command(name="list")
def list_(*, json: bool = False) -> None:
    """Show every saved search, with its last delivery and last failure."""
    answer = call("GET", "/v1/alerts")
    if json:
        print_json(answer)
    elif not answer["alerts"]:
        console.print("There are no alerts. Save one with `saidwhen alerts add QUERY`.")
    else:
        headings = ("ID", "NAME", "QUERY", "WEBHOOK", "FEED", "FILTERS", "DELIVERED", "FAILED", "EMAIL")
        print_table(headings, map(_row, answer["alerts"]))


def _row(alert: Any) -> list[object]:
    delivery, failure = alert["last_delivery"], alert["last_failure"]
    return [
        *(alert[field] for field in ("id", "name", "query", "webhook_host", "feed_url")),
        " ".join(f"{name}={value}" for name, value in alert["filters"].items()) or None,
        delivery and ago(delivery["at"]),
        failure and f"{ago(failure['at'])}: {failure['error']}",
        alert["email"],
    ]


@commands.command
def preview(*query: Words, narrow: Narrow | None = None, json: bool = False) -> None:
    """Show what an alert, given by its ID or as a query, would have matched in the last 30 days."""
    text = joined_query(query)
    saved = next((alert for alert in call("GET", "/v1/alerts")["alerts"] if alert["id"] == text), None)
    params = {"q": saved["query"], **saved["filters"]} if saved else query_params(query, narrow)
    answer = call("GET", "/v1/alerts/preview", params=params)
    if json:
        print_json(answer)
        return
    for video in answer["videos"]:
        console.print(f"{video['id']}  {video['title']}")
    console.print(f"It would have matched {counted(answer['total'], 'video')} in the last 30 days.")


@commands.command
def test(alert_id: str, /) -> None:
    """Send a test to an alert's webhook and email address."""
    if error := call("POST", f"/v1/alerts/{segment(alert_id)}/test")["error"]:
        raise UserError(f"It was not delivered. {error}")
    console.print("Delivered.")


@commands.command
def remove(alert_id: str, /) -> None:
    """Delete a saved search."""
    call("DELETE", f"/v1/alerts/{segment(alert_id)}")
    console.print("Removed.")
