"""Checks each dependency, and names the fix."""

import asyncio
import secrets
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from opensearchpy import AsyncOpenSearch

from app.adapters.cluster import Cluster
from app.adapters.objects import Objects
from app.adapters.opensearch import connect, outages
from app.catalog.shared.format import Format
from app.errors import DependencyDownError, JobError, UserError
from app.operations.setup import topics_to_create
from app.settings import Settings
from app.topology import Names, stages_on


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    fix: str = ""


class _ProblemError(Exception):
    def __init__(self, detail: str, fix: str) -> None:
        self.detail, self.fix = detail, fix


async def examine(settings: Settings) -> list[Check]:
    names = Names(settings.prefix)

    async def opensearch() -> str:
        async with connect(settings.opensearch) as client:
            return await _opensearch(client, names)

    checks: list[tuple[str, Callable[[], Awaitable[str]], str]] = [
        (
            "kafka",
            lambda: asyncio.to_thread(_kafka, settings, names),
            "Start the broker, or correct kafka.bootstrap_servers and its credentials.",
        ),
        ("opensearch", opensearch, "Start OpenSearch, or correct opensearch.url and its credentials."),
        ("object store", lambda: _store(settings), "Mount the folder, or correct store.url and its credentials."),
        ("disk", lambda: _disk(settings), "Make data_dir a folder that this user can write to."),
        ("workers", lambda: asyncio.to_thread(_workers, settings, names), "Put Kafka right first."),
    ]
    return await asyncio.gather(*(_run(*check) for check in checks))


async def _run(name: str, check: Callable[[], Awaitable[str]], usual_fix: str) -> Check:
    try:
        return Check(name, True, await asyncio.wait_for(check(), 20))
    except _ProblemError as problem:
        return Check(name, False, problem.detail, problem.fix)
    except (JobError, UserError, OSError) as error:
        return Check(name, False, str(error) or "It did not answer in time.", usual_fix)


def _kafka(settings: Settings, names: Names) -> str:
    cluster = Cluster(settings.kafka)
    counts, brokers = cluster.partition_counts(), cluster.brokers()
    if missing := [new.topic for new in topics_to_create(settings.kafka, names, brokers) if new.topic not in counts]:
        raise _ProblemError(f"These topics are missing: {', '.join(missing)}.", "Run `saidwhen setup`.")
    return f"{brokers} broker(s) at {settings.kafka.bootstrap_servers}, with every topic"


def _workers(settings: Settings, names: Names) -> str:
    cluster = Cluster(settings.kafka)
    counts = {stage: len(cluster.members(names.group(stage))) for stage in stages_on(settings)}
    unstaffed = (stage for stage, count in counts.items() if not count)  # As after scaling to zero.
    if idle := [stage for stage in unstaffed if cluster.lag(names.group(stage), names.inputs(stage))]:
        raise _ProblemError(
            f"Work is waiting, and no worker runs {', '.join(idle)}.",
            f"Read its log, or start one: `saidwhen run {idle[0]}`.",
        )
    if not counts["discover"]:
        raise _ProblemError("No worker runs discover.", "Read its log, or start one: `saidwhen run discover`.")
    return ", ".join(f"{stage} {count}" for stage, count in counts.items())


async def _opensearch(client: AsyncOpenSearch, names: Names) -> str:
    with outages():
        if not await client.indices.exists_alias(name=names.index):
            raise _ProblemError("The search index is missing.", "Run `saidwhen reindex`.")
        health = await client.cluster.health(index=names.index)
        if health["status"] == "red":
            raise _ProblemError(
                "Part of the search index is not available.", "Bring back its nodes, or run `saidwhen reindex`."
            )
        if "true" in str(await client.indices.get_settings(index=names.index, name="index.blocks.*")):
            raise _ProblemError(
                "The search index is read-only.", "Free disk space on OpenSearch's nodes, and lift index.blocks."
            )
        return f"{health['status']}, with {(await client.count(index=names.index))['count']} documents"


async def _store(settings: Settings) -> str:
    objects, key = Objects(settings), f"doctor-{secrets.token_hex(4)}"
    await objects.check()
    first = await objects.swap(key, b"1", None)
    is_guarded = (
        await objects.swap(key, b"2", None) is None
        and await objects.swap(key, b"3", first) is not None
        and await objects.swap(key, b"4", first) is None
    )
    await objects.delete(key)
    if not is_guarded:
        raise _ProblemError("It ignores the conditions of a write.", "Use one that honours If-None-Match and If-Match.")
    try:
        await Format(objects).require_current()
    except DependencyDownError as error:
        raise _ProblemError(error.detail, "If no upgrade is running, run `saidwhen setup`.") from error
    return f"{objects.folder or settings.store.url} is writable"


async def _disk(settings: Settings) -> str:
    free_gb = shutil.disk_usage(settings.data_dir).free / 1e9
    if free_gb < settings.store.min_free_gb:
        raise _ProblemError(f"Only {free_gb:.1f} GB is free at {settings.data_dir}.", "Free some, or remove videos.")
    return f"{free_gb:.0f} GB free at {settings.data_dir}"
