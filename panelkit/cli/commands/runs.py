"""git panel show, log, stats and gc: the runs that this clone keeps."""

import sys
import webbrowser
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from itertools import islice
from typing import get_args

import click

from panelkit.cli import options
from panelkit.cli.commands.verify import chosen_remote, remote_option
from panelkit.cli.errors import refuse_together, tell
from panelkit.cli.output import emit, print_json
from panelkit.config.load import load_config
from panelkit.findings.afterwards import is_lifted, states_by_seat, with_later_decisions
from panelkit.findings.migration import open_record
from panelkit.findings.work import load_cases
from panelkit.gate.selection import FINDING_ID, select
from panelkit.git.changes import whole_range
from panelkit.git.repo import Repo
from panelkit.model.change import Kind
from panelkit.model.decision import EXIT_CODES, Decision
from panelkit.model.errors import UsageError
from panelkit.model.words import count, size
from panelkit.report import render
from panelkit.report.escape import plain
from panelkit.report.stats import compute, print_stats
from panelkit.report.terminal import print_findings, print_log
from panelkit.store.activity import find_run
from panelkit.store.files import Store
from panelkit.store.pruning import prune
from panelkit.store.record import Record
from panelkit.store.runs import runs_since
from panelkit.teams.messages import print_team_stats, team_stats
from panelkit.teams.verify import verify_range

SCREENFUL = 20


@click.command("show")
@click.argument("names", metavar="[RUN | ID...]", nargs=-1)
@options.formats()
@click.option("--open", "browse", is_flag=True, help="Save the HTML page in the run's folder and open it in a browser.")
def show_command(names: tuple[str, ...], format: str, browse: bool) -> None:
    """Show everything about a run, or about some findings.

    By default it takes the last run on this branch. A finding is shown against the code as it is now.

    RUN is an id from `git panel log`, or enough of its start or its end. The exit code is 0 whatever the run decided.
    Findings that were dismissed or deferred after the run are shown as such.

    \b
    Examples:
      git panel show
      git panel show F1 F2
      git panel show 7f3a --open
      git panel show --format markdown > review.md
    """
    if browse and format not in ("text", "html"):
        raise UsageError(f"--open shows the HTML page, not {format}", "Leave out --open or --format.")
    repo = Repo.discover()
    store = Store.of(repo)
    if len(names) > 1 or (names and _is_a_finding(store, names[0])):
        if browse or format not in ("text", "json"):
            raise UsageError("findings are shown only as text or JSON", "For the other forms, show their run.")
        with select(load_config(repo), None) as selection:
            findings = selection.as_it_is_now(selection.find(names))
        if format == "json":
            print_json(findings)
        else:
            print_findings(findings, sys.stdout, full=True)
        return
    decision = with_later_decisions(find_run(store, repo, names[0] if names else None), open_record(repo))
    if not browse:
        emit(decision, format, sys.stdout, full=True)
        return
    name = f"runs/{decision.run}/report.html"
    store.write(name, render(decision, "html"))
    page = store.path(name).absolute()
    click.echo(plain(str(page)))
    if not webbrowser.open(page.as_uri()):
        tell("found no browser; open that file yourself, or name one in BROWSER.")


def _is_a_finding(store: Store, name: str) -> bool:
    """The four letters that end a run's id may look like one."""
    is_a_run = len(name) == 4 and any(run.endswith(name) for run in store.names("runs"))
    return bool(FINDING_ID.fullmatch(name)) and not is_a_run


def _touches(run: Decision, pattern: str) -> bool:
    for file in run.change.files:
        for path in filter(None, (file.path, file.old_path)):
            if fnmatchcase(path, pattern) or path.startswith(pattern.rstrip("/") + "/"):
                return True
    return False


FILTERS: dict[str, Callable[[Decision, str], bool]] = {
    "outcome": lambda run, outcome: run.outcome == outcome,
    "kind": lambda run, kind: run.change.kind == kind,
    "branch": lambda run, pattern: fnmatchcase(run.change.branch or "", pattern),
    "seat": lambda run, seat: any(leg.seat == seat for leg in run.legs),
    "blocked_by": lambda run, seat: any(leg.seat == seat and leg.refuses for leg in run.legs),
    "path": _touches,
}


