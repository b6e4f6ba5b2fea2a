"""Options that several verbs share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from panelkit.report import FORMATS

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)

board = click.option("--board", metavar="NAME", help="The board to ask; `git panel boards` lists them.")
seats = click.option(
    "--seat",
    "seats",
    metavar="SPEC",
    multiple=True,
    help="A seat as harness[:model][@effort], or by its name. Repeatable. Added to --board, or else the whole board.",
)
config = click.option("--config", "config_file", type=FILE, help="A configuration file to lay over the others.")
jobs = click.option("--jobs", type=click.IntRange(min=1), default=8, metavar="N", help="Seats to ask at once.")
accept = click.option("--accept", metavar="TEXT", multiple=True, help="An acceptance criterion. Repeatable.")
notes = click.option("--notes", "notes_file", type=FILE, help="A file of acceptance criteria.")
run = click.option("--run", metavar="RUN", help="The findings of this run, in place of those of HEAD.")
staged = click.option("--staged", is_flag=True, help="Only what is staged.")
worktree = click.option("--worktree", is_flag=True, help="With all that is uncommitted, new files too.")


def formats(*names: str) -> Callable[[F], F]:
    """`--format`, with text and these; with no names, every format of a run."""
    choice = click.Choice(["text", *(names or FORMATS)], case_sensitive=False)
    return click.option("--format", "format", type=choice, default="text", help="The form of the result.")
