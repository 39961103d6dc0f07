"""Saved searches."""

from typing import Literal

from cyclopts import App

from app.cli.client import call, segment
from app.cli.output import console, print_json, print_table
from app.cli.search import Words, joined_query, pointing_at

commands = App(name="alerts", help="Hear of the next video that matches a search.")


@commands.command
def add(
    *query: Words,
    name: str | None = None,
    webhook: str | None = None,
    format: Literal["json", "slack"] | None = None,
    json: bool = False,
) -> None:
    """Save a search. It gets an Atom feed, and with --webhook each match is also posted there."""
    text = joined_query(query)
    request = {"query": text, "name": name, "webhook_url": webhook, "webhook_format": format}
    with pointing_at(text):
        alert = call("POST", "/v1/alerts", json=request)
    if json:
        print_json(alert)
        return
    console.print(f"{alert['id']}  {alert['name']}\nFeed: {alert['feed_url']}")
    if webhook:
        console.print(f"Signing secret, shown only now: {alert['secret']}")


@commands.command(name="list")
def list_(*, json: bool = False) -> None:
    """Show every saved search."""
    answer = call("GET", "/v1/alerts")
    if json:
        print_json(answer)
    elif not answer["alerts"]:
        console.print("There are no alerts. Save one with `saidwhen alerts add QUERY`.")
    else:
        fields = ("id", "name", "query", "webhook_host", "feed_url")
        rows = ([alert[field] for field in fields] for alert in answer["alerts"])
        print_table(("ID", "NAME", "QUERY", "WEBHOOK", "FEED"), rows)


@commands.command
def remove(alert_id: str, /) -> None:
    """Delete a saved search."""
    call("DELETE", f"/v1/alerts/{segment(alert_id)}")
    console.print("Removed.")
