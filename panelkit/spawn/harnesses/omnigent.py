"""Seats that run on the hosts of an Omnigent server, over its plain HTTP API."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, ClassVar

import httpx

from ..causes import Cause
from ..seats import Seat, vendor_of
from . import http
from .base import Call, Failure, Harness, Login, Reply, required_key
from .omnigent_session import OmnigentSession

_TOKEN = "OMNIGENT_REMOTE_AUTH_TOKEN"  # the user's login to the server, which is no model's key

# Omnigent's harnesses for a seat that names only a model, in order of preference.
_USUAL = {"anthropic": ("claude-sdk",), "openai": ("codex", "openai-agents"), "google": ("antigravity",)}

# The variables by which a vendor's agent marks the commands that it runs.
_AGENTS = {
    "CLAUDECODE": "claude",
    "CODEX_THREAD_ID": "codex",
    "CODEX_SANDBOX": "codex",
    "ANTIGRAVITY_AGENT": "agy",
    "GEMINI_CLI": "gemini",
}


@dataclass
class _Catalog:
    known: list[str]  # harnesses that the server lists; hosts also run some that it does not
    hosts: list[dict[str, Any]]  # those online
    turns: "count[int]" = field(default_factory=count)

    def offering(self, harness: str, *states: object) -> list[str]:
        return [h["host_id"] for h in self.hosts if (h.get("configured_harnesses") or {}).get(harness) in states]


class Omnigent(Harness):
    """The seat's model is `HARNESS/MODEL`, or a model alone for its vendor's usual harness."""

    inherits = (_TOKEN,)
    billing = "the host's own login"
    remedies: ClassVar[Mapping[Cause, str]] = {
        "no_gateway": "start the server with `omnigent server`, or correct the seat's url",
        "logged_out": "run `omnigent setup` on the host",
    }

    def __init__(self) -> None:
        self._catalogs: dict[tuple[str | None, str | None], _Catalog | Failure] = {}
        self._lock = threading.Lock()

    def route(self, seat: Seat) -> Seat:
        """Inside a vendor's own agent, that vendor's seat stays with the CLI and login that are already here."""
        for marker, harness in _AGENTS.items():
            if os.environ.get(marker) and vendor_of(Seat(harness)) == vendor_of(seat):
                return replace(seat, harness=harness, model=_choice(seat)[1], url=None, args=())
        return seat

    def locate(self, call: Call) -> str:
        return http.address(call)

    def version(self, call: Call) -> str | None:
        with http.connection(call, call.env.get(_TOKEN)) as client:
            try:
                return str(http.bounded(call, lambda: http.fetch(client, "GET", "api/version"))["version"])
            except Failure:
                return None

    def diagnose(self, call: Call) -> Login:
        self._place(call)
        return "yes"

    def ask(self, call: Call) -> Reply:
        host, harness = self._place(call)
        executor: dict[str, Any] = {"type": "omnigent", "model": _choice(call.seat)[1], "config": {"harness": harness}}
        if key := required_key(call.seat):
            executor["auth"] = {"type": "api_key", "api_key": key}
        with http.connection(call, call.env.get(_TOKEN)) as client:
            return OmnigentSession(client, call).review(host, executor)

    def _place(self, call: Call) -> tuple[str, str]:
        """A host and a harness. Seats take turns among the hosts that could run them."""
        catalog, (harnesses, _) = self._catalog(call), _choice(call.seat)
        ready = (True, "needs-auth") if required_key(call.seat) else (True,)
        for harness in harnesses:
            if hosts := catalog.offering(harness, *ready):
                return hosts[next(catalog.turns) % len(hosts)], harness
        raise _unplaced(catalog, harnesses[0], http.address(call))

    def _catalog(self, call: Call) -> _Catalog:
        """Fetched once for a board, even where that fails."""
        server = (call.seat.url, call.env.get(_TOKEN))
        with self._lock:
            if server not in self._catalogs:
                try:
                    with http.connection(call, call.env.get(_TOKEN)) as client:
                        self._catalogs[server] = http.bounded(call, lambda: _fetch_catalog(client))
                except Failure as failure:
                    self._catalogs[server] = _at_the_gate(failure, http.address(call))
        if isinstance(catalog := self._catalogs[server], Failure):
            raise catalog
        return catalog


def _choice(seat: Seat) -> tuple[tuple[str, ...], str]:
    """The harnesses that would do, and the model."""
    harness, slash, model = (seat.model or "").partition("/")
    return ((harness,), model) if slash else (_USUAL.get(vendor_of(seat), ("openai-agents",)), harness)


def _fetch_catalog(client: httpx.Client) -> _Catalog:
    match http.fetch(client, "GET", "v1/harnesses"), http.fetch(client, "GET", "v1/hosts"):
        case {"data": list(harnesses)}, {"hosts": list(hosts)}:
            return _Catalog([one["id"] for one in harnesses], [one for one in hosts if one["status"] == "online"])
    raise Failure("crashed", "the server does not answer as Omnigent does", "check the seat's url")


def _at_the_gate(failure: Failure, address: str) -> Failure:
    if failure.cause == "logged_out":
        return Failure("logged_out", failure.reply.detail, f"put a token for {address} into {_TOKEN}")
    if failure.cause in ("server_error", "overloaded", "timeout", "cut_off"):
        return Failure("no_gateway", f"{address} is down: {failure.reply.detail}")
    return failure


def _unplaced(catalog: _Catalog, harness: str, address: str) -> Failure:
    if not catalog.hosts:
        return Failure("not_offered", f"{address} has no host online", f"run `omnigent host --server {address}`")
    if catalog.offering(harness, "needs-auth"):
        return Failure("logged_out", f"{harness} is logged out on every host of {address}")
    if catalog.offering(harness, "version-too-low"):
        return Failure("too_old", f"{harness} is too old on every host of {address}", "update it on a host")
    if harness in catalog.known:
        return Failure("not_offered", f"no host of {address} offers {harness}", "run `omnigent setup` on a host")
    remedy = f"write the seat's model as HARNESS/MODEL; the server lists {', '.join(catalog.known)}"
    return Failure("not_offered", f"no host of {address} offers {harness}", remedy)
