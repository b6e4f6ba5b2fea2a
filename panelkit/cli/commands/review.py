"""git panel review, status and merge"""

import os
import re
import shlex
import sys
import time
from pathlib import Path

import click
from msgspec.structs import replace

from panelkit.assist.documents import as_document
from panelkit.cli import options
from panelkit.cli.detach import become_worker, outlive_agent, release_caller
from panelkit.cli.errors import refuse_together, tell
from panelkit.cli.output import emit, print_json
from panelkit.cli.reviewing import chosen_change, review_and_report, take_in_receipts, unread_edits
from panelkit.config.agent_limits import refuse_agent
from panelkit.config.load import load_config
from panelkit.gate.background import review_and_announce, unattended
from panelkit.gate.command_name import program
from panelkit.gate.context import ReviewContext
from panelkit.gate.overview import overview
from panelkit.gate.status import NO_ANSWER_YET, Pending, estimate_review, pending, preview, status_here, status_of
from panelkit.git.merges import change_for_planned_merge
from panelkit.git.repo import Repo
from panelkit.git.runner import run_attached
from panelkit.model.agent import require_outside_sandbox
from panelkit.model.change import Change, printable
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.versioned import Estimate
from panelkit.report.escape import plain, plain_lines
from panelkit.report.terminal import print_overview
from panelkit.store.activity import begin_command, running_reviews
from panelkit.store.files import Store

POLL_SECONDS = 0.2
SUGGESTED_WAIT = "100"  # seconds; less than an agent's shell allows a command
START_SECONDS = 15  # how long --wait allows a review to start, such as the one that follows a commit
MERGE_OPTION_WITH_VALUE = re.compile(r"-[enqv]*[msFX]|--(message|file|strategy|strategy-option|into-name|cleanup)")


@click.command("review")
@click.argument("span", metavar="[A..B]", required=False)
@options.staged
@options.worktree
@click.option("--file", type=options.FILE, metavar="DOC", help="A plan or a spec, as it is on disk.")
@options.reviewers
@options.accept
@options.notes
@click.option("--fresh", is_flag=True, help="Ask again, even where there is an answer. This is recorded.")
@click.option("--dry-run", is_flag=True, help="Print the prompt and call nobody.")
@click.option("--estimate", is_flag=True, help="Print how many calls and tokens it would take, and call nobody.")
@click.option("--detach", is_flag=True, help="Start the review and return; `git panel status` has the answer.")
@options.formats()
def review_command(
    span: str | None,
    staged: bool,
    worktree: bool,
    file: Path | None,
    reviewers: options.Reviewers,
    accept: tuple[str, ...],
    notes_file: Path | None,
    fresh: bool,
    dry_run: bool,
    estimate: bool,
    detach: bool,
    format: str,
) -> int:
    """Have the board review a change now.

    With no argument: the unpushed commits that have not passed, and on top of them what is staged. A..B starts at
    their merge base. The answer is kept, so the push that follows need not wait.

    \b
    Examples:
      git panel review
      git panel review main..HEAD --format json
      git panel review --worktree --detach
      git panel review --file docs/plan.md
      git panel review --seat codex --seat claude:opus@max --accept "Refunds never exceed the charge"
    """
    refuse_together({"--file": file, "--staged": staged, "--worktree": worktree, "a range": span is not None})
    refuse_together({"--estimate": estimate, "--detach": detach, "--dry-run": dry_run})
    refuse_together({"--file": file, "--detach": detach})
    if estimate and format not in ("text", "json"):
        raise UsageError(f"an estimate cannot be written as {format}", "Use --format json, or leave it out.")
    is_real = not (dry_run or estimate)
    repo = Repo.discover()
    if is_real:
        require_outside_sandbox(repo.common_dir)
    if detach:
        become_worker()
    elif is_real:
        outlive_agent()
    if fresh:
        refuse_agent(repo, "use --fresh", reviewers.config_file)
    if is_real:
        begin_command(Store.of(repo), repo)
    config = reviewers.load_config(repo)
    context = reviewers.context(config, accept=accept, notes=notes_file, fresh=fresh, manual=True)
    if file:
        context, change = as_document(context, file)
    else:
        change = chosen_change(config, span, staged, worktree)
        if span is None:
            context.options = replace(context.options, notices=unread_edits(repo, change))
    if detach and change.entries:
        config.require_trust(change)
        with unattended(context, [change]):  # from here on, `status` can see it
            for notice in context.options.notices:
                tell(notice)
            _print_pending(pending(change, [os.getpid()]), span, staged, worktree, format)
            release_caller()
            review_and_announce(context, change)
        return 0
    if is_real:
        return review_and_report(context, change, sys.stdout, format).exit_code
    result = estimate_review(context, change) if estimate else preview(context, change)
    return _print_forecast(result, format)


def _print_forecast(result: Decision | Estimate | str, format: str) -> int:
    """A decision, where the review would stop before it asks anybody; else its cost, or its prompt."""
    if isinstance(result, Decision):
        emit(result, format, sys.stdout)
        return result.exit_code
    if isinstance(result, str):
        sys.stdout.write("\n".join(plain_lines(result)) + "\n" if sys.stdout.isatty() else result)
    elif format == "json":
        print_json(result)
    else:
        click.echo(result.text)
    return 0


