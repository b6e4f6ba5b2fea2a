"""git panel uninstall"""

import click

from panelkit.config.agent_limits import refuse_agent
from panelkit.git.repo import Repo
from panelkit.install.hooks import Hooks
from panelkit.report.escape import plain


@click.command("uninstall")
def command() -> None:
    """Remove the hooks, and put back the ones that were there before.

    The evidence under .git/panel stays. Lines that `install --edit-hooks` added are taken out; one that you added
    yourself stays, and now does nothing.
    """
    repo = Repo.discover()
    refuse_agent(repo, "remove the hooks")
    hooks = Hooks(repo)
    edited = list(hooks.edited_scripts())
    removed = hooks.uninstall()
    click.echo(f"Removed {', '.join(removed)}." if removed else "No panel hooks are installed here.")
    print_set_aside(hooks)
    for script in edited:
        click.echo(plain(f"Took our line out of {script}."))
    if edited:
        click.echo("Any other clone that relies on those lines needs `git panel install --edit-hooks`.")


def print_set_aside(hooks: Hooks) -> None:
    for script in hooks.scripts_set_aside():
        click.echo(plain(f"A script of yours was replaced and no longer runs. Use it or delete it: {script}"))
