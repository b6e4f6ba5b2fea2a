"""Acceptance criteria, from notes and commit messages as people really write them.

The texts are part of the key of an approval, so the way that a file was saved or marked up must not change them.
Whatever is not a criterion is returned as context: nothing but comments is dropped.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from panelkit.notes.formats import InvalidGherkin, is_jira, jira_to_markdown, read_scenarios, starts_as_feature
from panelkit.notes.patterns import BULLET

_UNSEEN = re.compile(r"[\ufeff\u200b\0\x1a]|\x1b\[[\d;]*m")  # what saving and pasting leave behind
_ACCEPTANCE_LINE = re.compile(
    r"\s*[*_]*acceptance(?:[ _-](?:criteri(?:a|on)|notes?|tests?))?[*_]* ?:(?:[*_]+(?=\s|$))?\s*(?P<text>.*)", re.I
)
_TEMPLATE_MARK = re.compile(r"\[[ xX]\] |<!--|<details")
_TRAILER = re.compile(r"\s*(?:[a-z]+(?:-[a-z]+)+:\s|(?:fixes|closes|refs|resolves|see|cc):|\(cherry picked )", re.I)


def parse_notes(text: str, *, is_pull_request: bool = False) -> tuple[list[str], str]:
    """The criteria of some notes, in order, and the text around them."""
    from panelkit.notes.criteria import find_criteria
    from panelkit.notes.markdown import outline

    lines = _lines(text)
    if starts_as_feature(lines):
        with suppress(InvalidGherkin):
            if scenarios := read_scenarios(lines):
                return _split(lines, scenarios)
    if is_jira("\n".join(lines)):
        lines = jira_to_markdown("\n".join(lines)).split("\n")
    has_marks = any(map(_TEMPLATE_MARK.search, lines))
    lines, blocks = outline(lines)
    is_form = is_pull_request and (has_marks or any(block.kind == "heading" for block in blocks))
    return _split(lines, [(block.text, block.lines) for block in find_criteria(blocks, is_form=is_form)])


def parse_feature_file(text: str) -> tuple[list[str], str]:
    """As `parse_notes`, for a text that must be Gherkin. Raises `InvalidGherkin` where it is not."""
    lines = _lines(text)
    return _split(lines, read_scenarios(lines))


def _split(lines: list[str], criteria: Sequence[tuple[str, Sequence[int]]]) -> tuple[list[str], str]:
    texts, used = [], set[int]()
    for text, numbers in criteria:
        texts.append(text)
        used.update(numbers)
    context = "\n".join(line for number, line in enumerate(lines) if number not in used)
    return list(dict.fromkeys(texts)), re.sub(r"\n{3,}", "\n\n", context).strip()


def commit_criteria(message: str) -> list[str]:
    """The criteria that a commit message gives after `Acceptance:`, on that line or in a list below it."""
    lines = _lines(message)
    criteria = []
    for number, line in enumerate(lines):
        if label := _ACCEPTANCE_LINE.match(line):
            opening = ["Acceptance:"]
            if label["text"]:
                opening.append(f"- {label['text']}")
            below = _below(lines[number + 1 :], started=bool(label["text"]))
            criteria += parse_notes("\n".join(opening + below))[0]
    return list(dict.fromkeys(criteria))


def _lines(text: str) -> list[str]:
    text = unicodedata.normalize("NFC", _UNSEEN.sub("", text))
    return [re.sub(r"[^\S\t]", " ", line).rstrip().expandtabs(4) for line in text.splitlines()]


def _below(lines: list[str], *, started: bool) -> list[str]:
    """The rest of a label's paragraph. Only a list goes on past a blank line."""
    taken: list[str] = []
    listed = False
    for line in lines:
        if _ACCEPTANCE_LINE.match(line) or _TRAILER.match(line):
            break
        bullet = bool(BULLET.match(line))
        if line and started and taken[-1:] == [""] and not (listed and bullet):
            break
        started, listed = started or bool(line), listed or bullet
        taken.append(line)
    return taken
