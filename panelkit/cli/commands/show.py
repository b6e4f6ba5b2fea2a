"""git panel show"""

import sys
import webbrowser

import click

from panelkit.cli import options
from panelkit.cli.output import emit
from panelkit.findings.afterwards import with_later_decisions
from panelkit.findings.migration import open_record
from panelkit.git.repo import Repo
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.report import render
from panelkit.report.escape import plain
from panelkit.store.files import Store
from panelkit.store.recent import find_run


@click.command("show")
@click.argument("run", required=False)
@options.formats()
@click.option("--open", "browse", is_flag=True, help="Save the HTML page in the run's folder and open it in a browser.")
def command(run: str | None, format: str, browse: bool) -> None:
    """Show everything about a run: by default, the last one on this branch.

    RUN is an id from `git panel log`, or enough of its start or its end. The exit code is 0 whatever the run decided.
    Findings that were dismissed or deferred after the run are shown as such.

    \b
    Examples:
      git panel show
      git panel show 7f3a --open
      git panel show --format markdown > review.md
    """
    if browse and format not in ("text", "html"):
        raise UsageError(f"--open shows the HTML page, not {format}", "Leave out --open or --format.")
    repo = Repo.discover()
    store = Store.of(repo)
    decision = find_run(store, repo, run)
    decision = with_later_decisions(decision, open_record(repo))
    if browse:
        _browse(store, decision)
    else:
        emit(decision, format, sys.stdout, full=True)


def _browse(store: Store, decision: Decision) -> None:
    name = f"runs/{decision.run}/report.html"
    store.write(name, render(decision, "html"))
    page = store.path(name).absolute()
    click.echo(plain(str(page)))
    if not webbrowser.open(page.as_uri()):
        click.echo("panel: found no browser; open that file yourself, or name one in BROWSER.", err=True)
