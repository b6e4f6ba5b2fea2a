"""Keeping the store and the snapshots within bounds. The record is never pruned."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from panelkit.git.repo import Repo
from panelkit.git.snapshot import remove
from panelkit.store.files import Store

HOUR = 3600
DAY = 24 * HOUR
RUN_DAYS, RUN_BYTES = 30, 200_000_000
CACHE_DAYS, CACHE_BYTES = 90, 100_000_000
SNAPSHOT_DAYS, SNAPSHOT_BYTES = 14, 2_000_000_000


class Pruned(Struct):
    runs: int = 0
    records: int = 0
    snapshots: int = 0
    bytes: int = 0


def prune_if_due(store: Store, repo: Repo) -> None:
    """Prune at most once an hour, so that a push does not pay for the size of the store."""
    marker = store.path("pruned")
    if marker.exists() and time.time() - marker.stat().st_mtime < HOUR:
        return
    is_new = not marker.exists()
    store.write("pruned", b"")
    if not is_new:
        with suppress(OSError):  # housekeeping never changes an outcome
            prune(store, repo)


def prune(store: Store, repo: Repo, days: float | None = None) -> Pruned:
    """Remove what is old, then the oldest of what is too much. `days` replaces the age of runs and snapshots."""
    from panelkit.store.work_folders import slot_store

    total, slots = Pruned(), slot_store(repo)

    def sweep(folder: Path, age: float, limit: int, drop: Callable[[Path], bool]) -> int:
        dropped = 0
        for path, size in _surplus(folder, age, limit):
            if drop(path):
                dropped += 1
                total.bytes += size
        return dropped

    total.runs = sweep(store.path("runs/."), RUN_DAYS if days is None else days, RUN_BYTES, _drop_run)
    for folder in ("checks", "scripts", "notes", "fixes", "recent", "running", "agents"):
        total.records += sweep(store.path(f"{folder}/."), CACHE_DAYS, CACHE_BYTES, _drop)
    age = SNAPSHOT_DAYS if days is None else days
    total.snapshots = sweep(slots.path("."), age, SNAPSHOT_BYTES, lambda path: _drop_slot(slots, path))
    return total


def _surplus(folder: Path, days: float, limit: int) -> list[tuple[Path, int]]:
    entries = sorted(((path.lstat().st_mtime, path) for path in folder.glob("*")), reverse=True)
    surplus, used = [], 0
    for changed, path in entries:
        size = _size(path)
        if time.time() - changed > days * DAY or (used and used + size > limit):
            surplus.append((path, size))
        used += size
    return surplus


def _size(path: Path) -> int:
    size = path.lstat().st_size
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(FileNotFoundError):  # a run is at work in it
                size += os.lstat(f"{folder}/{name}").st_size
    return size


def _drop(path: Path) -> bool:
    remove(path)
    return True


def _drop_run(path: Path) -> bool:
    under_way = not (path / "decision.json").exists() and time.time() - path.lstat().st_mtime < DAY
    return not under_way and _drop(path)


def _drop_slot(slots: Store, path: Path) -> bool:
    if path.is_symlink() or not path.is_dir():
        return _drop(path)
    with slots.lock(f"{path.name}/lock") as held:
        return held and _drop(path)
