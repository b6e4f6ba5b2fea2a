"""The three routes by which git can reach a shim. Each hook takes one, so that nothing is reviewed twice."""

import contextlib
import os
import re
import shlex
from itertools import takewhile
from pathlib import Path

import msgspec

from panelkit.git.repo import Repo
from panelkit.install import shims
from panelkit.install.shims import (
    SHEBANG,
    HooksFolder,
    ShimSettings,
    is_executable,
    is_husky,
    read_shim,
    script_text,
    shipped,
)

CONFIG_HOOKS_SINCE = (2, 54)
HOOK_NAMES = frozenset(
    """
    applypatch-msg commit-msg fsmonitor-watchman post-applypatch post-checkout post-commit post-index-change post-merge
    post-receive post-rewrite post-update pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase
    pre-receive prepare-commit-msg proc-receive push-to-checkout reference-transaction sendemail-validate update
    """.split()
)
# Not under panel/: clearing the store must not switch the gate off.
OWN_FOLDER = "panel-hooks"
# After a hook from its config has failed, git still runs the hook file, and from there Git LFS would upload.
ENDING_A_BLOCKED_LFS_PUSH = (
    'panel() { [ -d "$(git rev-parse --git-common-dir)/lfs" ] || exec SHIM "$@"; '
    'SHIM "$@" || { kill $PPID; exit 1; }; }; panel'
)

# What may come before our line: blank lines, comments, shell options and the first line of husky 8.
PREAMBLE = re.compile(r"$|#|set [-+][\w +-]+$|\. .*/husky\.sh\W*$")


def git_version(repo: Repo) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", repo.text("version"))[:3]))


def _delete(repo: Repo, shim: Path) -> None:
    """Delete a shim in our own folder. Lines that somebody added to it are set aside."""
    if added := shims.added_lines(shim, shim.name):
        shims.write_script(HooksFolder(repo.common_dir / "hooks").place_aside(shim.name), added.around(""))
    shim.unlink(missing_ok=True)
    shim.with_suffix(".sh").unlink(missing_ok=True)
    for folder in shim.relative_to(repo.common_dir).parents[:-1]:
        with contextlib.suppress(OSError):
            (repo.common_dir / folder).rmdir()


class FileRoute:
    """The shim is the hook file. We write only inside the git directory: any other folder is tracked or shared."""

    def __init__(self, repo: Repo, hook: str, folder: Path) -> None:
        self.hook = hook
        self.folder = HooksFolder(folder)
        self.git_dir = repo.common_dir.resolve()
        paths = dict.fromkeys([folder, (self.git_dir / "hooks").resolve()])
        self.own_folders = [HooksFolder(path) for path in paths if self.git_dir in path.parents]

    @property
    def shim(self) -> Path:
        return self.folder.slot(self.hook)

    def obstacle(self, moving: set[str]) -> str | None:
        """Why the shim cannot go here, given the hooks that are replaced along with this one."""
        if is_husky(self.folder.path):
            return f"husky writes {self.folder.path} anew at every install"
        if self.git_dir not in self.folder.path.parents:
            return f"git takes hooks from {self.folder.path}, which may be tracked or serve other repositories"
        if links := self.folder.links_to(self.hook) - moving:
            return f"{min(links)} is a link to this hook, and would run the panel too"
        return None

    def shims(self) -> list[Path]:
        """Every copy, whether git reaches it or not."""
        found = []
        for folder in self.own_folders:
            found += folder.shims(self.hook)
        return found

    def is_connected(self) -> bool:
        return True

    def place(self, settings: ShimSettings, moving: set[str]) -> None:
        """Where core.hooksPath leads elsewhere, .git/hooks gets the shim too, as some tools point it back there."""
        for folder in self.own_folders:
            if not is_husky(folder.path) and folder.links_to(self.hook) <= moving:
                folder.place(self.hook, settings)

    def remove(self) -> None:
        for folder in self.own_folders:
            folder.remove(self.hook)


