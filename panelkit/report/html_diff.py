"""The diff of the HTML page, with each finding under its line."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from panelkit.git.hunks import parse_hunks
from panelkit.model.change import FileChange, FileDiff
from panelkit.model.decision import Decision
from panelkit.model.review import Finding
from panelkit.report import phrases
from panelkit.report.grouping import by_line
from panelkit.report.html_findings import card_in_diff, code_row
from panelkit.report.markup import Html, tag

_OPEN_LINES = 400  # a longer diff starts folded, unless it holds a finding
_KINDS = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}


class _Line(NamedTuple):
    old: int | None
    new: int | None
    text: str


class _Pins(NamedTuple):
    """Where the findings of a file stand in its diff, by new line numbers."""

    groups: dict[int | None, list[list[Finding]]]  # each under the last of its lines that the diff shows
    marked: set[int]  # the lines that they are about


def diff_section(decision: Decision, diffs: list[FileDiff]) -> tuple[list[Html], set[str]]:
    """Every file of the change, and the ids of the findings that stand at a line of the diff."""
    diffs_by_path = {diff.path: diff for diff in diffs}
    groups_by_path = defaultdict(list)
    for group in by_line(decision.findings):
        if group[0].located and group[0].line:
            groups_by_path[group[0].path].append(group)

    parts, pinned_ids = [], set[str]()
    for file in decision.change.files:
        diff = diffs_by_path.get(file.path)
        lines = list(_numbered(diff.hunks)) if diff else []
        pins = _pin(lines, groups_by_path[file.path])
        for groups in pins.groups.values():
            pinned_ids.update(finding.id for group in groups for finding in group)
        parts.append(_file(file, diff, lines, pins))
    return parts, pinned_ids


def _numbered(hunks: str) -> Iterator[_Line]:
    for hunk in parse_hunks(hunks):
        ranges = f"-{hunk.source_start},{hunk.source_length} +{hunk.target_start},{hunk.target_length}"
        yield _Line(None, None, f"@@ {ranges} @@ {hunk.section_header}".rstrip())
        for line in hunk:
            text = str(line).removesuffix("\n").removesuffix("\r")
            yield _Line(line.source_line_no, line.target_line_no, text)


def _pin(lines: list[_Line], groups: list[list[Finding]]) -> _Pins:
    shown = [line.new for line in lines if line.new]
    pinned: dict[int | None, list[list[Finding]]] = {}
    # At each line shown, how many groups begin less how many have ended. A group may span the whole file.
    steps = [0] * (len(shown) + 1)
    for group in groups:
        first = group[0].line or 0
        last = max(finding.end_line or first for finding in group)
        start, stop = bisect_left(shown, first), bisect_right(shown, last)
        if start < stop:
            pinned.setdefault(shown[stop - 1], []).append(group)
            steps[start] += 1
            steps[stop] -= 1
    marked = {number for number, depth in zip(shown, accumulate(steps), strict=False) if depth}
    return _Pins(pinned, marked)


def _file(file: FileChange, diff: FileDiff | None, lines: list[_Line], pins: _Pins) -> Html:
    state = "; ".join(filter(None, [phrases.file_state(file), diff.note if diff else ""]))
    title = [tag("code", file.path), " ", tag("span", state, class_="quiet" if file.reviewed else "warn")]
    if not lines:
        return tag("div", *title, class_="file bare")
    rows = []
    for line in lines:
        classes = [_KINDS.get(line.text[:1]), "marked" if line.new in pins.marked else ""]
        rows.append(code_row(line.old, line.new, line.text, " ".join(filter(None, classes))))
        for group in pins.groups.get(line.new, []):
            rows.append(tag("tr", tag("td", card_in_diff(group), colspan="3")))
    columns = Html('<colgroup><col class="number" span="2"><col></colgroup>')
    table = tag("table", columns, *rows, class_="diff")
    is_open = bool(pins.groups) or len(lines) <= _OPEN_LINES
    return tag("details", tag("summary", *title), table, class_="file", open=is_open)
