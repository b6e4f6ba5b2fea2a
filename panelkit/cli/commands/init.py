"""git panel init"""

import click

from panelkit.config.agent_limits import refuse_agent
from panelkit.config.boards import pinned
from panelkit.config.layers import parse_layer
from panelkit.config.policy import FILE, Policy
from panelkit.config.trust import start_draft
from panelkit.git.branches import policy_tip
from panelkit.git.repo import Repo
from panelkit.install.init_config import refuse_existing, suggested_check, write_starter
from panelkit.install.readiness import working_specs
from panelkit.model.errors import UsageError
from panelkit.model.words import listed
from panelkit.store.files import Store


@click.command("init")
def command() -> None:
    """Write a short .panel.toml for the reviewers found here.

    The file is for sharing a policy with a team; the gate works without it. An existing one is never overwritten.
    Until the default branch has the file, your edits of it are in force in this clone. A CLI that cannot tell
    whether it is logged in is seated only after one tiny live review.

    \b
    Examples:
      git panel init
    """
    repo = Repo.discover()
    if repo.root is None:
        raise UsageError(f"there is no work tree to write {FILE} into", "Run this in a clone.")
    refuse_agent(repo, "put a new policy in force")
    policy = Policy(repo, policy_tip(repo))
    if policy.blob and not (repo.root / FILE).exists():
        raise UsageError(f"there is already a {policy.source()}", "Merge that branch, and edit its file.")
    refuse_existing(repo.root)  # before any live review is paid for
    store = Store.of(repo)
    found = pinned(store) or working_specs(announce=click.echo)
    write_starter(repo.root, found)
    click.echo(f"Wrote {FILE}, " + (f"seating {listed(found)}." if found else "with no seats: no reviewer was found."))
    start_draft(store, policy, parse_layer(suggested_check(repo.root), FILE))
    click.echo("It is in force in this clone, as your edits of it will be, the check that it suggests included.")
    click.echo("Commit it for your team, and run `git panel install` in each clone.")
