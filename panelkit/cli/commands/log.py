"""git panel log"""

import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import islice
from typing import get_args

import click

from panelkit.cli import options
from panelkit.cli.output import print_json
from panelkit.findings.afterwards import is_lifted, with_later_decisions
from panelkit.findings.migration import open_record
from panelkit.git.repo import Repo
from panelkit.model.change import Kind
from panelkit.model.decision import EXIT_CODES, Decision
from panelkit.report.log import print_log
from panelkit.store.record import Record
from panelkit.store.runs import runs_since

_SCREENFUL = 20
_FILTERS: dict[str, Callable[[Decision, str], bool]] = {
    "outcome": lambda run, outcome: run.outcome == outcome,
    "kind": lambda run, kind: run.change.kind == kind,
    "branch": lambda run, pattern: fnmatchcase(run.change.branch or "", pattern),
    "seat": lambda run, seat: any(leg.seat == seat for leg in run.legs),
    "blocked_by": lambda run, seat: any(leg.seat == seat and leg.refuses for leg in run.legs),
    "path": lambda run, pattern: any(
        fnmatchcase(path, pattern) or path.startswith(pattern.rstrip("/") + "/")
        for file in run.change.files
        for path in filter(None, (file.path, file.old_path))
    ),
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
def command(limit: int | None, since: datetime | None, overridden: bool, format: str, **filters: str | None) -> None:
    """List the runs, newest first.

    \b
    Examples:
      git panel log --outcome blocked --since 7d
      git panel log --blocked-by codex --overridden
      git panel log --path shop/ --format json
    """
    limit = limit and min(limit, sys.maxsize)
    record = open_record(Repo.discover())
    store, overrides = record.store, record.overrides()
    matching = (
        run
        for run in runs_since(store, since)
        if all(value is None or _FILTERS[name](run, value) for name, value in filters.items())
    )
    runs = _as_settled_now(record, matching, {override.run for override in overrides}, overridden)
    if format == "json":
        print_json(list(islice(runs, limit)))
        return
    shown = list(islice(runs, limit or _SCREENFUL))
    print_log(shown, overrides, sys.stdout)
    if not shown:
        click.echo("panel: no run matches." if store.names("runs") else "panel: there are no runs yet.", err=True)
    elif not limit and next(runs, None):
        click.echo(f"panel: these are the latest {_SCREENFUL}; -n shows more.", err=True)


def _as_settled_now(
    record: Record, runs: Iterable[Decision], overridden_runs: set[str], only_accepted: bool
) -> Iterator[Decision]:
    """The runs with people's later decisions; all of them, or those that an override or dismissals let through."""
    for run in runs:
        now = with_later_decisions(run, record, with_overrides=False)  # one is listed under the run that it was for
        was_let_through = any(obstacle.override for obstacle in run.obstacles)
        if not only_accepted or was_let_through or run.run in overridden_runs or is_lifted(run, now):
            yield now
