"""A snapshot that is there to be edited, and reading the edits back."""

from pathlib import Path

from panelkit.git.runner import GitError
from panelkit.git.scratch import Scratch
from panelkit.git.snapshot import update_snapshot
from panelkit.model.change import ABSENT, Entry, Side


class Copy:
    """`folder/tree` holds the files. Their index lies in `place`, out of the editor's reach."""

    def __init__(self, git: Scratch, place: Path) -> None:
        self._git = git
        self._index = place / "index"
        self._tree = ""
        self.folder = place / "work"
        self.folder.mkdir()

    def reset(self, tree: str) -> None:
        self._tree = tree
        update_snapshot(self._git, tree, self.folder / "tree", self._index)

    def edits(self) -> list[Entry]:
        """What differs since `reset`, less what the user's git would ignore and any repository made inside."""
        root = self.folder / "tree"
        if root.is_symlink() or not root.is_dir():
            raise GitError("its copy of the project is gone")
        ours, users = (git.using(GIT_WORK_TREE=root, GIT_INDEX_FILE=self._index) for git in (self._git, self._git.repo))
        ours.cwd = users.cwd = root
        ours.run("add", "--update")
        found = users.run("-c", "core.fsmonitor=false", "ls-files", "-z", "--others", "--exclude-standard")
        files = (path + b"\0" for path in found.split(b"\0")[:-1] if not path.endswith(b"/"))
        ours.run("update-index", "--add", "--replace", "-z", "--stdin", input=b"".join(files))
        old, new = contents(self._git, self._tree), contents(self._git, ours.text("write-tree"))
        absent = Side(ABSENT, "0" * len(self._tree))
        changed = sorted({path for path, _ in old.items() ^ new.items()})
        return [Entry(path, old.get(path, absent), new.get(path, absent)) for path in changed]


def contents(git: Scratch, tree: str) -> dict[bytes, Side]:
    """Each path of a tree, with what it holds."""
    rows = (row.split(b"\t", 1) for row in git.run("ls-tree", "-r", "-z", tree).split(b"\0")[:-1])
    return {path: Side(*meta.decode().split()[::2]) for meta, path in rows}
