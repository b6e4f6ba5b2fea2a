"""git panel verify"""

import click

from panelkit.cli import options
from panelkit.cli.output import print_json
from panelkit.config.policy import OwnLayers, Policy, policy_layer
from panelkit.git.branches import push_remote
from panelkit.git.changes import change_for_range, whole_range
from panelkit.git.repo import Repo
from panelkit.model.errors import UsageError
from panelkit.report.escape import plain
from panelkit.teams import messages
from panelkit.teams.verify import verify_range

remote_option = click.option("--remote", metavar="NAME", help="The remote of the receipts.  [default: as `git push`]")


def chosen_remote(repo: Repo, named: str | None) -> str:
    if remote := named or push_remote(repo, repo.branch):
        return remote
    raise UsageError("there is no remote for the receipts", "Name one with --remote.")


@click.command("verify")
@click.argument("span", metavar="A..B")
@click.option("--fetch", is_flag=True, help="Fetch the receipts first.")
@remote_option
@options.formats("json")
def command(span: str, fetch: bool, remote: str | None, format: str) -> int:
    """Check that signed receipts cover every commit of a range.

    The policy and the signers are those of A. A change that has since landed on the default branch is judged by those
    that were in force there. It calls no model and needs no key. The exit code is 1 where a commit is not covered.

    \b
    Examples:
      git panel verify --fetch origin/main..HEAD
      git panel verify --fetch v1.2..v1.3
    """
    repo = Repo.discover()
    start, end = whole_range(repo, span)
    _, broken = policy_layer(Policy(repo, start), OwnLayers())
    if broken:
        broken.require_repair(change_for_range(repo, span))
    verification, _ = verify_range(repo, start, end, fetch_from=chosen_remote(repo, remote) if fetch else None)
    if format == "json":
        print_json(verification)
        return 1 if verification.uncovered else 0
    for line in messages.findings(verification):
        click.echo(line)
    state = "Not verified" if verification.uncovered else "Verified"
    click.echo(f"{state}: {messages.conclusion(verification)} ({plain(span)}).")
    if not verification.uncovered:
        return 0
    if not fetch:
        click.echo("  if the receipts are on a remote, add --fetch")
    # Commit ids, as A and B may mean something else in the author's clone.
    steps = messages.steps_to_verify(verification, f"{start.oid[:12]}..{end.oid[:12]}")
    width = max(len(step.text) for step in steps if step.command) + 1
    for step in steps:
        click.echo(f"  {step.text + ':':<{width}}  {step.command}" if step.command else f"  {step.text}")
    return 1
