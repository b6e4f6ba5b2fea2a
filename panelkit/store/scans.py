"""What the secret scan saw in each blob or text, under scans/. No secret is kept, only its fingerprint."""

from msgspec import Struct
from msgspec.structs import replace

from panelkit.git.repo import Repo
from panelkit.model.change import Side
from panelkit.model.versioned import Versioned
from panelkit.store.files import Store, digest

SHARD_ENTRIES = 400  # 256 shards of the newest entries bound both the store and the time of a look-up
PASSWORD = "password"  # our own rule, for a random-looking value that is given to such a name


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

    def last_tree(self, repo: Repo) -> TreeScan | None:
        scan = self._store.load(_tree_file(repo), TreeScan) if self._store else None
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
