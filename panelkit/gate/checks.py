"""The user's checks, run in a checkout of the head."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from panelkit.config.schema import Check
from panelkit.gate.context import ReviewContext
from panelkit.git.repo import Repo
from panelkit.git.runner import without_git
from panelkit.git.snapshot import check_out
from panelkit.git.worktree import lender_of
from panelkit.model.change import Change
from panelkit.model.decision import CheckResult
from panelkit.model.errors import ConfigError
from panelkit.model.words import listed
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
    from panelkit.spawn.process import run_process

    with tempfile.TemporaryDirectory(prefix="git-panel-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, context.repo.cwd.name).resolve()
        check_out(context.repo, change.head, change.tip, folder)
        for name in check.link:
            _link(context.repo, folder, name)
        env = {**without_git(os.environ), "PWD": str(folder)}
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


def _link(repo: Repo, checkout: Path, name: str) -> None:
    """Borrow a folder. What the change itself holds at that path wins."""
    if os.path.isabs(name) or ".." in Path(name).parts:
        raise ConfigError(f"a check cannot link {name!r}", "Give a path inside the repository, such as `.venv`.")
    link, lender = checkout / name, lender_of(repo, name)
    if lender and not os.path.lexists(link) and link.parent.resolve().is_relative_to(checkout):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(lender / name)
