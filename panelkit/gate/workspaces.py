"""The seats' working folders: the project in tree/, the changed files as they were in base/, long rules in rules/."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from panelkit.bundle.guidelines import offered_files
from panelkit.gate.review import Review
from panelkit.git.scratch import Scratch
from panelkit.git.snapshot import Snapshot, remove, update_snapshot
from panelkit.spawn.seats import Seat, is_confined
from panelkit.store.work_folders import lease


class Workspaces(ExitStack):
    """Hands `invoke_board` its folders. Confined seats share one; a seat that could write gets its own."""

    def __init__(self, git: Scratch, snapshot: Snapshot, files: Mapping[str, str] | None = None) -> None:
        """`files` maps further paths in each folder to their text."""
        super().__init__()
        self._git = git
        self._snapshot = snapshot
        self._files = files or {}
        self._folders: dict[str, Path] = {}
        self._locks: dict[str, threading.Lock] = {}

    def __call__(self, seat: Seat) -> Path:
        tenant = "" if is_confined(seat) else seat.name
        with self._locks.setdefault(tenant, threading.Lock()):
            if tenant not in self._folders:
                self._folders[tenant] = self._prepare(self.enter_context(lease(self._git.repo, tenant)))
            return self._folders[tenant]

    def _prepare(self, slot: Path) -> Path:
        folder = slot / "work"
        if folder.is_symlink() or not folder.is_dir():
            remove(folder)
            folder.mkdir()
        _sweep(folder)
        self.callback(_sweep, folder)
        update_snapshot(self._git, self._snapshot.tree, folder / "tree", slot / "index")
        update_snapshot(self._git, self._snapshot.base, folder / "base", slot / "base-index")
        for path, text in self._files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
        return folder


def workspaces_for(review: Review) -> Workspaces:
    redacted, context = review.redacted, review.context
    offered = offered_files(context.config.house_rules.texts(redacted.shown_paths))
    masked = {path: context.scanner.mask_text(text) for path, text in offered.items()}
    return Workspaces(redacted.git, redacted.snapshot, masked)


def _sweep(folder: Path) -> None:
    """Leave only tree/, which is slow to check out: no bundle, and nothing that a reviewer put beside it."""
    if not folder.is_symlink():
        for path in folder.glob("*"):
            if path.name != "tree":
                remove(path)
