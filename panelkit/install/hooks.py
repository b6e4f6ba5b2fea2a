"""Installing and removing the hooks, and whether each will really fire.

Both changes can be repeated, and end in the same state from any start.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from panelkit.git import lfs
from panelkit.git.repo import Repo
from panelkit.install import shims
from panelkit.install.routes import ConfigRoute, LineRoute, Route, Routes
from panelkit.install.shims import ShimSettings, can_start, framework_at, is_husky, is_lefthook, read_shim, script_text
from panelkit.model.errors import PanelError, UsageError

SERVER_HOOK = "pre-receive"
BACKGROUND_HOOK = "post-commit"
CLIENT_HOOKS = ("pre-push", "pre-merge-commit", "pre-commit", BACKGROUND_HOOK)
FRAMEWORK_IDS = {"pre-push": "panel-push", "pre-merge-commit": "panel-merge", "pre-commit": "panel-merge|panel-commit"}
FRAMEWORK_CONFIGS = (".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml")
# What `git lfs update --manual` tells people to add to the hook that it found.
LFS_BEFORE_REVIEW = re.compile(r"^git[ -]lfs pre-push .*^run_panel ", re.M | re.S)

LEFTHOOK_WARNING = (
    "lefthook sets these hooks aside whenever it installs its own: put `no_auto_install: true` in lefthook-local.yml, "
    "and run `git panel install` after each `lefthook install` (`npm install` runs it too). Git 2.54 ends the need."
)
JJ_WARNING = (
    "jj runs no git hooks, so `jj git push` is not reviewed. Push with `git push origin BOOKMARK`, or add `jj push`:\n"
    """jj config set --repo aliases.push '["util", "exec", "--", "git", "push"]'"""
)
BARE_CLONE_WARNING = "this gates only what is pushed here: after a `git worktree add`, run `git panel install` again"


class HookStatus(Struct, kw_only=True):
    """How git reaches a hook, or why it does not. `warning` names a way in which it could stop firing."""

    name: str
    fires: bool
    detail: str
    remedy: str | None = None
    warning: str | None = None


class Hooks:
    """All that this kind of repository can have. Each call looks at the files anew."""

    def __init__(self, repo: Repo) -> None:
        if repo.root is None and repo.text("rev-parse", "--is-bare-repository") != "true":
            raise UsageError("this is the git directory of a work tree", "Run the command in the work tree.")
        self._repo = repo
        has_folder_per_work_tree = not (repo.config("core.hooksPath") or "/").startswith(("/", "~"))
        if repo.root:
            names = [*CLIENT_HOOKS]
        elif _serves_work_trees(repo) and not has_folder_per_work_tree:
            names = [*CLIENT_HOOKS, SERVER_HOOK]  # it may be a server too, with a checkout to deploy from
        else:
            names = [SERVER_HOOK]
        self._is_only_server = names == [SERVER_HOOK]
        self._folder = _hooks_folder(repo)
        self._routes = [Routes(repo, hook, self._folder) for hook in names]

    def _wanted(self, options: str) -> set[str]:
        return {routes.hook for routes in self._routes if routes.hook != BACKGROUND_HOOK or "--background" in options}

    def options(self) -> str:
        """The flags that `install` was last given."""
        for routes in self._routes:
            for path in routes.shim_paths():
                if shim := read_shim(path):
                    return shim.options
        return ""

    def install(self, options: str = "", *, edit_hooks: bool = False) -> None:
        """With `edit_hooks`, our line is added to the hook scripts whose place we cannot take."""
        if options and self._is_only_server:
            raise UsageError("nobody commits in a bare repository", f"Run `git panel install` without {options}.")
        settings, wanted = ShimSettings(program=shims.own_program(), options=options), self._wanted(options)
        with self._locked():
            for routes in self._routes:
                if routes.hook not in wanted:
                    routes.remove()
                    continue
                if edit_hooks and routes.file.obstacle(wanted) and routes.line.can_add_line():
                    routes.line.add_line()
                routes.place(settings, wanted)

    def uninstall(self) -> list[str]:
        """Returns the names of the hooks that were there."""
        with self._locked():
            removed = [routes.hook for routes in self._routes if routes.has_shim()]
            for routes in self._routes:
                routes.remove()
        if "pre-push" in removed and lfs.is_used(self._repo):
            lfs.add_hooks(self._repo)  # ours did the uploading, and the next push must not go without
        return removed

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """One at a time: a second install could otherwise take the first one's shim for the user's hook."""
        lock = os.open(self._repo.common_dir, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        except OSError as error:
            raise PanelError(f"cannot change the hooks: {error}", "Make that path writable, then try again.") from error
        finally:
            os.close(lock)

    def scripts_lacking_line(self) -> Iterator[Path]:
        """Those that `edit_hooks` would have to edit or create before their hooks fire."""
        for routes in self._routes:
            if routes.line.shim.exists() and routes.line.can_add_line():
                yield routes.line.script

    def edited_scripts(self) -> Iterator[Path]:
        """Those that hold a line which `edit_hooks` added."""
        for routes in self._routes:
            yield from routes.line.edited_scripts()

    def scripts_set_aside(self) -> list[Path]:
        """Scripts of the user's that were a hook, or a part of one, and no longer run."""
        return sorted(self._repo.common_dir.glob("*.before-panel/*.replaced-*"))

    # The pre-commit framework shows its hooks one ref of a push, and runs none for commits that it takes to be on
    # the remote. But it first runs `pre-push.legacy`, with every ref. So our ids have a shim there review the push.

    def require_own_push_hook(self, arguments: str, last_run: Path) -> None:
        """End the push unless our shim has judged it, with the id's `args`. The file is written whenever that runs."""
        routes = Routes(self._repo, "pre-push", self._folder)
        found = _working_shim(routes)
        placed_at = max(map(_changed_at, [self._folder / "pre-push", *routes.shim_paths()]))
        has_judged = found and found.arguments == arguments and _changed_at(last_run) >= placed_at
        self._place_for_framework(routes, arguments)
        if has_judged:
            return
        hint = "Run `git panel install`, whose hook sees them all, then push again."
        if _working_shim(routes):
            hint = "Push again: our own hook, which sees them all, is in place. If this repeats, upgrade the framework."
        raise UsageError("push stopped, as the pre-commit framework shows its hooks only one of the pushed refs", hint)

    def prepare_for_framework(self) -> None:
        """Spare the first push that stop, unless the id may have `args`, which only its own call tells."""
        if not self._framework_calling("pre-push"):
            return
        routes = Routes(self._repo, "pre-push", self._folder)
        if found := _working_shim(routes):
            self._place_for_framework(routes, found.arguments)  # a new `rev` has a new program
        elif not re.search("--board|--seat", self._framework_config()):
            self._place_for_framework(routes, "")

    def _place_for_framework(self, routes: Routes, arguments: str) -> None:
        with self._locked():
            found = _working_shim(routes)
            settings = ShimSettings(shims.own_program(), self.options(), framework="yes", arguments=arguments)
            if found and not found.framework:  # `install` placed it, and its choices stand
                settings = replace(found, arguments=arguments)
            if not found or found != replace(settings, kept=found.kept):
                routes.place(settings, {"pre-push"})

    def _framework_calling(self, hook: str) -> str | None:
        """The framework's name, if it owns this hook and its configuration lists our id for it."""
        framework = framework_at(self._folder / hook)
        if not framework or hook not in FRAMEWORK_IDS:
            return None
        entry = rf"""^[^#\n]*\bid["']?\s*[:=]\s*["']?({FRAMEWORK_IDS[hook]})\b"""
        return framework if re.search(entry, self._framework_config(), re.M) else None

    def _framework_config(self) -> str:
        return "\n".join(script_text(self._repo.cwd / name) for name in FRAMEWORK_CONFIGS)

    def statuses(self) -> list[HookStatus]:
        options = self.options()
        wanted, statuses = self._wanted(options), []
        for routes in self._routes:
            is_optional = routes.hook == SERVER_HOOK and not self._is_only_server
            if routes.hook in wanted and (routes.has_shim() or not is_optional):
                statuses.append(self._status(routes, wanted, repair=f"git panel install {options}".strip()))
        first = statuses[0]
        if self._is_only_server and _serves_work_trees(self._repo):
            detail = "core.hooksPath is relative, so each work tree has hooks of its own"
            remedy = "run this command in a work tree"
            statuses.append(HookStatus(name="pre-push", fires=False, detail=detail, remedy=remedy))
        elif self._is_only_server and self._repo.remotes:
            first.warning = first.warning or BARE_CLONE_WARNING
        elif (self._repo.cwd / ".jj").is_dir():
            first.warning = f"{first.warning or ''}\n{JJ_WARNING}".strip()
        return statuses

    def _status(self, routes: Routes, wanted: set[str], repair: str) -> HookStatus:
        hook, reached = routes.hook, routes.reached()
        if not reached:
            lacks_place = hook == "pre-push" and routes.file.obstacle(wanted)  # for the shim that the id needs
            if not lacks_place and (framework := self._framework_calling(hook)):
                return HookStatus(name=hook, fires=True, detail=f"run by {framework}")
            detail, remedy = _why_not(routes, wanted, repair)
            return HookStatus(name=hook, fires=False, detail=detail, remedy=remedy or repair)
        route, shim = reached
        if fault := _fault(route.shim, shim):
            return HookStatus(name=hook, fires=False, detail=fault, remedy=repair)
        detail, warning = _describe(route)
        if hook == "pre-commit":
            detail += ", for every commit" if "--on-commit" in shim.options else ", for merges only"
        if hook == "pre-push" and lfs.is_used(self._repo):
            detail += ", with Git LFS"
        if not can_start(Path(shim.program)):
            warning = f"{shim.program} has gone, so the hooks use the git-panel on PATH; `{repair}` records it"
        return HookStatus(name=hook, fires=True, detail=detail, warning=warning)


