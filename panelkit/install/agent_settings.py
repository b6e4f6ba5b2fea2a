"""Our entries in a host's JSON file of hooks. Claude Code and Codex share its format."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from panelkit.install.agent_guard import SUSPECT
from panelkit.model.errors import UsageError
from panelkit.model.texts import read_text

# It does nothing without git-panel. It never exits 2, as an older release would: that sends the agent back.
COMMAND = "command -v git-panel >/dev/null 2>&1 && git-panel agents {verb} {host} || true"
# Before each command of the agent, so it starts no Python unless the command looks suspect.
FILTERED = (
    f"input=$(cat); printf %s \"$input\" | grep -Eiq '{SUSPECT}' && "
    'command -v git-panel >/dev/null 2>&1 && printf %s "$input" | git-panel agents {verb} {host} || true'
)
OUR_COMMAND = re.compile(r"git-panel['\"]? agents on-(?:prompt|command|stop)\b")


class Hook(NamedTuple):
    codex_name: str
    verb: str
    timeout: int  # seconds
    command: str = COMMAND
    tool: str = ""  # the only one that it is for


EVENTS = {
    "UserPromptSubmit": Hook("user_prompt_submit", "on-prompt", 60),
    "PreToolUse": Hook("pre_tool_use", "on-command", 60, FILTERED, tool="Bash"),
    "Stop": Hook("stop", "on-stop", 1800),
}

Group = dict[str, Any]


class _GroupShape(Struct):
    hooks: list[dict[str, Any]] = []


class _FileShape(Struct):
    hooks: dict[str, list[_GroupShape]] = {}


class HookSettings:
    """The file's values, which are written back with its indentation and line ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = read_text(path) if path.exists() else ""
        try:
            self.values: dict[str, Any] = json.loads(text.strip() or "{}")
            msgspec.convert(self.values, _FileShape)
        except (ValueError, msgspec.ValidationError, RecursionError) as error:
            hint = "Fix the file, then try again. Nothing was changed."
            raise UsageError(f"cannot read the hooks in {path}: {error}", hint) from None
        indented = re.search(r"^[ \t]+(?=\S)", text, re.MULTILINE)
        self._indent = indented[0] if indented else "  "
        self._line_end = "\r\n" if text and b"\r\n" in path.read_bytes() else "\n"

    def as_text(self) -> str:
        text = json.dumps(self.values, indent=self._indent, ensure_ascii=False) + "\n"
        return text.replace("\n", self._line_end)

    def has_ours(self, event: str = "Stop") -> bool:
        return self.approval_key(event) is not None

    def approval_key(self, event: str) -> str | None:
        """The name under which Codex keeps its user's approval of our hook, if the file has that hook."""
        for group_number, group in enumerate(self.values.get("hooks", {}).get(event, [])):
            for number, hook in enumerate(group.get("hooks", [])):
                if _is_ours(hook):
                    return f"{self.path}:{EVENTS[event].codex_name}:{group_number}:{number}"
        return None

    def add_ours(self, host: str) -> bool:
        """Returns whether any was missing. Ours go last, as Codex keeps its approvals by position."""
        missing = [event for event in EVENTS if not self.has_ours(event)]
        for event in missing:
            _, verb, timeout, command, tool = EVENTS[event]
            group: Group = {"matcher": tool} if tool else {}
            group["hooks"] = [{"type": "command", "command": command.format(verb=verb, host=host), "timeout": timeout}]
            self.values.setdefault("hooks", {}).setdefault(event, []).append(group)
        return bool(missing)

    def remove_ours(self) -> bool:
        """Returns whether there was any. What held nothing else goes too."""
        present = [event for event in EVENTS if self.has_ours(event)]
        for event in present:
            events = self.values["hooks"]
            events[event] = _without_ours(events[event])
            if not events[event]:
                del events[event]
        if present and not self.values["hooks"]:
            del self.values["hooks"]
        return bool(present)


def _is_ours(hook: dict[str, Any]) -> bool:
    return bool(OUR_COMMAND.search(str(hook.get("command"))))


def _without_ours(groups: list[Group]) -> list[Group]:
    kept = []
    for group in groups:
        hooks = group.get("hooks", [])
        others = [hook for hook in hooks if not _is_ours(hook)]
        if others == hooks:
            kept.append(group)
        elif others:
            kept.append({**group, "hooks": others})
    return kept
