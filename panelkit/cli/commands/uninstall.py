"""git panel uninstall"""

import click

from panelkit.git.repo import Repo
from panelkit.install.hooks import uninstall_hooks


@click.command("uninstall")
def command() -> None:
    """Remove the hooks, and put back the ones that were there before.

    The evidence under .git/panel stays. A line that you added to a hook of your own now does nothing.
    """
    removed = uninstall_hooks(Repo.discover())
    click.echo(f"Removed {', '.join(removed)}." if removed else "No panel hooks are installed here.")
