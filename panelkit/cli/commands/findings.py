"""git panel findings"""

import sys

import click

from panelkit.cli import options
from panelkit.cli.output import print_json
from panelkit.config.load import load_config
from panelkit.gate.selection import select
from panelkit.git.repo import Repo
from panelkit.model.ledger import worst_first


@click.command("findings")
@click.option("--all", "everything", is_flag=True, help="Add the settled ones, and those deferred on merged branches.")
@options.run
@options.formats("json")
def command(everything: bool, run: str | None, format: str) -> None:
    """List this branch's open and deferred findings.

    \b
    Examples:
      git panel findings
      git panel findings --all --format json
    """
    selection = select(load_config(Repo.discover()), run, with_merged=everything)
    ledger = selection.as_checked_out(selection.load())
    listed = [tracked for tracked in ledger.findings if everything or tracked.state in ("open", "deferred")]
    findings = worst_first([tracked.as_finding() for tracked in listed])
    if format == "json":
        print_json(findings)
    elif findings:
        from panelkit.report.terminal_findings import print_findings

        print_findings(findings, sys.stdout)
    else:
        more = "; --all lists the settled ones" if ledger.findings else ""
        click.echo(f"panel: there are no open findings{more}.", err=True)
