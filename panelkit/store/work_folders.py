"""Working folders for reviewers. They live outside the repository and are kept, so that snapshots stay warm."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from panelkit.git.repo import Repo
from panelkit.store.files import Store, digest


def slot_store(repo: Repo) -> Store:
    """The user's cache, unless this repository holds it (a home folder under git)."""
    cache = platformdirs.user_cache_path("git-panel")
    if cache.resolve().is_relative_to(repo.cwd):
        cache = Path(tempfile.gettempdir(), f"git-panel-{os.getuid()}")
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    if cache.stat().st_uid != os.getuid():
        raise PermissionError(f"{cache} belongs to another user")
    return Store(cache / "snapshots")


@contextmanager
def lease(repo: Repo, tenant: str) -> Iterator[Path]:
    """A folder that no other run is using, and that no other tenant has ever used."""
    store = slot_store(repo)
    for number in itertools.count():
        slot = f"{digest(os.fsencode(repo.common_dir), tenant)[:16]}-{number}"
        with store.lock(f"{slot}/lock") as held:
            if held:
                # This stops git, run by a reviewer, from finding a repository further up. Its age is the slot's.
                store.write(f"{slot}/.git", "gitdir: nowhere\n")
                yield store.root / slot
                return
