"""What `ask` and `plan` have in common: their board, and the text that they are given."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from panelkit.bundle.instructions import fenced, name
from panelkit.cli import options
from panelkit.config.load import Config
from panelkit.gate.context import ReviewContext
from panelkit.git.repo import Repo
from panelkit.model.change import printable
from panelkit.model.errors import UsageError
from panelkit.model.texts import MAX_BYTES, as_text, check_size

STDIN = "-"

file = click.option(
    "--file",
    "files",
    type=options.FILE,
    multiple=True,
    help="A file that holds the text, or that goes with it; - is stdin. Repeatable.",
)


def advice_context(reviewers: options.Reviewers) -> ReviewContext:
    """A board that the configuration calls `general` comes before the one that reviews."""
    config = reviewers.load_config(Repo.discover())
    if not reviewers.are_named and "general" in config.settings.boards:
        reviewers = reviewers._replace(board="general")
    return reviewers.context(config)


def given_text(config: Config, words: Sequence[str], files: Sequence[Path], noun: str) -> str:
    """The arguments, with the files attached; else the one file; else stdin."""
    text = printable(" ".join(words)).strip()
    if text == STDIN or (not words and not files and not sys.stdin.isatty()):
        text = _read(config, Path(STDIN))
    elif not text and len(files) == 1:
        text, files = _read(config, files[0]), ()
    for path in files:
        title = "stdin" if str(path) == STDIN else name(printable(path.name))
        text += f"\n\n## Attached: {title}\n\n{fenced(_read(config, path))}"
    if not text.strip():
        raise UsageError(f"there is no {noun}", "Give it as an argument, on stdin or with --file.")
    check_size(len(text.encode()), f"the {noun}")
    return text.strip()


def _read(config: Config, path: Path) -> str:
    from panelkit.assist.documents import read_named

    return as_text(sys.stdin.buffer.read(MAX_BYTES + 1), "stdin") if str(path) == STDIN else read_named(config, path)
