"""git panel review"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import click

from panelkit.cli import options
from panelkit.cli.codex_sandbox import require_outside_sandbox
from panelkit.cli.detach import become_worker, outlive_agent, release_caller
from panelkit.cli.errors import tell
from panelkit.cli.output import emit, print_json
from panelkit.cli.reviewing import change_arguments, chosen_change, review_and_report, unread_edits
from panelkit.config.agent_limits import refuse_agent
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.status import estimate_review, pending, preview
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.report.escape import plain_lines
from panelkit.store.files import Store
from panelkit.store.recent import begin_command, remember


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
def command(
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
    if file and (span is not None or staged):
        raise UsageError("--file goes with neither --staged nor a range", "Give one of the three.")
    if file and (worktree or detach):
        raise UsageError("--file goes with neither --worktree nor --detach", "Leave one of them out.")
    if detach and dry_run:
        raise UsageError("--detach and --dry-run do not go together", "Give one or the other.")
    if estimate and (detach or dry_run):
        raise UsageError("--estimate goes with neither --detach nor --dry-run", "Give one of the three.")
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
        from panelkit.assist.documents import as_document

        context, change = as_document(context, file)
    else:
        change = chosen_change(config, span, staged, worktree)
        if span is None:
            context.options = replace(context.options, notices=unread_edits(repo, change))
    if detach and change.entries:
        _review_detached(context, change, change_arguments(span, staged, worktree), format)
        return 0
    if estimate:
        return _print_estimate(context, change, format)
    if not dry_run:
        return review_and_report(context, change, sys.stdout, format).exit_code
    shown = preview(context, change)
    if isinstance(shown, str):
        sys.stdout.write("\n".join(plain_lines(shown)) + "\n" if sys.stdout.isatty() else shown)
        return 0
    emit(shown, format, sys.stdout)
    return shown.exit_code


def _print_estimate(context: ReviewContext, change: Change, format: str) -> int:
    result = estimate_review(context, change)
    if isinstance(result, Decision):
        emit(result, format, sys.stdout)
        return result.exit_code
    if format == "json":
        print_json(result)
    else:
        click.echo(result.text)
    return 0


def _review_detached(context: ReviewContext, change: Change, arguments: list[str], format: str) -> None:
    """Release the caller once `status` can see the review."""
    from panelkit.cli.commands.status import print_pending
    from panelkit.gate.background import unattended
    from panelkit.gate.notify import announce

    context.config.require_trust(change)
    with unattended(context, [change]):
        for notice in context.options.notices:
            tell(notice)
        print_pending(pending(change, [os.getpid()]), arguments, format)
        release_caller()
        decision = review(context, change)
        remember(context.store, context.repo, [decision])
        announce(context.repo, context.config, decision)
