"""UTF-16 text, which Windows tools write and git takes for binary. Reviewers and the secret scan get it as UTF-8."""

import codecs
import re
import unicodedata
from collections.abc import Iterable
from itertools import chain

SAMPLE_BYTES = 1 << 20
JUDGED_BYTES = 8192
UNPRINTABLE_SHARE = 0.05  # random bytes give about 0.15
NOT_TEXT = ("Cc", "Cn", "Co")  # control, unassigned and private characters
BYTE_ORDER_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
# Without the digit 0, which is one of the two bytes of every Japanese kana.
ASCII_RUN = re.compile(rb"[ -/1-~]{24,}")


def utf16_codec(data: bytes) -> str | None:
    """The codec in which this is text, if there is one. Without a byte order mark it must have a line or a space."""
    start = data[:JUDGED_BYTES]
    if codec := BYTE_ORDER_MARKS.get(start[:2]):
        # A shell's `>>` appends plain ASCII to such a file. Pairs of bytes are dropped, to keep the rest aligned.
        rest = ASCII_RUN.sub(lambda run: run[0][: len(run[0]) % 2], start)
        return codec if _is_printable(rest, codec) else None
    if b"\0" not in start:
        return None
    for codec in BYTE_ORDER_MARKS.values():
        text = _decode_start(start, codec)
        blanks = text.count("\n") + text.count(" ")
        if blanks >= max(2, len(text) // 100) and _is_printable(start, codec):
            return codec
    return None


def _decode_start(start: bytes, codec: str) -> str:
    return codecs.getincrementaldecoder(codec)("replace").decode(start)


def _is_printable(start: bytes, codec: str) -> bool:
    text = _decode_start(start, codec).removeprefix("\ufeff")
    odd = 0
    for char in text:
        if char == "\ufffd" or (unicodedata.category(char) in NOT_TEXT and not char.isspace()):
            odd += 1
    return odd <= UNPRINTABLE_SHARE * len(text)


def readable_codec(data: bytes) -> str | None:
    """The same, unless plain ASCII is mixed in: a shell would run that, and as UTF-16 it would read as Chinese."""
    codec = utf16_codec(data)
    if codec is None:
        return None
    for run in ASCII_RUN.findall(data[:SAMPLE_BYTES]):
        if min(len(set(run[0::2])), len(set(run[1::2]))) > 3:  # unlike a row of box-drawing characters
            return None
    return codec


def as_utf8(data: bytes) -> bytes:
    """UTF-16 as UTF-8, and anything else as it is."""
    _, chunks = chunks_as_utf8([data])
    return b"".join(chunks)


def chunks_as_utf8(chunks: Iterable[bytes]) -> tuple[str | None, Iterable[bytes]]:
    """The same for a file that comes in pieces, with its codec if it is UTF-16."""
    rest = iter(chunks)
    first = next(rest, b"")
    if not first:
        return None, []
    codec = readable_codec(first)
    if codec is None:
        return None, chain([first], rest)
    unmarked = first.removeprefix("\ufeff".encode(codec))
    texts = codecs.iterdecode(chain([unmarked], rest), codec, "backslashreplace")
    return codec, (text.encode() for text in texts)
