"""A run as one HTML page that needs no script and loads nothing."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from itertools import chain

from panelkit.git.diffs import parse_hunks
from panelkit.model.change import FileDiff
from panelkit.model.decision import Decision, Leg
from panelkit.model.review import Finding
from panelkit.report import phrases
from panelkit.report.escape import plain, plain_lines
from panelkit.store.runs import read_diff, read_reply

CODE_SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
HEAD = """<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">"""
FILES_NAMED = 10
OPEN_LINES = 400  # a longer diff starts folded, unless it holds a finding
LINE_CLASSES = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}

Group = list[Finding]


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, *children: str, **attributes: str | bool) -> Html:
    """An element. An attribute that is false or empty is left out; write `class_` for `class`."""
    opening = name
    for key, value in attributes.items():
        if value is True:
            opening += f" {key}"
        elif value:
            opening += f' {key.rstrip("_")}="{escape(plain(value))}"'
    content = "".join(child if isinstance(child, Html) else escape(plain(child)) for child in children)
    return Html(f"<{opening}>{content}</{name}>")


def block(name: str, text: str) -> Html:
    """An element for text of several lines."""
    return tag(name, Html(escape("\n".join(plain_lines(text)))), class_="lines")


def prose(untrusted: str) -> Html:
    """Text of several lines, in which what stands between backticks is set as code."""
    return Html(CODE_SPAN.sub(r"<code>\1</code>", escape("\n".join(plain_lines(untrusted)))))


def badge(word: str, tone: phrases.Tone | None = None) -> Html:
    return tag("span", word, class_=f"badge {tone or phrases.tone(word)}")


def folded(summary: Iterable[str], text: str, *, is_open: bool = False) -> Html:
    return tag("details", tag("summary", *summary), block("pre", text), open=is_open)


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Html]:
    """A table that scrolls on a narrow screen, or nothing where it has no rows."""
    if not rows:
        return []
    top, body = tag("tr", *(tag("th", name, scope="col") for name in head)), []
    for row in rows:
        body.append(tag("tr", *(tag("td", cell) for cell in row)))
    return [tag("div", tag("table", tag("thead", top), tag("tbody", *body)), class_="grid")]


# The page


def render(decision: Decision) -> str:
    changes, pinned = _changes(decision)
    still_open, settled = phrases.open_and_settled(decision)
    sections = {
        "Seats": _seats(decision),
        "Findings": [*_cards(still_open, pinned), *_refusals_in_prose(decision)],
        "Criteria": _criteria(decision),
        "Secrets": _secrets(decision),
        "Checks": [*_checks(decision)],
        "Settled": [*_cards(settled, pinned)],
        "Changes": changes,
        "Replies": [*_replies(decision)],
    }
    links, main = [], []
    for title, parts in sections.items():
        if parts:
            links.append(tag("a", title, href=f"#{title.lower()}"))
            main.append(tag("section", tag("h2", title), *parts, id=title.lower()))
    style = Html(files("panelkit.report").joinpath("page.css").read_text(encoding="utf-8"))
    head = tag("head", Html(HEAD), tag("title", f"git panel: {phrases.conclusion(decision)}"), tag("style", style))
    footer = tag("footer", f"git panel, {phrases.provenance(decision)}")
    body = tag("body", _header(decision), tag("nav", *links), tag("main", *main), footer)
    return f'<!doctype html>\n<html lang="en">\n{head}\n{body}\n</html>\n'


def _header(decision: Decision) -> Html:
    items = [tag("li", notice, class_="warn") for notice in phrases.notes(decision, FILES_NAMED)]
    for step in decision.steps:
        if step.command:
            items.append(tag("li", f"{step.text}: ", tag("code", step.command)))
        else:
            items.append(tag("li", step.text))
    title, scope = tag("h1", phrases.conclusion(decision)), tag("p", phrases.scope(decision), class_="quiet")
    return tag("header", title, scope, tag("ul", *items), class_=phrases.tone(decision.outcome))


def _answer(leg: Leg) -> Html:
    return badge(phrases.answer(leg), phrases.answer_tone(leg))


def _seats(decision: Decision) -> list[Html]:
    rows = []
    for leg in decision.legs:
        remarks = [block("p", remark) for remark in (*phrases.remarks(leg), leg.remedy) if remark]
        details = tag("div", *remarks, tag("p", phrases.usage(leg), class_="quiet"))
        rows.append([leg.seat, _answer(leg), phrases.effort(leg), details])
    return table(["Seat", "Answer", "Time", "Details"], rows)


def _criteria(decision: Decision) -> list[Html]:
    (judges, said), rows = phrases.judgements(decision), []
    for criterion in decision.criteria:
        text = tag("div", prose(criterion.text), tag("small", criterion.source, class_="quiet"))
        rows.append([criterion.id, *map(badge, said[criterion.id]), text])
    return table(["Id", *judges, "Criterion"], rows)


def _refusals_in_prose(decision: Decision) -> Iterator[Html]:
    for leg in phrases.unexplained(decision):
        said = tag("p", prose(leg.prose or "It gave no reason."), class_="lines")
        yield tag("article", tag("h3", f"{leg.seat} says"), said, class_="finding bad")


def _secrets(decision: Decision) -> list[Html]:
    rows = [[tag("code", secret.masked), secret.rule, phrases.secret_place(secret)] for secret in decision.secrets]
    return table(["Secret", "Rule", "Place"], rows)


