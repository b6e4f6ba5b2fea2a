"""What reviewers may see of a change: which files, their diff, and the snapshot. Secrets are masked in all three."""

from collections.abc import Sequence, Set
from functools import cached_property

from msgspec import Struct

from panelkit.config.rules import PathRules
from panelkit.config.schema import Settings
from panelkit.git.lfs import given_to_git_crypt, is_ciphertext
from panelkit.git.scratch import Scratch
from panelkit.git.snapshot import File, Snapshot, harmless_tree, inert
from panelkit.model.change import ABSENT, SUBMODULE, Entry, FileChange, FileDiff, Hidden, Side, decode, raw_paths
from panelkit.model.texts import POINTER_BYTES, as_utf8, is_pointer, is_source
from panelkit.secrets.scanner import Scanner
from panelkit.secrets.trees import MAX_MASKED_BYTES, masked_file, masked_files, masked_text

MAX_FILE_BYTES = MAX_MASKED_BYTES  # git too needs many times a file's size, to compare it


class RedactedChange(Struct, eq=False, dict=True):
    git: Scratch
    scanner: Scanner
    settings: Settings
    entries: Sequence[Entry]
    head: str
    generated: Set[bytes] = frozenset()

    @cached_property
    def hidden(self) -> dict[bytes, Hidden]:
        """The paths that are listed and not shown, with the reason."""
        reasons = {path: why for path, why in self._left_out.items() if path not in self._lock_lines}
        reasons |= dict.fromkeys(self.git.matching(self.settings.private, raw_paths(self.entries)), "private")
        for entry in self.entries:
            side = entry.old if entry.new.mode == ABSENT else entry.new
            if entry.raw_path in reasons or self._is_text(entry, side):
                continue
            if side.mode == SUBMODULE:
                reasons[entry.raw_path] = "submodule"
            elif (entry.raw_path, side) in self._encrypted:
                reasons[entry.raw_path] = "encrypted"
            else:
                reasons[entry.raw_path] = "binary"
        return reasons

    @cached_property
    def _left_out(self) -> dict[bytes, Hidden]:
        paths = raw_paths(self.entries)
        reasons: dict[bytes, Hidden] = dict.fromkeys(self.generated & set(paths), "generated")
        reasons |= dict.fromkeys(self.git.matching(self.settings.exclude, paths), "excluded")
        return reasons

    @cached_property
    def _lock_lines(self) -> dict[bytes, list[int]]:
        """The lines of lock files that are shown all the same."""
        if not self._left_out:
            return {}
        from panelkit.config.lock_files import lines_with_new_hosts

        entries = [entry for entry in self.entries if entry.raw_path in self._left_out]
        return lines_with_new_hosts(self.git, entries, self.settings.exclude)

    @cached_property
    def _encrypted(self) -> set[tuple[bytes, Side]]:
        """git-crypt's ciphertext. In new content its header alone is not enough: code could hide behind it."""
        encrypted, claimed = set(), {}
        for path, old, new in self.entries:
            if self._is_ciphertext(old):
                encrypted.add((path, old))
            if self._is_ciphertext(new):
                claimed[path] = new
        for path in given_to_git_crypt(self.git.repo, self.head, claimed):
            encrypted.add((path, claimed[path]))
        return encrypted

    def _is_ciphertext(self, side: Side) -> bool:
        return side.is_blob and self.scanner.blob(side.oid).binary and is_ciphertext(self.git.repo, side.oid)

    @cached_property
    def shown(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.raw_path not in self.hidden]

    @cached_property
    def shown_paths(self) -> list[str]:
        return [entry.path for entry in self.shown]

    def _is_text(self, entry: Entry, side: Side) -> bool:
        if not side.is_blob:
            return False
        scan = self.scanner.blob(side.oid)
        if scan.binary and is_source(entry.path) and (entry.raw_path, side) not in self._encrypted:
            return scan.size > POINTER_BYTES or not is_pointer(self.git.repo.objects.read(side.oid))
        return not scan.binary

    @cached_property
    def _names_hold_secrets(self) -> bool:
        return bool(self.scanner.text("\n".join(entry.path for entry in self.entries)).hits)

    def _name(self, path: str) -> str:
        return self.scanner.mask_text(path) if self._names_hold_secrets else path

    def size(self, entry: Entry) -> int:
        """That of the larger of its texts."""
        sizes = [self.scanner.blob(side.oid).size for side in (entry.old, entry.new) if self._is_text(entry, side)]
        return max(sizes, default=0)

    def files(self, diffs: Sequence[FileDiff] = ()) -> list[FileChange]:
        """One for each changed path; a rename is two, as in the change id. Diffs add the line counts."""
        by_path = {diff.path: diff for diff in diffs}
        files = []
        for entry in self.entries:
            why = self.hidden.get(entry.raw_path)
            file = FileChange(path=self._name(entry.path), reviewed=why is None, status=entry.status, why=why)
            if diff := by_path.get(file.path):
                from panelkit.git.diffs import count_lines  # an approved push has no diffs, and is spared the import

                file.status, file.old_path = diff.status, diff.old_path
                file.added, file.removed = count_lines(diff.hunks)
            files.append(file)
        return files

    def diffs(self) -> list[FileDiff] | None:
        """The patches of the files shown; None where they are too large for the most parts allowed."""
        if any(self.size(entry) > MAX_FILE_BYTES for entry in self.shown):
            return None
        _ = self._masked_files  # the change may repeat a secret that only an unchanged file shows to be one
        entries, encodings = [], {}
        for entry in self.shown:
            entries.append(Entry(entry.raw_path, self._readable(entry, entry.old), self._readable(entry, entry.new)))
            encodings[entry.path] = self._encoding_note(entry)
        diffs = self._patches(entries)
        for diff in diffs or ():
            diff.note = "; ".join(filter(None, [diff.note, encodings[diff.path]]))
            diff.path, diff.old_path = self._name(diff.path), diff.old_path and self._name(diff.old_path)
            if diff.status == "modified" and not diff.hunks and not diff.note:
                diff.note = "only a masked secret differs"
        return diffs

    def _patches(self, entries: Sequence[Entry]) -> list[FileDiff] | None:
        """Renames are paired only among the files of one board, so a board that gains a file is sent all of it."""
        from panelkit.git.diffs import patches

        limit, diffs = self.settings.part_bytes * self.settings.max_parts, []
        for of_one_board in PathRules(self.settings, self.git).by_board(entries):
            found = patches(self.git, of_one_board, limit, self._lock_lines)
            if found is None:
                return None
            diffs += found
        return diffs

    def _readable(self, entry: Entry, side: Side) -> Side:
        """The masked text in UTF-8. Where a binary file or a submodule became text, the text is shown as added."""
        if not self._is_text(entry, side):
            return Side(ABSENT, side.oid)
        return Side(side.mode, masked_text(self.scanner, self.git, side.oid))

    def _encoding_note(self, entry: Entry) -> str:
        was, is_now = (side.is_blob and self.scanner.blob(side.oid).utf16 for side in (entry.old, entry.new))
        if not was and not is_now:
            return ""
        if was == is_now or entry.status != "modified":
            return "UTF-16, shown as UTF-8"
        if was:
            return "converted from UTF-16"
        return "converted to UTF-16, shown as UTF-8"

    @cached_property
    def snapshot(self) -> Snapshot:
        """The trees that reviewers get a copy of."""
        head = harmless_tree(self.git, self.head, self.settings.private, self._masked_files)
        before = {}
        for entry in self.entries:
            if entry.old.is_blob and self.hidden.get(entry.raw_path) != "private":
                file = masked_file(self.scanner, self.git, File(entry.raw_path, entry.old))
                before[inert(file.path)] = file.side
        return Snapshot(head, self.git.edit_tree(self.git.repo.tree(None), before))

    @cached_property
    def _masked_files(self) -> dict[bytes, File]:
        self.scanner.learn_from(self.entries)  # a file that the change deletes may show a value to be a secret
        return masked_files(self.scanner, self.git, self.head)

    def read_lines(self, path: str) -> list[str] | None:
        """A file of the snapshot, by its name in the repository."""
        objects = self.git.objects
        found = objects.info(f"{self.snapshot.tree}:{decode(inert(path.encode(errors='replace')))}")
        if found is None or found.kind != "blob" or found.size > MAX_FILE_BYTES:
            return None
        text = decode(as_utf8(objects.read(found.oid)))
        return text.removesuffix("\n").split("\n")
