"""The `.panel.toml` that `init` writes."""

import json
import textwrap
from collections.abc import Sequence
from pathlib import Path

from panelkit.config.policy import FILE
from panelkit.model.errors import UsageError
from panelkit.spawn.seats import builtin_seat

# A file that gives a project away, the command that tests it, and the ignored folder that the command needs.
PROJECTS: tuple[tuple[str, list[str], list[str]], ...] = (
    ("pyproject.toml", [".venv/bin/python", "-m", "pytest", "-q"], [".venv"]),
    ("package.json", ["npm", "test"], ["node_modules"]),
    ("Cargo.toml", ["cargo", "test"], ["target"]),
    ("go.mod", ["go", "test", "./..."], []),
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
CHECK = '[[checks]]\nname = "tests"\nrun = {run}\nlink = {link}\n'


def starter(root: Path, harnesses: Sequence[str]) -> str:
    """Checks are only suggested: they run the code under review, which is for the user to choose."""
    board, seats = AUTO, ""
    if harnesses:
        board, seats = TEAM.format(vendors=min(2, len(harnesses))), "".join(map(_seat_table, harnesses)) + SEAT_KEYS
    return HEAD.format(board=board) + seats + CHECK_COMMENT + textwrap.indent(suggested_check(root), "# ")


def _seat_table(spec: str) -> str:
    seat = builtin_seat(spec)
    table = f'\n[[boards.team.seats]]\nharness = "{seat.harness}"\n'
    if seat.model:
        table += f'name = "{seat.name}"\nmodel = "{seat.model}"\n'
    return table


def suggested_check(root: Path) -> str:
    for marker, run, link in PROJECTS:
        if (root / marker).exists():
            return CHECK.format(run=json.dumps(run), link=json.dumps(link))
    return CHECK.format(run='["make", "test"]', link="[]")


def refuse_existing(root: Path) -> None:
    if (root / FILE).exists() or (root / FILE).is_symlink():
        raise UsageError(f"{FILE} exists, and is left as it is", "Edit it, then run `git panel trust`.")


def write_starter(root: Path, harnesses: Sequence[str]) -> None:
    refuse_existing(root)
    with (root / FILE).open("x", encoding="utf-8") as file:
        file.write(starter(root, harnesses))
