"""Finding and masking secrets with kingfisher, offline. Its Validator, which contacts providers, is never used."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from msgspec.structs import replace

from panelkit.git.repo import Repo
from panelkit.model.binary import looks_binary
from panelkit.model.errors import PanelError
from panelkit.model.review import Notes
from panelkit.secrets.masking import DISTINCT, Found, filter_hits, mask_values
from panelkit.store.files import Store
from panelkit.store.scans import Hit, Scan, Scans

if TYPE_CHECKING:
    import kingfisher_sdk

OVERLAP = 1 << 16  # a secret that lies across two chunks is whole in the second

Source = Callable[[], Iterable[bytes]]


def _version() -> str:
    """Changes when the scanner is upgraded, and costs no import. Raise the number with `sift` or `looks_binary`."""
    spec = find_spec("kingfisher_sdk")
    if spec is None or spec.origin is None:
        raise PanelError("the secret scanner is not installed", "Install git-panel again, with its dependencies.")
    return f"3-{os.stat(spec.origin).st_mtime_ns}"


def _hit(found: Found, line: int) -> Hit:
    fingerprint = hashlib.sha256(found.secret.encode(errors="replace")).hexdigest()[:24]
    return Hit(found.rule, fingerprint, found.secret[: min(4, len(found.secret) // 8)] + "*" * 8, line)


class Scanner:
    """Results are kept by content id, so the engine, which is slow to load, is loaded only for something new.

    A value that was found in one place is masked in every other, where it may not look like a secret.
    """

    def __init__(self, repo: Repo, store: Store) -> None:
        self._repo = repo
        self._scans = Scans(store, _version())
        self._loading = threading.Lock()
        self._loaded: kingfisher_sdk.Scanner | None = None
        self._learning = threading.RLock()
        self._values: frozenset[str] = frozenset()
        self._seen: set[str] = set()
        self._unread: list[Source] = []  # a kept scan says that these hold secrets, but not which

    def load(self) -> "kingfisher_sdk.Scanner":
        with self._loading:
            if self._loaded is None:
                import kingfisher_sdk

                self._loaded = kingfisher_sdk.Scanner()
            return self._loaded

    def load_ahead(self, oids: Iterable[str]) -> bool:
        """Where one of these is new, load the engine in another thread: that leaves Python free for half a second."""
        if all(self._scans.get(oid) for oid in oids):
            return False
        import_module("kingfisher_sdk")  # here, where it need not share the interpreter
        threading.Thread(target=self._try_loading).start()
        return True

    def _try_loading(self) -> None:
        with suppress(Exception):  # whoever needs the engine loads it again, and meets the error
            self.load()

    def blob(self, oid: str) -> Scan:
        """Scan any git object."""
        return self._recall(oid, lambda: self._repo.objects.chunks(oid))

    def text(self, text: str) -> Scan:
        data = text.encode(errors="replace")
        return self._recall(hashlib.sha256(data).hexdigest(), lambda: [data] if data else [])

    def save(self) -> None:
        self._scans.flush()

    @property
    def saw_secrets(self) -> bool:
        return bool(self._values or self._unread)

    def _recall(self, key: str, source: Source) -> Scan:
        scan = self._scans.get(key)
        if scan is None:
            scan = self._scans.add(key, self._scan(source()))
        elif scan.hits and key not in self._seen:
            self._unread.append(source)
        self._seen.add(key)
        return scan

    def _scan(self, chunks: Iterable[bytes]) -> Scan:
        hits: dict[str, Hit] = {}
        size, lines, binary, tail = 0, 0, False, b""
        for chunk in chunks:
            binary = binary if size else looks_binary(chunk)
            for found in self._find(tail + chunk):
                hits.setdefault(found.secret, _hit(found, lines - tail.count(b"\n") + found.line))
            size, lines, tail = size + len(chunk), lines + chunk.count(b"\n"), chunk[-OVERLAP:]
        return Scan(size, binary, tuple(hits.values()))

    def _find(self, data: bytes) -> list[Found]:
        found = filter_hits(data, self.load().scan(data))
        with self._learning:
            self._values |= {value for each in found for value in each.values if len(value) >= DISTINCT}
        return found

    def _known(self) -> frozenset[str]:
        with self._learning:
            while self._unread:
                self._scan(self._unread.pop()())
            return self._values

    def mask(self, data: bytes) -> bytes:
        """The data with its secrets masked, and those found elsewhere in this run, on the same lines as before."""
        found = self._find(data)
        data = mask_values(data, self._known().union(*(each.values for each in found)))
        if found and {each.secret for each in found} & {
            each.secret for each in filter_hits(data, self.load().scan(data))
        }:
            raise PanelError("a secret could not be masked", "Remove it, or list its file under `private`.")
        return data

    def mask_text(self, text: str) -> str:
        return self.mask(text.encode(errors="replace")).decode(errors="replace")

    def mask_notes(self, notes: Notes) -> Notes:
        def masked(text: str) -> str:
            return self.mask_text(text) if text and (self.text(text).hits or self.saw_secrets) else text

        criteria = tuple(replace(criterion, text=masked(criterion.text)) for criterion in notes.criteria)
        return Notes(criteria, masked(notes.context))
