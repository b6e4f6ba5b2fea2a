"""The user's checks, run in a checkout of the head."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from panelkit.config.schema import Check
from panelkit.gate.context import ReviewContext
from panelkit.git.checkout import check_out
from panelkit.git.runner import without_git
from panelkit.model.change import Change
from panelkit.model.decision import CheckResult
from panelkit.model.errors import ConfigError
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
        results.append(_run(context, change, check, context.scanner.mask_text))
        if results[-1].passed:
            save_check(context.store, check_key(change.head, check.run, check.link), results[-1])
    return results


def earlier_passes(context: ReviewContext, change: Change, checks: Sequence[Check]) -> list[CheckResult]:
    results = []
    for check in checks:
        if earlier := load_check(context.store, check_key(change.head, check.run, check.link)):
            results.append(replace(earlier, name=check.name, reused=True))
    return results


def _run(context: ReviewContext, change: Change, check: Check, mask: Callable[[str], str]) -> CheckResult:
    from panelkit.spawn.process import run_process

    with tempfile.TemporaryDirectory(prefix="git-panel-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, context.repo.cwd.name).resolve()
        check_out(context.repo, change.head, change.tip, folder)
        for name in check.link:
            _link(context.repo.cwd, folder, name)
        env = {**without_git(os.environ), "PWD": str(folder)}
        try:
            done = run_process(
                check.run, cwd=folder, env=env, timeout=check.timeout, cancel=context.stop, tail_only=True
            )
        except OSError as error:
            return CheckResult(name=check.name, passed=False, detail=f"cannot run {check.run[0]}: {error.strerror}")
    context.stop_if_asked()
    detail = f"ran out of time after {check.timeout:g} s" if done.ended == "timeout" else f"exit {done.returncode}"
    output = mask(done.stdout)[-OUTPUT_KEPT:]
    return CheckResult(name=check.name, passed=done.ok, detail=detail, output=output, seconds=round(done.seconds, 2))


def _link(root: Path, checkout: Path, name: str) -> None:
    """Borrow a folder. What the change itself holds at that path wins."""
    if os.path.isabs(name) or ".." in Path(name).parts:
        raise ConfigError(f"a check cannot link {name!r}", "Give a path inside the repository, such as `.venv`.")
    link = checkout / name
    if (root / name).exists() and not os.path.lexists(link) and link.parent.resolve().is_relative_to(checkout):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(root / name)
