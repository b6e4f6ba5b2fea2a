"""Scanning blobs and texts for secrets, each once, and masking what was found.

What a scan saw is kept in the store, under scans/. No secret is kept there, only its fingerprint.
"""

import hashlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from panelkit import __version__
from panelkit.git import lfs
from panelkit.git.repo import CHUNK_BYTES, Repo
from panelkit.model.change import Entry, Side
from panelkit.model.errors import PanelError
from panelkit.model.review import Notes
from panelkit.model.texts import as_utf8, chunks_as_utf8, looks_binary, readable_codec
from panelkit.model.versioned import Versioned
from panelkit.model.words import count
from panelkit.secrets.engine import KINGFISHER, Engine
from panelkit.secrets.masking import Found, KnownValues, mask_secrets
from panelkit.spawn.debug import debug_cache
from panelkit.store.files import Store, digest

OVERLAP = 1 << 16  # a secret that lies across two chunks is whole in the second
REVISION = 7  # raise it where what a scan finds, or `looks_binary`, changes between releases
LONG_SCAN_FILES, LONG_SCAN_BYTES = 5_000, 50_000_000  # about a second's work
SECONDS_BETWEEN_REPORTS = 3
SHARD_ENTRIES = 400  # 256 shards of the newest entries bound both the store and the time of a look-up

Source = Callable[[], Iterable[bytes]]


class CannotMask(PanelError):
    """A secret is still there after masking."""


class Hit(Struct, frozen=True):
    rule: str
    fingerprint: str
    masked: str
    line: int
    blocks: bool = True  # wherever it is; otherwise it is masked
    member: str = ""  # the file of an archive that holds it


class Scan(Struct, frozen=True):
    size: int
    binary: bool
    hits: tuple[Hit, ...]
    utf16: bool = False  # then `size` is that of its text in UTF-8
    archive: bool = False
    why_incomplete: str = ""
    lfs_oid: str | None = None  # of the file that a Git LFS pointer stands for

    @property
    def blocking(self) -> list[Hit]:
        return [hit for hit in self.hits if hit.blocks]


class Shard(Versioned, kw_only=True):
    scanner: str
    scans: dict[str, Scan]


class TreeScan(Versioned, kw_only=True):
    """The tree that was scanned last. Of the next one, only what differs need be read."""

    scanner: str = ""
    tree: str
    files: list[tuple[bytes, Side]] = []  # those that reviewers cannot get as they are
    searched_for: set[str] = set()  # the fingerprints of the values that no other file repeats


class Scans:
    """Scans by content id. Those of another scanner version count as absent."""

    def __init__(self, store: Store | None, scanner: str) -> None:
        self._store = store
        self._scanner = scanner
        self._shards: dict[str, dict[str, Scan]] = {}
        self._changed: set[str] = set()

    def _shard(self, key: str) -> dict[str, Scan]:
        name = key[:2]
        if name not in self._shards:
            self._shards[name] = {}
            shard = self._store and self._store.load(f"scans/{name}.json", Shard)
            if shard and shard.scanner == self._scanner:
                self._shards[name] = shard.scans
        return self._shards[name]

    def get(self, key: str) -> Scan | None:
        return self._shard(key).get(key)

    def add(self, key: str, scan: Scan) -> None:
        self._shard(key)[key] = scan
        self._changed.add(key[:2])

    def last_tree(self, repo: Repo) -> TreeScan | None:
        scan = self._store and self._store.load(_tree_file(repo), TreeScan)
        return scan if scan and scan.scanner == self._scanner else None

    def save_tree(self, repo: Repo, scan: TreeScan) -> None:
        if self._store:
            self._store.save(_tree_file(repo), replace(scan, scanner=self._scanner))

    def flush(self) -> None:
        """Two runs may drop each other's entries, which only costs a second scan."""
        while self._store and self._changed:
            name = self._changed.pop()
            newest = dict(list(self._shards[name].items())[-SHARD_ENTRIES:])
            self._store.save(f"scans/{name}.json", Shard(scanner=self._scanner, scans=newest))


def _tree_file(repo: Repo) -> str:
    """Each submodule has one of its own."""
    return f"scans/tree-{digest(bytes(repo.common_dir))}.json"


def fingerprint(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:24]


def _print_progress(text: str) -> None:
    print(f"panel: {text}", file=sys.stderr)


