"""Which earlier versions of some work a commit goes back to: through its parents, and through the reflog.

A version is known by its marks: its commit and its tree. Uncommitted work has no commit, so its mark is the entry of
the reflog that was the newest at the time. Whatever is made afterwards on that branch or detached HEAD follows it.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from functools import cache

from msgspec import Struct

from panelkit.git.history import read_nodes
from panelkit.git.repo import HEADS, Repo
from panelkit.git.survey import Node, ReflogEntry, reachable

MOST_ENTRIES = 3000  # of the reflogs
MOST_COMMITS = 5000  # of one walk, so that it does not grow with the age of the repository
# Most pushes read no reflog, so these are compiled only when they are used.
ENTRY = r"(?m)^(\w+) (.+?)@\{(\d+)\} (.*)$"
RENAME = r"Branch: (?:renamed|copied) refs/heads/(\S+) to "
# What git writes where it has made a commit. A reset or a fast-forward only moves to one that was there.
MADE = (
    r"(?:commit[^:]*|cherry-pick|revert|am|[^:]*\((?:pick|reword|edit|squash|fixup|continue|merge)\)): "
    r"(?!fast-forward$)|[^:]*: Merge made by|rewritten during rebase"
)
REBASED_ONTO = r"[^:]*\(finish\): \S+ onto (\w+)"


class Move(Struct, frozen=True):
    """An entry of a reflog."""

    commit: str
    mark: str
    is_made: bool


class Versions:
    """It loads as little of the history as it can: that of the `protected` commits only on request."""

    def __init__(self, repo: Repo, protected: Sequence[str]) -> None:
        self._repo = repo
        self._protected = protected
        self._worktree = os.path.relpath(repo.git_dir, repo.common_dir)
        self._nodes: dict[str, Node] = {}
        self._looked_up: set[str] = set()
        self._logs_read: set[str] = set()
        self._made_after: dict[str, list[tuple[list[Move], int]]] = {}  # a commit's places in unbroken runs of moves
        self._latest_run: dict[str, list[Move]] = {}

    def own_commits(self, tips: Sequence[str]) -> set[str]:
        """Those under these tips that no protected branch has."""
        self._load(tips, self._protected)
        return reachable(tips, self._nodes)

    def forks(self, tips: Sequence[str]) -> list[str]:
        """Where these tips left the protected branches. Call this before `load_protected`."""
        own = self.own_commits(tips)
        below = set(tips)
        for oid in own:
            below.update(self._nodes[oid].parents)
        forks = sorted(filter(self._repo.objects.info, below - own))  # a shallow clone lacks some
        return self._repo.independent(forks)

    def load_protected(self, tips: Sequence[str]) -> None:
        for tip in tips:
            if tip not in self._nodes:
                self._looked_up.discard(tip)
                self._load([tip], [])

    def read_reflogs(self, branches: Iterable[str]) -> None:
        """Those of these branches, and that of HEAD, which still knows the branches that were deleted."""
        local = self._repo.branches()
        refs = [HEADS + name for name in branches if name in local]
        if self._repo.head:
            refs.append("HEAD")
        refs = sorted(set(refs) - self._logs_read)
        self._logs_read.update(refs)
        for ref, entries in read_reflogs(self._repo, refs).items():
            runs = _runs_of_head(self._worktree, tuple(entries)) if ref == "HEAD" else [_run_of_branch(ref, entries)]
            for run in runs:
                self._latest_run[ref] = run
                for position, move in enumerate(run):
                    if move.is_made:
                        self._made_after.setdefault(move.commit, []).append((run, position))

    def moves_here(self) -> list[Move]:
        """Those of the branch or detached HEAD that is checked out, oldest first."""
        return self.moves_on(self._repo.branch)

    def moves_on(self, branch: str | None) -> list[Move]:
        self.read_reflogs([branch] if branch else [])
        return self._latest_run.get(HEADS + branch if branch else "HEAD", [])

    def marks_under(self, tips: Iterable[str]) -> set[str]:
        """The marks of these commits, and of all that they are later versions of."""
        marks: set[str] = set()
        taken: dict[int, int] = {}  # how much of each run is among them already
        to_visit = list(tips)
        while to_visit:
            self._load(to_visit, self._protected)
            earlier: list[Move] = []
            while to_visit:
                oid = to_visit.pop()
                if oid in marks:
                    continue
                marks.add(oid)
                if node := self._nodes.get(oid):
                    marks.add(node.tree)
                    to_visit += node.parents
                for run, position in self._made_after.get(oid, ()):
                    start = taken.get(id(run), 0)
                    earlier += run[start:position]
                    taken[id(run)] = max(start, position)
            marks.update(move.mark for move in earlier)
            to_visit = [move.commit for move in earlier if move.commit not in marks]
        return marks

    def _load(self, tips: Iterable[str], known: Sequence[str]) -> None:
        new = set(tips) - self._looked_up - self._nodes.keys()
        if not new:
            return
        self._looked_up |= new
        self._nodes |= read_nodes(self._repo, new, known, MOST_COMMITS)


def read_reflogs(repo: Repo, refs: Sequence[str], limit: int = MOST_ENTRIES) -> dict[str, list[ReflogEntry]]:
    """By ref, newest first. `refs` may be options of `git log`."""
    logs: dict[str, list[ReflogEntry]] = {}
    if all(ref in repo.survey.reflogs for ref in refs):
        logs = {ref: repo.survey.reflogs[ref] for ref in refs if repo.survey.reflogs[ref]}
    else:
        options = ("--walk-reflogs", "--no-show-signature", "--encoding=UTF-8", "--date=unix", f"--max-count={limit}")
        listing = repo.text("log", *options, "--format=%H %gD %gs", *refs, "--", ok=(0, 128))
        for commit, ref, time, message in re.findall(ENTRY, listing):
            logs.setdefault(ref, []).append(ReflogEntry(commit, time, message))
    return logs


def survey_reflogs(repo: Repo) -> None:
    refs = [HEADS + name for name in repo.branches()] + (["HEAD"] if repo.head else [])
    logs = read_reflogs(repo, refs, limit=MOST_ENTRIES * len(refs))
    repo.survey.reflogs = {ref: logs.get(ref, [])[:MOST_ENTRIES] for ref in refs}


@cache
def _runs_of_head(worktree: str, entries: tuple[ReflogEntry, ...]) -> list[list[Move]]:
    """A checkout starts other work. So may a rebase, as its branch has its own log: its moves are a run apart."""
    runs: list[list[Move]] = [[]]
    rebase_start = 0
    for entry in reversed(entries):
        action = entry.message.partition(":")[0]
        if action.endswith("(start)"):
            rebase_start = len(runs[-1])
        elif action.endswith(("(finish)", "(abort)")):
            runs[-1:] = runs[-1][:rebase_start], runs[-1][rebase_start:]
        if action == "checkout" or action.endswith(("(finish)", "(abort)")):
            runs.append([])
            rebase_start = 0
        runs[-1].append(_move(worktree, entry))
    return runs


def _run_of_branch(ref: str, entries: Sequence[ReflogEntry]) -> list[Move]:
    """A mark has the name that the branch had then, so it outlasts a rename."""
    run, name = [], ref
    for entry in entries:
        run.append(_move(name, entry))
        if renamed := re.match(RENAME, entry.message):
            name = HEADS + renamed[1]
    return run[::-1]


@cache
def _move(place: str, entry: ReflogEntry) -> Move:
    rebased = re.match(REBASED_ONTO, entry.message)
    is_made = rebased[1] != entry.commit if rebased else bool(re.match(MADE, entry.message))
    mark = hashlib.sha256(os.fsencode(f"{place} {entry.commit} {entry.time} {entry.message}")).hexdigest()[:32]
    return Move(entry.commit, mark, is_made)