class ConfigRoute:
    """Git 2.54+ runs the shim from `hook.*` settings, whoever owns the hooks folder."""

    def __init__(self, repo: Repo, hook: str) -> None:
        self.repo, self.hook, self.name = repo, hook, f"git-panel-{hook}"
        self.shim = repo.common_dir / OWN_FOLDER / "config" / hook

    def is_offered(self) -> bool:
        return git_version(self.repo) >= CONFIG_HOOKS_SINCE

    def is_set(self) -> bool:
        return self.repo.maybe("config", "--local", f"hook.{self.name}.command") is not None

    def is_connected(self) -> bool:
        """Git's own answer. It lists a hook that is switched off with a label, which then is no match."""
        return self.is_offered() and self.name in self.repo.text("hook", "list", self.hook, ok=(0, 1)).split("\n")

    def place(self, settings: ShimSettings) -> None:
        shims.write_shim(self.shim, self.hook, settings)
        command = f'"$(git rev-parse --git-common-dir)/{OWN_FOLDER}/config/{self.hook}"'
        if self.hook == "pre-push":
            command = ENDING_A_BLOCKED_LFS_PUSH.replace("SHIM", command)
        for key, value in ("command", command), ("event", self.hook):
            self.repo.run("config", "--local", "--replace-all", f"hook.{self.name}.{key}", value)

    def remove(self) -> None:
        if self.is_set():
            self.repo.run("config", "--local", "--remove-section", f"hook.{self.name}")
        _delete(self.repo, self.shim)


class ScriptEdit(msgspec.Struct):
    """It is kept on record, so that `uninstall` leaves a line which somebody else added."""

    script: str  # inside a work tree, relative to the git directory, so that the clone can be moved
    created: bool


class LineRoute:
    """A line in the user's own hook calls the shim. It can be committed: without the shim it does nothing."""

    def __init__(self, repo: Repo, hook: str, folder: Path) -> None:
        self.repo, self.hook, self.folder = repo, hook, folder
        self.shim = repo.common_dir / OWN_FOLDER / hook
        self.script = folder.parent / hook if is_husky(folder) else HooksFolder(folder).slot(hook)
        self.line = f'panel="$(git rev-parse --git-common-dir)/{OWN_FOLDER}/{hook}"; [ ! -f "$panel" ] || . "$panel.sh"'
        self.record = self.shim.with_suffix(".edits")

    def is_connected(self) -> bool:
        return self.missing_step() is None

    def missing_step(self) -> str | None:
        """What the user has yet to do. The line must come first: an earlier command could exit, or eat the refs."""
        text, script = script_text(self.script), shlex.quote(str(self.script))
        husky = is_husky(self.folder)
        if self._hooks_are_off():
            return "hooks are switched off: unset core.hooksPath, then run `git panel install`"
        if not self.script.exists() and husky:
            return f"create {script} with this line:\n{self.line}"
        if not self.script.exists():
            return f"create {script} as an executable file with these lines:\n{SHEBANG}{self.line}"
        if not self._is_shell(text):
            return f"{script} is no shell script: call it from one that starts with this line:\n{self.line}"
        if "\r\n" in text:
            return f"a shell cannot run CRLF line ends: save {script} with LF"
        if not self._starts_with_line(text):
            return f"make this the first command of {script}:\n{self.line}"
        if not husky and not is_executable(self.script):
            return f"chmod +x {script}"
        runner = self.folder / self.hook
        if husky and not (is_executable(runner) and '/h"' in script_text(runner)):
            return "husky is not set up in this work tree: run `npx husky`"
        return None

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

    def add_line(self) -> None:
        """Make it the script's first command. A comment stays with the command that follows it."""
        edit = ScriptEdit(str(self.script), created=not self.script.exists())
        if self.repo.root and self.script.is_relative_to(self.repo.root):
            edit.script = os.path.relpath(self.script, self.repo.common_dir.resolve())
        self.record.parent.mkdir(exist_ok=True)
        self.record.write_bytes(msgspec.json.encode([*self._edits(), edit]))
        if edit.created:
            shims.write_script(self.script, SHEBANG)
        rows, position = self._other_rows(self.script), 0
        for number, row in enumerate(takewhile(PREAMBLE.match, map(str.strip, rows)), 1):
            if row.startswith(("#!", "set ", ". ")):
                position = number
        rows.insert(position, self.line)
        shims.rewrite_script(self.script, "\n".join(rows))

    def edited_scripts(self) -> dict[Path, bool]:
        """Those that still hold the line, each with whether we created it."""
        scripts: dict[Path, bool] = {}
        for edit in self._edits():
            path = Path(os.path.normpath(self.repo.common_dir.resolve() / edit.script))
            if self.line in script_text(path):
                scripts[path] = edit.created or scripts.get(path, False)
        return scripts

    def undo_edits(self) -> None:
        for script, created in self.edited_scripts().items():
            rest = "\n".join(self._other_rows(script))
            if created and rest == SHEBANG:
                script.unlink()
            else:
                shims.rewrite_script(script, rest)
        self.record.unlink(missing_ok=True)

    def _edits(self) -> list[ScriptEdit]:
        try:
            return msgspec.json.decode(self.record.read_bytes(), type=list[ScriptEdit])
        except (FileNotFoundError, msgspec.DecodeError):  # a line that stays behind does nothing
            return []

    def _other_rows(self, script: Path) -> list[str]:
        return [row for row in shims.read_script(script).split("\n") if row.strip() != self.line]

    def _hooks_are_off(self) -> bool:
        return self.folder.exists() and not self.folder.is_dir()

    def _is_shell(self, text: str) -> bool:
        return is_husky(self.folder) or shims.is_shell_script(text)  # husky runs every script with sh

    def _starts_with_line(self, text: str) -> bool:
        for row in text.split("\n"):
            if not PREAMBLE.match(row.strip()):
                return row.strip() == self.line
        return False

    def _serves_other_hooks(self) -> bool:
        """Whether hooks of several names are links to one script, which would then run our line for all of them."""
        others = HOOK_NAMES - {self.script.name}
        return any(os.path.realpath(self.script.with_name(name)) == os.path.realpath(self.script) for name in others)

    def place(self, settings: ShimSettings) -> None:
        shims.write_script(self.shim.with_suffix(".sh"), shipped("hooks/sourced.sh").read_text("utf-8"))
        shims.write_shim(self.shim, self.hook, settings)

    def remove(self) -> None:
        _delete(self.repo, self.shim)


