"""Findings on a terminal, each in the manner of a failing test."""

from collections.abc import Sequence
from typing import TextIO

from panelkit.model.review import Finding
from panelkit.model.words import count
from panelkit.report import phrases
from panelkit.report.escape import plain_lines
from panelkit.report.grouping import by_line, shared_excerpt
from panelkit.report.screen import Screen

LINES = 20  # of any one text, unless everything is asked for


def print_findings(findings: Sequence[Finding], stream: TextIO) -> None:
    screen = Screen(stream)
    for group in by_line(findings):
        print_group(screen, group, full=False, whole_texts=True)


def print_group(screen: Screen, group: list[Finding], *, full: bool, whole_texts: bool = False) -> None:
    """Findings on one line, with the code under the first. `full` adds their scripts, and cuts no text short."""
    for finding in group:
        print_headline(screen, finding)
        if finding is group[0]:
            _excerpt(screen, group)
        print_paragraphs(screen, phrases.scenario(finding), "   ", full or whole_texts)
        _reproduction(screen, finding, full)
        for remark in finding.remarks:
            print_paragraphs(screen, phrases.remark(remark), "   ", full or whole_texts)
    screen.gap()


def print_headline(screen: Screen, finding: Finding) -> None:
    place, credit = phrases.place(finding), phrases.credit(finding)
    screen.prose(
        (f"{finding.id} {phrases.grade(finding)}  ", phrases.finding_tone(finding)),
        (f"{place}  " if place else "", "code"),
        (finding.title, "strong"),
        (f"  ({credit})" if credit else "", "quiet"),
        hang=3,
    )
    if settlement := phrases.settlement(finding):
        screen.prose((settlement, "quiet"), lead=["   "])


def _excerpt(screen: Screen, group: list[Finding]) -> None:
    excerpt = shared_excerpt(group)
    digits = max((len(str(code.line)) for code, _ in excerpt), default=0)
    for code, marked in excerpt:
        number = (f"   {code.line:>{digits}} | ", phrases.finding_tone(group[0]) if marked else "quiet")
        screen.line(number, (code.text.expandtabs(4), "" if marked else "quiet"))


def _reproduction(screen: Screen, finding: Finding, full: bool) -> None:
    if defect := phrases.defect(finding):
        screen.prose((defect, "bad" if finding.state == "open" else "quiet"), lead=["   "])
    if not full:
        return
    for caption, text in phrases.script_texts(finding).items():
        screen.line((f"   {caption}:", "quiet"))
        for line in plain_lines(text):
            screen.line(("   | ", "quiet"), line)


def print_paragraphs(screen: Screen, text: str, indent: str, full: bool) -> None:
    lines = plain_lines(text) if text else []
    shown = lines if full else lines[:LINES]
    for line in shown:
        screen.prose(line if full or len(line) <= 2000 else line[:2000] + "…", lead=[indent])
    if len(shown) < len(lines):
        screen.line(indent, (f"{count(len(lines) - len(shown), 'more line')}: git panel show", "quiet"))
