"""Findings on a terminal, each in the manner of a failing test."""

from collections.abc import Sequence
from typing import TextIO

from panelkit.model.review import Finding
from panelkit.model.words import count
from panelkit.report import phrases
from panelkit.report.escape import plain_lines
from panelkit.report.screen import Screen

LINES = 20  # of any one text, unless everything is asked for


def print_findings(findings: Sequence[Finding], stream: TextIO) -> None:
    screen = Screen(stream)
    for finding in findings:
        print_finding(screen, finding, full=False, whole_texts=True)


def print_finding(screen: Screen, finding: Finding, *, full: bool, whole_texts: bool = False) -> None:
    """`full` adds its script, and cuts no text short."""
    print_headline(screen, finding)
    _excerpt(screen, finding)
    if finding.scenario.strip() != finding.title:
        print_paragraphs(screen, finding.scenario, "   ", full or whole_texts)
    _reproduction(screen, finding, full)
    for remark in finding.remarks:
        print_paragraphs(screen, phrases.remark(remark), "   ", full or whole_texts)
    screen.gap()


def print_headline(screen: Screen, finding: Finding) -> None:
    place, credit = phrases.place(finding), phrases.credit(finding)
    screen.prose(
        (
            f"{finding.id} {phrases.grade(finding)}  ",
            phrases.tone(finding.severity) if finding.state == "open" else "quiet",
        ),
        (f"{place}  " if place else "", "code"),
        (finding.title, "strong"),
        (f"  ({credit})" if credit else "", "quiet"),
        hang=3,
    )
    if settlement := phrases.settlement(finding):
        screen.prose((settlement, "quiet"), lead=["   "])


def _excerpt(screen: Screen, finding: Finding) -> None:
    digits = max((len(str(code.line)) for code in finding.excerpt), default=0)
    for code in finding.excerpt:
        marked = phrases.is_marked(finding, code.line)
        number = (f"   {code.line:>{digits}} | ", phrases.tone(finding.severity) if marked else "quiet")
        screen.line(number, (code.text.expandtabs(4), "" if marked else "quiet"))


def _reproduction(screen: Screen, finding: Finding, full: bool) -> None:
    if defect := phrases.defect(finding):
        screen.prose((defect, "bad"), lead=["   "])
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
