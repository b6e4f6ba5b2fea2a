"""git panel ci"""

import sys
from dataclasses import replace
from pathlib import Path

import click
from msgspec import structs

from panelkit.cli import options
from panelkit.cli.output import emit
from panelkit.config.boards import choose_board
from panelkit.config.load import Config, load_config
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.git.branches import Tip
from panelkit.git.changes import change_for_range, whole_range, without_work_tree
from panelkit.git.repo import Repo
from panelkit.model.words import listed
from panelkit.report import render
from panelkit.report.progress import Progress
from panelkit.teams.annotations import annotations
from panelkit.teams.next_steps import for_the_job

REPORTS = {"decision.json": "json", "report.md": "markdown", "report.sarif": "sarif", "report.html": "html"}


def _base_config(repo: Repo, base: Tip, file: Path | None) -> Config:
    """To run the job is to trust the base. Checks would run the change's own code beside the keys, so none runs."""
    config = load_config(repo, file=file, at=base)
    names = [check.name for check in config.settings.checks]
    notices = [f"Checks do not run beside the keys; give {listed(names)} a job of its own."] if names else []
    return replace(config, settings=structs.replace(config.settings, checks=()), untrusted=[], notices=notices)


@click.command("ci")
@click.argument("span", metavar="A..B")
@options.board
@options.seats
@options.config
@click.option(
    "--reports",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"A folder for {', '.join(REPORTS)} and GitHub's annotations.txt.",
)
@options.formats()
def command(
    span: str, board: str | None, seats: tuple[str, ...], config_file: Path | None, reports: Path | None, format: str
) -> int:
    """Review a range in CI, with the rules and programs of A alone.

    Nothing is read from the work tree and nothing of B is run, the checks included. It needs no `git panel trust`.

    \b
    Examples:
      git panel ci origin/main..HEAD --board ci --reports /tmp/panel
    """
    repo = without_work_tree(Repo.discover())
    config = _base_config(repo, whole_range(repo, span)[0], config_file)
    with Progress() as progress:
        context = ReviewContext(config, choose_board(config, board, seats), progress)
        decision = for_the_job(review(context, change_for_range(repo, span)))
    if reports:
        reports.mkdir(parents=True, exist_ok=True)
        for name, kind in REPORTS.items():
            (reports / name).write_text(render(decision, kind), encoding="utf-8")
        (reports / "annotations.txt").write_text(annotations(decision), encoding="utf-8")
    emit(decision, format, sys.stdout)
    return decision.exit_code
