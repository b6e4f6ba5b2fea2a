"""The diff of the HTML page, with each finding under its line."""

from collections.abc import Iterator
from typing import NamedTuple

from panelkit.bundle.splitting import HUNK
from panelkit.model.change import FileChange, FileDiff
from panelkit.model.decision import Decision
from panelkit.model.review import Finding
from panelkit.report import phrases
from panelkit.report.markup import Html, block, tag, toned

_OPEN_LINES = 400  # a longer diff starts folded, unless it holds a finding
_KINDS = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}


class _Line(NamedTuple):
    old: int | None
    new: int | None
    text: str


def diff_section(decision: Decision, diffs: list[FileDiff]) -> tuple[list[Html], set[str]]:
    """Every file of the change, and the ids of the findings that stand at a line of the diff."""
    by_path = {diff.path: diff for diff in diffs}
    parts, pinned = [], set()
    for file in decision.change.files:
        diff = by_path.get(file.path)
        lines = list(_numbered(diff.hunks)) if diff else []
        findings = _pin(lines, [f for f in decision.findings if f.path == file.path and f.located])
        pinned |= {finding.id for group in findings.values() for finding in group}
        parts.append(_file(file, diff, lines, findings))
    return parts, pinned


def finding_card(finding: Finding, *, in_diff: bool, linked: bool = False) -> Html:
    place = tag("code", phrases.place(finding))
    rows = [
        _row(_Line(None, code.line, " " + code.text), marked=phrases.is_marked(finding, code.line))
        for code in ([] if in_diff else finding.excerpt)
    ]
    defect = phrases.defect(finding)
    script_texts = {} if in_diff else phrases.script_texts(finding)
    return tag(
        "article",
        tag("h3", toned(f"{finding.id} {phrases.grade(finding)}", phrases.tone(finding.severity)), " ", finding.title),
        tag(
            "p",
            tag("a", place, href=f"#{finding.id}") if linked else place,
            " ",
            f"({phrases.credit(finding)})",
            class_="quiet",
        ),
        tag("table", *rows, class_="diff") if rows else "",
        block("p", finding.scenario) if finding.scenario else "",
        tag("p", tag("code", defect)) if defect else "",
        *(tag("details", tag("summary", caption), block("pre", text)) for caption, text in script_texts.items()),
        class_=f"finding {phrases.tone(finding.severity)}",
        id=finding.id if in_diff else "",
    )


def _numbered(hunks: str) -> Iterator[_Line]:
    old = new = 0
    for text in hunks.removesuffix("\n").split("\n") if hunks else []:
        if header := HUNK.match(text):
            old, new = int(header[1]), int(header[2])
        in_old, in_new = text[:1] in ("-", " ", ""), text[:1] in ("+", " ", "")
        yield _Line(old if in_old else None, new if in_new else None, text.removesuffix("\r"))
        old, new = old + in_old, new + in_new


def _pin(lines: list[_Line], findings: list[Finding]) -> dict[int | None, list[Finding]]:
    """Findings by the last of their lines that the diff shows."""
    pinned: dict[int | None, list[Finding]] = {}
    for finding in findings:
        if shown := [line.new for line in lines if line.new and phrases.is_marked(finding, line.new)]:
            pinned.setdefault(shown[-1], []).append(finding)
    return pinned


def _file(file: FileChange, diff: FileDiff | None, lines: list[_Line], pinned: dict[int | None, list[Finding]]) -> Html:
    state = "; ".join(filter(None, [phrases.file_state(file), diff.note if diff else ""]))
    title = [tag("code", file.path), " ", tag("span", state, class_="quiet" if file.reviewed else "warn")]
    if not lines:
        return tag("div", *title, class_="file bare")
    findings = [finding for group in pinned.values() for finding in group]
    rows = []
    for line in lines:
        rows.append(_row(line, marked=any(phrases.is_marked(finding, line.new or 0) for finding in findings)))
        for finding in pinned.get(line.new, []):
            rows.append(tag("tr", tag("td", finding_card(finding, in_diff=True), colspan="3")))
    columns = Html('<colgroup><col class="number" span="2"><col></colgroup>')
    shown = bool(pinned) or len(lines) <= _OPEN_LINES
    return tag(
        "details", tag("summary", *title), tag("table", columns, *rows, class_="diff"), class_="file", open=shown
    )


def _row(line: _Line, *, marked: bool) -> Html:
    numbers = (tag("td", str(number or ""), class_="number") for number in (line.old, line.new))
    kind = " ".join(filter(None, [_KINDS.get(line.text[:1]), "marked" if marked else ""]))
    return tag("tr", *numbers, tag("td", line.text[:1] + line.text[1:].expandtabs(4), class_="code"), class_=kind)
