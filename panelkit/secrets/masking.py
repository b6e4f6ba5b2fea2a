"""Replacing secrets with a mark, so that the lines stay where they were, and putting them back after an edit."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from panelkit.model.texts import as_utf8

MASK = "[secret masked]"
MARK = MASK.encode()
PASSWORD = "password"  # our own rule, for a random-looking value that is given to such a name
WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")  # the scanner reads these too

Span = tuple[int, int]


class Found(NamedTuple):
    """A secret in some data."""

    rule: str
    line: int
    secret: str
    blocks: bool  # False for a password that is only masked
    everywhere: frozenset[str]  # to be masked in any text: the secret or its lines, and the other half of a key pair
    in_place: dict[str, list[Span]]  # short or common values, which other text may hold innocently, and their places


class KnownValues:
    """Values of 7 bytes or more, to be searched for all at once, so that their number costs no time.

    Data is read in words of 4 bytes. Wherever a value stands in it, one such word lies within the value's last 7 bytes.
    """

    def __init__(self) -> None:
        self.values: set[str] = set()
        self._by_word: dict[int, list[str]] = {}

    def add(self, values: Iterable[str]) -> None:
        for value in set(values) - self.values:
            self.values.add(value)
            end = value.encode()[-7:]
            for start in range(4):
                self._by_word.setdefault(int.from_bytes(end[start : start + 4], sys.byteorder), []).append(value)

    def within(self, data: bytes) -> set[str]:
        found: set[str] = set()
        if self.values:
            words = memoryview(data)[: len(data) // 4 * 4].cast("I")
            for word in self._by_word.keys() & words:
                found.update(value for value in self._by_word[word] if value.encode() in data)
        return found


def mask_secrets(data: bytes, found: Sequence[Found], known: Iterable[str]) -> bytes:
    """Mask what was found in this data, and the values that are known from elsewhere."""
    values = set(known)
    for each in found:
        values |= each.everywhere
    spans: list[Span] = []
    for value in values:
        spans += places_of(value, data)
    for each in found:
        for value, places in each.in_place.items():
            spans += places
            values.add(value)
    data = _mask_spans(data, spans)
    return _mask_wide(data, values) if b"\0" in data else data


def places_of(value: str, data: bytes, start: int = 0, end: int = sys.maxsize) -> list[Span]:
    return [match.span() for match in re.compile(re.escape(value.encode())).finditer(data, start, end)]


def _mask_spans(data: bytes, spans: Iterable[Span]) -> bytes:
    """Spans that overlap get one mark."""
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [data[done:start], MARK]
        parts.append(b"\n" * data.count(b"\n", max(start, done), end))
        done = max(done, end)
    return b"".join([*parts, data[done:]])


def _mask_wide(data: bytes, values: Iterable[str]) -> bytes:
    """For UTF-32, and UTF-16 that cannot be converted. The scanner's offsets do not hold there."""
    for value in sorted(values, key=len, reverse=True):
        mask = MASK + "\n" * value.count("\n")
        for encoding in WIDE:
            data = data.replace(value.encode(encoding), mask.encode(encoding))
    return data


def unmasked(real: bytes, shown: bytes, written: bytes) -> bytes | None:
    """`written` is an edit of `shown`, which is `real` with its secrets masked on the same lines.

    A secret whose lines are untouched comes back, and one whose lines are gone stays gone. None for anything between.
    """
    if real == shown:
        restored: bytes | None = written
    elif as_utf8(real) != real:  # it was shown as UTF-8
        return None
    else:
        restored = _restored(real.split(b"\n"), shown.split(b"\n"), written.split(b"\n"))
    if restored is None or restored.count(MARK) > real.count(MARK):
        return None
    return restored


def _restored(real: list[bytes], shown: list[bytes], written: list[bytes]) -> bytes | None:
    from difflib import SequenceMatcher  # only `fix` needs it

    if len(real) != len(shown):
        return None
    secrets, kept = _secrets(real, shown), set()
    for old, new, length in SequenceMatcher(None, shown, written, autojunk=False).get_matching_blocks():
        for first, end in secrets.items():
            if old <= first < old + length:
                if end > old + length:
                    return None
                written[first + new - old : end + new - old] = real[first:end]
                kept.add(first)
    gone = {shown[first] for first in secrets.keys() - kept}
    if any(shown[first] in gone for first in kept):  # of two that look alike, we cannot tell which was kept
        return None
    return b"\n".join(written)


def _secrets(real: list[bytes], shown: list[bytes]) -> dict[int, int]:
    """The line on which each starts, and the one after its end. Only the first line of a long one has the mark."""
    found: dict[int, int] = {}
    for number, (one, other) in enumerate(zip(real, shown, strict=True)):
        if one != other:
            if MARK in other or not found:
                first = number
            found[first] = number + 1
    return found
