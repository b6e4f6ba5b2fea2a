"""git panel boards"""

import sys

import click

from panelkit.cli import options
from panelkit.cli.output import print_json
from panelkit.config.load import load_config
from panelkit.git.repo import Repo
from panelkit.install.list_boards import Listing, SeatEntry, list_boards
from panelkit.report.escape import plain


@click.command("boards")
@options.formats("json")
def command(format: str) -> None:
    """List the boards with their seats and paths, the one in force first.

    \b
    Examples:
      git panel boards
      git panel boards --format json
    """
    config = load_config(Repo.discover())
    listing = list_boards(config)
    if format == "json":
        print_json(listing)
    else:
        _print(listing)
    for notice in config.notices:
        click.echo(plain(f"panel: {notice}"), err=True)


def _print(listing: Listing) -> None:
    from panelkit.report.screen import Screen

    screen = Screen(sys.stdout)
    for board in listing.boards:
        labels = [*["in force"] * (board.name == listing.board), "built in" if board.builtin else "configured"]
        screen.gap()
        screen.line((board.name, "strong"), (f"  {', '.join(labels)}", "quiet"))
        if listing.rules and board.name == listing.board:
            screen.prose(f"reads {', '.join([*board.paths, 'every file that no rule matches'])}", lead=["  "])
        elif board.paths:
            screen.prose(f"reads {', '.join(board.paths)}", lead=["  "])
        screen.table([[seat.name, seat.vendor, _about(seat)] for seat in board.seats])
        if board.builtin and not board.seats:
            screen.line("  no seats, as no reviewer was found")
        elif board.problem:
            screen.prose((board.problem, "warn"), lead=["  "])


def _about(seat: SeatEntry) -> str:
    parts = [
        f"{seat.harness}:{seat.model}" if seat.model else seat.harness != seat.name and seat.harness,
        f"{seat.effort} effort",
        seat.optional and "optional",
        seat.paused_until and "paused",
        seat.fallback and f"fallback {seat.fallback}",
        seat.lens and f"lens: {seat.lens}",
    ]
    return ", ".join(part for part in parts if part)
