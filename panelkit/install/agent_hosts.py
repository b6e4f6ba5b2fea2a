"""Where Claude Code and Codex look for skills and hooks, placing ours there, and whether they will fire."""

import hashlib
import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from panelkit.install.agent_guard import SUSPECT
from panelkit.model.errors import UsageError
from panelkit.model.texts import read_text
from panelkit.model.words import listed

SKILL = "skills/git-panel/SKILL.md"
STAMP = "<!-- Written by `git panel agents install`, which leaves an edited copy alone. {digest} -->\n"
STAMP_LINE = re.compile(r"^<!-- Written by `git panel agents install`.* (\w+) -->\n?", re.MULTILINE)


class Host(NamedTuple):
    folder: str
    folder_variable: str  # moves the user's own folder
    hooks_file: str
    skills_folder: str | None = None  # where that is not `folder`


HOSTS = {
    "claude": Host(".claude", "CLAUDE_CONFIG_DIR", "settings.json"),
    "codex": Host(".codex", "CODEX_HOME", "hooks.json", skills_folder=".agents"),
}


class Places(NamedTuple):
    top: Path  # the project's root, or the user's home
    hooks: Path
    skill: Path


class PlannedWrite(NamedTuple):
    path: Path
    text: str | None  # None removes the file


class AgentStatus(Struct):
    """One file that has our hooks. `notes` say why they would not all fire; the push is gated in any case."""

    host: str
    file: str | None
    notes: list[str]


def places(name: str, root: Path | None) -> Places:
    """In a project, or with None in the user's own settings."""
    host, top = HOSTS[name], root or Path.home()
    folder = top / host.folder
    if root is None and os.environ.get(host.folder_variable):
        folder = Path(os.environ[host.folder_variable])
    skills_folder = top / host.skills_folder if host.skills_folder else folder
    return Places(top, folder / host.hooks_file, skills_folder / SKILL)


def project_has_hook(root: Path, name: str) -> bool:
    try:
        return HookSettings(places(name, root).hooks).has_ours()
    except UsageError:  # the host cannot have read it either
        return False


def agent_statuses(root: Path) -> Iterator[AgentStatus]:
    for name in HOSTS:
        found = list(filter(None, [_agent_status(name, root), _agent_status(name, None)]))
        yield from found
        if not found and shutil.which(name):
            yield AgentStatus(name, None, [f"it has no hooks of ours; `git panel agents install {name}` adds them"])


def _agent_status(name: str, root: Path | None) -> AgentStatus | None:
    path = places(name, root).hooks
    status = AgentStatus(name, str(path), [])
    try:
        settings = HookSettings(path)
    except UsageError as error:
        return AgentStatus(name, str(path), [error.message])
    missing = [event for event in EVENTS if not settings.has_ours(event)]
    if missing == list(EVENTS):
        return None
    if missing:
        install = f"git panel agents install {name}" + ("" if root else " --user")
        status.notes.append(f"{path} lacks our {listed(missing)} hook; run `{install}`")
    if settings.values.get("disableAllHooks"):
        status.notes.append(f"{path} sets `disableAllHooks`, so ours do not fire; take it out")
    if not shutil.which("git-panel"):
        status.notes.append("git-panel is not on your PATH, and the hooks do nothing until it is")
    if name == "codex" and not _codex_approvals().issuperset(filter(None, map(settings.approval_key, EVENTS))):
        status.notes.append(f"it skips the hooks in {path} until you approve them: start it, and open /hooks")
    return status


def _codex_approvals() -> set[str]:
    with suppress(UsageError, tomllib.TOMLDecodeError):
        config = tomllib.loads(read_text(places("codex", None).hooks.with_name("config.toml")))
        return set(config.get("hooks", {}).get("state", {}))
    return set()


def edits_to_install(name: str, where: Places) -> list[PlannedWrite]:
    edits = []
    if _skill_is_ours(where.skill) or not where.skill.exists():
        skill = _stamped_skill()
        if not where.skill.exists() or read_text(where.skill) != skill:
            edits.append(PlannedWrite(where.skill, skill))
    settings = HookSettings(where.hooks)
    if settings.add_ours(name):
        edits.append(PlannedWrite(where.hooks, settings.as_text()))
    return edits


def edits_to_uninstall(where: Places) -> list[PlannedWrite]:
    edits = [PlannedWrite(where.skill, None)] if _skill_is_ours(where.skill) else []
    settings = HookSettings(where.hooks)
    if settings.remove_ours():
        can_go = not settings.values and not where.hooks.is_symlink()
        edits.append(PlannedWrite(where.hooks, None if can_go else settings.as_text()))
    return edits


def has_edited_skill(where: Places) -> bool:
    return where.skill.exists() and not _skill_is_ours(where.skill)


def require_inside(root: Path, edit: PlannedWrite) -> None:
    """A link in a project that somebody else wrote must not lead us to other files."""
    if not edit.path.resolve().is_relative_to(root):
        hint = "Replace the link, or use --user for your own settings."
        raise UsageError(f"{edit.path} leads out of the project through a link, so nothing was changed", hint)


def apply(edit: PlannedWrite, top: Path) -> None:
    if edit.text is None:
        edit.path.unlink(missing_ok=True)
        with suppress(OSError):  # a folder that holds more stays
            for folder in edit.path.parents:
                if top not in folder.parents:
                    break
                folder.rmdir()
        return
    target = edit.path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{target.name}.{os.getpid()}.tmp")
    try:
        draft.touch(target.stat().st_mode if target.exists() else 0o666)  # settings may hold keys
        draft.write_bytes(edit.text.encode())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _stamped_skill() -> str:
    text = (files("panelkit.install") / "agent_skill.md").read_text("utf-8")
    return text + STAMP.format(digest=_digest(text))


def _skill_is_ours(path: Path) -> bool:
    """Whether some release wrote it, and nobody has edited it."""
    if not path.exists():
        return False
    text = read_text(path)
    stamp = STAMP_LINE.search(text)
    return stamp is not None and stamp[1] == _digest(STAMP_LINE.sub("", text))


def _digest(text: str) -> str:
    return hashlib.sha256("".join(text.split()).encode()).hexdigest()[:8]


# Our entries in a host's JSON file of hooks. Claude Code and Codex share its format.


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
