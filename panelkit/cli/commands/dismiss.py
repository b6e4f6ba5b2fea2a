"""git panel dismiss"""

from collections.abc import Sequence
from pathlib import Path

import click

from panelkit.cli import options
from panelkit.config.agent_limits import refuse_agent
from panelkit.config.load import load_config
from panelkit.findings.standing import Standing
from panelkit.gate.remember_rule import remember_rule
from panelkit.gate.selection import Selection, select
from panelkit.gate.settle import Choice, checked_reason, settle
from panelkit.git.repo import Repo
from panelkit.model.errors import UsageError
from panelkit.model.review import worst_first
from panelkit.model.words import first_few, listed
from panelkit.report.escape import plain
from panelkit.secrets.scanner import Scanner

NAMED = 10


@click.command("dismiss")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--reason", metavar="TEXT", help="Why it is wrong, intended or can wait. It goes on record.")
@click.option("--later", is_flag=True, help="Defer it: it is true, and will be fixed later.")
@click.option("--remember", is_flag=True, help="Also add the reason, as a rule, to the nearest REVIEW.md.")
@click.option("--undo", is_flag=True, help="Reopen it.")
@options.run
def command(ids: tuple[str, ...], reason: str | None, later: bool, remember: bool, undo: bool, run: str | None) -> None:
    """Settle single findings yourself, on record.

    Once all of a seat's blocking findings are settled, its refusal is lifted, and nobody is asked again. Reviewers
    are told the reason in later rounds.

    \b
    Examples:
      git panel dismiss F2 --reason "The caller holds the lock"
      git panel dismiss F3 F4 --later --reason "Fixed with the new parser"
      git panel dismiss --undo F2
    """
    if undo and (later or remember):
        raise UsageError("--undo goes with neither --later nor --remember", "Leave one of them out.")
    if reason is None and not undo:
        raise UsageError("a dismissal needs a reason", 'Add --reason "..."; reviewers and your team can read it later.')
    state: Choice = "open" if undo else "deferred" if later else "dismissed"
    names = " ".join(ids).replace(",", " ").split()  # a list may be typed with commas
    if not names:
        raise UsageError("the finding's id is empty", "`git panel findings` lists them.")
    with select(load_config(Repo.discover()), run) as selection:
        dismiss(selection, names, state, reason or "", remember=remember)
        click.echo(what_is_left(selection))


def dismiss(selection: Selection, ids: Sequence[str], state: Choice, reason: str, *, remember: bool = False) -> None:
    """Settle findings, and say so."""
    repo, store = selection.config.repo, selection.config.store
    refuse_agent(repo, "dismiss, defer or reopen a finding")
    rule_files: list[Path] = []

    def add_rule(chosen: list[Standing]) -> None:
        rule = checked_reason(Scanner(repo, store), reason)
        rule_files.extend(remember_rule(repo.root, selection.as_it_is_now(chosen), rule))

    for standing in settle(selection, ids, state, reason, add_rule if remember else None):
        finding = standing.as_finding()
        click.echo(plain(f"{finding.id} {'reopened' if state == 'open' else state}: {finding.title}"))
    for file in rule_files:
        name = file.relative_to(repo.cwd)
        click.echo(plain(f"The reason is now a rule in {name}. Commit it: it counts once it is on the default branch."))


def what_is_left(selection: Selection) -> str:
    blocking = worst_first(standing.as_finding() for standing in selection.findings() if standing.blocks)
    if not blocking:
        return "No open finding blocks now. Try again."
    return f"Still blocking: {listed(first_few([finding.id for finding in blocking], NAMED))}."
