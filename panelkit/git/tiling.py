"""Laying known changes over a history, merges included, so that as few commits as possible are left bare.

The changes must abut. Two that overlap could each miss an edit that is undone in one and redone in the other.
"""

from collections.abc import Callable, Iterator, Sequence, Set
from functools import cache
from itertools import islice
from typing import NamedTuple

from panelkit.git.history import base_of, built_on, entries_between, entries_of, new_commits
from panelkit.git.repo import Repo
from panelkit.git.segments import MODULUS, compose, span
from panelkit.model.change import Commit, Entry, change_id

STARTS_TRIED = 8  # each costs a merge


class Tile(NamedTuple):
    """A change that ends at the commit `tip` and builds on the commits `after`."""

    change: str
    entries: Sequence[Entry]
    tip: str
    after: tuple[str, ...]


class Known(NamedTuple):
    """The changes to lay. Their spans and head trees only find candidates; `accept` decides."""

    spans: Set[int]
    heads: Set[str]
    accept: Callable[[Tile], bool]


class Tiling(NamedTuple):
    tiles: list[Tile]
    bare: list[Commit]


class History:
    """The commits under `tip` that `floor` does not hold. Those in `excused` need no cover."""

    def __init__(self, repo: Repo, tip: str, floor: Sequence[str], excused: Set[str] = frozenset()) -> None:
        self.repo, self.tip, self.floor, self.excused = repo, tip, floor, excused
        self.commits = {commit.oid: commit for commit in new_commits(repo, tip, floor)}
        self.steps = entries_of(repo, [" ".join((c.oid, *c.parents[:1])) for c in self.commits.values()])
        self.sums: dict[str | None, int] = {}
        for commit in self.commits.values():
            self.sums[commit.oid] = self.sums.get(commit.first_parent, 0) + span(self.steps[commit.oid])
        self.since = cache(self._since)

    def _since(self, tip: str, stops: tuple[str, ...]) -> Tile:
        """What a push of `tip` brings to one who has `stops`. An edit made while merging is part of it."""
        commits = new_commits(self.repo, tip, [*self.floor, *stops])
        entries = entries_between(self.repo, self.repo.tree(base_of(self.repo, commits)), self.commits[tip].tree)
        return Tile(change_id(entries), entries, tip, built_on(commits))

    def line(self, commit: Commit | None) -> Iterator[Commit]:
        """A commit and its first parents, newest first."""
        while commit:
            yield commit
            commit = self.commits.get(commit.first_parent or "")

    def stretch(self, line: Sequence[Commit]) -> Tile:
        """The change of commits in a row, newest first."""
        tip, stops = line[0].oid, line[-1].parents[:1]
        if any(len(commit.parents) > 1 for commit in line):
            return self.since(tip, stops)
        entries = compose(self.steps[commit.oid] for commit in reversed(line))
        assert entries is not None  # each step starts where its parent's ends
        return Tile(change_id(entries), entries, tip, stops)

    def under(self, tile: Tile) -> set[str]:
        """The commits of a tile."""
        found, due = set(), [tile.tip]
        while due:
            if (oid := due.pop()) not in found and oid not in tile.after:
                found.add(oid)
                due += self.commits[oid].parents
        return found

    def tile(self, known: Known) -> Tiling:
        if self.tip not in self.commits:
            return Tiling([], [])
        whole = self.since(self.tip, ())
        if not whole.entries or known.accept(whole):
            return Tiling([whole] if whole.entries else [], [])
        return _Search(self, known).result()


class _Search:
    """For each commit, parents first: the tile to end there that leaves the fewest commits below it bare."""

    def __init__(self, history: History, known: Known) -> None:
        self.history, self.known = history, known
        self.bits = {oid: 1 << number for number, oid in enumerate(history.commits)}
        self.bare: dict[str, int] = {}  # a set of commits, as bits
        self.last: dict[str, Tile] = {}
        for commit in history.commits.values():
            self.bare[commit.oid] = 0 if commit.oid in history.excused else self._settle(commit)

    def _below(self, commits: Sequence[str]) -> int:
        union = 0
        for oid in commits:
            union |= self.bare.get(oid, 0)
        return union

    def _settle(self, commit: Commit) -> int:
        best = self._below(commit.parents) | self.bits[commit.oid]
        for tile in self._candidates(commit):
            bare = self._below(tile.after)
            if bare.bit_count() < best.bit_count() and (not tile.entries or self.known.accept(tile)):
                best, self.last[commit.oid] = bare, tile
            if not best:
                break
        return best

    def _candidates(self, commit: Commit) -> Iterator[Tile]:
        history, line = self.history, []
        if len(commit.parents) > 1:
            yield history.since(commit.oid, commit.parents)
        for oldest in history.line(commit):
            line.append(oldest)
            gap = (history.sums[commit.oid] - history.sums.get(oldest.first_parent, 0)) % MODULUS
            if not gap or gap in self.known.spans:
                yield history.stretch(line)
        if commit.tree in self.known.heads:
            yield from self._across_merges(line)

    def _across_merges(self, line: Sequence[Commit]) -> Iterator[Tile]:
        """A change that holds a merge of earlier work has a base of its own, which no sum of steps finds."""
        merges = [number for number, commit in enumerate(line) if len(commit.parents) > 1]
        if not merges:
            return
        starts = (commit.parents[:1] for commit in line[merges[0] :] if self._may_end(commit.first_parent))
        own = {commit.oid for commit in line}
        covered = [oid for oid, bare in self.bare.items() if not bare and oid not in own]
        merged = [parent for commit in line for parent in commit.parents[1:]]
        for start in islice(starts, STARTS_TRIED):
            for earlier in ([], covered, merged):
                yield self.history.since(line[0].oid, (*start, *earlier))

    def _may_end(self, oid: str | None) -> bool:
        return oid is None or oid in self.last or not self.bare.get(oid)

    def result(self) -> Tiling:
        history, tiles, due = self.history, [], {self.history.tip}
        for commit in reversed(history.commits.values()):
            if commit.oid in due and commit.oid not in history.excused:
                tile = self.last.get(commit.oid)
                due.update(tile.after if tile else commit.parents)
                tiles += [tile] if tile and tile.entries else []
        bare = self.bare[history.tip]
        return Tiling(tiles[::-1], [commit for oid, commit in history.commits.items() if bare & self.bits[oid]])
