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
from panelkit.config.boards import choose_board
from panelkit.config.load import load_config
from panelkit.gate.context import Options, ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.status import estimate_review, pending, preview
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.report.escape import plain_lines
from panelkit.report.progress import Progress
from panelkit.store.files import Store
from panelkit.store.recent import begin_command, remember
from panelkit.store.running import marked_as_running


@click.command("review")
@click.argument("span", metavar="[A..B]", required=False)
@options.staged
@options.worktree
@click.option("--file", type=options.FILE, metavar="DOC", help="A plan or a spec, as it is on disk.")
@options.board
@options.seats
@options.accept
@options.notes
@options.config
@options.jobs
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
    board: str | None,
    seats: tuple[str, ...],
    accept: tuple[str, ...],
    notes_file: Path | None,
    config_file: Path | None,
    jobs: int,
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
        refuse_agent(repo, "use --fresh", config_file)
    if is_real:
        begin_command(Store.of(repo), repo)
    config = load_config(repo, file=config_file, board_given=bool(board or seats))
    chosen = Options(accept, notes_file, jobs, fresh, manual=True)
    context = ReviewContext(config, choose_board(config, board, seats), Progress(), chosen)
    if file:
        from panelkit.assist.documents import as_document

        context, change = as_document(context, file)
    else:
        change = chosen_change(config, span, staged, worktree)
        if span is None:
            context.options = replace(context.options, notices=unread_edits(repo, change))
    if detach and change.entries:
        return _review_detached(context, change, change_arguments(span, staged, worktree), format)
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


def _review_detached(context: ReviewContext, change: Change, arguments: list[str], format: str) -> int:
    """Release the caller once `status` can see the review. An error after that goes on record, for `status` to tell."""
    from panelkit.cli.pending import print_pending
    from panelkit.gate.background import log_failure

    context.config.require_trust(change)
    status = pending(change, [os.getpid()])
    with marked_as_running(context.store, change.id):
        for notice in context.options.notices:
            tell(notice)
        print_pending(status, arguments, format)
        release_caller()
        try:
            decision = review(context, change)
        except Exception as error:
            log_failure(context.store, error, status.change)
            raise
        remember(context.store, context.repo, [decision])
    return decision.exit_code
