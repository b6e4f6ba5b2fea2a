"""git panel gc"""

import click

from panelkit.git.repo import Repo
from panelkit.model.words import count, size
from panelkit.store.files import Store
from panelkit.store.pruning import prune


@click.command("gc")
@click.option("--days", type=click.FloatRange(min=0), metavar="N", help="Keep only runs and snapshots newer than this.")
def command(days: float | None) -> None:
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
