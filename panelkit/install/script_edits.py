"""Adding our line to a hook script that belongs to the user, and taking it out again."""

import os
import re
import shutil
from pathlib import Path

import msgspec

from panelkit.git.repo import Repo

# What may come before our line: blank lines, comments, shell options and the first line of husky 8.
PREAMBLE = re.compile(r"$|#|set [-+][\w +-]+$|\. .*/husky\.sh\W*$")
NEW_SCRIPT = "#!/bin/sh\n"


class ScriptEdit(msgspec.Struct):
    script: str  # inside a work tree, relative to the git directory, so that the clone can be moved
    created: bool


def with_line(text: str, line: str) -> str:
    """The script with the line as its first command. A comment stays with the command that follows it."""
    rows = without_line(text, line).split("\n")
    position = 0
    for number, row in enumerate(rows):
        row = row.strip()
        if not PREAMBLE.match(row):
            break
        if row.startswith(("#!", "set ", ". ")):
            position = number + 1
    rows.insert(position, line)
    return "\n".join(rows)


def without_line(text: str, line: str) -> str:
    return "\n".join(row for row in text.split("\n") if row.strip() != line)


class ScriptEdits:
    """The edits for one hook. They are kept on record, so that a line which somebody else added stays."""

    def __init__(self, repo: Repo, line: str, record: Path) -> None:
        self.repo = repo
        self.line = line
        self.record = record

    def add(self, script: Path) -> None:
        created = not script.exists()
        inside = self.repo.root is not None and script.is_relative_to(self.repo.root)
        name = os.path.relpath(script, self.repo.common_dir.resolve()) if inside else str(script)
        self.record.parent.mkdir(exist_ok=True)
        self.record.write_bytes(msgspec.json.encode([*self._edits(), ScriptEdit(name, created)]))
        if created:
            script.parent.mkdir(parents=True, exist_ok=True)
            script.write_text(NEW_SCRIPT)
            script.chmod(0o755)
        _rewrite(script, with_line(_read(script), self.line))

    def scripts(self) -> list[Path]:
        """The edited scripts that still hold the line."""
        paths = dict.fromkeys(self._path(edit) for edit in self._edits())
        return [path for path in paths if path.is_file() and self.line in _read(path)]

    def undo(self) -> None:
        created = {self._path(edit) for edit in self._edits() if edit.created}
        for script in self.scripts():
            rest = without_line(_read(script), self.line)
            if script in created and rest == NEW_SCRIPT:
                script.unlink()
            else:
                _rewrite(script, rest)
        self.record.unlink(missing_ok=True)

    def _path(self, edit: ScriptEdit) -> Path:
        return Path(os.path.normpath(self.repo.common_dir.resolve() / edit.script))

    def _edits(self) -> list[ScriptEdit]:
        try:
            return msgspec.json.decode(self.record.read_bytes(), type=list[ScriptEdit])
        except (FileNotFoundError, msgspec.DecodeError):  # a line that stays behind does nothing
            return []


def _read(script: Path) -> str:
    return os.fsdecode(script.read_bytes())


def _rewrite(script: Path, text: str) -> None:
    """By rename, so that a full disk cannot cost the user's script. A symlink stays one."""
    target = script.resolve()
    draft = target.with_name(f".{target.name}.new")
    try:
        draft.write_bytes(os.fsencode(text))
        shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
