"""Whether each hook will really fire. `install` reports nothing but this, and `doctor` the same."""

import re
import shutil
from pathlib import Path

from msgspec import Struct

from panelkit.git import hooks as git
from panelkit.git import lfs
from panelkit.git.repo import Repo
from panelkit.install import hooks
from panelkit.install.hooks import ConfigRoute, FileRoute, LineRoute, Routes
from panelkit.install.hooks_folder import framework_at, framework_calls_us, is_husky, is_lefthook
from panelkit.install.shims import ShimSettings, can_start, is_executable, looks_on_path, read_shim, script_text

LEFTHOOK_WARNING = (
    "lefthook sets these hooks aside whenever it installs its own: put `no_auto_install: true` in lefthook-local.yml, "
    "and run `git panel install` after each `lefthook install` (`npm install` runs it too). Git 2.54 ends the need."
)
JJ_WARNING = (
    "jj runs no git hooks, so `jj git push` is not reviewed. Push with `git push origin BOOKMARK`, or add `jj push`:\n"
    """jj config set --repo aliases.push '["util", "exec", "--", "git", "push"]'"""
)
BARE_CLONE_WARNING = "this gates only what is pushed here: after a `git worktree add`, run `git panel install` again"
# What `git lfs update --manual` tells people to add to the hook that it found.
LFS_BEFORE_REVIEW = re.compile(r"^git[ -]lfs pre-push .*^run_panel ", re.M | re.S)


Route = FileRoute | ConfigRoute | LineRoute


class HookStatus(Struct, kw_only=True):
    """How git reaches a hook, or why it does not. `warning` names a way in which it could stop firing."""

    name: str
    fires: bool
    detail: str
    remedy: str | None = None
    warning: str | None = None


def hook_statuses(repo: Repo) -> list[HookStatus]:
    routes = hooks.all_routes(repo)
    options = hooks.installed_options(routes)
    wanted = hooks.wanted_hooks(routes, options)
    repair = f"git panel install {options}".strip()
    statuses = []
    for each in routes:
        is_unused = (
            each.hook == hooks.SERVER_HOOK
            and hooks.has_client_hooks(routes)
            and not any(map(Path.exists, each.shim_paths()))
        )
        if each.hook in wanted and not is_unused:
            statuses.append(_status(repo, each, wanted, repair))
    if not hooks.has_client_hooks(routes):
        statuses += _work_trees_left_out(repo, statuses[0])
    elif repo.root and (repo.root / ".jj").is_dir():
        statuses[0].warning = "\n".join(filter(None, [statuses[0].warning, JJ_WARNING]))
    return statuses


def _work_trees_left_out(repo: Repo, server: HookStatus) -> list[HookStatus]:
    """What to say where a bare repository got the server's hook alone, and may be somebody's clone."""
    if git.serves_work_trees(repo):
        detail = "core.hooksPath is relative, so each work tree has hooks of its own"
        return [HookStatus(name="pre-push", fires=False, detail=detail, remedy="run this command in a work tree")]
    if repo.remotes:
        server.warning = server.warning or BARE_CLONE_WARNING
    return []


def _status(repo: Repo, routes: Routes, wanted: tuple[str, ...], repair: str) -> HookStatus:
    for route in routes.all:
        if (shim := read_shim(route.shim)) is not None and route.is_connected():
            return _status_of_shim(repo, route, shim, repair)
    framework = framework_at(routes.file.folder.path / routes.hook)
    if framework and repo.root and framework_calls_us(repo.root, routes.hook):
        status = HookStatus(name=routes.hook, fires=True, detail=f"run by {framework}")
        if routes.hook == "pre-push":
            status.warning = f"{framework} shows the panel only the first ref of a push; `{repair}` gates them all"
            if lfs.is_used(repo):
                status.warning += ", and uploads the Git LFS files of them all"
        return status
    detail, remedy = _why_not(repo, routes, wanted, repair)
    return HookStatus(name=routes.hook, fires=False, detail=detail, remedy=remedy or repair)


def _status_of_shim(repo: Repo, route: Route, shim: ShimSettings, repair: str) -> HookStatus:
    if fault := _fault(route.shim, shim):
        return HookStatus(name=route.hook, fires=False, detail=fault, remedy=repair)
    detail, warning = _describe(route)
    if route.hook == "pre-commit":
        detail += ", for every commit" if "--on-commit" in shim.options else ", for merges only"
    if route.hook == "pre-push" and lfs.is_used(repo):
        detail += ", with Git LFS"
    if not can_start(Path(shim.program)):
        warning = f"{shim.program} has gone, so the hooks use the git-panel on PATH; `{repair}` records it"
    return HookStatus(name=route.hook, fires=True, detail=detail, warning=warning)


def _fault(path: Path, shim: ShimSettings) -> str | None:
    if not is_executable(path):
        return f"{path} is not executable"
    if LFS_BEFORE_REVIEW.search(script_text(path)):
        return "a Git LFS line in it takes the pushed refs before the review; the hook uploads LFS files without it"
    if can_start(Path(shim.program)):
        return None
    on_path = shutil.which("git-panel")
    if on_path and can_start(Path(on_path)) and looks_on_path(path):
        return None
    return f"its program has gone: {shim.program}"


def _describe(route: Route) -> tuple[str, str | None]:
    if isinstance(route, ConfigRoute):
        return "in git's config", "a git older than 2.54, such as an IDE's own, ignores hooks in git's config"
    if isinstance(route, LineRoute):
        warning = "husky runs no hooks in a new work tree until `npx husky` has run there"
        return f"called by {route.script}", warning if is_husky(route.folder) else None
    kept, framework = route.folder.kept(route.hook), framework_at(route.folder.path / route.hook)
    order = []
    if kept:
        order.append("after lefthook" if is_lefthook(kept) else f"after the earlier hook, now at {kept}")
    if framework:
        order.append(f"before {framework}")
    return ", ".join(order) or "installed", LEFTHOOK_WARNING if route.folder.has_lefthook() else None


def _why_not(repo: Repo, routes: Routes, wanted: tuple[str, ...], repair: str) -> tuple[str, str | None]:
    """The cause, and its remedy where that is more than installing again."""
    obstacle = routes.file.obstacle(wanted)
    if routes.config.shim.exists() and not git.has_config_hooks(repo):
        return "it is in git's config, which this git is too old to run", None
    if routes.config.shim.exists() and git.has_config_hook(repo, routes.config.name):
        return "git's config switches it off", "unset its `enabled` key: see `git config --get-regexp ^hook`"
    if obstacle and routes.line.shim.exists():
        step = routes.line.missing_step()
        return obstacle, f"run `{repair} --edit-hooks`, or {step}" if routes.line.can_add_line() else step
    if not routes.file.shims():
        return "not installed", None
    if obstacle:
        return f"displaced: git now takes hooks from {routes.file.folder.path}", None
    return f"displaced by {'lefthook' if is_lefthook(routes.file.shim) else 'another hook'}", None
