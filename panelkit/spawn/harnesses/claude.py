"""Anthropic's `claude` in print mode, and what the interactive mode shares with it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from ..causes import Cause, classify
from ..environment import api_key
from ..process import TAIL_BYTES, Finished
from .base import Call, Connection, Login, Reply, json_lines
from .claude_connection import claude_connection
from .cli import failed
from .vendor_cli import VendorCli

_FLAGS = ("--restricted", "--strict-mcp-config", "--disable-slash-commands", "--permission-mode=dontAsk")
_PRINT_FLAGS = (
    "--print",
    "--safe-mode",
    "--no-session-persistence",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",  # so that a long thought counts as progress
)
_READING = ("--tools=Read,Grep,Glob",)
_EDITING = ("--tools=Read,Grep,Glob,Edit,Write", "--allowedTools=Edit(./tree/**)")  # the rule covers Write too
_DEFAULTS = {"CLAUDE_CODE_MAX_RETRIES": "2", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
_SWITCHES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or an @path in the diff pulls that file in
    "DISABLE_COMPACT": "1",  # or it judges a summary in place of the diff
}
_ERRORS: dict[str, Cause] = {
    "authentication_failed": "logged_out",
    "billing_error": "out_of_quota",
    "rate_limit": "out_of_quota",
    "model_not_found": "unknown_model",
    "max_output_tokens": "cut_off",
}
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class ClaudeCode(VendorCli):
    """The program, its confinement and its login, in either mode."""

    inherits = ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN")
    billing = "Claude subscription"
    remedies: ClassVar[Mapping[Cause, str]] = {
        "not_installed": "install it: npm install -g @anthropic-ai/claude-code",
        "too_old": "update it: claude update",
        "logged_out": "log in: claude auth login",
    }

    def arguments(self, call: Call) -> list[str]:
        seat = call.seat
        model = [f"--model={seat.model}"] if seat.model else []
        tools = _EDITING if call.write else _READING
        return [*self._settings_option(call), *_FLAGS, *tools, f"--effort={seat.effort}", *model, *seat.args]

    def connection(self, call: Call) -> Connection:
        return claude_connection(call, self.billing)

    def describe(self, call: Call) -> Connection:
        connection = self.connection(call)
        if connection.billing == self.billing and self._status(call).get("apiKeySource"):
            return replace(connection, billing="API key (stored by claude)")
        return connection

    def settings(self, call: Call) -> dict[str, Any]:
        """The only settings that it obeys, besides those that an administrator manages."""
        return dict(self.connection(call).settings)

    def environment(self, call: Call) -> dict[str, str]:
        env = {**_DEFAULTS, **super().environment(call), **_SWITCHES}
        if call.seat.url:
            env["ANTHROPIC_BASE_URL"] = call.seat.url
        if key := api_key(call.seat):
            env.pop("CLAUDE_CODE_OAUTH_TOKEN", None)
            if key != env.get("ANTHROPIC_AUTH_TOKEN", "").strip():
                env["ANTHROPIC_API_KEY"] = key
        return env

    def login(self, call: Call) -> Login:
        logged_in = self._status(call).get("loggedIn")
        if logged_in is None:
            return "unknown"
        return "yes" if logged_in else "no"

    def _status(self, call: Call) -> dict[str, Any]:
        """Without --restricted it would report a login from settings that the review ignores."""
        output = self.query(call, "--restricted", *self._settings_option(call), "auth", "status").stdout
        document = output[output.find("{") : output.rfind("}") + 1]
        return next(json_lines(document.replace("\n", " ")), {})

    def _settings_option(self, call: Call) -> list[str]:
        settings = self.settings(call)
        return ["--settings", json.dumps(settings)] if settings else []


class Claude(ClaudeCode):
    """`is_error` decides: `subtype` says "success" for errors too."""

    streams = True

    def arguments(self, call: Call) -> list[str]:
        return [*_PRINT_FLAGS, *super().arguments(call)]

    def read(self, call: Call, done: Finished) -> Reply:
        events = list(json_lines(done.stdout))
        messages = [event for event in events if event.get("type") == "assistant"]
        models = [event["message"].get("model") for event in messages if not event.get("error")]
        result = next((event for event in events if event.get("type") == "result"), {})
        usage, turns = result.get("usage", {}), _turns(events)
        if not messages and not any(turns) and not result.get("is_error", True):  # as with --output-format json
            turns = [result.get("result") or ""]
        reply = Reply(
            "\n\n".join(filter(None, turns)),
            input_tokens=sum(usage.get(kind) or 0 for kind in _INPUT_TOKENS) if usage else None,
            output_tokens=usage.get("output_tokens"),
            cost_usd=result.get("total_cost_usd"),
            model=models[-1] if models else None,
        )
        if not result:
            return failed(done, reply)
        if result.get("is_error", True):
            message = result.get("result") or "; ".join(result.get("errors", ()))
            return api_failure(reply, messages[-1].get("error", "") if messages else "", message)
        if result.get("stop_reason", "end_turn") != "end_turn":
            return replace(reply, cause="cut_off", detail=f"the reply was cut off: {result.get('stop_reason')}")
        return replace(reply, text=turns[-1])

    def transcript(self, done: Finished) -> str:
        lines = (line for line in done.stdout.split("\n") if not line.startswith('{"type":"stream_event"'))
        return "\n".join(lines)[-TAIL_BYTES:] + done.stderr


def api_failure(reply: Reply, kind: str, message: str) -> Reply:
    """Label a failed turn by claude's own name for the error, else by its words."""
    cause = _ERRORS.get(kind) or classify(message)
    return replace(
        reply, cause="server_error" if (cause, kind) == ("crashed", "server_error") else cause, detail=message
    )


def _turns(events: Iterable[dict[str, Any]]) -> list[str]:
    """What the model said between its tool calls.

    The event `result` holds only the last piece of a reply that was resumed, which may be the end of "DISAGREE".
    """
    turns = [""]
    unfinished: list[str] = []
    for event in events:
        if event.get("type") == "stream_event":
            if event["event"]["type"] == "message_start":
                unfinished = []
            unfinished.append(event["event"].get("delta", {}).get("text", ""))
        elif event.get("type") == "assistant" and not event.get("error"):
            unfinished = []
            for block in event["message"]["content"]:
                turns[-1] += block.get("text", "")
                if block["type"] == "tool_use":
                    turns.append("")
    turns[-1] += "".join(unfinished)
    return turns
