"""Clearing a short text, such as a commit message, without importing kingfisher at all.

A rule cannot match unless the text has certain words: say, one that holds "ghp_" and a run of 40 characters.
clues.json lists them for each rule. tests/secrets/make_clues.py works that file out from the rules' patterns.
"""

import binascii
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

CLUES_FILE = Path(__file__).with_name("clues.json")
MAX_BYTES = 20_000  # kingfisher is much faster per byte

RUN = re.compile(r"[\w+=.-]+")
BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{24,}")  # kingfisher decodes from 32 characters on, padding included


class Clue(msgspec.Struct, array_like=True):
    """What one word of every match holds. Words are separated by white space."""

    run: int  # a `RUN` of at least this length
    pieces: list[list[str]]  # and a piece of text from each of these lists, in any letter case


class Word(NamedTuple):
    folded: str
    longest_run: int

    def fits(self, clue: Clue) -> bool:
        if self.longest_run < clue.run:
            return False
        return all(any(piece in self.folded for piece in choice) for choice in clue.pieces)


def no_rule_can_match(data: bytes) -> bool:
    """False means only that kingfisher must be asked."""
    if len(data) > MAX_BYTES or b"\0" in data:  # kingfisher may read that as UTF-16 or UTF-32
        return False
    decoded = [from_base64(run) for run in BASE64.findall(data)]
    return not any(_some_rule_may_match(each) for each in (data, *decoded))


def _some_rule_may_match(data: bytes) -> bool:
    whole, words = _as_word(data), [_as_word(each) for each in set(data.split())]

    def is_found(clue: Clue) -> bool:
        return whole.fits(clue) and any(word.fits(clue) for word in words)  # the first test only saves time

    return any(all(map(is_found, clues)) for clues in _clues_by_rule().values())


def _as_word(data: bytes) -> Word:
    text = data.decode(errors="replace")
    return Word(text.casefold(), max(map(len, RUN.findall(text)), default=0))


def from_base64(run: bytes) -> bytes:
    """Either alphabet, at any length: what is added completes the last group."""
    return binascii.a2b_base64(run.replace(b"-", b"+").replace(b"_", b"/") + b"A" * (-len(run) % 4))


@cache
def _clues_by_rule() -> dict[str, list[Clue]]:
    return msgspec.json.decode(CLUES_FILE.read_bytes(), type=dict[str, list[Clue]])
