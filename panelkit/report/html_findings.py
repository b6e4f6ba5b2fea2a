"""The findings of the HTML page. Those on one line share a card."""

from collections.abc import Collection, Iterator

from panelkit.model.review import Finding
from panelkit.report import phrases
from panelkit.report.grouping import shared_excerpt
from panelkit.report.markup import Html, block, prose, tag, toned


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
