"""The user's checks, run in a checkout of the head."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from panelkit.config.schema import Check
from panelkit.gate import checkout_paths
from panelkit.gate.context import ReviewContext
from panelkit.git.repo import Repo
from panelkit.git.runner import without_git
from panelkit.git.snapshot import check_out
from panelkit.git.worktree import lender_of, work_trees
from panelkit.model.change import Change
from panelkit.model.decision import CheckResult
from panelkit.model.errors import ConfigError
from panelkit.model.words import listed
from panelkit.spawn.process import run_process
from panelkit.store.caches import check_key, load_check, save_check

OUTPUT_KEPT = 4_000


def run_checks(context: ReviewContext, change: Change, checks: Sequence[Check]) -> list[CheckResult]:
    """Run them all, so that one attempt shows every failure. A pass is kept for that tree and that command."""
    results = []
    for check in checks:
        if earlier := earlier_passes(context, change, [check]):
            results += earlier
            continue
        context.progress.say(f"running the check {check.name}")
        result = _run(context, change, check)
        if result.passed:
            save_check(context.store, check_key(change.head, check.run, check.link), result)
        elif missing := [name for name in check.link if not lender_of(context.repo, name)]:
            result.detail += f"; this work tree lacks {listed(missing)}, which `link` names"
        results.append(result)
    return results


def earlier_passes(context: ReviewContext, change: Change, checks: Sequence[Check]) -> list[CheckResult]:
    results = []
    for check in checks:
        if earlier := load_check(context.store, check_key(change.head, check.run, check.link)):
            results.append(replace(earlier, name=check.name, reused=True))
    return results


def _run(context: ReviewContext, change: Change, check: Check) -> CheckResult:
    with tempfile.TemporaryDirectory(prefix="git-panel-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, "checkout", context.repo.cwd.name).resolve()
        check_out(context.repo, change.head, change.tip, folder)
        originals = [str(work_tree) for work_tree in work_trees(context.repo)]
        for name in check.link:
            _link(context.repo, folder, name, originals)
        env = _environment(folder, originals, Path(scratch))
        try:
            done = run_process(
                check.run, cwd=folder, env=env, timeout=check.timeout, cancel=context.stop, tail_only=True
            )
        except OSError as error:
            return CheckResult(name=check.name, passed=False, detail=f"cannot run {check.run[0]}: {error.strerror}")
    context.stop_if_asked()
    detail = f"ran out of time after {check.timeout:g} s" if done.ended == "timeout" else f"exit {done.returncode}"
    output = context.scanner.mask_text(done.stdout)[-OUTPUT_KEPT:]
    return CheckResult(name=check.name, passed=done.ok, detail=detail, output=output, seconds=round(done.seconds, 2))


def _environment(checkout: Path, originals: Sequence[str], scratch: Path) -> dict[str, str]:
    """The user's, with which Python imports from the checkout what it would import from one of the work trees."""
    env = without_git(os.environ)
    (startup := scratch / "python").mkdir()
    shutil.copyfile(checkout_paths.__file__, startup / "sitecustomize.py")
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(startup), env.get("PYTHONPATH")]))
    env[checkout_paths.VARIABLE] = "\n".join([str(checkout), *originals])
    env["PWD"] = str(checkout)
    if (checkout / ".venv").exists():  # or `uv run` points the borrowed one at this checkout, which is then deleted
        env["UV_NO_SYNC"] = "1"
    return env


def _link(repo: Repo, checkout: Path, name: str, originals: Sequence[str]) -> None:
    """Borrow a folder. What the change itself holds at that path wins."""
    if os.path.isabs(name) or ".." in Path(name).parts:
        raise ConfigError(f"a check cannot link {name!r}", "Give a path inside the repository, such as `.venv`.")
    link, lender = checkout / name, lender_of(repo, name)
    if not lender or os.path.lexists(link) or not link.parent.resolve().is_relative_to(checkout):
        return
    borrowed, redirected = lender / name, {}
    for path in [*borrowed.glob("*"), *borrowed.glob("*/*")]:  # as deep as node_modules/@shop/prices
        if path.is_symlink():
            copy = checkout_paths.in_checkout(str(path), str(checkout), originals)
            if copy != str(path):
                redirected[path] = copy
    link.parent.mkdir(parents=True, exist_ok=True)
    _mirror(borrowed, link, redirected)


def _mirror(source: Path, link: Path, redirected: Mapping[Path, str]) -> None:
    """A symlink to `source`, or a folder of symlinks where something in it must lead elsewhere."""
    if source in redirected or not any(source in path.parents for path in redirected):
        link.symlink_to(redirected.get(source, source))
        return
    link.mkdir()
    for child in source.iterdir():
        _mirror(child, link / child.name, redirected)
