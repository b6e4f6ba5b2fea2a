"""The bundle: the Markdown that reviewers read."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from panelkit.bundle.file_list import file_list
from panelkit.bundle.findings import finding_sections
from panelkit.bundle.guidelines import guideline_sections
from panelkit.bundle.quoting import fenced, name
from panelkit.bundle.splitting import Piece
from panelkit.model.change import Commit, FileChange
from panelkit.model.decision import CheckResult
from panelkit.model.guidelines import Guideline
from panelkit.model.ledger import TrackedFinding
from panelkit.model.review import Finding, Notes
from panelkit.model.words import count

MESSAGE_BYTES = 40_000
CHECK_OUTPUT = 1_000


@dataclass(frozen=True)
class BundleInputs:
    """All that goes into a bundle beside the diff."""

    notes: Notes
    guidelines: Sequence[tuple[Guideline, str]]  # each with its text
    commits: Sequence[Commit]
    checks: Sequence[CheckResult]
    files: Sequence[FileChange]
    findings: Sequence[Finding] = ()
    settled: Sequence[TrackedFinding] = ()
    part_bytes: int = 200_000


def render(inputs: BundleInputs, pieces: Sequence[Piece], scope: str = "") -> str:
    """The bundle, less its code. `scope` says which share of the diff this is, where it is not the whole."""
    sections = [
        "# Review bundle",
        scope,
        *_notes(inputs.notes),
        *guideline_sections(inputs.guidelines),
        *finding_sections(inputs.findings, inputs.settled),
        *_messages(inputs.commits),
        *_checks(inputs.checks),
        "## Files\n\n" + fenced("\n".join(file_list(inputs.files, inputs.part_bytes))),
        "## Diff\n\n" + fenced("".join(piece.text for piece in pieces), "diff"),
    ]
    return "\n\n".join(filter(None, sections))


def add_bundle_code(bundle: str) -> str:
    """End a bundle with the code that proves a reviewer read that far."""
    return f"{bundle}\n\nBundle code: {hashlib.sha256(bundle.encode()).hexdigest()[:8]}\n"


def bundle_code(sealed: str) -> str:
    return sealed[-9:-1]


def _notes(notes: Notes) -> Iterator[str]:
    own = [f"- {criterion.id}: {criterion.text}" for criterion in notes.criteria if not criterion.earlier]
    earlier = [f"- {criterion.id}: {criterion.text}" for criterion in notes.criteria if criterion.earlier]
    yield "## Acceptance criteria"
    if own:
        yield fenced("\n".join(own))
    if earlier:
        yield "These are from an earlier push of this branch. Judge each `unmet` if this change breaks it, else `met`."
        yield fenced("\n".join(earlier))
    if not notes.criteria:
        yield "There are none. Look for defects only."
    if notes.context:
        yield f"## Context, not criteria\n\n{fenced(notes.context)}"


def _messages(commits: Sequence[Commit]) -> Iterator[str]:
    shown, room = [], MESSAGE_BYTES
    for commit in reversed(commits):
        if len(commit.message) <= room:
            shown.append(f"commit {commit.oid[:12]}\n{commit.message}")
            room -= len(commit.message) + 20
    if commits:
        left_out = len(commits) - len(shown)
        note = f"\n\nLeft out for length: {count(left_out, 'message')}." if left_out else ""
        yield "## Commit messages\n\n" + fenced("\n\n".join(reversed(shown))) + note


def _checks(checks: Sequence[CheckResult]) -> Iterator[str]:
    for check in checks:
        result = "passed" if check.passed else "failed, and a person has accepted that"
        output = f"\n\n{fenced(check.output[-CHECK_OUTPUT:])}" if check.output.strip() else ""
        yield f"## Check {name(check.name)}: {result}{output}"
