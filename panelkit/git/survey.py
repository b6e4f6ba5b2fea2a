"""What git says of all branches, asked once. The overview would otherwise start git hundreds of times."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from panelkit.model.change import Entry


class Node(NamedTuple):
    tree: str
    parents: list[str]


class ReflogEntry(NamedTuple):
    commit: str
    time: str
    message: str


class Survey:
    """Whoever finds no answer here asks git."""

    def __init__(self) -> None:
        self.floor = ""  # the tip of the default branch
        self.tips: set[str] = set()
        self.commits: dict[str, Node] = {}  # those under the tips and not under the floor, parents first
        self.diffs: dict[tuple[str, str], tuple[Entry, ...]] = {}  # by the two trees
        self.edits: dict[str, list[Entry]] = {}  # by commit, for those with one parent
        self.walks: dict[tuple[bytes, int], dict[str, Node]] = {}  # other commits, by what git was asked
        self.reflogs: dict[str, list[ReflogEntry]] = {}

    def between(self, tips: Collection[str], known: Collection[str]) -> list[str] | None:
        """The commits under the tips that no known commit holds, parents first."""
        if self.floor not in known or not all(oid in self.tips or oid in self.commits for oid in (*tips, *known)):
            return None
        wanted = self._under(tips) - self._under(known)
        return [oid for oid in self.commits if oid in wanted]

    def _under(self, tips: Iterable[str]) -> set[str]:
        found, to_visit = set(), list(tips)
        while to_visit:
            oid = to_visit.pop()
            if oid in self.commits and oid not in found:
                found.add(oid)
                to_visit += self.commits[oid].parents
        return found
