"""Installing and removing the hooks. Both can be repeated, and end in the same state from any start.

Git can reach a shim by three routes. Each hook takes one, so that nothing is reviewed twice.
"""

import contextlib
import fcntl
import os
import re
import shlex
from collections.abc import Iterator
from itertools import compress, takewhile
from pathlib import Path

import msgspec

from panelkit.git import hooks as git
from panelkit.git import lfs
from panelkit.git.repo import Repo
from panelkit.install import shims
from panelkit.install.hooks_folder import HooksFolder, is_husky
from panelkit.install.package_data import shipped
from panelkit.install.shims import SHEBANG, ShimSettings, is_executable, read_shim, script_text
from panelkit.model.errors import PanelError, UsageError

SERVER_HOOK = "pre-receive"
BACKGROUND_HOOK = "post-commit"
CLIENT_HOOKS = ("pre-push", "pre-merge-commit", "pre-commit", BACKGROUND_HOOK)
# Not under panel/: clearing the store must not switch the gate off.
OWN_FOLDER = "panel-hooks"
# After a hook from its config has failed, git still runs the hook file, and from there Git LFS would upload.
ENDING_A_BLOCKED_LFS_PUSH = (
    'panel() { [ -d "$(git rev-parse --git-common-dir)/lfs" ] || exec SHIM "$@"; '
    'SHIM "$@" || { kill $PPID; exit 1; }; }; panel'
)

# What may come before our line: blank lines, comments, shell options and the first line of husky 8.
PREAMBLE = re.compile(r"$|#|set [-+][\w +-]+$|\. .*/husky\.sh\W*$")


def _delete(repo: Repo, shim: Path) -> bool:
    """Delete a shim in our own folder, and say whether it was there. Lines that somebody added to it are set aside."""
    was_there = shim.exists()
    if added := shims.added_lines(shim, shim.name):
        shims.write_script(HooksFolder(repo.common_dir / "hooks").place_aside(shim.name), added.around(""))
    shim.unlink(missing_ok=True)
    shim.with_suffix(".sh").unlink(missing_ok=True)
    for folder in shim.relative_to(repo.common_dir).parents[:-1]:
        with contextlib.suppress(OSError):
            (repo.common_dir / folder).rmdir()
    return was_there


class FileRoute:
    """The shim is the hook file. We write only inside the git directory: any other folder is tracked or shared."""

    def __init__(self, repo: Repo, hook: str, folder: Path) -> None:
        self.hook = hook
        self.folder = HooksFolder(folder)
        self.git_dir = repo.common_dir.resolve()
        paths = dict.fromkeys([folder, (self.git_dir / "hooks").resolve()])
        self.own_folders = [HooksFolder(path) for path in paths if self._is_own(path)]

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

    def place(self, settings: ShimSettings, moving: tuple[str, ...]) -> None:
        """Where core.hooksPath leads elsewhere, .git/hooks gets the shim too, as some tools point it back there."""
        for folder in self.own_folders:
            if not is_husky(folder.path) and set(folder.links_to(self.hook)) <= set(moving):
                folder.place(self.hook, settings)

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
        shims.write_shim(self.shim, self.hook, settings)
        command = f'"$(git rev-parse --git-common-dir)/{OWN_FOLDER}/config/{self.hook}"'
        if self.hook == "pre-push":
            command = ENDING_A_BLOCKED_LFS_PUSH.replace("SHIM", command)
        git.add_config_hook(self.repo, self.name, self.hook, command)

    def remove(self) -> bool:
        git.remove_config_hook(self.repo, self.name)
        return _delete(self.repo, self.shim)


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
        if not self.script.exists():
            how = "with this line:\n" if husky else f"as an executable file with these lines:\n{SHEBANG}"
            return f"create {script} {how}{self.line}"
        if not self._is_shell(text):
            return f"{script} is no shell script: call it from one that starts with this line:\n{self.line}"
        if "\r\n" in text:
            return f"a shell cannot run CRLF line ends: save {script} with LF"
        if not self._starts_with_line(text):
            return f"make this the first command of {script}:\n{self.line}"
        if not husky:
            return None if is_executable(self.script) else f"chmod +x {script}"
        is_set_up = is_executable(self.folder / self.hook) and '/h"' in script_text(self.folder / self.hook)
        return None if is_set_up else "husky is not set up in this work tree: run `npx husky`"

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
        target = self.script.resolve()
        names = [path for path in self.script.parent.iterdir() if path.name in git.HOOK_NAMES]
        return any(path != self.script and path.resolve() == target for path in names)

    def place(self, settings: ShimSettings) -> None:
        shims.write_script(self.shim.with_suffix(".sh"), shipped("hooks/sourced.sh").read_text("utf-8"))
        shims.write_shim(self.shim, self.hook, settings)

    def remove(self) -> bool:
        return _delete(self.repo, self.shim)


