"""git panel install"""

import click

from panelkit.cli.commands.trust import accept
from panelkit.config.load import load_config
from panelkit.git.repo import Repo
from panelkit.install.auto_board import pin_auto_board
from panelkit.install.hooks import install_hooks
from panelkit.install.printing import print_board, print_hooks
from panelkit.install.status import all_routes, installed_options
from panelkit.model.errors import UsageError
from panelkit.model.words import listed


@click.command("install")
@click.option("--on-commit", is_flag=True, help="Review every commit too, not only pushes and merges.")
@click.option("--background", is_flag=True, help="Start a review after each commit, so that the push need not wait.")
def command(on_commit: bool, background: bool) -> None:
    """Place the hooks in this repository, and check the reviewers.

    Hooks that are already there keep running. Run it again to change the options, to repair the hooks or to seat a
    newly installed reviewer. A bare repository gets pre-receive. A CLI that cannot tell whether it is logged in is
    seated only after one tiny live review.

    \b
    Examples:
      git panel install
      git panel install --background
    """
    repo = Repo.discover()
    before = installed_options(all_routes(repo)).split()
    statuses = install_hooks(repo, on_commit=on_commit, background=background)
    print_hooks(statuses)
    after = installed_options(all_routes(repo))
    if dropped := [flag for flag in before if flag not in after]:
        click.echo(f"Switched off, as you left it out this time: {' '.join(dropped)}")
    accept(repo)
    print_board(pin_auto_board(load_config(repo), announce=click.echo))
    if silent := [status.name for status in statuses if not status.fires]:
        raise UsageError(f"{listed(silent)} will not fire yet", "Do what is shown above, then run `git panel doctor`.")
