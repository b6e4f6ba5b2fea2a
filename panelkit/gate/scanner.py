"""Finding and masking secrets with kingfisher, offline. Its Validator, which contacts providers, is never used."""

import hashlib
import os
import threading
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING

from msgspec.structs import replace

from panelkit.git.repo import Repo
from panelkit.model.binary import looks_binary
from panelkit.model.errors import PanelError
from panelkit.model.review import Notes
from panelkit.store.files import Store
from panelkit.store.scans import Hit, Scan, Scans

if TYPE_CHECKING:
    import kingfisher_sdk

MASK = "[secret masked]"
OVERLAP = 1 << 16  # a secret that lies across two chunks is whole in the second
DISTINCT = 12  # a shorter value may well be an ordinary word elsewhere


def _version() -> str:
    """Changes whenever the scanner is upgraded, and costs no import. The first number is that of `looks_binary`."""
    spec = find_spec("kingfisher_sdk")
    if spec is None or spec.origin is None:
        raise PanelError("the secret scanner is not installed", "Install git-panel again, with its dependencies.")
    return f"1-{os.stat(spec.origin).st_mtime_ns}"


def _fingerprint(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:24]


class Scanner:
    """Results are kept by content id, so the engine, which is slow to load, is loaded only for something new."""

    def __init__(self, repo: Repo, store: Store) -> None:
        self._repo = repo
        self._scans = Scans(store, _version())
        self._loading = threading.Lock()
        self._loaded: kingfisher_sdk.Scanner | None = None
        self._values: set[str] = set()

    def load(self) -> "kingfisher_sdk.Scanner":
        with self._loading:
            if self._loaded is None:
                import kingfisher_sdk

                self._loaded = kingfisher_sdk.Scanner()
            return self._loaded

    def blob(self, oid: str) -> Scan:
        """Scan any git object."""
        return self._scans.get(oid) or self._scans.add(oid, self._scan(self._repo.objects.chunks(oid)))

    def text(self, text: str) -> Scan:
        data = text.encode(errors="replace")
        key = hashlib.sha256(data).hexdigest()
        return self._scans.get(key) or self._scans.add(key, self._scan([data] if data else []))

    def save(self) -> None:
        self._scans.flush()

    def _scan(self, chunks: Iterable[bytes]) -> Scan:
        hits: dict[str, Hit] = {}
        size, lines, binary, tail = 0, 0, False, b""
        for chunk in chunks:
            binary = binary if size else looks_binary(chunk)
            for found in sorted(self.load().scan(tail + chunk), key=lambda found: found.location["line"]):
                if found.visible:
                    line = lines - tail.count(b"\n") + found.location["line"]
                    shown = found.secret[: min(4, len(found.secret) // 8)] + "*" * 8
                    hit = Hit(found.rule_id.rpartition(".")[2], _fingerprint(found.secret), shown, line)
                    hits.setdefault(hit.fingerprint, hit)
            size, lines, tail = size + len(chunk), lines + chunk.count(b"\n"), chunk[-OVERLAP:]
        return Scan(size, binary, tuple(hits.values()))

    def mask(self, data: bytes) -> bytes:
        """The data with its secrets masked, on the same lines as before."""
        found = self.load().scan(data)
        secrets = {finding.secret for finding in found if finding.visible}
        if not secrets:
            return data
        # The other half of a key pair is reported as an invisible helper of the first.
        values = secrets | {finding.secret for finding in found if len(finding.secret) >= DISTINCT}
        values |= {_span(data, finding) for finding in found if finding.is_base64_encoded}
        self._values |= {value for value in values if len(value) >= DISTINCT}
        for value in sorted(values, key=len, reverse=True):
            for written, mask in _spellings(value):
                data = data.replace(written, mask)
        if any(finding.secret in secrets for finding in self.load().scan(data)):
            raise PanelError("a secret could not be masked", "Remove it, or list its file under `private`.")
        return data

    def mask_text(self, text: str) -> str:
        """Also masks what was found elsewhere in this run, which may not look like a secret out of its context."""
        text = self.mask(text.encode(errors="replace")).decode(errors="replace")
        for value in sorted(self._values, key=len, reverse=True):
            text = text.replace(value, MASK)
        return text

    def mask_notes(self, notes: Notes) -> Notes:
        def masked(text: str) -> str:
            return self.mask_text(text) if self._values or self.text(text).hits else text

        criteria = tuple(replace(criterion, text=masked(criterion.text)) for criterion in notes.criteria)
        return Notes(criteria, masked(notes.context))


def _span(data: bytes, finding: "kingfisher_sdk.Finding") -> str:
    return data[finding.location["start_offset"] : finding.location["end_offset"]].decode(errors="replace")


def _spellings(value: str) -> Iterator[tuple[bytes, bytes]]:
    """The scanner reads UTF-16 and UTF-32 too."""
    mask = MASK + "\n" * value.count("\n")
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        yield value.encode(encoding), mask.encode(encoding)