class Routes:
    """All three for one hook."""

    def __init__(self, repo: Repo, hook: str, folder: Path) -> None:
        self.hook = hook
        self.file = FileRoute(repo, hook, folder)
        self.config = ConfigRoute(repo, hook)
        self.line = LineRoute(repo, hook, folder)
        self.all = (self.file, self.config, self.line)

    def shim_paths(self) -> list[Path]:
        return [self.config.shim, self.line.shim, *self.file.shims()]

    def remove(self) -> bool:
        self.line.undo_edits()
        removed = [route.remove() for route in self.all]
        return any(removed)


def all_routes(repo: Repo) -> list[Routes]:
    """The routes of every hook that this kind of repository can have."""
    if repo.root is None and not git.is_bare(repo):
        raise UsageError("this is the git directory of a work tree", "Run the command in the work tree.")
    hooks: tuple[str, ...] = CLIENT_HOOKS if repo.root else (SERVER_HOOK,)
    if repo.root is None and git.serves_work_trees(repo) and not git.has_relative_hooks_path(repo):
        hooks = (*CLIENT_HOOKS, SERVER_HOOK)  # it may be a server too, with a checkout to deploy from
    folder = git.hooks_folder(repo)
    return [Routes(repo, hook, folder) for hook in hooks]


def has_client_hooks(routes: list[Routes]) -> bool:
    return any(each.hook in CLIENT_HOOKS for each in routes)


def wanted_hooks(routes: list[Routes], options: str) -> tuple[str, ...]:
    return tuple(each.hook for each in routes if each.hook != BACKGROUND_HOOK or "--background" in options)


def installed_options(routes: list[Routes]) -> str:
    """The flags that `install` was last given."""
    for each in routes:
        for path in each.shim_paths():
            if (shim := read_shim(path)) is not None:
                return shim.options
    return ""


def install_hooks(repo: Repo, *, on_commit: bool = False, background: bool = False, edit_hooks: bool = False) -> None:
    """With `edit_hooks`, our line is added to the hook scripts whose place we cannot take."""
    options = " ".join(compress(("--on-commit", "--background"), (on_commit, background)))
    settings = ShimSettings(program=shims.own_program(), options=options)
    with _changing_hooks(repo):
        routes = all_routes(repo)
        if options and not has_client_hooks(routes):
            raise UsageError("nobody commits in a bare repository", f"Run `git panel install` without {options}.")
        wanted = wanted_hooks(routes, options)
        for each in routes:
            if each.hook not in wanted:
                each.remove()
                continue
            if edit_hooks and each.file.obstacle(wanted) and each.line.can_add_line():
                each.line.add_line()
            _place(repo, each, wanted, settings)


def scripts_lacking_line(repo: Repo) -> list[Path]:
    """The scripts that `edit_hooks` would have to edit or create before their hooks fire."""
    return [each.line.script for each in all_routes(repo) if each.line.shim.exists() and each.line.can_add_line()]


def edited_scripts(repo: Repo) -> list[Path]:
    """The scripts that hold a line which `edit_hooks` added."""
    return [script for each in all_routes(repo) for script in each.line.edited_scripts()]


def scripts_set_aside(repo: Repo) -> list[Path]:
    """Scripts of the user's that were a hook, or a part of one, and no longer run."""
    return sorted(repo.common_dir.glob("*.before-panel/*.replaced-*"))


def uninstall_hooks(repo: Repo) -> list[str]:
    """Returns the names of the hooks that were there."""
    with _changing_hooks(repo):
        removed = [each.hook for each in all_routes(repo) if each.remove()]
    if "pre-push" in removed and lfs.is_used(repo):
        lfs.add_hooks(repo)  # ours did the uploading, and the next push must not go without
    return removed


def _place(repo: Repo, routes: Routes, wanted: tuple[str, ...], settings: ShimSettings) -> None:
    """Every git runs a hook file, so that comes first. The config serves where the file is not ours to hold."""
    file, config, line = routes.all
    obstacle = file.obstacle(wanted)
    if (obstacle or file.folder.has_lefthook()) and not line.is_connected() and git.has_config_hooks(repo):
        config.place(settings)
        file.remove()
        line.remove()
        return
    file.place(settings, wanted)
    config.remove()
    if not obstacle and line.line in script_text(file.folder.keep / routes.hook):
        line.remove()  # the earlier hook would start a second review
    elif obstacle or line.shim.exists():  # it stays for when core.hooksPath leads to that line again
        line.place(settings)


@contextlib.contextmanager
def _changing_hooks(repo: Repo) -> Iterator[None]:
    """One at a time: a second install could otherwise take the first one's shim for the user's hook."""
    lock = os.open(repo.common_dir, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    except OSError as error:
        raise PanelError(f"cannot change the hooks: {error}", "Make that path writable, then try again.") from error
    finally:
        os.close(lock)
