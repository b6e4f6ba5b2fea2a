"""git panel stats"""

import sys
from datetime import datetime

import click

from panelkit.cli import options
from panelkit.cli.output import print_json
from panelkit.cli.since import runs_since, since_option
from panelkit.git.repo import Repo
from panelkit.report.stats import compute
from panelkit.store.files import Store
from panelkit.store.overrides import all_overrides


@click.command("stats")
@since_option
@options.formats("json")
def command(since: datetime | None, format: str) -> None:
    """Show how often each seat blocks, blocks alone, is overridden and fails.

    A seat that often blocks alone and is then overridden may be crying wolf: `git panel log --blocked-by SEAT`
    lists its refusals. The figures cover the runs that this clone still keeps.

    \b
    Examples:
      git panel stats
      git panel stats --since 4w --format json
    """
    store = Store.of(Repo.discover())
    stats = compute(runs_since(store, since), all_overrides(store))
    if format == "json":
        print_json(stats)
    else:
        from panelkit.report.log import print_stats

        print_stats(stats, sys.stdout)
