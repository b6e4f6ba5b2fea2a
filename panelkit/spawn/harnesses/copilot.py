"""GitHub's Copilot CLI, which serves several vendors' models on one subscription."""

import json
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from ..causes import Cause
from ..process import Finished, process_group
from . import PROBE_SECONDS, Call, Connection, Failure, Login, Reply, api_key, effort_of, json_lines
from . import user_config as config
from .cli import VendorCli, failed, model_option, with_status

_FLAGS = (
    "--output-format=json",
    "--available-tools=view,grep,glob",
    "--disallow-temp-dir",
    "--no-custom-instructions",
    "--disable-builtin-mcps",
    "--no-ask-user",
    "--no-auto-update",
    "--no-remote-export",
)
_ERROR_TYPES: dict[str, Cause] = {"authentication": "logged_out", "rate_limit": "out_of_quota", "quota": "out_of_quota"}
_CLEAN_ENDS = ("stop", "end_turn")


_URL = "COPILOT_PROVIDER_BASE_URL"
_KEY_COMMAND = "COPILOT_PROVIDER_API_KEY_COMMAND"
_LOGIN_KEYS = ("authTokens", "copilotTokens", "loggedInUsers", "lastLoggedInUser")
_ROUTE_KEYS = ("model", "proxyUrl", "proxyKerberosServicePrincipal", "storeTokenPlaintext")

# What a family stands for where the models cannot be listed, as with a provider of the user's own.
FAMILY_DEFAULTS = {"gpt": "gpt-5.5", "claude": "claude-sonnet-5", "gemini": "gemini-3.8-flash"}

_SMALL = {"mini", "nano", "luna", "haiku", "flash", "lite", "fast"}


