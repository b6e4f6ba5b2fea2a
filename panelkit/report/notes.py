"""The criteria in force, for `git panel notes`."""

from itertools import groupby
from typing import TextIO

from panelkit.model.review import Notes
from panelkit.report.escape import plain, plain_lines

NONE = """No acceptance criteria, so a review looks for defects only. To add some, use any of:
  git panel notes --edit
  ACCEPTANCE.md, edited on this branch
  an "Acceptance: ..." line in a commit message"""


def print_notes(notes: Notes, stream: TextIO) -> None:
    blocks = [
        "\n".join([f"From {plain(source)}:", *(f"  {criterion.id}  {plain(criterion.text)}" for criterion in criteria)])
        for source, criteria in groupby(notes.criteria, key=lambda criterion: criterion.source)
    ] or [NONE]
    if notes.context:
        blocks.append(
            "\n".join(["Context, not judged:", *(f"  {line}".rstrip() for line in plain_lines(notes.context))])
        )
    stream.write("\n\n".join(blocks) + "\n")
