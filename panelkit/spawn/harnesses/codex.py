"""OpenAI's `codex exec`, in a sandbox that shows it the working folder and nothing of the user's."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from ..causes import Cause
from ..environment import api_key
from ..process import Finished
from .base import Call, Login, Reply, json_lines
from .cli import failed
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
    "default_permissions": "panel",
}
_CREDENTIAL_STORE = "cli_auth_credentials_store"


class Codex(VendorCli):
    """Only `turn.completed` is a success: failed turns hold messages too, and an `error` may be a mere warning."""

    streams = True
    help_arguments = ("exec", "--help")
    inherits = ("CODEX_HOME",)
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
            "permissions.panel.filesystem": self._access(call),
            "model_reasoning_effort": "xhigh" if seat.effort == "max" else seat.effort,
            "openai_base_url": seat.url,
            _CREDENTIAL_STORE: _credential_store(call),
        }
        overrides = [f"--config={key}={_toml(value)}" for key, value in settings.items() if value is not None]
        return [*_FLAGS, *overrides, *(["--model", seat.model] if seat.model else []), *seat.args, "-"]

    def _access(self, call: Call) -> dict[str, str]:
        access = dict.fromkeys((":minimal", _installation(self.locate(call)), str(call.folder)), "read")
        return access | ({str(call.folder / "tree"): "write"} if call.write else {})

    def environment(self, call: Call) -> dict[str, str]:
        key = api_key(call.seat)
        return {**call.env, **({"CODEX_API_KEY": key} if key else {})}

    def stall_limit(self, call: Call) -> float | None:
        """It prints nothing while it thinks, and at its highest effort one thought can outlast the limit."""
        return None if call.seat.effort == "max" else super().stall_limit(call)

    def login(self, call: Call) -> Login:
        done = self.query(call, "login", "status")
        if done.ok:
            return "yes"
        return "no" if "Not logged in" in done.stderr else "unknown"

    def read(self, call: Call, done: Finished) -> Reply:
        events = list(json_lines(done.stdout))
        items = [event["item"] for event in events if event.get("type") == "item.completed"]
        said = [item["text"] for item in items if item["type"] == "agent_message"]
        end = next((event for event in events if event.get("type") in ("turn.completed", "turn.failed")), {})
        if end.get("type") != "turn.completed":
            return failed(done, Reply("\n\n".join(said)), end.get("error", {}).get("message", ""))
        usage = end.get("usage", {})
        return Reply(
            said[-1] if said else "", input_tokens=usage.get("input_tokens"), output_tokens=usage.get("output_tokens")
        )


def _installation(program: str) -> str:
    """What the sandbox must show for codex to start itself there. Behind a wrapper, that may be anywhere."""
    real = Path(program).resolve()
    if real.name == "codex.js" and "node_modules" in real.parts:
        return str(Path(*real.parts[: real.parts.index("node_modules") + 1]))
    with real.open("rb") as file:
        is_native = real.name.startswith("codex") and file.read(2) != b"#!"
    return str(real) if is_native else ":root"


def _credential_store(call: Call) -> object:
    """The one setting of the user's that we keep: without it, a login in the keyring is not found."""
    home = Path(call.env.get("CODEX_HOME") or Path(call.env.get("HOME", ""), ".codex"))
    try:
        return tomllib.loads((home / "config.toml").read_text("utf-8-sig")).get(_CREDENTIAL_STORE)
    except (OSError, ValueError):
        return None


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
