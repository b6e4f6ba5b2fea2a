"""Where Claude Code and Codex look for skills and hooks, placing ours there, and whether they will fire."""

import hashlib
import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from panelkit.install.agent_guard import SUSPECT
from panelkit.install.shims import write_file
from panelkit.model.errors import UsageError
from panelkit.model.texts import read_text
from panelkit.model.words import listed

# For each: the variable that moves the user's own folder, and the file of hooks. Both files have one format.
HOSTS = {"claude": ("CLAUDE_CONFIG_DIR", "settings.json"), "codex": ("CODEX_HOME", "hooks.json")}
STAMP = "<!-- Written by `git panel agents install`, which leaves an edited copy alone. {digest} -->\n"
STAMP_LINE = re.compile(r"^<!-- Written by `git panel agents install`.* (\w+) -->\n?", re.MULTILINE)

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
    scope: dict[str, str] = {}


EVENTS = {
    "UserPromptSubmit": Hook("user_prompt_submit", "on-prompt", 60),
    "PreToolUse": Hook("pre_tool_use", "on-command", 60, FILTERED, {"matcher": "Bash"}),
    "Stop": Hook("stop", "on-stop", 1800),
}

Edits = dict[Path, str | None]  # the new text of each file; None removes it


class AgentStatus(Struct):
    """One file that has our hooks. `notes` say why they would not all fire; the push is gated in any case."""

    host: str
    file: str | None
    notes: list[str]


class _GroupShape(Struct):
    hooks: list[dict[str, Any]] = []


class _FileShape(Struct):
    hooks: dict[str, list[_GroupShape]] = {}


