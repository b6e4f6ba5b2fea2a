"""Acceptance criteria, from notes and commit messages as people really write them.

The texts are part of the key of an approval, so the way that a file was saved or marked up must not change them.
Whatever is not a criterion is returned as context: nothing but comments is dropped.
"""

import re
import unicodedata

from panelkit.notes.patterns import ACCEPTANCE_LINE, BULLET

_UNSEEN = re.compile(r"[\ufeff\u200b\0\x1a]|\x1b\[[\d;]*m")  # what saving and pasting leave behind
_TRAILER = re.compile(r"\s*(?:[a-z]+(?:-[a-z]+)+:\s|(?:fixes|closes|refs|resolves|see|cc):|\(cherry picked )", re.I)


def parse_notes(text: str) -> tuple[list[str], str]:
    """The criteria of some notes, in order, and the text around them."""
    from panelkit.notes.criteria import gather
    from panelkit.notes.markdown import outline

    lines, blocks = outline(_lines(text))
    criteria, used = gather(blocks)
    context = "\n".join(line for number, line in enumerate(lines) if number not in used)
    return list(dict.fromkeys(criteria)), re.sub(r"\n{3,}", "\n\n", context).strip()


def commit_criteria(message: str) -> list[str]:
    """The criteria that a commit message gives after `Acceptance:`, on that line or in a list below it."""
    lines = _lines(message)
    criteria = []
    for number, line in enumerate(lines):
        if label := ACCEPTANCE_LINE.match(line):
            opening = ["Acceptance:", f"- {label['text']}"] if label["text"] else ["Acceptance:"]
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
        if ACCEPTANCE_LINE.match(line) or _TRAILER.match(line):
            break
        bullet = bool(BULLET.match(line))
        if line and started and taken[-1:] == [""] and not (listed and bullet):
            break
        started, listed = started or bool(line), listed or bullet
        taken.append(line)
    return taken
