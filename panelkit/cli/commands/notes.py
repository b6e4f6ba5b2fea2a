"""git panel notes"""

import sys
from pathlib import Path

import click

from panelkit.cli import options
from panelkit.cli.gating import chosen_change
from panelkit.cli.output import print_json
from panelkit.config.load import load_config
from panelkit.git.branches import edit_description
from panelkit.git.repo import Repo
from panelkit.notes.sources import gather_notes
from panelkit.report.notes import print_notes
from panelkit.secrets.scanner import Scanner


@click.command("notes")
@click.argument("span", metavar="[A..B]", required=False)
@options.staged
@options.accept
@options.notes
@options.config
@click.option("--edit", is_flag=True, help="Open the branch's description in your editor first.")
@options.formats("json")
def command(
    span: str | None,
    staged: bool,
    accept: tuple[str, ...],
    notes_file: Path | None,
    config_file: Path | None,
    edit: bool,
    format: str,
) -> None:
    """Show the acceptance criteria in force, and where each comes from.

    They are those that `git panel review` would judge with the same arguments.

    \b
    Examples:
      git panel notes
      git panel notes --edit
    """
    if edit:
        edit_description()
    config = load_config(Repo.discover(), file=config_file)
    notes = gather_notes(config, chosen_change(config, span, staged), accept, notes_file)
    notes = Scanner(config.repo, config.store).mask_notes(notes)
    if format == "json":
        print_json({"format": 1, "criteria": notes.criteria, "context": notes.context, "notices": notes.notices})
    else:
        print_notes(notes, sys.stdout)
