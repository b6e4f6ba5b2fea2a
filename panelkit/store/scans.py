"""What the secret scan saw in each blob or text, under scans/. No secret is kept, only its fingerprint."""

from msgspec import Struct

from panelkit.model.record import Record
from panelkit.store.files import Store

SHARD_ENTRIES = 400  # 256 shards of the newest entries bound both the store and the time of a look-up


class Hit(Struct, frozen=True):
    rule: str
    fingerprint: str
    masked: str
    line: int
    blocks: bool = True  # otherwise it is only masked


class Scan(Struct, frozen=True):
    size: int
    binary: bool
    hits: tuple[Hit, ...]
    utf16: bool = False  # then `size` is that of its text in UTF-8

    @property
    def blocking(self) -> list[Hit]:
        return [hit for hit in self.hits if hit.blocks]


class Shard(Record, kw_only=True):
    scanner: str
    scans: dict[str, Scan]


class Scans:
    """Scans by content id. Those of another scanner version count as absent."""

    def __init__(self, store: Store | None, scanner: str) -> None:
        self._store = store
        self._scanner = scanner
        self._shards: dict[str, dict[str, Scan]] = {}
        self._changed: set[str] = set()

    def _shard(self, key: str) -> dict[str, Scan]:
        if key[:2] not in self._shards:
            shard = self._store.load(f"scans/{key[:2]}.json", Shard) if self._store else None
            self._shards[key[:2]] = shard.scans if shard and shard.scanner == self._scanner else {}
        return self._shards[key[:2]]

    def get(self, key: str) -> Scan | None:
        return self._shard(key).get(key)

    def add(self, key: str, scan: Scan) -> Scan:
        self._shard(key)[key] = scan
        self._changed.add(key[:2])
        return scan

    def flush(self) -> None:
        """Two runs may drop each other's entries, which only costs a second scan."""
        while self._store and self._changed:
            name = self._changed.pop()
            newest = dict(list(self._shards[name].items())[-SHARD_ENTRIES:])
            self._store.save(f"scans/{name}.json", Shard(scanner=self._scanner, scans=newest))
