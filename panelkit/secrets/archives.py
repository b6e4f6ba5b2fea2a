"""Opening compressed files and archives, within limits that keep a bomb from costing time or memory."""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import chain
from typing import IO

from panelkit.git.repo import CHUNK_BYTES

MAX_BYTES = 100_000_000  # of an archive, and of all that is unpacked from it
MAX_FILES = 20_000
MAX_DEPTH = 4  # a .tar.gz takes two
TOO_LARGE = f"it holds over {MAX_BYTES // 1_000_000} MB"
TOO_MANY = f"it holds over {MAX_FILES:,} files"
UNREADABLE = "it is damaged, encrypted, or packed in a way that we cannot read"

# By the module that reads it. The others are zstd, lz4, 7z and RAR.
SIGNATURE = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh\d1AY&SY)|(?P<lzma>\xfd7zXZ\0|\]\0\0..\xff{8})"
    rb"|(?P<zipfile>(?:#!.*?)?PK\x03\x04)"  # an executable jar starts as a script
    rb"|(?P<other>\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|7z\xbc\xaf\x27\x1c|Rar!\x1a\x07)|(?P<tarfile>.{257}ustar[\0 ][ 0])",
    re.DOTALL,
)
ZIP_ENTRY = b"PK\x01\x02"

File = tuple[str, Iterable[bytes]]


class _PastLimit(Exception):
    """The rest of the archive is not read."""


class Unpacker:
    """Reads one blob."""

    def __init__(self) -> None:
        self.is_archive = False
        self.why_incomplete = ""
        self._bytes = 0
        self._files = 0

    def files(self, chunks: Iterable[bytes], name: str = "", depth: int = 0) -> Iterator[File]:
        """The data itself, then each file in it by name. Each must be read to its end before the next is taken."""
        rest = iter(chunks)
        first = next(rest, b"")
        signature = SIGNATURE.match(first)
        if signature is None:
            yield name, chain([first], rest)
            return
        import tempfile  # slow to import, like the modules that unpack

        self.is_archive = True
        with tempfile.TemporaryFile() as copy:
            yield name, _copied(chain([first], rest), copy)
            copy.flush()  # a full disk is an error, and no damage to the archive
            if depth == MAX_DEPTH:
                self.why_incomplete = f"it is packed over {MAX_DEPTH} levels deep"
                return
            for member, stream in self._members(str(signature.lastgroup), copy):
                unpacked = self._read(stream, counts=signature.lastgroup != "tarfile")
                yield from self.files(unpacked, f"{name}/{member}".strip("/"), depth + 1)

    def _members(self, kind: str, archive: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
        try:
            if archive.tell() > MAX_BYTES:
                raise _PastLimit(TOO_LARGE)
            archive.seek(0)
            for member in self._open(kind, archive):
                self._files += 1
                if self._files > MAX_FILES:
                    raise _PastLimit(TOO_MANY)
                if self._bytes > MAX_BYTES:
                    raise _PastLimit(TOO_LARGE)
                yield member
        except _PastLimit as limit:
            self.why_incomplete = str(limit)
        except Exception:  # each module has errors of its own for bad input, and lets others through
            self.why_incomplete = self.why_incomplete or UNREADABLE

    def _open(self, kind: str, archive: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
        if kind == "zipfile":
            yield from self._zip_members(archive)
        elif kind == "tarfile":
            yield from self._tar_members(archive)
        elif kind == "other":
            self.why_incomplete = UNREADABLE
        else:
            yield "", import_module(kind).open(archive)

    def _zip_members(self, archive: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
        import zipfile

        entries = sum(chunk.count(ZIP_ENTRY) for chunk in iter(lambda: archive.read(CHUNK_BYTES), b""))
        if entries > MAX_FILES:  # zipfile would hold them all in memory
            raise _PastLimit(TOO_MANY)
        opened = zipfile.ZipFile(archive)
        for member in opened.infolist():
            is_encrypted = member.flag_bits & 1
            # With the other methods, zipfile unpacks any amount in one step.
            if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                self.why_incomplete = UNREADABLE
            else:
                yield member.filename, opened.open(member)

    def _tar_members(self, archive: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
        import tarfile

        with tarfile.open(fileobj=archive, mode="r:") as opened:
            for member in opened:
                # The bytes of a sparse file were read with those of the archive, and its holes may be endless.
                if member.isfile() and not member.issparse() and (stream := opened.extractfile(member)):
                    yield member.name, stream

    def _read(self, stream: IO[bytes], *, counts: bool) -> Iterator[bytes]:
        """What comes before any damage is read too. A tar file's members were counted with it."""
        chunk = bytearray()
        try:
            while piece := stream.read1(CHUNK_BYTES):  # type: ignore[attr-defined]
                chunk += piece
                if counts:
                    self._bytes += len(piece)
                if counts and self._bytes > MAX_BYTES:
                    self.why_incomplete = TOO_LARGE
                    break
                if len(chunk) >= CHUNK_BYTES:
                    yield bytes(chunk)
                    chunk.clear()
        except Exception:
            self.why_incomplete = self.why_incomplete or UNREADABLE
        yield bytes(chunk)


def _copied(chunks: Iterable[bytes], file: IO[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        if file.tell() <= MAX_BYTES:
            file.write(chunk)
        yield chunk
