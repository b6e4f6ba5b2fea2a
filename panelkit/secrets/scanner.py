"""Finding and masking secrets with kingfisher, offline. Its Validator, which contacts providers, is never used."""

import hashlib
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from panelkit import __version__
from panelkit.git.repo import Repo
from panelkit.model.binary import looks_binary
from panelkit.model.errors import PanelError
from panelkit.model.review import Notes
from panelkit.model.utf16 import chunks_as_utf8, readable_codec
from panelkit.secrets.clues import no_rule_can_match
from panelkit.secrets.masking import Found, mask_secrets
from panelkit.secrets.screen import Screen
from panelkit.spawn.debug import debug_cache
from panelkit.store.files import Store
from panelkit.store.scans import Hit, Scan, Scans

if TYPE_CHECKING:
    import kingfisher_sdk

OVERLAP = 1 << 16  # a secret that lies across two chunks is whole in the second
REVISION = 5  # raise it where `filter_hits` or `looks_binary` changes between releases
# The two shortcuts, clues.py and screen.py, are taken only with the kingfisher that they were checked against.
# For a new version: run tests/secrets/make_clues.py, name it here, and run tests/git/test_scanner_rules.py.
CHECKED_VERSION = "1.5.0"

Source = Callable[[], Iterable[bytes]]


def _engine_version() -> str:
    """kingfisher's version, read without importing it."""
    spec = find_spec("kingfisher_sdk")
    if spec is None or spec.origin is None:
        raise PanelError("the secret scanner is not installed", "Install git-panel again, with its dependencies.")
    installed = list(Path(spec.origin).parents[1].glob("kingfisher_secret_scanner-*.dist-info"))
    if len(installed) == 1:  # the folder's name holds the version; importlib.metadata is slow to import
        return installed[0].stem.rpartition("-")[2]
    return str(import_module("kingfisher_sdk").__version__)


def _hit(found: Found, line: int) -> Hit:
    fingerprint = hashlib.sha256(found.secret.encode(errors="replace")).hexdigest()[:24]
    return Hit(found.rule, fingerprint, found.secret[: min(4, len(found.secret) // 8)] + "*" * 8, line, found.blocks)


class Scanner:
    """Results are kept by content id, so kingfisher is loaded only for something new: first as a screen, and with its
    full rules, which are slow to load, only for what the screen does not clear.

    A distinctive value that was found in one place is masked in every other, where it may not look like a secret.
    """

    def __init__(self, repo: Repo, store: Store | None) -> None:
        """With no store, nothing is kept."""
        self.saw_secrets = False
        self._repo = repo
        engine_version = _engine_version()
        self._scans = Scans(store, f"git-panel {__version__}.{REVISION}, kingfisher {engine_version}")
        self._screen = Screen(store if engine_version == CHECKED_VERSION else None, engine_version)
        self._tries_clues = engine_version == CHECKED_VERSION  # until kingfisher is wanted anyway
        self._loading = threading.Lock()
        self._loaded: kingfisher_sdk.Scanner | None = None
        self._learning = threading.RLock()
        self._values: frozenset[str] = frozenset()
        self._seen: set[str] = set()
        self._unread: list[Source] = []  # a kept scan says that these hold secrets, but not which

    def load(self) -> "kingfisher_sdk.Scanner":
        """kingfisher with its full rules."""
        with self._loading:
            if self._loaded is None:
                import kingfisher_sdk

                self._loaded = kingfisher_sdk.Scanner()
            return self._loaded

    def load_ahead(self, oids: Iterable[str]) -> bool:
        """Where one of these is new, load kingfisher in another thread, which leaves Python free meanwhile."""
        if all(self._scans.get(oid) for oid in oids):
            return False
        self._tries_clues = False
        import_module("kingfisher_sdk")  # here, where it need not share the interpreter
        threading.Thread(target=self._try_loading).start()
        return True

    def _try_loading(self) -> None:
        with suppress(Exception):  # whoever needs the engine loads it again, and meets the error
            if not self._load_screen():
                self.load()

    def _load_screen(self) -> bool:
        """Whether to use the screen. Once the full rules are loaded, it saves nothing."""
        with self._loading:
            return self._loaded is None and self._screen.load()

    def blob(self, oid: str) -> Scan:
        """Scan any git object."""
        return self._recall(oid, lambda: self._repo.objects.chunks(oid))

    def text(self, text: str) -> Scan:
        data = text.encode(errors="replace")
        return self._recall(hashlib.sha256(data).hexdigest(), lambda: [data] if data else [])

    def save(self) -> None:
        self._scans.flush()
        if self._loaded is not None:
            self._screen.save(self._loaded.rules)

    def _recall(self, key: str, source: Source) -> Scan:
        scan = self._scans.get(key)
        if key not in self._seen:
            debug_cache(f"the secret scan of {key[:7]}", scan)
        if scan is None:
            scan = self._scans.add(key, self._scan(source()))
        elif scan.hits and key not in self._seen:
            self._unread.append(source)
            self.saw_secrets = True
        self._seen.add(key)
        return scan

    def _scan(self, chunks: Iterable[bytes]) -> Scan:
        hits: dict[tuple[str, bool], Hit] = {}
        size, lines, binary, tail = 0, 0, False, b""
        codec, chunks = chunks_as_utf8(chunks)
        for chunk in chunks:
            if not size and codec is None:
                binary = looks_binary(chunk)
            for found in self._find(tail + chunk):
                hits.setdefault((found.secret, found.blocks), _hit(found, lines - tail.count(b"\n") + found.line))
            size, lines, tail = size + len(chunk), lines + chunk.count(b"\n"), chunk[-OVERLAP:]
        return Scan(size, binary, tuple(hits.values()), utf16=codec is not None)

    def _is_surely_clean(self, data: bytes) -> bool:
        """Whether the full rules would find nothing, as far as can be told without them."""
        if self._tries_clues and no_rule_can_match(data):
            return True
        self._tries_clues = False
        return self._load_screen() and self._screen.clears(data)

    def _find(self, data: bytes) -> list[Found]:
        if self._is_surely_clean(data):
            return []
        from panelkit.secrets.hits import filter_hits

        found = filter_hits(data, self.load().scan(data))
        with self._learning:
            self._values = self._values.union(*(each.everywhere for each in found))
            self.saw_secrets |= bool(found)
        return found

    def _known(self) -> frozenset[str]:
        with self._learning:
            while self._unread:
                self._scan(self._unread.pop()())
            return self._values

    def mask(self, data: bytes) -> bytes:
        """The data with its secrets masked, and those found elsewhere in this run, on the same lines as before."""
        codec = readable_codec(data)
        if codec is None:
            return self._mask(data)
        text = data.decode(codec, "backslashreplace").encode()
        masked = self._mask(text)
        return data if masked == text else masked.decode(errors="replace").encode(codec)

    def _mask(self, data: bytes) -> bytes:
        found = self._find(data)
        data = mask_secrets(data, found, self._known())
        secrets = {each.secret for each in found}
        if secrets and any(left.secret in secrets for left in self._find(data)):
            raise PanelError("a secret could not be masked", "Remove it, or list its file under `private`.")
        return data

    def mask_text(self, text: str) -> str:
        return self._mask(text.encode(errors="replace")).decode(errors="replace")

    def mask_notes(self, notes: Notes) -> Notes:
        def masked(text: str) -> str:
            return self.mask_text(text) if text and (self.text(text).hits or self.saw_secrets) else text

        criteria = tuple(replace(criterion, text=masked(criterion.text)) for criterion in notes.criteria)
        return replace(notes, criteria=criteria, context=masked(notes.context))
