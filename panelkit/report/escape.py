"""Make text from a diff, a file name or a reviewer harmless to show."""

import re

import msgspec

# Controls, line separators, bidirectional marks, invisible spaces and tags, and halves of surrogate pairs.
UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff\U000e0000-\U000e007f]"
)


def plain(text: str) -> str:
    """One line, in which whatever could move the cursor, reorder text or hide is a visible escape."""
    return UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def plain_lines(text: str) -> list[str]:
    """The same for text whose line ends and tabs are only layout."""
    return [plain(line.removesuffix("\r").expandtabs(4)) for line in text.removesuffix("\n").split("\n")]


def as_json(value: object) -> str:
    """Indented JSON. What could drive a terminal is written as an escape, which changes no value."""
    text = msgspec.json.format(msgspec.json.encode(value).decode(), indent=2)
    return UNSAFE.sub(_json_escape, text) + "\n"


def _json_escape(found: re.Match[str]) -> str:
    if found[0] == "\n":
        return "\n"
    return "\\u" + found[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
