"""git panel fix"""

import sys
from pathlib import Path

import click

from panelkit.assist.fix import Fix, Order, fix, print_fix
from panelkit.assist.fixers import choose_fixers
from panelkit.cli import options
from panelkit.cli.output import for_its_reader, print_json
from panelkit.cli.reviewing import chosen_change, take_in_receipts
from panelkit.config.agent_limits import refuse_agent
from panelkit.gate.selection import FINDING_ID
from panelkit.git.repo import Repo
from panelkit.model.change import decode
from panelkit.model.decision import EXIT_CODES, Decision
from panelkit.model.errors import UsageError
from panelkit.report.escape import plain_lines
from panelkit.report.terminal import print_decision

MOST_AT_ONCE = 4


@click.command("fix")
@click.argument("words", metavar="[ID...] [A..B]", nargs=-1)
@click.option(
    "--with",
    "fixers",
    metavar="BOARD|SPEC",
    multiple=True,
    help="Who edits. Repeatable.  [default: the board's first seat that can]",
)
@click.option("--attempts", type=click.IntRange(min=1), default=3, metavar="N", help="The most rounds.  [default: 3]")
@click.option(
    "--n", "-n", "number", type=click.IntRange(1, MOST_AT_ONCE), help="Race fixers; the smallest approved patch wins."
)
@click.option("--apply", is_flag=True, help="Apply and stage an approved patch. Nothing is committed.")
@click.option("--fresh", is_flag=True, help="Make a new patch, even where an earlier one was approved.")
@options.staged
@options.reviewers
@options.accept
@options.notes
@options.formats("json")
def command(
    words: tuple[str, ...],
    fixers: tuple[str, ...],
    attempts: int,
    number: int | None,
    apply: bool,
    fresh: bool,
    staged: bool,
    reviewers: options.Reviewers,
    accept: tuple[str, ...],
    notes_file: Path | None,
    format: str,
) -> int:
    """Turn a block into a patch that the checks and the board have passed.

    A seat edits a throw-away copy of what `git panel review` would review. Only an approved patch is printed, and the
    push that carries it need not ask again. With IDs it mends only those findings, and others may go on blocking.

    \b
    Examples:
      git panel fix > fix.patch
      git panel fix F1 --apply
      git panel fix --with codex --with claude:opus@max --attempts 2
    """
    if len(fixers) > (number or MOST_AT_ONCE):
        raise UsageError(f"--with is given {len(fixers)} times", f"Give it at most {number or MOST_AT_ONCE} times.")
    ids = [word for word in words if FINDING_ID.fullmatch(word)]
    spans = [word for word in words if word not in ids]
    if len(spans) > 1:
        raise UsageError(f"{spans[1]} is no finding's id, and there can be only one range", "See `git panel fix -h`.")
    config = reviewers.load_config(Repo.discover())
    if fresh:
        refuse_agent(config.repo, "use --fresh", reviewers.config_file)
    change = chosen_change(config, spans[0] if spans else None, staged)
    context = reviewers.context(config, accept=accept, notes=notes_file, manual=True)
    order = Order(choose_fixers(context, fixers, number), attempts, apply, fresh, ids)
    with context.progress:
        take_in_receipts(context, [change])
        done = fix(context, change, order)
    if isinstance(done, Decision):
        return _unfixed(for_its_reader(done), format)
    result, patch = done
    if format == "json":
        print_json(result)
    else:
        if patch and sys.stdout.isatty():
            patch = "\n".join([*plain_lines(decode(patch)), ""]).encode()
        click.echo(patch, nl=False)
        print_fix(result, sys.stderr)
    return EXIT_CODES[result.outcome]


def _unfixed(decision: Decision, format: str) -> int:
    """The change passes, or what stops it is not for a fixer: a secret, missing notes, a board that is down."""
    if format == "json":
        keys = ("run", "outcome", "reason", "summary", "steps", "notices", "artifacts")
        print_json(Fix(**{key: getattr(decision, key) for key in keys}))
    else:
        print_decision(decision, sys.stderr)
        said = "There is nothing to fix." if decision.outcome == "pass" else "A fixer cannot help with that."
        click.echo(f"panel: {said}", err=True)
    return EXIT_CODES[decision.outcome]