def _serves_work_trees(repo: Repo) -> bool:
    """Whether a bare repository has linked work trees, or is laid out for them, with a `.git` that leads to it."""
    if any(repo.common_dir.glob("worktrees/*/gitdir")):
        return True
    entry = repo.common_dir.parent / ".git"
    if entry.is_file():
        target = entry.read_text(errors="replace").removeprefix("gitdir:").strip()
        return (entry.parent / target).resolve() == repo.common_dir.resolve()
    return repo.common_dir.name == ".git"


def _hooks_folder(repo: Repo) -> Path:
    """The folder whose hooks git runs in this work tree, with `core.hooksPath` and symlinks followed."""
    setting = repo.maybe("config", "--type=path", f"--default={repo.common_dir}/hooks", "--get", "core.hooksPath")
    return Path(os.path.realpath(repo.cwd / (setting or os.devnull)))


def _changed_at(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0


def _working_shim(routes: Routes) -> ShimSettings | None:
    if reached := routes.reached():
        route, shim = reached
        if not _fault(route.shim, shim):
            return shim
    return None


def _fault(path: Path, shim: ShimSettings) -> str | None:
    if not shims.is_executable(path):
        return f"{path} is not executable"
    if LFS_BEFORE_REVIEW.search(script_text(path)):
        return "a Git LFS line in it takes the pushed refs before the review; the hook uploads LFS files without it"
    if can_start(Path(shim.program)):
        return None
    on_path = shutil.which("git-panel")
    if on_path and can_start(Path(on_path)) and shims.looks_on_path(path):
        return None
    return f"its program has gone: {shim.program}"


def _describe(route: Route) -> tuple[str, str | None]:
    """How git reaches the shim, and what could end that."""
    if isinstance(route, ConfigRoute):
        return "in git's config", "a git older than 2.54, such as an IDE's own, ignores hooks in git's config"
    if isinstance(route, LineRoute):
        warning = "husky runs no hooks in a new work tree until `npx husky` has run there"
        return f"called by {route.script}", warning if is_husky(route.folder) else None
    order = []
    if kept := route.folder.kept(route.hook):
        order.append("after lefthook" if is_lefthook(kept) else f"after the earlier hook, now at {kept}")
    if framework := framework_at(route.folder.path / route.hook):
        order.append(f"before {framework}")
    return ", ".join(order) or "installed", LEFTHOOK_WARNING if route.folder.has_lefthook() else None


def _why_not(routes: Routes, wanted: set[str], repair: str) -> tuple[str, str | None]:
    """The cause, and its remedy where that is more than installing again."""
    obstacle = routes.file.obstacle(wanted)
    if routes.config.shim.exists() and not routes.config.is_offered():
        return "it is in git's config, which this git is too old to run", None
    if routes.config.shim.exists() and routes.config.is_set():
        return "git's config switches it off", "unset its `enabled` key: see `git config --get-regexp ^hook`"
    if obstacle and routes.line.shim.exists():
        if routes.line.can_add_line():
            return obstacle, f"run `{repair} --edit-hooks`, or {routes.line.missing_step()}"
        return obstacle, routes.line.missing_step()
    if not routes.file.shims():
        return "not installed", None
    if obstacle:
        return f"displaced: git now takes hooks from {routes.file.folder.path}", None
    if is_lefthook(routes.file.shim):
        return "displaced by lefthook", None
    return "displaced by another hook", None
