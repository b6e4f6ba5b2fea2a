"""git panel findings"""

import sys

import click

from panelkit.cli import options
from panelkit.cli.output import print_json
from panelkit.config.load import load_config
from panelkit.findings.standing import Standing
from panelkit.gate.selection import select
from panelkit.git.repo import Repo
from panelkit.model.review import worst_first
from panelkit.report.terminal import print_findings


@click.command("findings")
@click.option("--all", "everything", is_flag=True, help="Add the nits and the settled ones.")
@options.run
@options.formats("json")
def command(everything: bool, run: str | None, format: str) -> None:
    """List the open and deferred findings that stand against HEAD or your uncommitted work.

    \b
    Examples:
      git panel findings
      git panel findings --all --format json
    """
    with select(load_config(Repo.discover()), run) as selection:
        known = selection.findings()
        listed = [standing for standing in known if everything or _is_current(standing)]
        findings = worst_first(selection.as_it_is_now(listed))
    if format == "json":
        print_json(findings)
    elif findings:
        print_findings(findings, sys.stdout)
    else:
        more = "; --all lists the nits and the settled ones" if known else ""
        click.echo(f"panel: there are no open findings{more}.", err=True)


def _is_current(standing: Standing) -> bool:
    return standing.state == "deferred" or (standing.state == "open" and standing.severity != "nit")
