"""git panel init"""

import click

from panelkit.cli.commands.trust import accept
from panelkit.config.policy import FILE, Policy
from panelkit.git.branches import policy_tip
from panelkit.git.repo import Repo
from panelkit.install.init_config import write_starter
from panelkit.model.errors import UsageError
from panelkit.model.words import listed
from panelkit.spawn.boards import available_panel_legs


@click.command("init")
def command() -> None:
    """Write a short .panel.toml for the reviewers found here.

    The file is for sharing a policy with a team; the gate works without it. An existing one is never overwritten.

    \b
    Examples:
      git panel init
    """
    repo = Repo.discover()
    if repo.root is None:
        raise UsageError(f"there is no work tree to write {FILE} into", "Run this in a clone.")
    policy = Policy(repo, policy_tip(repo))
    if policy.blob and not (repo.root / FILE).exists():
        raise UsageError(f"there is already a {policy.source()}", "Merge that branch, and edit its file.")
    found = available_panel_legs()
    write_starter(repo.root, found)
    click.echo(f"Wrote {FILE}, " + (f"seating {listed(found)}." if found else "with no seats: no reviewer was found."))
    accept(repo)
    click.echo("Commit it for your team, and run `git panel install` in each clone.")
