"""Replacing secrets with a mark, so that the lines stay where they were."""

import re
import sys
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from panelkit.model.texts import as_utf8

MASK = "[secret masked]"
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
    values = set(known).union(*(each.everywhere for each in found))
    spans: list[Span] = []
    for value in values:
        spans += [match.span() for match in re.finditer(re.escape(value.encode()), data)]
    for each in found:
        for value, places in each.in_place.items():
            spans += places
            values.add(value)
    data = _mask_spans(data, spans)
    return _mask_wide(data, values) if b"\0" in data else data


def _mask_spans(data: bytes, spans: Iterable[Span]) -> bytes:
    """Spans that overlap get one mark."""
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [data[done:start], MASK.encode()]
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


# Putting a file's old secrets back, after a fixer has edited the file with them masked.


_MARK = MASK.encode()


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
    if restored is None or restored.count(_MARK) > real.count(_MARK):
        return None
    return restored


def _restored(real: list[bytes], shown: list[bytes], written: list[bytes]) -> bytes | None:
    if len(real) != len(shown):
        return None
    blocks = SequenceMatcher(None, shown, written, autojunk=False).get_matching_blocks()
    places = {old + offset: new + offset for old, new, length in blocks for offset in range(length)}
    secrets = _secrets(real, shown)
    kept = [lines for lines in secrets if lines[0] in places]
    gone = {shown[lines[0]] for lines in secrets if lines[0] not in places}
    for lines in kept:
        start = places[lines[0]]
        is_whole = [places.get(line) for line in lines] == list(range(start, start + len(lines)))
        if not is_whole or shown[lines[0]] in gone:  # of two that look alike, we cannot tell which was kept
            return None
        written[start : start + len(lines)] = [real[line] for line in lines]
    return b"\n".join(written)


def _secrets(real: list[bytes], shown: list[bytes]) -> list[list[int]]:
    """The line numbers of each. Only the first line of a long one has the mark."""
    found: list[list[int]] = []
    for number, (one, other) in enumerate(zip(real, shown, strict=True)):
        if one != other and (_MARK in other or not found):
            found.append([number])
        elif one != other:
            found[-1] += range(found[-1][-1] + 1, number + 1)
    return found
