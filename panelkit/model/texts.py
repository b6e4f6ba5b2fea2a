"""Telling text from binary files, and reading it."""

import codecs
import re
import unicodedata
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from panelkit.model.errors import UsageError
from panelkit.model.words import size

# Files that people write: configuration, notes and guidelines.

MAX_BYTES = 200_000


def check_size(length: int, source: str) -> None:
    if length > MAX_BYTES:
        raise UsageError(
            f"{source} is larger than {size(MAX_BYTES)}", "Shorten it, or check that it is the right file."
        )


def as_text(data: bytes, source: str) -> str:
    check_size(len(data), source)
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{source} is not UTF-8 (line {line})", "Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return as_text(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", "Check the path.") from None


# Telling binary files from text. git's own test, any NUL byte, would let one stray byte hide a source file.


SAMPLE_BYTES = 1 << 20
POINTER_BYTES = 200
GIT_CRYPT_HEADER = b"\0GITCRYPT\0"
COMPRESSED = (b"\x1f\x8b\x08", b"\xfd7zXZ\0", b"PK\x03\x04")  # gzip, xz and zip; of dull data they are mostly zeros
CONTROL = bytes(set(range(1, 32)) - set(b"\t\n\v\f\r\x1b"))
CONTROL_SHARE = 0.02  # compressed data has about 0.10

# A comment full of odd bytes does not stop these from running, so they are text whatever they hold.
SOURCE_SUFFIXES = frozenset(
    """
    bash bat c cc cfg cjs cmake cmd conf cpp cs css cts cxx dart erb ex exs gemspec go gradle groovy h hcl hh hpp hs
    htm html ini ipynb java js json jsx kt kts lock lua m md mjs mk mm mts nix php pl pm ps1 psd1 psm1 py pyw r rake rb
    rs scala sh sql svelte swift tf toml ts tsx txt vbs vue xml yaml yml zsh
    """.split()
)
SOURCE_NAMES = frozenset(
    """
    codeowners containerfile dockerfile gemfile jenkinsfile justfile makefile rakefile
    .envrc .gitattributes .gitmodules .npmrc .panel-signers .panel-signers.asc .yarnrc
    """.split()
)


def is_pointer(data: bytes) -> bool:
    """Whether this is all that Git LFS leaves of a file. To read it is not to review the file."""
    return bool(re.fullmatch(rb"version https://git-lfs.github.com/spec/v1\noid sha256:\w{64}\nsize \d+\n", data))


def looks_binary(data: bytes) -> bool:
    sample = data[:SAMPLE_BYTES]
    if is_pointer(sample) or sample.startswith((GIT_CRYPT_HEADER, *COMPRESSED)):
        return True
    if b"\0" not in sample or sample.startswith(b"#!") or utf16_codec(sample):
        return False
    rest = sample.replace(b"\0", b"")
    controls = len(rest) - len(rest.translate(None, CONTROL))
    return not rest or controls > CONTROL_SHARE * len(rest)


def is_source(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    _, dot, suffix = name.rpartition(".")
    return name in SOURCE_NAMES or (bool(dot) and suffix in SOURCE_SUFFIXES)


# UTF-16 text, which Windows tools write and git takes for binary. Reviewers and the secret scan get it as UTF-8.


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
