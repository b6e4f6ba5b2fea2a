"""What git has said already. The overview asks once about all branches, or it would start git very often."""

from collections.abc import Collection, Container, Iterable, Mapping

from msgspec import Struct

from panelkit.model.change import Commit, Entry


class Node(Struct, frozen=True):
    tree: str
    parents: list[str]


class ReflogEntry(Struct, frozen=True):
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
        self.edits: dict[str, list[Entry]] = {}  # by commit
        self.walks: dict[tuple[bytes, int], dict[str, Node]] = {}  # other commits, by what git was asked
        self.reflogs: dict[str, list[ReflogEntry]] = {}

    def between(self, tips: Collection[str], known: Collection[str]) -> list[str] | None:
        """The commits under the tips that no known commit holds, parents first."""
        if self.floor not in known or not all(oid in self.tips or oid in self.commits for oid in (*tips, *known)):
            return None
        wanted = reachable(tips, self.commits) - reachable(known, self.commits)
        return [oid for oid in self.commits if oid in wanted]


def reachable(tips: Iterable[str], commits: Mapping[str, Node | Commit], stop: Container[str] = ()) -> set[str]:
    """Those of the commits that the tips lead to, short of any in `stop`."""
    found, to_visit = set(), list(tips)
    while to_visit:
        oid = to_visit.pop()
        if oid in commits and oid not in found and oid not in stop:
            found.add(oid)
            to_visit += commits[oid].parents
    return found
