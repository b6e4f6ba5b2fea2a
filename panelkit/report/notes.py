"""The criteria and the rules files in force, for `git panel notes` and `git panel doctor`."""

from collections.abc import Sequence
from typing import TextIO

from panelkit.config.guidelines import Guideline
from panelkit.model.review import Notes
from panelkit.model.words import listed, size
from panelkit.report.escape import plain, plain_lines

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


def describe_guideline(guideline: Guideline) -> str:
    details = [size(guideline.size)]
    if guideline.applies_to:
        details.append(f"for {', '.join(guideline.applies_to)}")
    if guideline.copies:
        details.append(f"the same as {listed(guideline.copies)}")
    if guideline.sent == "as_file":
        details.append("offered as a file to open")
    return plain(f"{guideline.path} ({'; '.join(details)})")
