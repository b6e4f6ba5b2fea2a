"""git panel ask, and git panel plan"""

import sys
from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from panelkit.assist.advice import ask, plan
from panelkit.assist.documents import read_named
from panelkit.bundle.instructions import fenced, name
from panelkit.cli import options
from panelkit.cli.output import emit, for_its_reader, print_json
from panelkit.config.load import Config
from panelkit.gate.context import ReviewContext
from panelkit.git.repo import Repo
from panelkit.model.change import printable
from panelkit.model.errors import UsageError
from panelkit.model.texts import MAX_BYTES, as_text, check_size
from panelkit.report.escape import plain_lines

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
    if str(path) == STDIN:
        return as_text(sys.stdin.buffer.read(MAX_BYTES + 1), "stdin")
    return read_named(config, path)


@click.command("ask")
@click.argument("words", metavar="[QUESTION]", nargs=-1)
@file
@click.option("--deep", is_flag=True, help="Give each seat its own slice, then have one write a synthesis.")
@options.reviewers
@options.formats("json", "markdown", "html")
def ask_command(
    words: tuple[str, ...], files: tuple[Path, ...], deep: bool, reviewers: options.Reviewers, format: str
) -> int:
    """Get independent advice from each seat.

    The seats can read what is committed or staged. The boards general, brainstorm and doc-edit are made for this.
    Where a seat fails, the other answers are still printed, and the exit code is 3.

    \b
    Examples:
      git panel ask "Should refunds be their own table?"
      git panel ask --deep --board brainstorm "How could checkout get faster?"
      git panel ask --board doc-edit --file README.md "What would confuse a newcomer?"
    """
    context = advice_context(reviewers)
    question = given_text(context.config, words, files, "question")
    with context.progress:
        decision = ask(context, question, deep=deep)
    emit(decision, format, sys.stdout, full=True)
    return decision.exit_code


@click.command("plan")
@click.argument("words", metavar="[GOAL]", nargs=-1)
@file
@click.option("--save", is_flag=True, help="Add the criteria to the branch's description, where reviews find them.")
@options.reviewers
@options.formats("json")
def plan_command(
    words: tuple[str, ...], files: tuple[Path, ...], save: bool, reviewers: options.Reviewers, format: str
) -> int:
    """Have the board write acceptance criteria for a goal.

    Each seat drafts them; one merges the drafts and lists the open questions. The result is Markdown that can serve
    as notes.

    \b
    Examples:
      git panel plan --save "Customers can refund part of a charge"
      git panel plan --file ticket.md > ACCEPTANCE.md
    """
    context = advice_context(reviewers)
    goal = given_text(context.config, words, files, "goal")
    with context.progress:
        decision, made = plan(context, goal, save=save)
    if format == "json":
        more = {"questions": made.questions if made else [], "saved": bool(made and save)}
        print_json(msgspec.to_builtins(for_its_reader(decision)) | more)
        return decision.exit_code
    if made:
        click.echo("\n".join(plain_lines(str(made))))
    emit(decision, "text", sys.stderr)
    return decision.exit_code
