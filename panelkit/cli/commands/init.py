"""git panel init"""

import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

import click

from panelkit.config.agent_limits import refuse_agent
from panelkit.config.boards import pinned
from panelkit.config.layers import parse_layer
from panelkit.config.policy import FILE, Policy
from panelkit.config.trust import start_draft
from panelkit.git.branches import policy_tip
from panelkit.git.repo import Repo
from panelkit.install.readiness import try_all, working
from panelkit.model.errors import UsageError
from panelkit.model.words import listed
from panelkit.spawn.seats import builtin_seat
from panelkit.store.files import Store

# A file that gives a project away, the command that tests it, and the ignored folder that the command needs.
PROJECTS = (
    ("pyproject.toml", '[".venv/bin/python", "-m", "pytest", "-q"]', '[".venv"]'),
    ("package.json", '["npm", "test"]', '["node_modules"]'),
    ("Cargo.toml", '["cargo", "test"]', '["target"]'),
    ("go.mod", '["go", "test", "./..."]', "[]"),
    (".", '["make", "test"]', "[]"),  # any other
)
HEAD = """\
# The policy of `git panel` for this repository. It is read from the default branch.

{board}
agent_overrides = false      # only people may dismiss a finding, override a block or grant trust
# mode = "warn"              # report, and block nothing but a secret
# require_notes = true       # block a change that has no acceptance criteria
# guidelines = ["REVIEW.md"] # only these house rules; by default also AGENTS.md, CLAUDE.md and the like
"""
TEAM = """\
board = "team"               # everybody needs these CLIs; "auto" seats what each has
min_vendors = {vendors}              # how many vendors must answer"""
AUTO = """# board = "auto"             # one CLI per vendor, of those that each person has"""
SEAT_KEYS = """\
# effort = "max"             # low, medium, high (the default) or max
# lens = "security"          # what this seat should look at most
# optional = true            # its outage only warns
"""
CHECK_COMMENT = """
# A check runs before any reviewer is asked, and its failure blocks.
# After you name any other program or address in this file, run `git panel trust`.
"""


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
    if os.path.lexists(repo.root / FILE):
        raise UsageError(f"{FILE} exists, and is left as it is", "Edit it, then run `git panel trust`.")
    store = Store.of(repo)
    found = pinned(store) or working(try_all())
    with (repo.root / FILE).open("x", encoding="utf-8") as file:
        file.write(starter(repo.root, found))
    click.echo(f"Wrote {FILE}, " + (f"seating {listed(found)}." if found else "with no seats: no reviewer was found."))
    start_draft(store, policy, parse_layer(suggested_check(repo.root), FILE))
    click.echo("It is in force in this clone, as your edits of it will be, the check that it suggests included.")
    click.echo("Commit it for your team, and run `git panel install` in each clone.")


def starter(root: Path, harnesses: Sequence[str]) -> str:
    """Checks are only suggested: they run the code under review, which is for the user to choose."""
    text = HEAD.format(board=TEAM.format(vendors=min(2, len(harnesses))) if harnesses else AUTO)
    for spec in harnesses:
        seat = builtin_seat(spec)
        text += f'\n[[boards.team.seats]]\nharness = "{seat.harness}"\n'
        if seat.model:
            text += f'name = "{seat.name}"\nmodel = "{seat.model}"\n'
    if harnesses:
        text += SEAT_KEYS
    return text + CHECK_COMMENT + textwrap.indent(suggested_check(root), "# ")


def suggested_check(root: Path) -> str:
    run, link = next((run, link) for marker, run, link in PROJECTS if (root / marker).exists())
    return f'[[checks]]\nname = "tests"\nrun = {run}\nlink = {link}\n'
