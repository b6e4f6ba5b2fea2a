"""git panel attest"""

from collections.abc import Sequence
from pathlib import Path

import click

from panelkit.cli import options
from panelkit.cli.commands.verify import chosen_remote, remote_option
from panelkit.cli.errors import report, tell
from panelkit.config.boards import choose_board
from panelkit.config.load import load_config
from panelkit.gate.context import ReviewContext
from panelkit.git.changes import change_for_range
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.errors import PanelError
from panelkit.report.progress import Progress
from panelkit.teams.attest import Attester, current_change, last_run
from panelkit.teams.verify import verifier


def attest_at_push(context: ReviewContext, changes: Sequence[Change], destination: str) -> int:
    """For `attest = true`. A push waits for its receipts: once it is through, no later push would send them."""
    try:
        with verifier(context.config.policy) as checker:
            for change in changes:
                attested = Attester(context, checker).attest(change)
                attested.send(context.repo, destination)
                for line in attested.lines(change.label):
                    tell(line)
    except PanelError as error:
        code = report(error)
        if context.settings.mode == "block":
            tell("Push stopped: it passed, but has no receipt on the remote.", "Fix that and push again.")
            return code
        tell('The push goes ahead without a receipt, as mode is "warn".')
    return 0


@click.command("attest")
@click.argument("span", metavar="[A..B]", required=False)
@click.option("--push", is_flag=True, help="Send the receipts to the remote.")
@remote_option
@options.board
@options.seats
@options.config
def command(
    span: str | None,
    push: bool,
    remote: str | None,
    board: str | None,
    seats: tuple[str, ...],
    config_file: Path | None,
) -> int:
    """Sign a receipt for a change that has passed.

    git signs it with your SSH or GPG signing key, and no reviewer is asked. With no argument: this branch since the
    default branch, else the last change that was reviewed. Give the options that the review had. A refused change
    gets no receipt, and the exit code is 1.

    \b
    Examples:
      git panel attest --push
      git panel attest v1.2..main
    """
    config = load_config(Repo.discover(), file=config_file, board_given=bool(board or seats))
    last = last_run(config.store)
    if last and last.board in config.settings.boards and not seats:
        board = board or last.board
    context = ReviewContext(config, choose_board(config, board, seats), Progress())
    change = change_for_range(config.repo, span) if span else current_change(config, last)
    with verifier(config.policy) as checker:
        attested = Attester(context, checker).attest(change)
    if push:
        attested.send(config.repo, chosen_remote(config.repo, remote))
    click.echo("\n".join(attested.lines(change.label)))
    return 1 if span and attested.not_passed else 0
