"""git panel plan"""

import sys
from pathlib import Path

import click
import msgspec

from panelkit.cli import advising, options
from panelkit.cli.output import print_json
from panelkit.report.escape import plain_lines
from panelkit.report.terminal import print_decision


@click.command("plan")
@click.argument("words", metavar="[GOAL]", nargs=-1)
@advising.file
@click.option("--save", is_flag=True, help="Add the criteria to the branch's description, where reviews find them.")
@options.reviewers
@options.formats("json")
def command(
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
    from panelkit.assist.plan import plan

    context = advising.advice_context(reviewers)
    goal = advising.given_text(context.config, words, files, "goal")
    with context.progress:
        decision, made = plan(context, goal, save=save)
    if format == "json":
        more = {"questions": made.questions if made else [], "saved": bool(made and save)}
        print_json(msgspec.to_builtins(decision) | more)
        return decision.exit_code
    if made:
        click.echo("\n".join(plain_lines(str(made))))
    print_decision(decision, sys.stderr)
    return decision.exit_code