class HookSettings:
    """The values in a file of hooks, which are written back with its indentation and line ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = read_text(path) if path.exists() else ""
        try:
            self.values: dict[str, Any] = json.loads(self._text.strip() or "{}")
            msgspec.convert(self.values, _FileShape)
        except (ValueError, msgspec.ValidationError, RecursionError) as error:
            hint = "Fix the file, then try again. Nothing was changed."
            raise UsageError(f"cannot read the hooks in {path}: {error}", hint) from None

    def as_text(self) -> str:
        indented = re.search(r"^[ \t]+(?=\S)", self._text, re.MULTILINE)
        text = json.dumps(self.values, indent=indented[0] if indented else 2, ensure_ascii=False) + "\n"
        if self._text and b"\r\n" in self._path.read_bytes():
            return text.replace("\n", "\r\n")
        return text

    def ours(self) -> dict[str, tuple[int, int]]:
        """The events that have a hook of ours, each with the positions of its group, and in that group."""
        found = {}
        for event in EVENTS:
            for group_number, group in enumerate(self.values.get("hooks", {}).get(event, [])):
                for number, hook in enumerate(group.get("hooks", [])):
                    if OUR_COMMAND.search(str(hook.get("command"))):
                        found[event] = group_number, number
        return found

    def missing(self) -> list[str]:
        return [event for event in EVENTS if event not in self.ours()]

    def add_ours(self, host: str) -> None:
        """Ours go last, as Codex keeps its approvals by position."""
        for event in self.missing():
            _, verb, timeout, command, scope = EVENTS[event]
            hook = {"type": "command", "command": command.format(verb=verb, host=host), "timeout": timeout}
            self.values.setdefault("hooks", {}).setdefault(event, []).append({**scope, "hooks": [hook]})

    def remove_ours(self) -> None:
        """What held nothing else goes too."""
        while found := self.ours():
            event, (group, number) = found.popitem()
            events = self.values["hooks"]
            del events[event][group]["hooks"][number]
            if not events[event][group]["hooks"]:
                del events[event][group]
            if not events[event]:
                del events[event]
            if not events:
                del self.values["hooks"]


class Host:
    """A host's files in the project at `root`, or with None among the user's own settings."""

    def __init__(self, name: str, root: Path | None) -> None:
        self.name, self._root, self._top = name, root, root or Path.home()
        variable, hooks_file = HOSTS[name]
        folder = self._top / f".{name}"
        if root is None and os.environ.get(variable):
            folder = Path(os.environ[variable])
        self.hooks = folder / hooks_file
        self.skill = (self._top / ".agents" if name == "codex" else folder) / "skills/git-panel/SKILL.md"

    def has_our_hooks(self) -> bool:
        with suppress(UsageError):  # the host cannot have read it either
            return bool(HookSettings(self.hooks).ours())
        return False

    def has_edited_skill(self) -> bool:
        """Whether there is one, other than as some release wrote it."""
        if not self.skill.exists():
            return False
        text = read_text(self.skill)
        stamp = STAMP_LINE.search(text)
        return stamp is None or stamp[1] != _digest(STAMP_LINE.sub("", text))

    def edits_to_install(self) -> Edits:
        edits: Edits = {}
        skill = Path(__file__).with_name("agent_skill.md").read_text("utf-8")
        skill += STAMP.format(digest=_digest(skill))
        if not self.skill.exists() or (read_text(self.skill) != skill and not self.has_edited_skill()):
            edits[self.skill] = skill
        settings = HookSettings(self.hooks)
        if settings.missing():
            settings.add_ours(self.name)
            edits[self.hooks] = settings.as_text()
        return self._checked(edits)

    def edits_to_uninstall(self) -> Edits:
        edits: Edits = {}
        if self.skill.exists() and not self.has_edited_skill():
            edits[self.skill] = None
        settings = HookSettings(self.hooks)
        if settings.ours():
            settings.remove_ours()
            edits[self.hooks] = settings.as_text() if settings.values or self.hooks.is_symlink() else None
        return self._checked(edits)

    def _checked(self, edits: Edits) -> Edits:
        """A link in a project that somebody else wrote must not lead us to other files."""
        for path in edits:
            if self._root and not path.resolve().is_relative_to(self._root):
                hint = "Replace the link, or use --user for your own settings."
                raise UsageError(f"{path} leads out of the project through a link, so nothing was changed", hint)
        return edits

    def apply(self, path: Path, text: str | None) -> None:
        if text is not None:
            write_file(path.resolve(), text.encode(errors="backslashreplace"))
            return
        path.unlink(missing_ok=True)
        with suppress(OSError):  # a folder that holds more stays
            for folder in path.parents:
                if self._top in folder.parents:
                    folder.rmdir()

    def status(self) -> AgentStatus | None:
        notes: list[str] = []
        try:
            settings = HookSettings(self.hooks)
        except UsageError as error:
            return AgentStatus(self.name, str(self.hooks), [error.message])
        if not settings.ours():
            return None
        if missing := settings.missing():
            install = f"git panel agents install {self.name}" + ("" if self._root else " --user")
            notes.append(f"{self.hooks} lacks our {listed(missing)} hook; run `{install}`")
        if not shutil.which("git-panel"):
            notes.append("git-panel is not on your PATH, and the hooks do nothing until it is")
        if self.name == "codex" and not self._is_approved(settings):
            notes.append(f"it skips the hooks in {self.hooks} until you approve them: start it, and open /hooks")
        return AgentStatus(self.name, str(self.hooks), notes)

    def _is_approved(self, settings: HookSettings) -> bool:
        approvals = {}
        with suppress(UsageError, tomllib.TOMLDecodeError):
            config = tomllib.loads(read_text(Host("codex", None).hooks.with_name("config.toml")))
            approvals = config.get("hooks", {}).get("state", {})
        for event, (group, number) in settings.ours().items():
            if f"{self.hooks}:{EVENTS[event].codex_name}:{group}:{number}" not in approvals:
                return False
        return True


def agent_statuses(root: Path) -> Iterator[AgentStatus]:
    for name in HOSTS:
        project, user = Host(name, root), Host(name, None)
        found = [status for host in (project, user) if (status := host.status())]
        if not found and shutil.which(name):
            yield AgentStatus(name, None, [f"it has no hooks of ours; `git panel agents install {name}` adds them"])
        for status in found:
            if path := _switch_that_is_off(project.hooks.with_name("settings.local.json"), project.hooks, user.hooks):
                status.notes.append(f"{path} sets `disableAllHooks`, so ours do not fire; take it out")
            yield status


def _switch_that_is_off(*files: Path) -> Path | None:
    """The first of Claude's files that has the key decides for the hooks of them all."""
    for path in files:
        with suppress(UsageError, KeyError):
            return path if HookSettings(path).values["disableAllHooks"] else None
    return None


def _digest(text: str) -> str:
    return hashlib.sha256("".join(text.split()).encode()).hexdigest()[:8]
