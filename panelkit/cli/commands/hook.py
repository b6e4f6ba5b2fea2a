"""git panel hook"""

import click

from panelkit.cli import options
from panelkit.cli.hook_impl import HOOKS, run_hook


@click.command("hook")
@click.argument("name", type=click.Choice(list(HOOKS)), metavar="NAME")
@click.argument("args", nargs=-1)
@options.board
@options.seats
def command(name: str, args: tuple[str, ...], board: str | None, seats: tuple[str, ...]) -> int:
    """Run as a git hook. The shims and the pre-commit framework call this.

    NAME is the git hook, with git's arguments and stdin, or one of the framework's hook ids.

    \b
    Examples:
      git panel hook pre-push "$@"
      git panel hook pre-merge-commit --board code-review
    """
    return run_hook(name, args, board, seats)
