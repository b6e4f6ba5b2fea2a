"""git panel review"""

import sys
from pathlib import Path

import click

from panelkit.cli import options
from panelkit.cli.gating import chosen_change, review_and_report
from panelkit.cli.output import emit
from panelkit.config.agents import refuse_agent
from panelkit.config.boards import choose_board
from panelkit.config.load import load_config
from panelkit.gate.context import Options, ReviewContext
from panelkit.gate.pipeline import preview
from panelkit.git.repo import Repo
from panelkit.model.errors import UsageError
from panelkit.report.escape import plain_lines
from panelkit.report.progress import Progress
from panelkit.store.files import Store
from panelkit.store.recent import begin_command


@click.command("review")
@click.argument("span", metavar="[A..B]", required=False)
@options.staged
@click.option("--file", type=options.FILE, metavar="DOC", help="A plan or a spec, as it is on disk.")
@options.board
@options.seats
@options.accept
@options.notes
@options.config
@options.jobs
@click.option("--fresh", is_flag=True, help="Ask again, even where there is an answer. This is recorded.")
@click.option("--dry-run", is_flag=True, help="Print the prompt and call nobody.")
@options.formats()
def command(
    span: str | None,
    staged: bool,
    file: Path | None,
    board: str | None,
    seats: tuple[str, ...],
    accept: tuple[str, ...],
    notes_file: Path | None,
    config_file: Path | None,
    jobs: int,
    fresh: bool,
    dry_run: bool,
    format: str,
) -> int:
    """Have the board review a change now.

    With no argument: what is staged, else what `git push` would send. A..B starts at their merge base. The answer is
    kept, so the push that follows need not wait.

    \b
    Examples:
      git panel review
      git panel review main..HEAD --format json
      git panel review --file docs/plan.md
      git panel review --seat codex --seat claude:opus@max --accept "Refunds never exceed the charge"
    """
    if file and (span is not None or staged):
        raise UsageError("--file goes with neither --staged nor a range", "Give one of the three.")
    repo = Repo.discover()
    if fresh:
        refuse_agent(repo, "use --fresh", config_file)
    if not dry_run:
        begin_command(Store.of(repo), repo)
    config = load_config(repo, file=config_file, board_given=bool(board or seats))
    chosen = Options(accept, notes_file, jobs, fresh, manual=True)
    context = ReviewContext(config, choose_board(config, board, seats), Progress(), chosen)
    if file:
        from panelkit.assist.documents import as_document

        context, change = as_document(context, file)
    else:
        change = chosen_change(config, span, staged)
    if not dry_run:
        return review_and_report(context, change, sys.stdout, format).exit_code
    shown = preview(context, change)
    if isinstance(shown, str):
        sys.stdout.write("\n".join(plain_lines(shown)) + "\n" if sys.stdout.isatty() else shown)
        return 0
    emit(shown, format, sys.stdout)
    return shown.exit_code
