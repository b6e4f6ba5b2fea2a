"""Shims in a hooks folder, and the hooks whose place they took."""

import itertools
import os
from pathlib import Path

from msgspec.structs import replace

from panelkit.install.managers import framework_at, is_lefthook
from panelkit.install.shims import ShimSettings, read_shim, write_shim

# Where a shim can be found: in place, behind pre-commit or prek, or set aside by lefthook.
SUFFIXES = ("", ".legacy", ".old")


class HooksFolder:
    """A hook that we replace moves to a folder at the same depth, so its name and its relative paths still hold."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.keep = path.with_name(f"{path.name}.before-panel")

    def slot(self, hook: str) -> Path:
        """The file that must be our shim for git to reach it."""
        return self.path / (f"{hook}.legacy" if framework_at(self.path / hook) else hook)

    def shims(self, hook: str) -> list[Path]:
        return [path for suffix in SUFFIXES if read_shim(path := self.path / f"{hook}{suffix}") is not None]

    def kept(self, hook: str) -> Path | None:
        path = self.keep / hook
        return path if os.path.lexists(path) and not self._is_neighbour_link(path) else None

    def has_lefthook(self) -> bool:
        """Lefthook sets aside whatever it finds under the names in its configuration, which can grow at any time."""
        return any(
            is_lefthook(path) for folder in (self.path, self.keep) for path in folder.glob("*") if not path.suffix
        )

    def links_to(self, hook: str) -> list[str]:
        """The other hooks that are links to this one, and so would run whatever took its place."""
        slot = self.slot(hook)
        links = (path for path in self.path.glob("*") if path.is_symlink())
        return sorted(link.name for link in links if os.path.normpath(self.path / link.readlink()) == str(slot))

    def place(self, hook: str, settings: ShimSettings) -> None:
        slot = self.slot(hook)
        for stray in self.shims(hook):
            if stray != slot:
                self._give_back(hook, stray)
        if os.path.lexists(slot) and read_shim(slot) is None:
            self._keep(hook, slot)
        try:
            write_shim(slot, hook, replace(settings, kept=self.path.name if self.kept(hook) else ""))
        finally:
            self._restore(hook)
            self._tidy()

    def remove(self, hook: str) -> bool:
        """Take our shim out wherever it is, and say whether there was one."""
        shims = self.shims(hook)
        for shim in shims:
            self._give_back(hook, shim)
        self._restore(hook)
        self._tidy()
        return bool(shims)

    def _keep(self, hook: str, slot: Path) -> None:
        self.keep.mkdir(exist_ok=True)
        if (earlier := self.kept(hook)) and not is_lefthook(earlier):
            # Somebody wrote over our shim, as they would have over this hook. It stops running, but is not lost.
            names = (self.keep / f"{hook}.replaced-{number}" for number in itertools.count(1))
            earlier.rename(next(name for name in names if not os.path.lexists(name)))
        slot.replace(self.keep / hook)

    def _give_back(self, hook: str, shim: Path) -> None:
        """Leave at this path what would be there had we never been installed."""
        kept = self.kept(hook)
        if kept and is_lefthook(kept) and is_lefthook(self.path / hook):  # lefthook has written itself anew
            kept.unlink()
            shim.unlink()
        elif kept:
            kept.replace(shim)
        else:
            shim.unlink()

    def _restore(self, hook: str) -> None:
        """Put a kept hook back into an empty slot: our shim was deleted by hand, or could not be written."""
        if (kept := self.kept(hook)) and not os.path.lexists(slot := self.slot(hook)):
            kept.rename(slot)

    def _is_neighbour_link(self, path: Path) -> bool:
        """Whether it is one of the links by which the shims show a kept hook its old neighbours."""
        return path.is_symlink() and path.readlink() == Path("..", self.path.name, path.name)

    def _tidy(self) -> None:
        if not self.keep.is_dir():
            return
        for link in filter(self._is_neighbour_link, list(self.keep.iterdir())):
            link.unlink()
        if not any(self.keep.iterdir()):
            self.keep.rmdir()