def _checks(decision: Decision) -> Iterator[Html]:
    for check in decision.checks:
        summary = [f"{check.name} ", badge(*phrases.check_state(check))]
        yield folded(summary, check.output or "No output.", is_open=not check.passed)


def _replies(decision: Decision) -> Iterator[Html]:
    for leg in decision.legs:
        if text := read_reply(decision, leg.seat) or leg.prose:
            is_advice = decision.change.kind == "question" and leg.status == "OK"
            yield folded([f"{leg.seat} ", _answer(leg)], text, is_open=is_advice)


# The diff, with findings at their lines


def _changes(decision: Decision) -> tuple[list[Html], set[str]]:
    """Every file of the change, and the ids of the findings that stand at a line of the diff."""
    diffs = {diff.path: diff for diff in read_diff(decision)}
    groups_by_path = defaultdict(list)
    for group in phrases.by_line(decision.findings):
        if group[0].located and group[0].line:
            groups_by_path[group[0].path].append(group)

    parts, pinned = [], set[str]()
    for file in decision.change.files:
        diff = diffs.get(file.path) or FileDiff(path=file.path, status=file.status)
        state, tone = phrases.file_state(file)
        title = [tag("code", file.path), " ", tag("span", phrases.joined("; ", state, diff.note), class_=tone)]
        if not diff.hunks:
            parts.append(tag("div", *title, class_="file bare"))
            continue
        rows, ids = _diff_rows(diff.hunks, groups_by_path[file.path])
        columns = Html('<colgroup><col class="number" span="2"><col></colgroup>')
        content = tag("summary", *title), tag("table", columns, *rows, class_="diff")
        parts.append(tag("details", *content, class_="file", open=bool(ids) or len(rows) <= OPEN_LINES))
        pinned |= ids
    return parts, pinned


def _diff_rows(patch: str, groups: list[Group]) -> tuple[list[Html], set[str]]:
    """Each group stands under the last of its lines that the diff shows. With the rows come the ids of those."""
    hunks = parse_hunks(patch)
    shown = [line.target_line_no for line in chain(*hunks) if line.target_line_no]
    under: dict[int | None, list[Group]] = defaultdict(list)
    marked, ids = set[int](), set[str]()
    for group in groups:
        about = phrases.lines_of(group)
        if own := shown[bisect_left(shown, about.start) : bisect_left(shown, about.stop)]:
            under[own[-1]].append(group)
            marked.update(own)
            ids.update(finding.id for finding in group)
    rows = []
    for hunk in hunks:
        ranges = f"-{hunk.source_start},{hunk.source_length} +{hunk.target_start},{hunk.target_length}"
        rows.append(_code_row(None, None, f"@@ {ranges} @@ {hunk.section_header}".rstrip(), marked))
        for line in hunk:
            text = str(line).removesuffix("\n").removesuffix("\r")
            rows.append(_code_row(line.source_line_no, line.target_line_no, text, marked))
            for group in under.get(line.target_line_no, ()):
                parts = [tag("div", *_heading(each, ()), *_paragraphs(each), id=each.id) for each in group]
                rows.append(tag("tr", tag("td", _card(group, parts), colspan="3")))
    return rows, ids


def _code_row(old: int | None, new: int | None, line: str, marked: Container[int | None]) -> Html:
    """The line begins with its sign."""
    sign, text = line[:1], line[1:].expandtabs(4)
    numbers = tag("td", str(old or ""), class_="number"), tag("td", str(new or ""), class_="number")
    classes = phrases.joined(" ", LINE_CLASSES.get(sign), "marked" if new in marked else "")
    return tag("tr", *numbers, tag("td", sign + text, class_="code"), class_=classes)


# Findings


def _cards(groups: list[Group], in_the_diff: Container[str]) -> Iterator[Html]:
    """With the code and the scripts. Findings whose ids are `in_the_diff` link to their place there."""
    for group in groups:
        parts = []
        for finding in group:
            content = [*_heading(finding, in_the_diff)]
            if finding is group[0]:
                content += _excerpt(group)
            content += _paragraphs(finding)
            for caption, text in phrases.script_texts(finding):
                content.append(folded([caption], text))
            parts.append(tag("div", *content))
        yield _card(group, parts)


def _card(group: Group, parts: list[Html]) -> Html:
    return tag("article", *parts, class_=f"finding {phrases.finding_tone(group[0])}")


def _heading(finding: Finding, in_the_diff: Container[str]) -> Iterator[Html]:
    grade = badge(f"{finding.id} {phrases.grade(finding)}", phrases.finding_tone(finding))
    yield tag("h3", grade, " ", prose(finding.title))
    place = tag("code", phrases.place(finding))
    if finding.id in in_the_diff:
        place = tag("a", place, href=f"#{finding.id}")
    yield tag("p", place, " ", f"({phrases.credit(finding)})", class_="quiet")
    if settlement := phrases.settlement(finding):
        yield tag("p", prose(settlement), class_="lines settlement")


def _excerpt(group: Group) -> Iterator[Html]:
    rows, marked = [], phrases.lines_of(group)
    for code in phrases.shared_excerpt(group):
        rows.append(_code_row(None, code.line, f" {code.text}", marked))
    if rows:
        yield tag("table", *rows, class_="diff")


def _paragraphs(finding: Finding) -> Iterator[Html]:
    if scenario := phrases.scenario(finding):
        yield tag("p", prose(scenario), class_="lines")
    if defect := phrases.defect(finding):
        yield tag("p", tag("code", defect))
    for remark in finding.remarks:
        yield tag("p", prose(phrases.remark(remark)), class_="lines remark")