class Copilot(VendorCli):
    """A seat's model may be just a family, such as `gpt`, which stands for the newest that the subscription offers."""

    billing = "GitHub Copilot subscription"
    inherits = (
        "COPILOT_HOME",
        "COPILOT_CACHE_HOME",
        "COPILOT_MODEL",
        "COPILOT_OFFLINE",
        "COPILOT_PROXY_KERBEROS_SPN",
        "COPILOT_GITHUB_TOKEN",
        "COPILOT_GH_HOST",
        "GH_HOST",
        "GH_CONFIG_DIR",
    )
    npm_arguments = "@github/copilot"
    remedies = {
        "logged_out": "log in: copilot login",
        "unknown_model": "correct the seat's model; /model in copilot lists those of your subscription",
    }

    def connection(self, call: Call) -> Connection:
        """The seat's url, else the user's own provider, else GitHub. Only GitHub has no `endpoint`."""
        exported = config.exported(call)
        if call.seat.url:  # the key and headers of the user's provider are not for this server
            env = {_URL: call.seat.url, "COPILOT_OFFLINE": "true"}
        else:
            env = config.matching(r"COPILOT_PROVIDERS?_\w+", exported)
            env |= config.named_in(env.get(_KEY_COMMAND, ""), exported)
        if call.seat.auth == "api_key" and not env.get(_URL):
            remedy = "give the seat a url, or remove its auth; for a GitHub token, export COPILOT_GITHUB_TOKEN"
            raise config.refusal("copilot takes an API key only for a provider other than GitHub", remedy)
        if key := api_key(call.seat):
            env.pop(_KEY_COMMAND, None)  # these two would outrank the key
            env.pop("COPILOT_PROVIDER_BEARER_TOKEN", None)
            env["COPILOT_PROVIDER_API_KEY"] = key
        if not env.get(_URL):
            return Connection(None, self.billing, env)
        return Connection(env[_URL], "the provider's owner", env, is_routed=True, only_exported=True)

    def arguments(self, call: Call) -> list[str]:
        options = model_option(call.seat)
        # GitHub's models get the effort as a setting, as the option is an error for a model that lacks that effort.
        # A provider's models ignore the setting.
        if self.connection(call).endpoint:
            options.append(f"--reasoning-effort={effort_of(call.seat)}")
        return [*_FLAGS, *options, *call.seat.args]

    def environment(self, call: Call) -> dict[str, str]:
        env = super().environment(call)
        env.pop("COPILOT_ALLOW_ALL", None)  # it would start the working folder's hooks and MCP servers
        return env | {"COPILOT_HOME": str(private_home(call))}

    def diagnose(self, call: Call) -> Login:
        """A review that is logged out fails at once, so only the probe pays for asking."""
        login = super().diagnose(call)
        if not self.connection(call).endpoint:
            status = self._request(call, "auth.getStatus")
            has_providers = (private_home(call) / "providers.json").exists()  # their models need no GitHub login
            if status.get("isAuthenticated") is False and not has_providers:
                raise Failure("logged_out", "copilot is logged out")
            login = "yes" if status.get("isAuthenticated") else "unknown"
        self._with_full_model(call)
        return login

    def ask(self, call: Call) -> Reply:
        return super().ask(self._with_full_model(call))

    def _with_full_model(self, call: Call) -> Call:
        """The call with a model's name in place of a family's."""
        family = call.seat.model
        if family not in FAMILY_DEFAULTS:
            return call
        if "COPILOT_PROVIDER_WIRE_MODEL" in self.environment(call):
            raise Failure("unknown_model", f"COPILOT_PROVIDER_WIRE_MODEL would answer in place of a {family} model")
        listing = {} if self.connection(call).endpoint else self._request(call, "models.list")
        model = newest_model(family, listing["models"]) if "models" in listing else FAMILY_DEFAULTS[family]
        if model is None:
            raise Failure("unknown_model", f"your Copilot subscription offers no {family} model")
        return replace(call, seat=replace(call.seat, model=model))

    def _request(self, call: Call, method: str) -> dict[str, Any]:
        """The result of a method, or an empty one where there is no clear answer. It spends no tokens."""
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": {}}).encode()
        argv = [self.locate(call), "--headless", "--stdio", "--no-auto-update"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        env = self.environment(call)
        with suppress(OSError, ValueError), process_group(argv, cwd=call.scratch, env=env, **pipes) as process:
            stdin, stdout = process.stdin, process.stdout
            assert stdin and stdout
            stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            stdin.flush()  # it stays open, as copilot exits at the end of its input without answering
            return call.wait_for(lambda: _result(stdout), min(call.timeout, PROBE_SECONDS))
        return {}

    def read(self, call: Call, done: Finished) -> Reply:
        events = list(json_lines(done.stdout))
        seen, requests = _by_type(events), _requests(call)
        messages = seen["assistant.message"]
        reply = Reply.of_turns(
            _turns(events),
            input_tokens=sum(usage.get("inputTokens", 0) for usage in requests) or None,
            output_tokens=sum(usage.get("outputTokens", 0) for usage in requests) or None,
            model=messages[-1].get("model") if messages else None,
        )
        if errors := seen["session.error"]:
            return _failed_with(errors[-1], done, reply)
        if not any(result.get("exitCode") == 0 for result in seen["result"]):
            return failed(done, reply)
        if seen["session.truncation"] or seen["session.compaction_complete"]:
            return reply.failing("context_too_long", "copilot shortened the prompt to make it fit")
        # It exits 0 after a reply that was cut off, and only its session's file says so.
        finish = requests[-1].get("finishReason") if requests else None
        was_resumed = len(seen["assistant.turn_end"]) > len(messages)
        if finish not in _CLEAN_ENDS and (finish or was_resumed):
            return reply.cut_off(finish or "it had to be resumed")
        return reply


def _by_type(events: Iterable[dict[str, Any]]) -> defaultdict[str, list[dict[str, Any]]]:
    """The data of the events of each type."""
    found = defaultdict(list)
    for event in events:
        found[event.get("type", "")].append(event.get("data", event))
    return found


def _requests(call: Call) -> list[dict[str, Any]]:
    """The tokens and the finish reason of each request to the model, from the session's file."""
    events: list[dict[str, Any]] = []
    for path in private_home(call).glob("session-state/*/events.jsonl"):
        events += json_lines(path.read_text("utf-8", errors="replace"))
    return [record["usage"] for record in _by_type(events)["session.usage_record"]]


def _turns(events: list[dict[str, Any]]) -> list[str]:
    """What the model said between its tool calls. Of a resumed reply, only the last piece comes as a message."""
    turns, streamed = [""], ""
    for event in events:
        data = event.get("data", {})
        match event.get("type"):
            case "assistant.message_start":
                streamed = ""  # a stream that broke is started again
            case "assistant.message_delta":
                streamed += data["deltaContent"]
            case "assistant.turn_end":
                turns[-1] += streamed
                streamed = ""
            case "assistant.message":
                turns[-1] += data["content"]
                streamed = ""
                if data.get("toolRequests"):
                    turns.append("")
    turns[-1] += streamed
    return turns


def _failed_with(error: dict[str, Any], done: Finished, reply: Reply) -> Reply:
    if error.get("message", "").startswith("No response was returned"):
        return replace(reply, cause="empty")
    reply = failed(done, reply, with_status(error))
    return replace(reply, cause=_ERROR_TYPES.get(error.get("errorType", ""), reply.cause))


def private_home(call: Call) -> Path:
    """The folder, which is filled on first use. In the user's own, no option stops their hooks and MCP servers."""
    home = call.scratch / "copilot-home"
    if home.exists():
        return home
    users = Path(call.env.get("COPILOT_HOME") or config.home(call) / ".copilot")
    stored = config.read_json(users / "config.json") | config.read_json(users / "settings.json")
    login = config.picked(stored, _LOGIN_KEYS)
    settings = config.picked(stored, _ROUTE_KEYS) | {"effortLevel": effort_of(call.seat)}

    home.mkdir(mode=0o700)
    (home / "config.json").write_text(json.dumps(login))
    (home / "settings.json").write_text(json.dumps(settings))
    if (users / "providers.json").is_file() and not call.seat.url:
        shutil.copy(users / "providers.json", home)
    return home


def _result(stream: IO[bytes]) -> dict[str, Any]:
    for line in stream:
        if line.startswith(b"Content-Length:"):
            stream.readline()
            message = json.loads(stream.read(int(line.partition(b":")[2])))
            if message.get("id") == 1:
                return message.get("result") or {}
    return {}


def newest_model(family: str, models: list[dict[str, Any]]) -> str | None:
    """The newest model of a family that the user may run. A small one is taken only where there is no other."""
    names = []
    for model in models:
        enabled = (model.get("policy") or {}).get("state", "enabled") == "enabled"
        if enabled and model["id"].startswith(f"{family}-"):
            names.append(model["id"])
    return max(names, key=_rank, default=None)


def _rank(name: str) -> tuple[bool, float]:
    version = re.search(r"\d+(?:\.\d+)?", name)
    return _SMALL.isdisjoint(name.split("-")), float(version[0]) if version else 0
