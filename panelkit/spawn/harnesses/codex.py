"""OpenAI's `codex exec`, in a sandbox that shows it the working folder and nothing of the user's."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from ..causes import Cause
from ..environment import api_key
from ..process import Finished
from . import codex_sandbox
from .base import Call, Connection, Failure, Login, Reply, json_lines
from .cli import failed
from .codex_connection import API_ENDPOINT, chosen_provider, codex_connection, has_credentials, uses_stored_login
from .vendor_cli import VendorCli

_FLAGS = ("exec", "--json", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config", "--ignore-rules")
_SETTINGS = {
    "features.hooks": False,  # a setting, unlike --disable, outlives the feature's name
    "features.plugins": False,
    "features.apps": False,
    "features.image_generation": False,
    "features.shell_snapshot": False,
    "features.unbounded_connection_retries": False,  # or it waits for the network for many minutes
    "analytics.enabled": False,
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "web_search": "disabled",
    "approval_policy": "never",
    "shell_environment_policy.inherit": "core",  # or the model's shell can print the key
}


class Codex(VendorCli):
    """Only `turn.completed` is a success: failed turns hold messages too, and an `error` may be a mere warning."""

    streams = True
    help_arguments = ("exec", "--help")
    inherits = ("CODEX_HOME", "CODEX_CA_CERTIFICATE", "OPENAI_ORGANIZATION", "OPENAI_PROJECT")
    billing = "ChatGPT subscription"
    remedies: ClassVar[Mapping[Cause, str]] = {
        "not_installed": "install it: npm install -g @openai/codex",
        "too_old": "update it: npm install -g @openai/codex@latest",
        "logged_out": "log in: codex login",
    }

    def arguments(self, call: Call) -> list[str]:
        seat = call.seat
        settings = {
            **_SETTINGS,
            **self._permissions(call),
            **self.connection(call).settings,
            "model_reasoning_effort": "xhigh" if seat.effort == "max" else seat.effort,
        }
        return [*_FLAGS, *_overrides(settings), *(["--model", seat.model] if seat.model else []), *seat.args, "-"]

    def _permissions(self, call: Call) -> dict[str, Any]:
        paths = codex_sandbox.visible_paths(self.locate(call), call.folder, write=call.write)
        return {"default_permissions": "panel", "permissions.panel.filesystem": paths}

    def connection(self, call: Call) -> Connection:
        return codex_connection(call, self.billing)

    def describe(self, call: Call) -> Connection:
        connection = self.connection(call)
        if not uses_stored_login(chosen_provider(connection)):
            return connection
        if api_key(call.seat) or "API key" in self._status(call).stderr:
            is_routed = connection.settings.keys() & {"model_provider", "openai_base_url"}
            endpoint = connection.endpoint if is_routed else API_ENDPOINT
            return replace(connection, endpoint=endpoint, billing="API key (stored by codex)")
        return connection

    def environment(self, call: Call) -> dict[str, str]:
        key = api_key(call.seat)
        return super().environment(call) | ({"CODEX_API_KEY": key} if key else {})

    def stall_limit(self, call: Call) -> float | None:
        """It prints nothing while it thinks, and at its highest effort one thought can outlast the limit."""
        return None if call.seat.effort == "max" else super().stall_limit(call)

    def login(self, call: Call) -> Login:
        connection = self.connection(call)
        provider = chosen_provider(connection)
        if provider is not None and not uses_stored_login(provider):
            return "yes" if has_credentials(provider, connection) else "unknown"
        done = self._status(call)
        if done.ok:
            return "yes"
        return "no" if "Not logged in" in done.stderr else "unknown"

    def _status(self, call: Call) -> Finished:
        return self.query(call, "login", "status")

    def check_reading(self, call: Call) -> None:
        if not re.search(r"^ +sandbox {2}", self.query(call, "--help").stdout, re.MULTILINE):
            return  # a release without that command would take the word for a prompt
        unconfigured = replace(call, env={**call.env, "CODEX_HOME": str(call.scratch)}, seat=replace(call.seat, env={}))
        done = self.query(unconfigured, "sandbox", *_overrides(self._permissions(call)), "--", "/bin/sh", "-c", ":")
        if not done.ok and (why := codex_sandbox.start_failure(done.stderr)):
            raise Failure("crashed", why, codex_sandbox.REMEDY)

    def read(self, call: Call, done: Finished) -> Reply:
        events = list(json_lines(done.stdout))
        items = [event["item"] for event in events if event.get("type") == "item.completed"]
        said = [item["text"] for item in items if item["type"] == "agent_message"]
        end = next((event for event in events if event.get("type") in ("turn.completed", "turn.failed")), {})
        if end.get("type") != "turn.completed":
            reply = failed(done, Reply("\n\n".join(said)), end.get("error", {}).get("message", ""))
            why = None if events else codex_sandbox.start_failure(done.stderr)
            return replace(reply, detail=why, remedy=codex_sandbox.REMEDY) if why else reply
        usage = end.get("usage", {})
        reply = Reply(
            said[-1] if said else "", input_tokens=usage.get("input_tokens"), output_tokens=usage.get("output_tokens")
        )
        ran_a_command = any(item["type"] == "command_execution" and item.get("exit_code") == 0 for item in items)
        return reply if ran_a_command else self._with_sandbox_checked(call, reply)

    def _with_sandbox_checked(self, call: Call, reply: Reply) -> Reply:
        """A command whose sandbox did not start leaves no event, just as if the model had run none."""
        try:
            self.check_reading(call)
        except Failure as failure:
            # It has read the diff in its prompt, so its verdict stands. It cannot have made an edit.
            reported = failure.after(reply)
            return reported if call.write else replace(reported, cause=None)
        return reply


def _overrides(settings: Mapping[str, Any]) -> list[str]:
    return [f"--config={key}={_toml(value)}" for key, value in settings.items() if value is not None]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