@click.command("status")
@click.argument("span", metavar="[A..B]", required=False)
@options.staged
@options.worktree
@click.option("--all", "everything", is_flag=True, help="A row for each branch, as `git panel` alone shows.")
@click.option("--wait", type=click.FloatRange(min=0), default=0, metavar="SECONDS", help="Wait this long for it.")
@options.config
@options.formats("json")
def status_command(
    span: str | None, staged: bool, worktree: bool, everything: bool, wait: float, config_file: Path | None, format: str
) -> int:
    """Tell where the change that `review` would take stands.

    It asks nobody. It exits as that review would, or 4 while there is no answer yet.

    \b
    Examples:
      git panel status
      git panel status --worktree --wait 100 --format json
      git panel status --all --format json
    """
    refuse_together({"--all": everything, "--staged": staged, "--worktree": worktree, "a range": span is not None})
    refuse_together({"--all": everything, "--wait": wait})
    if everything:
        return show_overview(Repo.discover(), config_file, format)
    config = load_config(Repo.discover(), file=config_file)
    context = options.Reviewers().context(config, quiet=True, manual=True, holds_git=span is None)
    if span is None and not staged:
        work = status_here(context, worktree=worktree)
        change, span = work.change, work.span
    else:
        change = chosen_change(context.config, span, staged, worktree)
    take_in_receipts(context, [change], may_fetch=False)
    status = _wait_for_answer(context, change, wait)
    if isinstance(status, Pending):
        _print_pending(status, span, staged, change.from_worktree, format)
        return NO_ANSWER_YET
    if span is None:
        status.notices = list(dict.fromkeys([*status.notices, *unread_edits(context.repo, change)]))
    emit(status, format, sys.stdout)
    return status.exit_code


def show_overview(repo: Repo, config_file: Path | None = None, format: str = "text") -> int:
    rows = overview(options.Reviewers().context(load_config(repo, file=config_file), quiet=True, manual=True))
    if format == "json":
        print_json(rows)
    elif rows:
        print_overview(rows, sys.stdout)
    else:
        click.echo("panel: no branch has work of its own. `git panel -h` lists the commands.")
    return 0


def _wait_for_answer(context: ReviewContext, change: Change, seconds: float) -> Decision | Pending:
    began, status = time.monotonic(), status_of(context, change)
    while isinstance(status, Pending):
        deadline = began + (seconds if status.outcome == "running" else min(seconds, START_SECONDS))
        if not time.monotonic() < deadline:
            break
        while running_reviews(context.store, change) == status.pids and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        status = status_of(context, change)
    return status


def _print_pending(status: Pending, span: str | None, staged: bool, worktree: bool, format: str) -> None:
    arguments = []  # with which `review` and `status` mean this change
    if span is not None:
        arguments = [span]
    elif worktree or staged:
        arguments = ["--worktree" if worktree else "--staged"]
    if status.outcome == "running":
        summary = f"the review of {status.change.label} is running, as process {status.pids[0]}"
        step = f"to wait for it: {program()} {shlex.join(['status', *arguments, '--wait', SUGGESTED_WAIT])}"
    else:
        summary = f"there is no review yet of {status.change.label}"
        step = f"to start one: {program()} {shlex.join(['review', *arguments])}"
    if format == "json":
        print_json(replace(status, next=printable(step)))
    else:
        print(f"panel: {plain(summary)}.\n  {plain(step)}")


@click.command("merge")
@click.argument("branch")
@click.argument("args", nargs=-1, metavar="[-- ARGS]")
@options.board
@options.seats
def merge_command(branch: str, args: tuple[str, ...], board: str | None, seats: tuple[str, ...]) -> int:
    """Review a branch, then merge it. This gates a fast-forward, which no hook can.

    ARGS go to `git merge`.

    \b
    Examples:
      git panel merge feature
      git panel merge feature -- --ff-only
    """
    _only_options(args)
    repo = Repo.discover()
    begin_command(Store.of(repo), repo)
    reviewers = options.Reviewers(board, seats)
    config, theirs = reviewers.load_config(repo), repo.commit(branch)
    context = reviewers.context(config, holds_git=True)
    change = change_for_planned_merge(config.branch_rules, theirs, squash="--squash" in args)
    if code := review_and_report(context, change, sys.stdout).exit_code:
        return code
    now = Repo.discover()
    if (now.head, now.branch, now.resolve(branch)) != (repo.head, repo.branch, theirs):
        raise PanelError(f"HEAD or {branch} moved during the review, so nothing was merged", "Run this again.")
    sys.stdout.flush()
    return run_attached("merge", branch, *args)  # last, an option could take it for its value


def _only_options(args: tuple[str, ...]) -> None:
    """git would merge a second branch too, and might fast-forward to it unread."""
    words = iter(args)
    for word in words:
        if word == "-" or not word.startswith("-"):
            raise UsageError(f"{word} is not an option of `git merge`", "Merge one branch at a time.")
        if MERGE_OPTION_WITH_VALUE.fullmatch(word):
            next(words, None)
