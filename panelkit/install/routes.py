"""The three ways by which git can reach a shim. Each hook takes one, so that nothing is reviewed twice."""

import contextlib
import os
import re
import shlex
import shutil
from pathlib import Path

import msgspec

from panelkit.git import hooks as git
from panelkit.git.repo import Repo
from panelkit.install.hooks_folder import HooksFolder, is_husky
from panelkit.install.package_data import shipped
from panelkit.install.shims import ShimSettings, is_executable, script_text, write_script, write_shim

# Not under panel/: clearing the store must not switch the gate off.
OWN_FOLDER = "panel-hooks"
SHELL = re.compile(r"#!.*\b(ba|da|k|z)?sh\b")

# What may come before our line: blank lines, comments, shell options and the first line of husky 8.
PREAMBLE = re.compile(r"$|#|set [-+][\w +-]+$|\. .*/husky\.sh\W*$")
NEW_SCRIPT = "#!/bin/sh\n"


def _delete(*files: Path, up_to: Path) -> bool:
    """Delete files and the folders that this empties, and say whether there were any."""
    found = [file for file in files if file.exists()]
    for file in found:
        file.unlink()
    for folder in files[0].relative_to(up_to).parents[:-1]:
        with contextlib.suppress(OSError):
            (up_to / folder).rmdir()
    return bool(found)


class FileRoute:
    """The shim is the hook file. We write only inside the git directory: any other folder is tracked or shared."""

    def __init__(self, repo: Repo, hook: str, folder: Path) -> None:
        self.hook, self.folder, self.git_dir = hook, HooksFolder(folder), repo.common_dir.resolve()
        self.own_folders = [
            HooksFolder(path) for path in {folder, (self.git_dir / "hooks").resolve()} if self._is_own(path)
        ]

    @property
    def shim(self) -> Path:
        return self.folder.slot(self.hook)

    def obstacle(self, moving: tuple[str, ...]) -> str | None:
        """Why the shim cannot go here, given the hooks that are replaced along with this one."""
        if is_husky(self.folder.path):
            return f"husky writes {self.folder.path} anew at every install"
        if not self._is_own(self.folder.path):
            return f"git takes hooks from {self.folder.path}, which may be tracked or serve other repositories"
        if links := [name for name in self.folder.links_to(self.hook) if name not in moving]:
            return f"{links[0]} is a link to this hook, and would run the panel too"
        return None

    def shims(self) -> list[Path]:
        """Every copy, whether git reaches it or not."""
        return [shim for folder in self.own_folders for shim in folder.shims(self.hook)]

    def is_connected(self) -> bool:
        return True

    def place(self, settings: ShimSettings) -> None:
        self.folder.place(self.hook, settings)

    def remove(self) -> bool:
        removed = [folder.remove(self.hook) for folder in self.own_folders]
        return any(removed)

    def _is_own(self, folder: Path) -> bool:
        return self.git_dir in folder.parents


class ConfigRoute:
    """Git 2.54+ runs the shim from `hook.*` settings, whoever owns the hooks folder."""

    def __init__(self, repo: Repo, hook: str) -> None:
        self.repo, self.hook, self.name = repo, hook, f"git-panel-{hook}"
        self.shim = repo.common_dir / OWN_FOLDER / "config" / hook

    def is_connected(self) -> bool:
        return git.runs_config_hook(self.repo, self.name, self.hook)

    def place(self, settings: ShimSettings) -> None:
        write_shim(self.shim, self.hook, settings)
        command = f'"$(git rev-parse --git-common-dir)/{OWN_FOLDER}/config/{self.hook}"'
        git.add_config_hook(self.repo, self.name, self.hook, command)

    def remove(self) -> bool:
        git.remove_config_hook(self.repo, self.name)
        return _delete(self.shim, up_to=self.repo.common_dir)


class LineRoute:
    """A line in the user's own hook calls the shim. It can be committed: without the shim it does nothing."""

    def __init__(self, repo: Repo, hook: str, folder: Path) -> None:
        self.repo, self.hook, self.folder = repo, hook, folder
        self.shim = repo.common_dir / OWN_FOLDER / hook
        self.script = folder.parent / hook if is_husky(folder) else HooksFolder(folder).slot(hook)
        self.line = f'panel="$(git rev-parse --git-common-dir)/{OWN_FOLDER}/{hook}"; [ ! -f "$panel" ] || . "$panel.sh"'
        self.edits = ScriptEdits(repo, self.line, self.shim.with_suffix(".edits"))

    def is_connected(self) -> bool:
        return self.missing_step() is None

    def missing_step(self) -> str | None:
        """What the user has yet to do. The line must come first: an earlier command could exit, or eat the refs."""
        text, script = script_text(self.script), shlex.quote(str(self.script))
        husky = is_husky(self.folder)
        if self._hooks_are_off():
            return "hooks are switched off: unset core.hooksPath, then run `git panel install`"
        if not self.script.exists():
            start = "with this line" if husky else "as an executable file with these lines:\n#!/bin/sh"
            return f"create {script} {start}{':' if husky else ''}\n{self.line}"
        if not self._is_shell(text):
            return f"{script} is no shell script: call it from one that starts with this line:\n{self.line}"
        if "\r\n" in text:
            return f"a shell cannot run CRLF line ends: save {script} with LF"
        if not self._starts_with_line(text):
            return f"make this the first command of {script}:\n{self.line}"
        if husky and not is_executable(self.folder / self.hook):
            return "husky is not set up in this work tree: run `npx husky`"
        return None if husky or is_executable(self.script) else f"chmod +x {script}"

    def can_add_line(self) -> bool:
        """Whether the line is missing, and the script is one that we can safely edit or create."""
        if self._hooks_are_off():
            return False
        if not os.path.lexists(self.script):
            return True
        if not self.script.is_file() or self._serves_other_hooks():
            return False
        text = script_text(self.script)
        return self._is_shell(text) and "\r\n" not in text and not self._starts_with_line(text)

    def _hooks_are_off(self) -> bool:
        return self.folder.exists() and not self.folder.is_dir()

    def _is_shell(self, text: str) -> bool:
        if is_husky(self.folder):  # it runs every script with sh
            return True
        return bool(SHELL.match(text)) or not (text.startswith("#!") or "\0" in text)

    def _starts_with_line(self, text: str) -> bool:
        for row in text.split("\n"):
            if not PREAMBLE.match(row.strip()):
                return row.strip() == self.line
        return False

    def _serves_other_hooks(self) -> bool:
        """Whether hooks of several names are links to one script, which would then run our line for all of them."""
        target = self.script.resolve()
        names = [path for path in self.script.parent.iterdir() if path.name in git.HOOK_NAMES]
        return any(path != self.script and path.resolve() == target for path in names)

    def place(self, settings: ShimSettings) -> None:
        write_script(self.shim.with_suffix(".sh"), shipped("hooks/sourced.sh").read_text("utf-8"))
        write_shim(self.shim, self.hook, settings)

    def remove(self) -> bool:
        return _delete(self.shim, self.shim.with_suffix(".sh"), up_to=self.repo.common_dir)


class Routes:
    """All three for one hook."""

    def __init__(self, repo: Repo, hook: str, folder: Path) -> None:
        self.hook = hook
        self.file, self.config, self.line = (
            FileRoute(repo, hook, folder),
            ConfigRoute(repo, hook),
            LineRoute(repo, hook, folder),
        )
        self.all = (self.file, self.config, self.line)

    def remove(self) -> bool:
        self.line.edits.undo()
        removed = [route.remove() for route in self.all]
        return any(removed)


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
