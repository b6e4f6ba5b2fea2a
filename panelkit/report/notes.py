"""The criteria in force, for `git panel notes`."""

from collections.abc import Sequence
from typing import TextIO

from panelkit.model.guidelines import Guideline
from panelkit.model.review import Notes
from panelkit.report.escape import plain, plain_lines
from panelkit.report.guidelines import describe_guideline

NONE = """No acceptance criteria, so a review looks for defects only. To add some, use any of:
  git panel notes --edit
  ACCEPTANCE.md, edited on this branch
  an "Acceptance: ..." line in a commit message"""


def print_notes(notes: Notes, stream: TextIO, guidelines: Sequence[Guideline] = ()) -> None:
    sections: dict[str, list[str]] = {}
    for criterion in notes.criteria:
        remark = ", already pushed (judged only for whether this change breaks them)" if criterion.earlier else ""
        heading = f"From {plain(criterion.source)}{remark}:"
        sections.setdefault(heading, []).append(f"  {criterion.id}  {plain(criterion.text)}")
    if not notes.criteria:
        sections[NONE] = []
    if notes.context:
        sections["Context, not judged:"] = [f"  {line}".rstrip() for line in plain_lines(notes.context)]
    if guidelines:
        sections["House rules:"] = [f"  {describe_guideline(guideline)}" for guideline in guidelines]
    blocks = ["\n".join([heading, *lines]) for heading, lines in sections.items()]
    blocks += [plain(notice) for notice in notes.notices]
    stream.write("\n\n".join(blocks) + "\n")
