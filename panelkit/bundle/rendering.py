"""The bundle: the Markdown that reviewers read."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from panelkit.bundle.findings import finding_sections
from panelkit.bundle.guidelines import guideline_sections
from panelkit.bundle.quoting import fenced, name
from panelkit.bundle.splitting import Piece
from panelkit.model.change import Commit, FileChange
from panelkit.model.decision import CheckResult
from panelkit.model.guidelines import Guideline
from panelkit.model.review import Finding, Notes
from panelkit.model.words import count

MESSAGE_BYTES = 40_000
CHECK_OUTPUT = 1_000
HIDDEN_NAMED = 300  # past this, files that are not shown are counted by folder; the decision still names each
LEAST_LIST_BYTES = 2_000
DEEPEST_FOLDER = 8


@dataclass(frozen=True)
class BundleInputs:
    """All that goes into a bundle beside the diff."""

    notes: Notes
    guidelines: Sequence[tuple[Guideline, str]]  # each with its text
    commits: Sequence[Commit]
    checks: Sequence[CheckResult]
    files: Sequence[FileChange]
    findings: Sequence[Finding] = ()
    settled: Sequence[Finding] = ()
    part_bytes: int = 200_000


def render(inputs: BundleInputs, pieces: Sequence[Piece], scope: str = "") -> str:
    """The bundle, less its code. `scope` says which share of the diff this is, where it is not the whole.

    What most prompts share comes first, so that a vendor's prefix cache can serve it.
    """
    sections = [
        "# Review bundle",
        *guideline_sections(inputs.guidelines),
        *_notes(inputs.notes),
        *_messages(inputs.commits),
        *_checks(inputs.checks),
        "## Files\n\n" + fenced("\n".join(file_list(inputs.files, inputs.part_bytes))),
        *finding_sections(inputs.findings, inputs.settled),
        scope,
        "## Diff\n\n" + fenced("".join(piece.text for piece in pieces), "diff"),
    ]
    return "\n\n".join(filter(None, sections))


def add_bundle_code(bundle: str) -> str:
    """End a bundle with the code that proves a reviewer read that far."""
    return f"{bundle}\n\nBundle code: {hashlib.sha256(bundle.encode()).hexdigest()[:8]}\n"


def bundle_code(sealed: str) -> str:
    return sealed[-9:-1]


def _notes(notes: Notes) -> Iterator[str]:
    yield "## Acceptance criteria"
    if own := [f"- {each.id}: {each.text}" for each in notes.criteria if not each.earlier]:
        yield fenced("\n".join(own))
    if earlier := [f"- {each.id}: {each.text}" for each in notes.criteria if each.earlier]:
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
        yield "## Commit messages\n\n" + fenced("\n\n".join(reversed(shown)))
    if left_out := len(commits) - len(shown):
        yield f"Left out for length: {count(left_out, 'message')}."


def _checks(checks: Sequence[CheckResult]) -> Iterator[str]:
    for check in checks:
        result = "passed" if check.passed else "failed, and a person has accepted that"
        yield f"## Check {name(check.name)}: {result}"
        if check.output.strip():
            yield fenced(check.output[-CHECK_OUTPUT:])


def file_list(files: Sequence[FileChange], part_bytes: int) -> list[str]:
    """The files that are shown, then the others. Every part repeats it, so each kind gets about a tenth of a part."""
    room = max(LEAST_LIST_BYTES, part_bytes // 10)
    shown = [file for file in files if file.reviewed]
    lines = list(map(_file_line, shown))
    if _size(lines) > room:
        old_names = {file.old_path for file in shown}
        lines = _by_folder([file for file in shown if file.path not in old_names], room, DEEPEST_FOLDER)

    hidden = [file for file in files if not file.reviewed]
    named: list[str] = []
    for file in hidden[:HIDDEN_NAMED]:
        if _size([*named, _file_line(file)]) > room:
            break
        named.append(_file_line(file))
    return lines + named + _by_folder(hidden[len(named) :], room, 1)


def _file_line(file: FileChange) -> str:
    if not file.reviewed:
        return f"{file.status} {name(file.path)} (not reviewed: {file.why})"
    origin = f" (from {name(file.old_path)})" if file.old_path else ""
    return f"{file.status} {name(file.path)}{origin}"


def _by_folder(files: Sequence[FileChange], room: int, deepest: int) -> list[str]:
    """Counts for the deepest folders that fit. The files are all shown, or none is."""
    for depth in range(deepest, -1, -1):
        counts: Counter[tuple[str, str]] = Counter()
        for file in files:
            folder = name("/".join(file.path.split("/")[:-1][:depth]) or ".")
            counts[folder, file.status if file.reviewed else str(file.why)] += 1
        lines = []
        for (folder, kind), number in counts.items():
            if files[0].reviewed:
                lines.append(f"{kind} {count(number, 'file')} under {folder}/")
            else:
                lines.append(f"{count(number, 'more file')} under {folder}/ (not reviewed: {kind})")
        if _size(lines) <= room:
            break
    return lines


def _size(lines: Sequence[str]) -> int:
    return len("\n".join(lines).encode())
