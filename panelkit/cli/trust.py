"""git panel trust"""

import click

from panelkit.config import trust
from panelkit.config.policy import FILE, Policy
from panelkit.git.branches import policy_tip
from panelkit.git.repo import Repo
from panelkit.report.text import plain
from panelkit.store.files import Store


def accept(repo: Repo) -> bool:
    """Print and accept what `.panel.toml` asks for. Returns whether there was anything to say."""
    policy = Policy(repo, policy_tip(repo))
    granted, is_edit = trust.accept(Store.of(repo), policy)
    if is_edit:
        until = f", until {policy.source()} changes" if policy.tip else ""
        click.echo(plain(f"Your copy of {FILE} is in force in this clone{until}."))
    if granted:
        click.echo(f"Accepted from {FILE if is_edit else plain(policy.source())}:")
        click.echo("\n".join(f"  {plain(str(grant))}" for grant in granted))
    if any(grant.what == "check" for grant in granted):
        click.echo("Checks run the code under review with your rights, that of a branch you merge too.")
    return is_edit or bool(granted)


@click.command("trust")
def command() -> None:
    """Accept the programs and addresses that .panel.toml names.

    This also puts your own edit of the file in force, until the default branch's copy changes.

    \b
    Examples:
      git panel trust
    """
    if not accept(Repo.discover()):
        click.echo(f"Nothing to accept: no {FILE} here runs a program or names an address.")
