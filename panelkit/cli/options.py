"""Options that several verbs share."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from panelkit.config.boards import choose_board
from panelkit.config.load import Config, load_config
from panelkit.gate.context import JOBS, Options, ReviewContext
from panelkit.git.repo import Repo
from panelkit.report import FORMATS
from panelkit.report.progress import Progress

Command = Callable[..., object]
FILE = click.Path(dir_okay=False, path_type=Path)
_AGE = re.compile(r"(\d+)[ .]?(h|d|w|hours?|days?|weeks?)(?:[ .]ago)?", re.I)
_HOURS = {"h": 1, "d": 24, "w": 7 * 24}

board = click.option("--board", metavar="NAME", help="The board to ask; `git panel boards` lists them.")
seats = click.option(
    "--seat",
    "seats",
    metavar="SPEC",
    multiple=True,
    help="A seat as harness[:model][@effort], or by its name. Repeatable. Added to --board, or else the whole board.",
)
config = click.option("--config", "config_file", type=FILE, help="A configuration file to lay over the others.")
jobs = click.option("--jobs", type=click.IntRange(min=1), default=JOBS, metavar="N", help="Seats to ask at once.")
accept = click.option("--accept", metavar="TEXT", multiple=True, help="An acceptance criterion. Repeatable.")
notes = click.option("--notes", "notes_file", type=FILE, help="A file of acceptance criteria.")
run = click.option("--run", metavar="RUN", help="The findings of this run, in place of those of HEAD.")
staged = click.option("--staged", is_flag=True, help="Only what is staged.")
worktree = click.option("--worktree", is_flag=True, help="With all that is uncommitted, new files too.")


def formats(*names: str) -> Callable[[Command], Command]:
    """`--format`, with text and these; with no names, every format of a run."""
    choice = click.Choice(["text", *(names or FORMATS)], case_sensitive=False)
    return click.option("--format", "format", type=choice, default="text", help="The form of the result.")


class Reviewers(NamedTuple):
    """What --board, --seat, --config and --jobs say."""

    board: str | None = None
    seats: tuple[str, ...] = ()
    config_file: Path | None = None
    jobs: int = JOBS

    @property
    def are_named(self) -> bool:
        return bool(self.board or self.seats)

    def load_config(self, repo: Repo) -> Config:
        return load_config(repo, file=self.config_file, board_given=self.are_named)

    def context(self, config: Config, *, quiet: bool = False, **chosen: Any) -> ReviewContext:
        """`chosen` are more fields of its `Options`."""
        options = Options(jobs=self.jobs, **chosen)
        return ReviewContext(config, choose_board(config, self.board, self.seats), Progress(quiet=quiet), options)


def reviewers(command: Command) -> Command:
    """Those four options, which the command gets as one argument, `reviewers`."""

    @wraps(command)
    def with_reviewers(**arguments: Any) -> object:
        chosen = Reviewers(*map(arguments.pop, Reviewers._fields))
        return command(reviewers=chosen, **arguments)

    return board(seats(config(jobs(with_reviewers))))


def _parse_since(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    """Git's own reader of dates would take any nonsense for "now"."""
    if text is None:
        return None
    try:
        if age := _AGE.fullmatch(text):
            return datetime.now(UTC) - timedelta(hours=int(age[1]) * _HOURS[age[2][0].lower()])
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is no date or age; write one such as 2026-03-01, 12h, 7d or 2w") from None


since = click.option(
    "--since",
    metavar="WHEN",
    callback=_parse_since,
    help="Only runs since a local date or time, or an age: 12h, 7d, 2w.",
)