class Scanner:
    """Results are kept by content id, so kingfisher is loaded only for something new. Threads may share a scanner.

    A distinctive value that was found in one place is masked in every other, where it may not look like a secret.
    """

    def __init__(self, repo: Repo, store: Store | None, say: Callable[[str], None] = _print_progress) -> None:
        """With no store, nothing is kept. `say` gets the progress of long work."""
        self.saw_secrets = False
        self.scans = Scans(store, f"git-panel {__version__}.{REVISION}, kingfisher {KINGFISHER}")
        self._repo = repo
        self._reader = _Reader(say)
        self._engine = Engine(store, say)
        self._lock = threading.RLock()
        self._known = KnownValues()
        self._seen: set[str] = set()
        self._unread: list[Source] = []  # a kept scan says that these hold secrets, but not which

    def blob(self, oid: str, repo: Repo | None = None, *, keep_clean: bool = True) -> Scan:
        """Scan any git object. `repo` is for one of a submodule."""
        with self._lock:
            if not self.scans.get(oid):
                self._engine.tries_clues = False  # they are too slow for many files
            return self._recall(oid, partial((repo or self._repo).objects.chunks, oid), keep_clean)

    def uploaded(self, oid: str) -> Scan:
        """Scan what a push uploads for a blob: for a Git LFS pointer, its file as well."""
        pointer = self.blob(oid)
        if pointer.lfs_oid is None:
            return pointer
        file = lfs.stored_file(self._repo, pointer.lfs_oid)
        if not file.exists():
            return replace(pointer, why_incomplete="this clone does not have its Git LFS file")
        scan = self._recall(pointer.lfs_oid, partial(_chunks_of, file))
        return replace(scan, hits=pointer.hits + scan.hits, binary=True)

    def text(self, text: str) -> Scan:
        data = text.encode(errors="replace")
        return self._recall(hashlib.sha256(data).hexdigest(), lambda: [data])

    def learn_from(self, entries: Iterable[Entry]) -> None:
        """Scan these files as they were and are, so that their secrets are masked wherever they turn up."""
        for entry in entries:
            for side in (entry.old, entry.new):
                if side.is_blob:
                    self.blob(side.oid)

    def save(self) -> None:
        with self._lock:
            self.scans.flush()
            self._engine.save_screen()

    def _recall(self, key: str, source: Source, keep_clean: bool = True) -> Scan:
        with self._lock:
            scan = self.scans.get(key)
            if key not in self._seen:
                debug_cache(f"the secret scan of {key[:7]}", scan)
            if scan is None:
                scan = self._scan(source())
                if keep_clean or scan.hits or scan.archive:
                    self.scans.add(key, scan)
            elif scan.hits and key not in self._seen:
                self._unread.append(source)
                self.saw_secrets = True
            self._seen.add(key)
            return scan

    def _scan(self, chunks: Iterable[bytes]) -> Scan:
        from panelkit.secrets.archives import Unpacker  # a push that has passed is spared the import

        unpacker = Unpacker()
        scans = [(name, self._scan_file(content)) for name, content in unpacker.files(chunks)]
        _, whole = scans[0]
        if not unpacker.is_archive:
            return whole
        hits = {}
        for name, scan in scans:  # an archive's own bytes come first; the file in it says better where a secret is
            for hit in scan.hits:
                hits[hit.fingerprint, hit.blocks] = replace(hit, member=self.mask_name(name))
        return replace(whole, hits=tuple(hits.values()), archive=True, why_incomplete=unpacker.why_incomplete)

    def _scan_file(self, chunks: Iterable[bytes]) -> Scan:
        hits: dict[tuple[str, bool], Hit] = {}
        size, lines, binary, lfs_oid = 0, 0, False, None
        codec, chunks = chunks_as_utf8(chunks)
        for tail, chunk in self._reader.overlapping(chunks):
            if not size and codec is None:
                binary, lfs_oid = looks_binary(chunk), lfs.pointed_at(chunk)
            secrets = self._find(tail + chunk)
            if codec and not chunk.isascii():  # ASCII that a shell appended has turned into Chinese
                secrets += self._find((tail + chunk).decode(errors="ignore").encode(codec).replace(b"\0", b""))
            for found in secrets:
                masked = found.secret[: min(4, len(found.secret) // 8)] + "*" * 8
                line = lines - tail.count(b"\n") + found.line
                hit = Hit(found.rule, fingerprint(found.secret), masked, line, found.blocks)
                hits.setdefault((found.secret, found.blocks), hit)
            size += len(chunk)
            lines += chunk.count(b"\n")
        return Scan(size, binary, tuple(hits.values()), utf16=codec is not None, lfs_oid=lfs_oid)

    def _find(self, data: bytes) -> list[Found]:
        from panelkit.secrets.hits import find_secrets

        found = find_secrets(self._engine, data)
        for each in found:
            self._known.add(each.everywhere)
            self.saw_secrets = True
        return found

    def known_values(self) -> set[str]:
        """The distinctive secrets of all that has been scanned in this run."""
        with self._lock:
            return set(self._all_known().values)

    def _all_known(self) -> KnownValues:
        while self._unread:
            self._scan(self._unread.pop()())
        return self._known

    def repeats_a_secret(self, repo: Repo, oid: str) -> bool:
        """Whether a blob holds one of the known values."""
        from panelkit.secrets.archives import Unpacker

        repeated: set[str] = set()
        with self._lock:
            if self._all_known().values:
                for _, content in Unpacker().files(repo.objects.chunks(oid)):
                    for tail, chunk in self._reader.overlapping(chunks_as_utf8(content)[1]):
                        repeated |= self._known.within(tail + chunk)
        return bool(repeated)

    def mask_known(self, data: bytes) -> bytes:
        """Mask the known values, without a scan for more."""
        with self._lock:
            return mask_secrets(data, [], self._all_known().within(data))

    def mask(self, data: bytes, more_values: Iterable[str] = ()) -> bytes:
        """The data with its secrets masked, and those found elsewhere in this run, on the same lines as before."""
        with self._lock:
            found = self._find(data)
            data = mask_secrets(data, found, [*self._all_known().within(data), *more_values])
            secrets = {each.secret for each in found}
            if secrets and any(left.secret in secrets for left in self._find(data)):
                raise CannotMask("a secret could not be masked", "Remove it, or list its file under `private`.")
            return data

    def mask_file(self, data: bytes) -> bytes:
        """The same for a file that has been scanned. UTF-16 becomes UTF-8."""
        if readable_codec(data):
            data = as_utf8(self.mask_known(data))  # once it is converted, a value in ASCII could not be found
        return self.mask(data)

    def mask_name(self, path: str) -> str:
        """Unlike `mask`, it reads no file again to learn its values."""
        data = path.encode(errors="replace")
        with self._lock:
            return mask_secrets(data, self._find(data), self._known.within(data)).decode(errors="replace")

    def mask_text(self, text: str) -> str:
        """For output, which may also hold the passwords of the environment: a check gets those."""
        return self.mask(text.encode(errors="replace"), self._environment_passwords).decode(errors="replace")

    @cached_property
    def _environment_passwords(self) -> list[str]:
        from panelkit.secrets.hits import passwords_in

        return [value for _, value in passwords_in(b"\n".join(map(b"=".join, os.environb.items())))]

    def mask_notes(self, notes: Notes) -> Notes:
        def masked(text: str) -> str:
            may_hold_one = text and (self.text(text).hits or self.saw_secrets)
            return self.mask_text(text) if may_hold_one else text

        criteria = tuple(replace(criterion, text=masked(criterion.text)) for criterion in notes.criteria)
        return replace(notes, criteria=criteria, context=masked(notes.context))


class _Reader:
    """Counts what is read, and tells the user how far a long scan has got."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._files = 0
        self._bytes = 0
        self._next_report = 0.0

    def overlapping(self, chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """Each chunk of a file, after the end of the one before it."""
        self._files += 1
        tail = b""
        for chunk in chunks:
            yield tail, chunk
            tail = chunk[-OVERLAP:]
            self._bytes += len(chunk)
            is_long = self._files >= LONG_SCAN_FILES or self._bytes >= LONG_SCAN_BYTES
            if is_long and time.monotonic() > self._next_report:
                self._say(f"scanning for secrets: {count(self._files, 'file')} so far, {self._bytes // 10**6:,} MB")
                self._next_report = time.monotonic() + SECONDS_BETWEEN_REPORTS


def _chunks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
