"""The reviews that are under way, under running/. Each holds a lock, so one that was killed does not count."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from panelkit.model.change import Change
from panelkit.store.files import Store

RETRY_SECONDS = 0.01


@contextmanager
def marked_as_running(store: Store, change: str) -> Iterator[None]:
    name = f"running/{change}-{os.getpid()}-{os.urandom(4).hex()}"
    with store.lock(name, wait=lambda: time.sleep(RETRY_SECONDS)):
        try:
            yield
        finally:
            store.delete(name)


def running_reviews(store: Store, change: Change) -> list[int]:
    """The ids of the processes that are reviewing a change, or pushing its head."""
    return sorted({int(name.split("-")[1]) for name in _marks(store, change)})


def running_since(store: Store, change: Change) -> float:
    times = [time.time()]
    for name in _marks(store, change):
        with suppress(FileNotFoundError):  # it has just ended
            times.append(store.path(f"running/{name}").stat().st_mtime)
    return min(times)


def _marks(store: Store, change: Change) -> list[str]:
    names = [name for name in store.names("running") if name.startswith((f"{change.id}-", f"{change.head}-"))]
    return [name for name in names if _is_locked(store, f"running/{name}")]


def _is_locked(store: Store, name: str) -> bool:
    """The lock that we try is a shared one, so that two who look do not take each other for a review."""
    try:
        with open(store.open(name, os.O_RDONLY), "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
