"""Seats that run on the hosts of an Omnigent server, over its plain HTTP API."""

import io
import json
import os
import secrets
import tarfile
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import httpx

from ..causes import classify
from ..seats import Seat, vendor_of
from . import Call, Failure, Harness, Login, Reply, http, required_key
from .user_config import table

_TOKEN = "OMNIGENT_REMOTE_AUTH_TOKEN"  # the user's login to the server, which is no model's key
_TURNS = count()  # of the whole process, as a caller may ask each seat as a board of its own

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

# A session needs a folder on its host. The snapshot is not there, so it gets one with nothing in it.
_PARENT, _FOLDER = "~/.cache/git-panel", "empty"

# An agent that declares no tools is still offered a browser, a scheduler and the user's other sessions.
_NO_TOOLS = {
    "type": "function",
    "function": {"path": "omnigent.policies.builtins.safety.max_tool_calls_per_session", "arguments": {"limit": 0}},
}
_AGENT = {
    "spec_version": 1,
    "name": "panel",
    "prompt": "Answer from the message alone. You cannot open files, and tool calls are denied.",
    "skills": "none",
    "async": False,
    "guardrails": {"policies": {"no_tools": _NO_TOOLS}},
}

# Omnigent reports a reply that hit the token limit as completed. So a reply must end in a mark.
_CLOSING = (
    "\n\nThis paragraph is not part of the text above. Write your reply as that text asks, its last line included. "
    "Then, to show that nothing was cut off, add one more line that holds only: {mark}"
)


@dataclass
class _Catalog:
    known: list[str]  # harnesses that the server lists; hosts also run some that it does not
    hosts: list[dict[str, Any]]  # those online

    def offering(self, harness: str, *states: object) -> list[str]:
        """The hosts on which the harness is in one of these states."""
        return [host["host_id"] for host in self.hosts if table(host, "configured_harnesses").get(harness) in states]


