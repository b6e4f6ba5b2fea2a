"""A run as one HTML page that needs no script and loads nothing."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from html import escape
from importlib.resources import files
from itertools import accumulate
from typing import NamedTuple

from panelkit.git.diffs import parse_hunks
from panelkit.model.change import FileChange, FileDiff
from panelkit.model.decision import Decision, Leg
from panelkit.model.review import Finding
from panelkit.report import phrases
from panelkit.report.escape import plain, plain_lines
from panelkit.report.phrases import all_groups, by_line, shared_excerpt
from panelkit.store.runs import read_diff, read_reply

_CODE_SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, *children: str, **attributes: str | bool) -> Html:
    """An element. An attribute that is false or empty is left out; write `class_` for `class`."""
    written = "".join(
        f" {key.rstrip('_')}" + ("" if value is True else f'="{escape(plain(str(value)))}"')
        for key, value in attributes.items()
        if value
    )
    content = "".join(child if isinstance(child, Html) else escape(plain(child)) for child in children)
    return Html(f"<{name}{written}>{content}</{name}>")


def block(name: str, text: str) -> Html:
    """An element for text of several lines."""
    return tag(name, Html(escape("\n".join(plain_lines(text)))), class_="lines")


def prose(untrusted: str) -> Html:
    """Text of several lines, in which what stands between backticks is set as code."""
    escaped = escape("\n".join(plain_lines(untrusted)))
    return Html(_CODE_SPAN.sub(r"<code>\1</code>", escaped))


def toned(word: str, tone: phrases.Tone | None = None) -> Html:
    return tag("span", word, class_=f"badge {tone or phrases.tone(word)}")


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> Html:
    """A table that scrolls on a narrow screen, or nothing where it has no rows."""
    if not rows:
        return Html()
    top = tag("thead", tag("tr", *(tag("th", name, scope="col") for name in head)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", top, body), class_="grid")


# The page


_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def render(decision: Decision) -> str:
    diffs = read_diff(decision)
    changes, pinned = diff_section(decision, diffs)
    groups = all_groups(decision)
    open_cards = [listed_card(group, pinned) for group in groups if group[0].state == "open"]
    settled_cards = [listed_card(group, pinned) for group in groups if group[0].state != "open"]
    sections = {
        "Seats": _seats(decision),
        "Findings": [*open_cards, *_refusals_in_prose(decision)],
        "Criteria": _criteria(decision),
        "Secrets": _secrets(decision),
        "Checks": _checks(decision),
        "Settled": settled_cards,
        "Changes": changes,
        "Replies": [reply for leg in decision.legs for reply in _reply(decision, leg)],
    }
    filled = {title: parts for title, content in sections.items() if (parts := [part for part in content if part])}
    body = tag(
        "body",
        _header(decision),
        tag("nav", *(tag("a", title, href=f"#{title.lower()}") for title in filled)),
        tag("main", *(tag("section", tag("h2", title), *parts, id=title.lower()) for title, parts in filled.items())),
        tag("footer", f"git panel, {phrases.provenance(decision)}"),
    )
    return f'<!doctype html>\n<html lang="en">\n{_head(decision)}\n{body}\n</html>\n'


def _head(decision: Decision) -> Html:
    return tag(
        "head",
        Html('<meta charset="utf-8">'),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'),
        Html('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", f"git panel: {phrases.conclusion(decision)}"),
        tag("style", Html(files("panelkit.report").joinpath("page.css").read_text(encoding="utf-8"))),
    )


def _header(decision: Decision) -> Html:
    notices = phrases.notes(decision, 10)
    steps = [[f"{s.text}: ", tag("code", s.command)] if s.command else [s.text] for s in decision.steps]
    return tag(
        "header",
        tag("h1", phrases.conclusion(decision)),
        tag("p", phrases.scope(decision), class_="quiet"),
        tag("ul", *(tag("li", notice, class_="warn") for notice in notices), *(tag("li", *step) for step in steps)),
        class_=phrases.tone(decision.outcome),
    )


def _seats(decision: Decision) -> Iterator[Html]:
    rows = [
        [
            leg.seat,
            toned(phrases.answer(leg), phrases.answer_tone(leg)),
            phrases.effort(leg),
            tag(
                "div",
                *(block("p", remark) for remark in [*phrases.remarks(leg), leg.remedy or ""] if remark),
                tag("p", phrases.usage(leg), class_="quiet"),
            ),
        ]
        for leg in decision.legs
    ]
    yield table(["Seat", "Answer", "Time", "Details"], rows)


def _criteria(decision: Decision) -> Iterator[Html]:
    judges = phrases.judges(decision)
    rows = [
        [
            criterion.id,
            *(toned(leg.criteria.get(criterion.id, "-")) for leg in judges),
            tag("div", prose(criterion.text), tag("small", criterion.source, class_="quiet")),
        ]
        for criterion in decision.criteria
    ]
    yield table(["Id", *(leg.seat for leg in judges), "Criterion"], rows)


def _refusals_in_prose(decision: Decision) -> Iterator[Html]:
    for leg in phrases.unexplained(decision):
        yield tag(
            "article",
            tag("h3", f"{leg.seat} says"),
            tag("p", prose(leg.prose or "It gave no reason."), class_="lines"),
            class_="finding bad",
        )


def _secrets(decision: Decision) -> Iterator[Html]:
    rows = [[tag("code", secret.masked), secret.rule, phrases.secret_place(secret)] for secret in decision.secrets]
    yield table(["Secret", "Rule", "Place"], rows)


def _checks(decision: Decision) -> Iterator[Html]:
    for check in decision.checks:
        summary = tag("summary", f"{check.name} ", toned(phrases.check_state(check), "good" if check.passed else "bad"))
        yield tag("details", summary, block("pre", check.output or "No output."), open=not check.passed)


def _reply(decision: Decision, leg: Leg) -> Iterator[Html]:
    if text := read_reply(decision, leg.seat) or leg.prose:
        summary = tag("summary", f"{leg.seat} ", toned(phrases.answer(leg), phrases.answer_tone(leg)))
        yield tag("details", summary, block("pre", text), open=decision.change.kind == "question")


# The diff, with findings at their lines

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


# Findings


def listed_card(group: list[Finding], in_the_diff: Collection[str]) -> Html:
    """A card with the code and the scripts. Findings whose ids are `in_the_diff` link to their place there."""
    parts = []
    for finding in group:
        excerpt = _excerpt(group) if finding is group[0] else Html()
        scripts = phrases.script_texts(finding).items()
        folded = [tag("details", tag("summary", caption), block("pre", text)) for caption, text in scripts]
        heading = _heading(finding, linked=finding.id in in_the_diff)
        parts.append(tag("div", *heading, excerpt, *_paragraphs(finding), *folded))
    return _card(group, parts)


def card_in_diff(group: list[Finding]) -> Html:
    parts = [tag("div", *_heading(finding, linked=False), *_paragraphs(finding), id=finding.id) for finding in group]
    return _card(group, parts)


def code_row(old: int | None, new: int | None, text: str, kind: str) -> Html:
    """A line of a diff with its two numbers. `text` begins with its sign."""
    numbers = [tag("td", str(number or ""), class_="number") for number in (old, new)]
    return tag("tr", *numbers, tag("td", text[:1] + text[1:].expandtabs(4), class_="code"), class_=kind)


def _card(group: list[Finding], parts: list[Html]) -> Html:
    return tag("article", *parts, class_=f"finding {phrases.finding_tone(group[0])}")


def _heading(finding: Finding, *, linked: bool) -> Iterator[Html]:
    badge = toned(f"{finding.id} {phrases.grade(finding)}", phrases.finding_tone(finding))
    yield tag("h3", badge, " ", prose(finding.title))
    place = tag("code", phrases.place(finding))
    link = tag("a", place, href=f"#{finding.id}") if linked else place
    yield tag("p", link, " ", f"({phrases.credit(finding)})", class_="quiet")
    if settlement := phrases.settlement(finding):
        yield tag("p", prose(settlement), class_="lines settlement")


def _excerpt(group: list[Finding]) -> Html:
    excerpt = shared_excerpt(group)
    rows = [code_row(None, code.line, " " + code.text, "marked" if marked else "") for code, marked in excerpt]
    return tag("table", *rows, class_="diff") if rows else Html()


def _paragraphs(finding: Finding) -> Iterator[Html]:
    if scenario := phrases.scenario(finding):
        yield tag("p", prose(scenario), class_="lines")
    if defect := phrases.defect(finding):
        yield tag("p", tag("code", defect))
    for remark in finding.remarks:
        yield tag("p", prose(phrases.remark(remark)), class_="lines remark")
