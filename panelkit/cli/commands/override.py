"""git panel override"""

from collections.abc import Iterator

import click

from panelkit.gate.override import accept_run, failed_runs
from panelkit.gate.program import program
from panelkit.git.repo import Repo
from panelkit.model.change import printable
from panelkit.model.decision import Decision, Override
from panelkit.model.errors import UsageError
from panelkit.report.escape import plain
from panelkit.secrets.scanner import Scanner
from panelkit.store.files import Store

_NAMED = 20


@click.command("override")
@click.argument("run", required=False)
@click.option("--reason", required=True, metavar="TEXT", help="Why this is acceptable. It goes on record.")
def command(run: str | None, reason: str) -> None:
    """Accept a failed push, merge or review, on record.

    It takes this worktree's last failure, or RUN, and covers only that change and those reasons.

    \b
    Examples:
      git panel override --reason "F1 is wrong: the caller holds the lock"
    """
    if not reason.strip(". \t\n"):
        raise UsageError("an override needs a reason", "Say why this is acceptable; your team can read it later.")
    repo = Repo.discover()
    store = Store.of(repo)
    decisions = failed_runs(store, repo, run)
    reason = Scanner(repo, store).mask_text(printable(reason.strip()))
    for decision in decisions:
        override = accept_run(store, repo, decision, reason)
        click.echo("\n".join(map(plain, _confirmation(decision, override))))


def _confirmation(decision: Decision, override: Override) -> Iterator[str]:
    yield f"Accepted for {decision.change.label} (run {decision.run}):"
    yield from (f"  {obstacle.text}" for obstacle in override.accepted[:_NAMED])
    if rest := override.accepted[_NAMED:]:
        yield f"  and {len(rest):,} more: {program()} show {decision.run}"
    yield from (f"    {found.id} {found.title}" for found in decision.findings if found.severity == "blocking")
    yield "Try again now." if override.settles else "Try again now; the rest of the review is still to come."
