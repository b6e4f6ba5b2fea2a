"""git panel ask"""

import sys
from pathlib import Path

import click

from panelkit.cli import advising, options
from panelkit.cli.output import emit


@click.command("ask")
@click.argument("words", metavar="[QUESTION]", nargs=-1)
@advising.file
@click.option("--deep", is_flag=True, help="Give each seat its own slice, then have one write a synthesis.")
@options.reviewers
@options.formats("json", "markdown", "html")
def command(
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
    from panelkit.assist.ask import ask

    context = advising.advice_context(reviewers)
    question = advising.given_text(context.config, words, files, "question")
    with context.progress:
        decision = ask(context, question, deep=deep)
    emit(decision, format, sys.stdout, full=True)
    return decision.exit_code
