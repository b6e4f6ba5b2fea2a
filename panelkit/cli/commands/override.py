"""git panel override"""

import sys
from collections.abc import Iterator

import click

from panelkit.config.agent_limits import refuse_agent
from panelkit.findings.migration import open_record
from panelkit.gate.command_name import program
from panelkit.gate.settle import accept_run, acceptable, checked_reason, failed_runs, open_findings_of
from panelkit.git.repo import Repo
from panelkit.model.agent import current_agent
from panelkit.model.change import printable
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.report.escape import plain
from panelkit.secrets.scanner import Scanner
from panelkit.store.files import Store
from panelkit.store.record import Record

_NAMED = 20


@click.command("override")
@click.argument("run", required=False)
@click.option("--reason", required=True, metavar="TEXT", help="Why this is acceptable. It goes on record.")
def command(run: str | None, reason: str) -> None:
    """Accept all that stopped a push, merge or review, on record.

    It takes the last command on this branch, or RUN, and covers only that change and those reasons. On a terminal it
    asks before it accepts several findings. To settle just one, use `git panel dismiss`.

    \b
    Examples:
      git panel override --reason "Hotfix during the outage at our vendor"
    """
    repo = Repo.discover()
    refuse_agent(repo, "override a block")
    store, record = Store.of(repo), open_record(repo)
    reason = checked_reason(Scanner(repo, store), reason)
    decisions = failed_runs(store, repo, run)
    lists = [list(map(plain, _what_it_accepts(decision, record))) for decision in decisions]
    if sys.stdin.isatty() and sum(len(open_findings_of(record, decision)) for decision in decisions) > 1:
        _confirm([line for lines in lists for line in lines])
    for decision, lines in zip(decisions, lists, strict=True):
        override = accept_run(record, decision, reason, printable(repo.user), current_agent())
        click.echo("\n".join([f"Accepted for {lines[0]}", *lines[1:]]))
        click.echo("Try again now." if override.settles else "Try again now; the rest of the review is still to come.")


def _confirm(lines: list[str]) -> None:
    click.echo("\n".join([f"This accepts, for {lines[0]}", *lines[1:]]), err=True)
    if not click.confirm("Accept all of it?", err=True):
        raise UsageError("nothing was accepted", "To settle findings one by one, run `git panel triage`.")


def _what_it_accepts(decision: Decision, record: Record) -> Iterator[str]:
    obstacles = acceptable(decision)
    yield f"{decision.change.label} (run {decision.run}):"
    yield from (f"  {obstacle.text}" for obstacle in obstacles[:_NAMED])
    if rest := obstacles[_NAMED:]:
        yield f"  and {len(rest):,} more: {program()} show {decision.run}"
    yield from (f"    {finding.id} {finding.title}" for finding in open_findings_of(record, decision))
