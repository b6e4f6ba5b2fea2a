"""Files that were moved and not edited, summed up by folder."""

from collections.abc import Sequence
from typing import NamedTuple

from panelkit.bundle.quoting import name
from panelkit.model.change import FileDiff

LEAST_SUMMED_UP = 20  # fewer files than this are each shown by name


class FolderMove(NamedTuple):
    """Files that have the same path under `new` as they had under `old`. A folder ends in a slash; the root is ""."""

    old: str
    new: str
    files: Sequence[FileDiff]

    def summary(self) -> str:
        old, new = name(self.old or "./"), name(self.new or "./")
        example = name(self.files[0].path)
        return (
            f"# renamed, with no change of content: {len(self.files):,} files from {old} to {new}, such as {example}\n"
        )


def folder_moves(diffs: Sequence[FileDiff]) -> tuple[list[FolderMove], list[FileDiff]]:
    """The large moves, and all other diffs."""
    by_folders: dict[tuple[str, str], list[FileDiff]] = {}
    for diff in diffs:
        if diff.old_path and not diff.hunks and not diff.note and (folders := _folders(diff.old_path, diff.path)):
            by_folders.setdefault(folders, []).append(diff)
    moves = [FolderMove(old, new, files) for (old, new), files in by_folders.items() if len(files) >= LEAST_SUMMED_UP]
    moved = {diff.path for move in moves for diff in move.files}
    return moves, [diff for diff in diffs if diff.path not in moved]


def _folders(old_path: str, new_path: str) -> tuple[str, str] | None:
    """The two paths less their common end; None where the file's own name has changed."""
    old, new = old_path.split("/"), new_path.split("/")
    if old[-1] != new[-1]:
        return None
    while old and new and old[-1] == new[-1]:
        old.pop()
        new.pop()
    return "".join(f"{folder}/" for folder in old), "".join(f"{folder}/" for folder in new)
