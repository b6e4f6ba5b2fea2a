"""Shims in a hooks folder, the hooks whose place they took, and the other hook managers that write there."""

import filecmp
import os
import re
from pathlib import Path

from msgspec.structs import replace

from panelkit.install import shims
from panelkit.install.shims import AddedLines, ShimSettings, is_executable, read_shim, script_text

FRAMEWORK_IDS = {
    "pre-push": "panel-push",
    "pre-merge-commit": "panel-merge",
    "pre-commit": "panel-merge|panel-commit",
}
FRAMEWORK_CONFIGS = (".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml")


class HooksFolder:
    """A hook that we replace moves to a folder at the same depth, so its name and its relative paths still hold."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.keep = path.with_name(f"{path.name}.before-panel")

    def slot(self, hook: str) -> Path:
        """The file that must be our shim for git to reach it."""
        return self.path / (f"{hook}.legacy" if framework_at(self.path / hook) else hook)

    def shims(self, hook: str) -> list[Path]:
        """The one that git reaches, then those that another tool has moved: to NAME.old, or into NAME.d/."""
        places = [self.slot(hook), *sorted(self.path.glob(f"{hook}*")), *sorted(self.path.glob(f"{hook}*/*"))]
        return [path for path in dict.fromkeys(places) if read_shim(path) is not None]

    def kept(self, hook: str) -> Path | None:
        path = self.keep / hook
        return path if os.path.lexists(path) and not self._is_neighbour_link(path) else None

    def has_lefthook(self) -> bool:
        """Lefthook sets aside whatever it finds under the names in its configuration, which can grow at any time."""
        return any(is_lefthook(path) for path in (*self.path.glob("*"), *self.keep.glob("*")) if not path.suffix)

    def links_to(self, hook: str) -> list[str]:
        """The other hooks that are links to this one, and so would run whatever took its place."""
        slot = self.slot(hook)
        links = (path for path in self.path.glob("*") if path.is_symlink())
        return sorted(link.name for link in links if os.path.normpath(self.path / link.readlink()) == str(slot))

    def place(self, hook: str, settings: ShimSettings) -> None:
        slot = self.slot(hook)
        if os.path.lexists(slot) and read_shim(slot) is None:
            for moved in self.shims(hook):  # the tool that took its place may call it
                self._give_back(hook, moved)
            self._keep(hook, slot)
        try:
            shims.write_shim(slot, hook, replace(settings, kept=self.path.name if self.kept(hook) else ""))
        finally:
            self._restore(hook)
            self._tidy()

    def remove(self, hook: str) -> bool:
        """Take our shim out wherever it is, and say whether there was one."""
        self._restore(hook)
        found = self.shims(hook)
        for shim in found:
            self._give_back(hook, shim)
        self._tidy()
        return bool(found)

    def _keep(self, hook: str, slot: Path) -> None:
        self.keep.mkdir(exist_ok=True)
        earlier = self.kept(hook)
        is_same = earlier and earlier.exists() and slot.exists() and filecmp.cmp(earlier, slot, shallow=False)
        if earlier and not is_same and not is_lefthook(earlier):
            earlier.rename(self.place_aside(hook))  # the tool that wrote over our shim would have written over this
        slot.replace(self.keep / hook)

    def place_aside(self, hook: str) -> Path:
        number = 1
        while os.path.lexists(self.keep / f"{hook}.replaced-{number}"):
            number += 1
        return self.keep / f"{hook}.replaced-{number}"

    def _give_back(self, hook: str, shim: Path) -> None:
        """Leave at this path what would be there had we never been installed, with the lines that others added."""
        kept, added = self.kept(hook), shims.added_lines(shim, hook)
        if kept and is_lefthook(kept) and is_lefthook(self.path / hook):  # lefthook has written itself anew
            kept.unlink()
            kept = None
        if kept and added and not _add_to_script(kept, added):
            shims.write_script(self.place_aside(hook), added.around(""))
        if kept:
            kept.replace(shim)
        elif added:
            shims.write_script(shim, added.around(""))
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


def _add_to_script(script: Path, added: AddedLines) -> bool:
    """Returns whether it can take them. Its own code goes into a subshell, so that its `exit 0` skips no line."""
    if script.is_symlink() or not is_executable(script) or not shims.is_shell_script(text := shims.read_script(script)):
        return False
    if text.startswith("#!"):
        shebang, _, text = text.partition("\n")
        added = replace(added, shebang=f"{shebang}\n")
    shims.rewrite_script(script, added.around(f"(:\n{text}\n) || exit\n" if added.after else text))
    return True


def framework_at(hook: Path) -> str | None:
    """Which of pre-commit and prek owns this hook, if either. Both run NAME.legacy first, with all of stdin."""
    text = script_text(hook)
    found = re.search(r"^# File generated by (pre-commit|prek):", text, re.M)
    return found[1] if found and f"--hook-type={hook.name}" in text and is_executable(hook) else None


def framework_calls_us(root: Path, hook: str) -> bool:
    """Whether the framework's configuration lists our id for this hook."""
    ids = FRAMEWORK_IDS.get(hook)
    entry = re.compile(rf"""^[^#\n]*\bid\s*[:=]\s*["']?({ids})\b""", re.M)
    return ids is not None and any(entry.search(script_text(root / name)) for name in FRAMEWORK_CONFIGS)


def is_lefthook(hook: Path) -> bool:
    return "call_lefthook run" in script_text(hook)


def is_husky(folder: Path) -> bool:
    """Husky 9 generates `_`, which a fresh work tree lacks; the user's scripts are in the folder above."""
    return folder.name == "_" and (folder.parent.name == ".husky" or (folder / "h").exists())
