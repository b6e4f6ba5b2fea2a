"""git panel show"""

import sys
import webbrowser

import click

from panelkit.cli import options
from panelkit.cli.output import emit, print_json
from panelkit.config.load import load_config
from panelkit.findings.afterwards import with_later_decisions
from panelkit.findings.migration import open_record
from panelkit.gate.selection import FINDING_ID, select
from panelkit.git.repo import Repo
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.report import render
from panelkit.report.escape import plain
from panelkit.report.terminal import print_findings
from panelkit.store.files import Store
from panelkit.store.recent import find_run


@click.command("show")
@click.argument("names", metavar="[RUN | ID...]", nargs=-1)
@options.formats()
@click.option("--open", "browse", is_flag=True, help="Save the HTML page in the run's folder and open it in a browser.")
def command(names: tuple[str, ...], format: str, browse: bool) -> None:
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
        _show_findings(repo, names, format)
        return
    decision = find_run(store, repo, names[0] if names else None)
    decision = with_later_decisions(decision, open_record(repo))
    if browse:
        _browse(store, decision)
    else:
        emit(decision, format, sys.stdout, full=True)


def _is_a_finding(store: Store, name: str) -> bool:
    """The four letters that end a run's id may look like one."""
    is_a_run = len(name) == 4 and any(run.endswith(name) for run in store.names("runs"))
    return bool(FINDING_ID.fullmatch(name)) and not is_a_run


def _show_findings(repo: Repo, ids: tuple[str, ...], format: str) -> None:
    with select(load_config(repo), None) as selection:
        findings = selection.as_it_is_now(selection.find(ids))
    if format == "json":
        print_json(findings)
    else:
        print_findings(findings, sys.stdout, full=True)


def _browse(store: Store, decision: Decision) -> None:
    name = f"runs/{decision.run}/report.html"
    store.write(name, render(decision, "html"))
    page = store.path(name).absolute()
    click.echo(plain(str(page)))
    if not webbrowser.open(page.as_uri()):
        click.echo("panel: found no browser; open that file yourself, or name one in BROWSER.", err=True)
