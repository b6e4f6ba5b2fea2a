"""What reviewers may see of a change: which files, their diff, and the snapshot. Secrets are masked in all three."""

from collections.abc import Sequence
from functools import cached_property

from panelkit.config.schema import Settings
from panelkit.gate.scanner import Scanner
from panelkit.git.objects import Objects
from panelkit.git.patches import patches
from panelkit.git.scratch import Scratch
from panelkit.git.snapshot import harmless_tree, inert
from panelkit.model.binary import is_source
from panelkit.model.change import ABSENT, SUBMODULE, Entry, FileChange, FileDiff, Hidden, Side, decode

MAX_FILE_BYTES = 16_000_000  # git needs many times a file's size to compare it


class View:
    def __init__(self, git: Scratch, scanner: Scanner, settings: Settings, entries: Sequence[Entry], head: str) -> None:
        self.git = git
        self.scanner = scanner
        self.settings = settings
        self.entries = entries
        self.head = head
        self._masked_blobs: dict[str, str] = {}

    @cached_property
    def hidden(self) -> dict[bytes, Hidden]:
        """The paths that are listed and not shown, with the reason."""
        paths = [entry.raw_path for entry in self.entries]
        reasons: dict[bytes, Hidden] = dict.fromkeys(self.git.matching(self.settings.exclude, paths), "excluded")
        reasons |= dict.fromkeys(self.git.matching(self.settings.private, paths), "private")
        for entry in self.entries:
            side = entry.old if entry.new.mode == ABSENT else entry.new
            if entry.raw_path not in reasons and not self._is_text(entry, side):
                reasons[entry.raw_path] = "submodule" if side.mode == SUBMODULE else "binary"
        return reasons

    @cached_property
    def shown(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.raw_path not in self.hidden]

    def _is_text(self, entry: Entry, side: Side) -> bool:
        return side.is_blob and (not self.scanner.blob(side.oid).binary or is_source(entry.path))

    def size(self, entry: Entry) -> int:
        return max(self.scanner.blob(side.oid).size for side in (entry.old, entry.new) if self._is_text(entry, side))

    def files(self, diffs: Sequence[FileDiff] = ()) -> list[FileChange]:
        """One for each changed path; a rename is two, as in the change id. Diffs add the line counts."""
        by_path = {diff.path: diff for diff in diffs}
        files = []
        for entry in self.entries:
            why = self.hidden.get(entry.raw_path)
            file = FileChange(path=entry.path, reviewed=why is None, status=entry.status, why=why)
            if diff := by_path.get(entry.path):
                file.status, file.old_path = diff.status, diff.old_path
                file.added, file.removed = diff.hunks.count("\n+"), diff.hunks.count("\n-")
            files.append(file)
        return files

    def diffs(self) -> list[FileDiff] | None:
        """The patches of the files shown; None where they are too large for the most parts allowed."""
        if any(self.size(entry) > MAX_FILE_BYTES for entry in self.shown):
            return None
        entries = [Entry(e.raw_path, self._readable(e, e.old), self._readable(e, e.new)) for e in self.shown]
        return patches(self.git, entries, self.settings.part_bytes * self.settings.max_parts)

    def _readable(self, entry: Entry, side: Side) -> Side:
        """Where a binary file or a submodule became text, the text is shown as added."""
        if self._is_text(entry, side):
            return Side(side.mode, self._masked(side.oid))
        return Side(ABSENT, side.oid)

    def _masked(self, oid: str) -> str:
        scan = self.scanner.blob(oid)
        if scan.hits and oid not in self._masked_blobs:
            fits = scan.size <= MAX_FILE_BYTES
            masked = self.scanner.mask(self.git.repo.objects.read(oid)) if fits else b"[withheld: it holds a secret]\n"
            self._masked_blobs[oid] = self.git.write_blob(masked)
        return self._masked_blobs.get(oid, oid)

    @cached_property
    def snapshot(self) -> str:
        """The tree that reviewers get a copy of."""
        blobs = ((entry.raw_path, entry.new.oid) for entry in self.entries if entry.new.is_blob)
        masked = {path: self._masked(oid) for path, oid in blobs if self.scanner.blob(oid).hits}
        return harmless_tree(self.git, self.head, self.settings.private, masked)

    def read(self, path: str) -> str | None:
        """A file of the snapshot, by its name in the repository. Files that did not change are masked too."""
        objects = Objects(self.git)
        try:
            found = objects.info(f"{self.snapshot}:{decode(inert(path.encode(errors='replace')))}")
            if found is None or found.kind != "blob" or found.size > MAX_FILE_BYTES:
                return None
            return decode(self.scanner.mask(objects.read(found.oid)))
        finally:
            objects.close()
