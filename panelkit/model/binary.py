"""Telling binary files from text. git's own test, any NUL byte, would let one stray byte hide a source file."""

import re

from panelkit.model.utf16 import utf16_codec

SAMPLE_BYTES = 1 << 20
POINTER_BYTES = 200
GIT_CRYPT_HEADER = b"\0GITCRYPT\0"
COMPRESSED = (b"\x1f\x8b\x08", b"\xfd7zXZ\0", b"PK\x03\x04")  # gzip, xz and zip; of dull data they are mostly zeros
CONTROL = bytes(set(range(1, 32)) - set(b"\t\n\v\f\r\x1b"))
CONTROL_SHARE = 0.02  # compressed data has about 0.10

# A comment full of odd bytes does not stop these from running, so they are text whatever they hold.
SOURCE_SUFFIXES = frozenset(
    """
    bash bat c cc cfg cjs cmd conf cpp cs css dart ex go gradle h hpp hs htm html ini java js json jsx kt lua m md
    mjs mk php pl ps1 psd1 psm1 py r rb rs scala sh sql svelte swift tf toml ts tsx txt vbs vue xml yaml yml zsh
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
    return not rest or len(rest) - len(rest.translate(None, CONTROL)) > CONTROL_SHARE * len(rest)


def is_source(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return name in ("makefile", "dockerfile") or ("." in name and name.rpartition(".")[2] in SOURCE_SUFFIXES)
