"""The seats' working folders: the project in tree/, the changed files as they were in base/, long rules in rules/."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from panelkit.bundle.rendering import offered_files
from panelkit.gate.review import Review
from panelkit.git.scratch import Scratch
from panelkit.git.snapshot import Snapshot, ensure_folder, remove, update_snapshot
from panelkit.spawn.seats import Seat, is_confined
from panelkit.store.work_folders import lease


class Workspace:
    """A folder that was prepared. A cache cleaner or a reviewer may delete it at any time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._had_files = self._has_files()
        self._is_lost = False

    def _has_files(self) -> bool:
        return any(self.folder.glob("tree/*"))

    def is_intact(self) -> bool:
        """Once it is lost it stays so, even if another is made at the same path."""
        if not (self.folder / "tree").is_dir() or (self._had_files and not self._has_files()):
            self._is_lost = True
        return not self._is_lost


class Workspaces(ExitStack):
    """Hands `invoke_board` its folders. Confined seats share one; a seat that could write gets its own."""

    def __init__(self, git: Scratch, snapshot: Snapshot, files: Mapping[str, str] | None = None) -> None:
        """`files` maps further paths in each folder to their text."""
        super().__init__()
        self._git = git
        self._snapshot = snapshot
        self._files = files or {}
        self._prepared: dict[tuple[str, int], Workspace] = {}
        self._locks: dict[tuple[str, int], threading.Lock] = {}

    def __call__(self, seat: Seat) -> Path:
        return self.get(seat).folder

    def get(self, seat: Seat, worker: int = 0) -> Workspace:
        """Calls that a seat gets at the same time must each give another `worker`."""
        tenant, number = ("", 0) if is_confined(seat) else (seat.name, worker)
        key = (tenant, number)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._prepared or not self._prepared[key].is_intact():
                self._prepared[key] = Workspace(self._prepare(self.enter_context(lease(self._git.repo, tenant))))
            return self._prepared[key]

    def _prepare(self, slot: Path) -> Path:
        folder = slot / "work"
        ensure_folder(folder)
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
    """Leave only tree/ and base/, which are slow to check out: no bundle, and nothing that a reviewer put there."""
    if not folder.is_symlink():
        for path in folder.glob("*"):
            if path.name not in ("tree", "base"):
                remove(path)
