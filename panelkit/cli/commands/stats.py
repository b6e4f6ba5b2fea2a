"""git panel stats"""

import sys
from datetime import UTC, datetime

import click

from panelkit.cli import options
from panelkit.cli.commands.verify import chosen_remote, remote_option
from panelkit.cli.output import print_json
from panelkit.findings.afterwards import states_by_seat
from panelkit.findings.migration import open_record
from panelkit.findings.work import load_cases
from panelkit.git.changes import whole_range
from panelkit.git.repo import Repo
from panelkit.model.errors import UsageError
from panelkit.report.log import print_stats
from panelkit.report.stats import compute
from panelkit.store.runs import runs_since
from panelkit.teams.team_stats import print_team_stats, team_stats
from panelkit.teams.verify import verify_range


@click.command("stats")
@click.argument("span", metavar="[A..B]", required=False)
@options.since
@click.option("--fetch", is_flag=True, help="With a range, fetch the receipts first.")
@remote_option
@options.formats("json")
def command(span: str | None, since: datetime | None, fetch: bool, remote: str | None, format: str) -> None:
    """Show how often each seat blocks, is overridden and fails, and what became of its findings.

    A seat that often blocks alone and is then overridden may be crying wolf: `git panel log --blocked-by SEAT`
    lists its refusals. The figures cover the runs that this clone still keeps. With a range, they are the whole
    team's, from the receipts that cover it.

    \b
    Examples:
      git panel stats
      git panel stats --since 4w --format json
      git panel stats --fetch v1.2..origin/main
    """
    if span is not None and since:
        raise UsageError("--since and a range do not go together", "Give one or the other.")
    if span is None and (fetch or remote):
        raise UsageError("--fetch and --remote are for a range", "Name one: git panel stats --fetch A..B")
    if span is None:
        _own_stats(since, format)
    else:
        repo = Repo.discover()
        _team_stats(repo, span, chosen_remote(repo, remote) if fetch else None, format)


def _team_stats(repo: Repo, span: str, fetch_from: str | None, format: str) -> None:
    stats = team_stats(*verify_range(repo, *whole_range(repo, span), fetch_from))
    if format == "json":
        print_json(stats)
        return
    print_team_stats(stats, sys.stdout)
    if stats.uncovered and not fetch_from:
        click.echo("If their receipts are on a remote, add --fetch.")


def _own_stats(since: datetime | None, format: str) -> None:
    record = open_record(Repo.discover())
    first_run = since.astimezone(UTC).strftime("%Y%m%d-%H%M%S") if since else ""
    findings = states_by_seat(load_cases(record), first_run)
    stats = compute(runs_since(record.store, since), record.overrides(), findings)
    if format == "json":
        print_json(stats)
    else:
        print_stats(stats, sys.stdout)
