"""git panel notes"""

import sys
from pathlib import Path

import click
from msgspec.structs import replace

from panelkit.cli import options
from panelkit.cli.output import print_json
from panelkit.cli.reviewing import chosen_change
from panelkit.config.load import load_config
from panelkit.git.branches import edit_description
from panelkit.git.repo import Repo
from panelkit.notes.sources import gather_notes
from panelkit.report.terminal import print_notes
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
    """Show the acceptance criteria and the rules files in force, and where each comes from.

    They are those that `git panel review` would judge with the same arguments.

    \b
    Examples:
      git panel notes
      git panel notes --edit
    """
    if edit:
        edit_description()
    config = load_config(Repo.discover(), file=config_file)
    change = chosen_change(config, span, staged)
    notes = gather_notes(config, change, accept, notes_file)
    paths = [entry.path for entry in change.entries] or None  # with no change yet, all rules are of interest
    guidelines = config.house_rules.covering(paths)
    notes = Scanner(config.repo, config.store).mask_notes(notes)
    notes = replace(notes, notices=(*notes.notices, *config.house_rules.skipped(paths)))
    if format == "json":
        shown = {"format": 1, "criteria": notes.criteria, "context": notes.context, "notices": notes.notices}
        print_json(shown | {"guidelines": guidelines})
    else:
        print_notes(notes, sys.stdout, guidelines)
