"""git panel doctor"""

import click

from panelkit.cli import options
from panelkit.cli.output import print_json
from panelkit.git.repo import Repo
from panelkit.install.doctor import diagnose, print_diagnosis


@click.command("doctor")
@click.option("--live", is_flag=True, help="Also send every seat a tiny review. Only this spends tokens.")
@options.board
@options.formats("json")
def command(live: bool, board: str | None, format: str) -> int:
    """Check git, the hooks, the configuration and every seat.

    Each problem comes with its remedy, and makes the exit code 1, or 2 if it is in the configuration.

    \b
    Examples:
      git panel doctor
      git panel doctor --live --board code-review
    """
    found = diagnose(Repo.discover(), live=live, board_name=board)
    if format == "json":
        print_json(found)
    else:
        print_diagnosis(found)
    if found.config.problems:
        return 2
    return 0 if found.ok else 1
