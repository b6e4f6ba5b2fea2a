"""Google's `gemini`, held to reading by a policy."""

import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ..causes import Cause
from ..environment import api_key
from ..process import Finished
from .base import Call, Connection, Reply, json_lines
from .cli import failed
from .gemini_connection import USE_A_KEY, gemini_connection
from .vendor_cli import VendorCli

_FLAGS = (
    "--skip-trust",
    "--approval-mode=default",
    "--extensions=none",
    "--allowed-mcp-server-names=none",
    "--output-format=stream-json",
)
_POLICY = """
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "grep_search", "glob"]
decision = "allow"
priority = 950
"""
_THINKING = {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": "$PANEL_THINKING"}}}
# These have no flags, so they go into the working folder. Seats share it: what differs must come from a variable.
_SETTINGS = {
    "general": {"maxAttempts": 3, "enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False},  # or an agent's name after an @ in the diff becomes an order to call it
    "advanced": {"ignoreLocalEnv": True},
    "context": {
        "fileFiltering": {
            "enableRecursiveFileSearch": False,  # or `@name` in a diff is rewritten as the path of some file
            "respectGitIgnore": False,  # or a home folder that is a repository can hide the snapshot
        }
    },
    "modelConfigs": {"customOverrides": [{"match": {"model": "chat-base-3"}, "modelConfig": _THINKING}]},
}
# It exits with 41 when logged out, and else with the HTTP status modulo 256.
_EXITS: dict[int, Cause] = {
    41: "logged_out",
    145: "logged_out",
    173: "out_of_quota",
    244: "server_error",
    247: "server_error",
}
# Its own advice misleads here: to sign in again, or to export a key that a seat does not get unasked.
_NO_LOGIN = {
    "no longer supported for Gemini Code Assist": "Gemini CLI's Google login has ended for individuals",
    "Please set an Auth method": "gemini is not set to use any login, and a key that is only exported is not used",
}
_TELEMETRY = "telemetry.json"


class Gemini(VendorCli):
    """Its output does not show a cut-off. Its telemetry, sent to a file of ours and nowhere else, does."""

    streams = True
    inherits = (
        "GEMINI_CLI_HOME",
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
        "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
        "GOOGLE_CLOUD_PROJECT",
        "GOOGLE_CLOUD_PROJECT_ID",
    )
    billing = "Google account"
    remedies: ClassVar[Mapping[Cause, str]] = {
        "not_installed": "install it: npm install -g @google/gemini-cli",
        "too_old": "update it: npm install -g @google/gemini-cli@latest",
        "logged_out": USE_A_KEY,
    }

    def ask(self, call: Call) -> Reply:
        (call.scratch / "policy.toml").write_text(_POLICY)
        _place_settings(call.folder / ".gemini", _session(call))
        try:
            return super().ask(call)
        finally:
            _forget_session(call)

    def arguments(self, call: Call) -> list[str]:
        seat = call.seat
        own = [f"--policy={call.scratch / 'policy.toml'}", f"--session-id={_session(call)}"]
        return [*_FLAGS, *own, *([f"--model={seat.model}"] if seat.model else []), *seat.args]

    def connection(self, call: Call) -> Connection:
        return gemini_connection(call)

    def environment(self, call: Call) -> dict[str, str]:
        env = {
            **super().environment(call),
            "TMPDIR": str(call.scratch),  # its error reports hold the prompt
            "NO_BROWSER": "true",
            "NO_COLOR": "1",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",  # --skip-trust comes too late for our settings
            "GEMINI_TELEMETRY_ENABLED": "true",
            "GEMINI_TELEMETRY_TARGET": "local",
            "GEMINI_TELEMETRY_LOG_PROMPTS": "false",
            "GEMINI_TELEMETRY_OUTFILE": str(call.scratch / _TELEMETRY),
            "PANEL_THINKING": "LOW" if call.seat.effort == "low" else "HIGH",  # not every model has a level between
        }
        if key := api_key(call.seat):
            env |= {"GEMINI_API_KEY": key, "GEMINI_CLI_AUTH_OVERRIDE": "gemini-api-key"}
        return env

    def read(self, call: Call, done: Finished) -> Reply:
        events = list(json_lines(done.stdout))
        if not any("type" in event for event in events):
            events = _from_document(done.stdout)
        result = next((event for event in events if event.get("type") == "result"), {})
        stats, turns, response = result.get("stats", {}), _turns(events), _last_response(call.scratch / _TELEMETRY)
        reply = Reply(
            "\n\n".join(filter(None, turns)),
            input_tokens=stats.get("input_tokens"),
            output_tokens=stats["total_tokens"] - stats["input_tokens"] if stats else None,  # thoughts count too
            model=response.get("model"),
        )
        errors = [event["message"] for event in events if event.get("type") == "error"]
        if result.get("status") != "success" or errors:
            return _failure(done, reply, result.get("error", {}).get("message") or "; ".join(errors))
        if turns[-1] and not response:
            return replace(reply, text=turns[-1], detail="gemini kept no telemetry, so a cut-off would not show")
        if turns[-1] and (reasons := response.get("finish_reasons")) != ["stop"]:
            return replace(reply, cause="cut_off", detail=f"the reply was cut off: {', '.join(reasons or ())}")
        return replace(reply, text=turns[-1])


def _failure(done: Finished, reply: Reply, message: str) -> Reply:
    if "empty response" in message:
        return replace(reply, cause="empty")
    for sign, detail in _NO_LOGIN.items():
        if sign in message + done.stderr:
            return replace(reply, cause="logged_out", detail=detail)
    reply = failed(done, reply, message)
    if reply.cause == "overloaded":  # its exit code tells only that the server failed
        return reply
    return replace(reply, cause=_EXITS.get(done.returncode, reply.cause))


def _from_document(output: str) -> list[dict[str, Any]]:
    """The events that `-o json` amounts to, for a wrapper or `args` that choose it."""
    try:
        document = json.loads(output)
    except ValueError:
        return []
    if not isinstance(document, dict) or not isinstance(document.get("response"), str):
        return []
    ending = {"status": "error", "error": document["error"]} if document.get("error") else {"status": "success"}
    return [{"role": "assistant", "content": document["response"]}, {"type": "result", **ending}]


def _turns(events: list[dict[str, Any]]) -> list[str]:
    """What the model said between its tool calls."""
    turns = [""]
    for event in events:
        if event.get("type") == "tool_use":
            turns.append("")
        elif event.get("role") == "assistant":
            turns[-1] += event["content"]
    return turns


def _last_response(telemetry: Path) -> dict[str, Any]:
    """The record of the reviewer's last answer. The file is a run of indented JSON objects."""
    text = telemetry.read_text(errors="replace") if telemetry.exists() else ""
    records = (record for record in re.findall(r"^\{\n.*?^\}", text, re.M | re.S) if "api_response" in record)
    found = (json.loads(record).get("attributes", {}) for record in records)
    answers = [it for it in found if (it.get("event.name"), it.get("role")) == ("gemini_cli.api_response", "main")]
    return answers[-1] if answers else {}


def _session(call: Call) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, str(call.scratch)))


def _place_settings(folder: Path, draft: str) -> None:
    folder.mkdir(exist_ok=True)
    (folder / draft).write_text(json.dumps(_SETTINGS))
    (folder / draft).replace(folder / "settings.json")


def _forget_session(call: Call) -> None:
    """It always saves the conversation. Its own command to delete one takes seconds, too long after Ctrl-C."""
    home = Path(call.env.get("GEMINI_CLI_HOME") or call.env.get("HOME", ""))
    for path in home.glob(f".gemini/tmp/*/chats/session-*-{_session(call)[:8]}.json*"):
        path.unlink(missing_ok=True)
