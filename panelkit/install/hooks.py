"""Installing and removing the hooks. Both can be repeated, and end in the same state from any start.

Git can reach a shim by three routes. Each hook takes one, so that nothing is reviewed twice.
"""

import contextlib
import fcntl
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import msgspec

from panelkit.git import hooks as git
from panelkit.git import lfs
from panelkit.git.repo import Repo
from panelkit.install.hooks_folder import HooksFolder, is_husky
from panelkit.install.package_data import shipped
from panelkit.install.shims import (
    SHEBANG,
    ShimSettings,
    added_lines,
    is_executable,
    is_shell_script,
    own_program,
    read_script,
    read_shim,
    rewrite_script,
    script_text,
    write_script,
    write_shim,
)
from panelkit.model.errors import PanelError, UsageError

SERVER_HOOK = "pre-receive"
BACKGROUND_HOOK = "post-commit"
CLIENT_HOOKS = ("pre-push", "pre-merge-commit", "pre-commit", BACKGROUND_HOOK)
# Not under panel/: clearing the store must not switch the gate off.
OWN_FOLDER = "panel-hooks"

# What may come before our line: blank lines, comments, shell options and the first line of husky 8.
PREAMBLE = re.compile(r"$|#|set [-+][\w +-]+$|\. .*/husky\.sh\W*$")


def _delete(repo: Repo, shim: Path) -> bool:
    """Delete a shim in our own folder, and say whether it was there. Lines that somebody added to it are set aside."""
    was_there = shim.exists()
    if added := added_lines(shim, shim.name):
        write_script(HooksFolder(repo.common_dir / "hooks").place_aside(shim.name), added.around(""))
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

    def place(self, settings: ShimSettings) -> None:
        self.folder.place(self.hook, settings)

    def place_in_reserve(self, settings: ShimSettings, moving: tuple[str, ...]) -> None:
        """Where core.hooksPath leads elsewhere, .git/hooks gets the shim too, as some tools point it back there."""
        for folder in self.own_folders:
            if folder.path != self.folder.path and set(folder.links_to(self.hook)) <= set(moving):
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
        write_shim(self.shim, self.hook, settings)
        command = f'"$(git rev-parse --git-common-dir)/{OWN_FOLDER}/config/{self.hook}"'
        git.add_config_hook(self.repo, self.name, self.hook, command)

    def remove(self) -> bool:
        git.remove_config_hook(self.repo, self.name)
        return _delete(self.repo, self.shim)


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
            how = "with this line:\n" if husky else f"as an executable file with these lines:\n{SHEBANG}"
            return f"create {script} {how}{self.line}"
        if not self._is_shell(text):
            return f"{script} is no shell script: call it from one that starts with this line:\n{self.line}"
        if "\r\n" in text:
            return f"a shell cannot run CRLF line ends: save {script} with LF"
        if not self._starts_with_line(text):
            return f"make this the first command of {script}:\n{self.line}"
        if husky and not (is_executable(self.folder / self.hook) and '/h"' in script_text(self.folder / self.hook)):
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
        return is_husky(self.folder) or is_shell_script(text)  # husky runs every script with sh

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
            write_script(script, SHEBANG)
        rewrite_script(script, with_line(read_script(script), self.line))

    def scripts(self) -> list[Path]:
        """The edited scripts that still hold the line."""
        paths = dict.fromkeys(self._path(edit) for edit in self._edits())
        return [path for path in paths if path.is_file() and self.line in read_script(path)]

    def undo(self) -> None:
        created = {self._path(edit) for edit in self._edits() if edit.created}
        for script in self.scripts():
            rest = without_line(read_script(script), self.line)
            if script in created and rest == SHEBANG:
                script.unlink()
            else:
                rewrite_script(script, rest)
        self.record.unlink(missing_ok=True)

    def _path(self, edit: ScriptEdit) -> Path:
        return Path(os.path.normpath(self.repo.common_dir.resolve() / edit.script))

    def _edits(self) -> list[ScriptEdit]:
        try:
            return msgspec.json.decode(self.record.read_bytes(), type=list[ScriptEdit])
        except (FileNotFoundError, msgspec.DecodeError):  # a line that stays behind does nothing
            return []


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
    options = " ".join(flag for flag, given in (("--on-commit", on_commit), ("--background", background)) if given)
    settings = ShimSettings(program=own_program(), options=options)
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
                each.line.edits.add(each.line.script)
            _place(repo, each, wanted, settings)


def scripts_lacking_line(repo: Repo) -> list[Path]:
    """The scripts that `edit_hooks` would have to edit or create before their hooks fire."""
    return [each.line.script for each in all_routes(repo) if each.line.shim.exists() and each.line.can_add_line()]


def edited_scripts(repo: Repo) -> list[Path]:
    """The scripts that hold a line which `edit_hooks` added."""
    scripts = []
    for each in all_routes(repo):
        scripts += each.line.edits.scripts()
    return scripts


def scripts_set_aside(repo: Repo) -> list[Path]:
    """Scripts of the user's that no longer run."""
    scripts = []
    for each in all_routes(repo):
        for folder in each.file.own_folders:
            scripts += folder.set_aside(each.hook)
    return scripts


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
    if obstacle:
        line.place(settings)
    else:
        file.place(settings)
        if line.line in script_text(file.folder.keep / routes.hook):
            line.remove()  # the earlier hook would start a second review
        elif line.shim.exists():
            line.place(settings)  # for when core.hooksPath leads to that line again
    file.place_in_reserve(settings, wanted)
    config.remove()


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