class Omnigent(Harness):
    """The seat's model is `HARNESS/MODEL`, or a model alone for its vendor's usual harness."""

    inherits = (_TOKEN,)
    billing = "the host's own login"
    remedies = {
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

    def version(self, call: Call) -> str | None:
        with suppress(Failure), http.connection(call, call.env.get(_TOKEN)) as client:
            return str(call.wait_for(lambda: http.fetch(client, "GET", "api/version"))["version"])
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
                return hosts[next(_TURNS) % len(hosts)], harness
        raise _unplaced(catalog, harnesses[0], call.address)

    def _catalog(self, call: Call) -> _Catalog:
        """Fetched once for a board, even where that fails."""
        server = (call.seat.url, call.env.get(_TOKEN))
        with self._lock:
            if server not in self._catalogs:
                self._catalogs[server] = _fetch_catalog(call)
        if isinstance(catalog := self._catalogs[server], Failure):
            raise catalog
        return catalog


def _choice(seat: Seat) -> tuple[tuple[str, ...], str]:
    """The harnesses that would do, and the model."""
    harness, slash, model = (seat.model or "").partition("/")
    if slash:
        return (harness,), model
    return _USUAL.get(vendor_of(seat), ("openai-agents",)), harness


def _fetch_catalog(call: Call) -> _Catalog | Failure:
    try:
        with http.connection(call, call.env.get(_TOKEN)) as client:
            get = partial(http.fetch, client, "GET")
            answers = call.wait_for(lambda: (get("v1/harnesses"), get("v1/hosts")))
    except Failure as failure:
        if failure.cause == "logged_out":
            return Failure("logged_out", failure.detail, f"put a token for {call.address} into {_TOKEN}")
        if failure.cause in ("server_error", "overloaded", "timeout", "cut_off"):
            return Failure("no_gateway", f"{call.address} is down: {failure.detail}")
        return failure
    match answers:
        case {"data": list(harnesses)}, {"hosts": list(hosts)}:
            return _Catalog([one["id"] for one in harnesses], [one for one in hosts if one["status"] == "online"])
    return Failure("crashed", "the server does not answer as Omnigent does", "check the seat's url")


def _unplaced(catalog: _Catalog, harness: str, address: str) -> Failure:
    if not catalog.hosts:
        return Failure("not_offered", f"{address} has no host online", f"run `omnigent host --server {address}`")
    if catalog.offering(harness, "needs-auth"):
        return Failure("logged_out", f"{harness} is logged out on every host of {address}")
    if catalog.offering(harness, "version-too-low"):
        return Failure("too_old", f"{harness} is too old on every host of {address}", "update it on a host")
    remedy = "run `omnigent setup` on a host"
    if harness not in catalog.known:
        remedy = f"write the seat's model as HARNESS/MODEL; the server lists {', '.join(catalog.known)}"
    return Failure("not_offered", f"no host of {address} offers {harness}", remedy)


class OmnigentSession:
    """Creating and deleting are never left behind on a cancel: a session whose id was lost could not be deleted."""

    def __init__(self, client: httpx.Client, call: Call) -> None:
        self.client = client
        self.call = call
        self.path = ""
        self.mark = f"END-{secrets.token_hex(4)}"  # a diff cannot know it
        self.said: list[str] = []
        self.usage: dict[str, Any] = {}

    def review(self, host: str, executor: dict[str, Any]) -> Reply:
        """Send the call's prompt to this executor on this host."""
        workspace = self.call.wait_for(lambda: self._workspace(host))
        self._create(host, workspace, executor)
        try:
            with http.labelled(self.call):
                reply = self._whole(self.call.wait_for(self._turn))
        except Failure as failure:
            reply = failure.after(self._reply("".join(self.said)))
        finally:
            left_behind = self._delete()
        return replace(reply, detail="; ".join(filter(None, (reply.detail, left_behind))))

    def _workspace(self, host: str) -> str:
        """The folder's absolute path, which only the host knows."""
        made = self.client.post(f"v1/hosts/{host}/directories", json={"path": f"{_PARENT}/{_FOLDER}"})
        if made.is_success:
            return str(made.json()["path"])
        if made.status_code == httpx.codes.CONFLICT:
            for entry in http.fetch(self.client, "GET", f"v1/hosts/{host}/filesystem/{_PARENT}")["data"]:
                if entry["name"] == _FOLDER:
                    return str(entry["path"])
        raise http.refusal(made)

    def _create(self, host: str, workspace: str, executor: dict[str, Any]) -> None:
        seat = self.call.seat
        metadata = {"title": seat.name, "host_id": host, "workspace": workspace, "reasoning_effort": seat.effort}
        bundle = ("agent.tar.gz", _archive({**_AGENT, "executor": executor}), "application/gzip")
        form = {"data": {"metadata": json.dumps(metadata)}, "files": {"bundle": bundle}}
        self.path = f"v1/sessions/{http.fetch(self.client, 'POST', 'v1/sessions', **form)['session_id']}"

    def _turn(self) -> str:
        prompt = self.call.prompt + _CLOSING.format(mark=self.mark)
        message = {"role": "user", "content": [{"type": "input_text", "text": prompt}]}
        with self.client.stream("GET", f"{self.path}/stream") as stream:
            if not stream.is_success:
                raise http.refusal(stream)
            http.fetch(self.client, "POST", f"{self.path}/events", json={"type": "message", "data": message})
            if not any(map(self._completes, http.events(self.call, stream))):
                raise Failure("cut_off", "the server's stream ended before the turn did", "try again")
        return self._messages()

    def _completes(self, event: Any) -> bool:
        match event:
            case {"type": "response.output_text.delta", "delta": str(text)}:
                self.said.append(text)
            case {"type": "response.completed", "response": dict(response)}:
                self.usage = response.get("usage") or {}
                return True
            case {"type": "response.incomplete" | "response.cancelled" as ending}:
                raise Failure("cut_off", f"the turn ended with {ending}")
            case {"type": "response.failed", "response": {"error": error}} | {"status": "failed", "error": error}:
                raise Failure(classify(json.dumps(error)), http.error_message(error or "the turn failed"))
            case {"type": "response.elicitation_request"}:
                raise Failure("crashed", "the session waits for a person's approval", "check the server's policies")
        return False

    def _messages(self) -> str:
        """All that the model said, so that an objection in an early message still counts."""
        texts, query = [], {"order": "asc"}
        while True:
            page = http.fetch(self.client, "GET", f"{self.path}/items", params=query)
            for item in page["data"]:
                if item.get("role") == "assistant":
                    texts.append("".join(part.get("text", "") for part in item["content"]))
            if not page.get("has_more") or page["last_id"] == query.get("after"):
                return "\n\n".join(texts)
            query["after"] = page["last_id"]

    def _whole(self, text: str) -> Reply:
        """The reply without its closing mark."""
        before, _, last = text.rstrip().rpartition("\n")
        if last.strip(" \t*_`.") == self.mark or not last:
            return self._reply(before.rstrip())
        detail = "the reply lacks the closing mark that was asked for, so it may have been cut off"
        return self._reply(text).failing("cut_off", detail)

    def _reply(self, text: str) -> Reply:
        return Reply(
            text,
            log=f"session {self.path.rpartition('/')[2]}",
            input_tokens=self.usage.get("input_tokens"),
            output_tokens=self.usage.get("output_tokens"),
            cost_usd=self.usage.get("cost_usd"),
            model=self.usage.get("model"),
        )

    def _delete(self) -> str:
        """Returns a warning where the session stays. That does not undo its answer."""
        try:
            with http.labelled(self.call):
                http.fetch(self.client, "DELETE", self.path)
        except Failure as failure:
            return f"{self.path} could not be deleted from the server ({failure})"
        return ""


def _archive(config: dict[str, Any]) -> bytes:
    content, buffer = json.dumps(config).encode(), io.BytesIO()  # JSON is YAML
    member = tarfile.TarInfo("config.yaml")
    member.size = len(content)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