Route = FileRoute | ConfigRoute | LineRoute


class Routes:
    """All three for one hook."""

    def __init__(self, repo: Repo, hook: str, folder: Path) -> None:
        self.hook = hook
        self.file = FileRoute(repo, hook, folder)
        self.config = ConfigRoute(repo, hook)
        self.line = LineRoute(repo, hook, folder)

    def shim_paths(self) -> list[Path]:
        return [self.config.shim, self.line.shim, *self.file.shims()]

    def has_shim(self) -> bool:
        return any(path.exists() for path in self.shim_paths())

    def reached(self) -> tuple[Route, ShimSettings] | None:
        """The route by which git gets to a shim, and that shim."""
        for route in (self.file, self.config, self.line):
            if (shim := read_shim(route.shim)) and route.is_connected():
                return route, shim
        return None

    def place(self, settings: ShimSettings, moving: set[str]) -> None:
        """Every git runs a hook file, so that comes first. The config serves where the file is not ours to hold."""
        file, config, line = self.file, self.config, self.line
        obstacle = file.obstacle(moving)
        if (obstacle or file.folder.has_lefthook()) and not line.is_connected() and config.is_offered():
            config.place(settings)
            file.remove()
            line.remove()
            return
        file.place(settings, moving)
        config.remove()
        if not obstacle and line.line in script_text(file.folder.keep / self.hook):
            line.remove()  # the earlier hook would start a second review
        elif obstacle or line.shim.exists():  # it stays for when core.hooksPath leads to that line again
            line.place(settings)

    def remove(self) -> None:
        self.line.undo_edits()
        for route in (self.file, self.config, self.line):
            route.remove()