@click.command("log")
@click.option("-n", "--limit", type=click.IntRange(min=1), metavar="N", help="At most N runs; else 20, or all as JSON.")
@options.since
@click.option("--outcome", type=click.Choice(list(EXIT_CODES)), help="Only runs that ended so.")
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Only runs of this kind.")
@click.option("--branch", metavar="GLOB", help="Only runs on this branch.")
@click.option("--path", metavar="GLOB", help="Only changes to this file or folder, from the repository's root.")
@click.option("--seat", metavar="NAME", help="Only runs with this seat on the board.")
@click.option("--blocked-by", metavar="NAME", help="Only runs that this seat refused.")
@click.option("--overridden", is_flag=True, help="Only runs whose block an override or dismissals have lifted.")
@options.formats("json")
def log_command(
    limit: int | None, since: datetime | None, overridden: bool, format: str, **filters: str | None
) -> None:
    """List the runs, newest first.

    \b
    Examples:
      git panel log --outcome blocked --since 7d
      git panel log --blocked-by codex --overridden
      git panel log --path shop/ --format json
    """
    limit = limit and min(limit, sys.maxsize)
    record = open_record(Repo.discover())
    runs = _matching_runs(record, since, filters, overridden)
    if format == "json":
        print_json(list(islice(runs, limit)))
        return
    shown = list(islice(runs, limit or SCREENFUL))
    print_log(shown, record.overrides(), sys.stdout)
    if not record.store.names("runs"):
        tell("there are no runs yet.")
    elif not shown:
        tell("no run matches.")
    elif not limit and next(runs, None):
        tell(f"these are the latest {SCREENFUL}; -n shows more.")


def _matching_runs(
    record: Record, since: datetime | None, filters: dict[str, str | None], only_overridden: bool
) -> Iterator[Decision]:
    """Newest first, with people's later decisions."""
    overridden = {override.run for override in record.overrides()}
    for run in runs_since(record.store, since):
        if not all(value is None or FILTERS[name](run, value) for name, value in filters.items()):
            continue
        now = with_later_decisions(run, record, with_overrides=False)  # one is listed under the run that it was for
        was_let_through = run.run in overridden or any(obstacle.override for obstacle in run.obstacles)
        if not only_overridden or was_let_through or is_lifted(run, now):
            yield now


@click.command("stats")
@click.argument("span", metavar="[A..B]", required=False)
@options.since
@click.option("--fetch", is_flag=True, help="With a range, fetch the receipts first.")
@remote_option
@options.formats("json")
def stats_command(span: str | None, since: datetime | None, fetch: bool, remote: str | None, format: str) -> None:
    """Show how often each seat blocks, is overridden and fails.

    It also shows what became of its findings. A seat that often blocks alone and is then overridden may be crying
    wolf: `git panel log --blocked-by SEAT` lists its refusals. The figures cover the runs that this clone still keeps.
    With a range, they are the whole team's, from the receipts that cover it.

    \b
    Examples:
      git panel stats
      git panel stats --since 4w --format json
      git panel stats --fetch v1.2..origin/main
    """
    refuse_together({"--since": since, "a range": span is not None})
    if span is None and (fetch or remote):
        raise UsageError("--fetch and --remote are for a range", "Name one: git panel stats --fetch A..B")
    repo = Repo.discover()
    if span is not None:
        _team_stats(repo, span, chosen_remote(repo, remote) if fetch else None, format)
        return
    record = open_record(repo)
    first_run = since.astimezone(UTC).strftime("%Y%m%d-%H%M%S") if since else ""
    stats = compute(runs_since(record.store, since), record.overrides(), states_by_seat(load_cases(record), first_run))
    if format == "json":
        print_json(stats)
    else:
        print_stats(stats, sys.stdout)


def _team_stats(repo: Repo, span: str, fetch_from: str | None, format: str) -> None:
    stats = team_stats(*verify_range(repo, *whole_range(repo, span), fetch_from))
    if format == "json":
        print_json(stats)
        return
    print_team_stats(stats, sys.stdout)
    if stats.uncovered and not fetch_from:
        click.echo("If their receipts are on a remote, add --fetch.")


@click.command("gc")
@click.option("--days", type=click.FloatRange(min=0), metavar="N", help="Keep only runs and snapshots newer than this.")
def gc_command(days: float | None) -> None:
    """Prune old runs and snapshots. The record is kept.

    This also happens by itself, at most once an hour.

    \b
    Examples:
      git panel gc
      git panel gc --days 0
    """
    repo = Repo.discover()
    gone = prune(Store.of(repo), repo, days)
    what = f"{count(gone.runs, 'run')}, {count(gone.snapshots, 'snapshot')} and {count(gone.records, 'other record')}"
    click.echo(f"Removed {what} ({size(gone.bytes)}).")
