"""Putting a file's old secrets back, after a fixer has edited the file with them masked."""

from difflib import SequenceMatcher

from panelkit.model.texts import as_utf8
from panelkit.secrets.masking import MASK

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
