"""git panel trust"""

from pathlib import Path

import click

from panelkit.cli import options
from panelkit.config import trust
from panelkit.config.agent_limits import refuse_agent
from panelkit.config.layers import without
from panelkit.config.load import own_layers
from panelkit.config.policy import FILE, Policy
from panelkit.git.branches import policy_tip
from panelkit.git.repo import Repo
from panelkit.model.errors import UsageError
from panelkit.report.escape import plain
from panelkit.store.files import Store


def accept(repo: Repo, remote: str | None = None, file: Path | None = None) -> bool:
    """Print and accept what `.panel.toml` asks for. Returns whether there was anything to say."""
    policy, store = Policy(repo, policy_tip(repo, remote)), Store.of(repo)
    granted, edit = trust.accept(store, policy, own_layers(store, file))
    source = policy.source()
    if edit is not None:
        until = f", until {source} changes" if policy.tip else ""
        source = FILE
        click.echo(plain(f"Your copy of {FILE} is in force in this clone{until}."))
        if keys := without(edit, ("boards", "checks")):
            click.echo(plain(f"  {trust.Grant('it sets', keys)}"))
    if granted:
        click.echo(f"Accepted from {plain(source)}:")
    for grant in granted:
        click.echo(plain(f"  {grant}"))
    if any(grant.what == "check" for grant in granted):
        click.echo("Checks run the code under review with your rights, that of a branch you merge too.")
    return edit is not None or bool(granted)


@click.command("trust")
@click.argument("remote", required=False)
@options.config
def command(remote: str | None, config_file: Path | None) -> None:
    """Accept the programs and addresses that .panel.toml names.

    This also puts your own edit of the file in force, until the default branch's copy changes. REMOTE is the
    remote whose policy to accept, where that is not the one that you usually push to.

    \b
    Examples:
      git panel trust
    """
    repo = Repo.discover()
    if remote is not None and remote not in repo.remotes:
        raise UsageError(f"there is no remote called {remote}", "`git remote` lists them.")
    refuse_agent(repo, "grant trust", config_file)
    if not accept(repo, remote, config_file):
        click.echo(f"Nothing to accept: no {FILE} here runs a program or names an address.")
