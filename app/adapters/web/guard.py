"""Keeps requests made for other people off private networks."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any, TypeVar

import httpcore

from app.errors import PermanentError

T = TypeVar("T")
_NAT64 = ip_network("64:ff9b::/96")
_PUBLIC_IPV6 = ip_network("2000::/3")
_TRIED_PER_FAMILY = 3
_NEXT_ADDRESS_AFTER_S = 5
# Its own threads, so that a name server that hangs holds up nothing else.
_RESOLVERS = ThreadPoolExecutor(64, "resolver")


def is_public(text: str) -> bool:
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address):
        inner = _embedded_ipv4(address)
        if inner is None:
            return address.is_global and address in _PUBLIC_IPV6
        address = inner
    return address.is_global and not address.is_multicast


def _embedded_ipv4(address: IPv6Address) -> IPv4Address | None:
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour


def port_of(scheme: str, port: int | None) -> int:
    default = 443 if scheme in ("https", "wss") else 80
    return port or default


def connection_order(addresses: list[str]) -> list[str]:
    """IPv4 first, for every client here: YouTube gives media only to the IP address that asked where it is."""
    ipv4 = [address for address in addresses if ":" not in address]
    ipv6 = [address for address in addresses if ":" in address]
    return ipv4[:_TRIED_PER_FAMILY] + ipv6[:_TRIED_PER_FAMILY]


async def connect_to_any(addresses: list[str], connect: Callable[[str], Awaitable[T]]) -> T:
    *others, last = connection_order(addresses)
    for address in others:
        with suppress(OSError, httpcore.ConnectError, httpcore.ConnectTimeout):
            return await asyncio.wait_for(connect(address), _NEXT_ADDRESS_AFTER_S)
    return await connect(last)


class Guard:
    def __init__(self, allow_hosts: Iterable[str]) -> None:
        self._allowed = {host.lower().replace("[", "").replace("]", "") for host in allow_hosts}

    async def addresses(self, host: str, port: int) -> list[str]:
        """What `host` resolves to now, if all of it is public or the host is allowed by name.

        Connect to one of these and never to the name, whose answer could change in between.
        """
        try:
            addresses = [str(ip_address(host))]
        except ValueError:
            loop = asyncio.get_running_loop()
            found = await loop.run_in_executor(_RESOLVERS, socket.getaddrinfo, host, port, 0, socket.SOCK_STREAM)
            addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        name = host.lower()
        is_allowed = name in self._allowed or f"{name}:{port}" in self._allowed
        if not is_allowed and not all(map(is_public, addresses)):
            detail = f"{host} is a private address. To allow it, add it to SAIDWHEN_FETCH__ALLOW_HOSTS."
            raise PermanentError("private_address", detail)
        return addresses


class GuardedBackend(httpcore.AnyIOBackend):
    """Every connection that the HTTP client opens goes through here."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def connect_tcp(self, host: str, port: int, *options: Any, **named: Any) -> httpcore.AsyncNetworkStream:
        try:
            addresses = await self._guard.addresses(host, port)
        except (OSError, UnicodeError) as error:
            raise httpcore.ConnectError(str(error)) from error
        connect = super().connect_tcp
        return await connect_to_any(addresses, lambda address: connect(address, port, *options, **named))
