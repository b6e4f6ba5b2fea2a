"""Finding approved ranges of commits that cover as much of a history as possible, merges included.

The ranges must follow one another without overlap. Two that overlap could each miss an edit that is undone in one and
made again in the other.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence, Set

from msgspec import Struct

from panelkit.git.history import base_of, built_on, entries_between, entries_of, new_commits
from panelkit.git.repo import Repo
from panelkit.git.survey import reachable
from panelkit.model.change import Commit, Entry, Side, change_id

MODULUS = 1 << 64
STARTS_TRIED = 8  # for a range that holds a merge; each try costs a merge of our own


def span(entries: Iterable[Entry]) -> int:
    """A checksum of a change that adds up along history: that of a range is the sum of those of its commits.

    It finds likely ranges without a diff of each. The change id then confirms them.
    """
    total = 0
    for entry in entries:
        total += _checksum(entry.raw_path, entry.new) - _checksum(entry.raw_path, entry.old)
    return total % MODULUS


def _checksum(path: bytes, side: Side) -> int:
    return int.from_bytes(hashlib.blake2b(f"{side.mode} {side.oid} ".encode() + path, digest_size=8).digest())


def net_change(steps: Iterable[Iterable[Entry]]) -> list[Entry] | None:
    """What changes come to, one after the other; None where one does not start from what the last one left."""
    net: dict[bytes, Entry] = {}
    for entries in steps:
        for entry in entries:
            earlier = net.get(entry.raw_path)
            if earlier and earlier.new != entry.old:
                return None
            net[entry.raw_path] = entry._replace(old=earlier.old) if earlier else entry
    return [entry for entry in net.values() if entry.old != entry.new]


class CommitRange(Struct, frozen=True):
    """The commits up to `tip` that come after the commits `after`, with the id and the files of their change."""

    change: str
    entries: Sequence[Entry]
    tip: str
    after: tuple[str, ...]


class Approvals(Struct, frozen=True):
    """The changes that were approved. Their spans and head trees only suggest ranges; `accept` decides."""

    spans: Set[int]
    heads: Set[str]
    accept: Callable[[CommitRange], bool]


class Coverage(Struct, frozen=True):
    """Both lists are oldest first. Commits that cancel out are in neither."""

    ranges: list[CommitRange]
    uncovered: list[Commit]
    open_ended: Sequence[Commit] = ()  # the uncovered ones, and all that build on them


def _against_first_parent(commit: Commit) -> str:
    return f"{commit.oid} {commit.first_parent}" if len(commit.parents) > 1 else commit.oid


class History:
    """Some commits, parents first, of which the last is the tip. Those in `excused` need no approval."""

    def __init__(self, repo: Repo, commits: Sequence[Commit], excused: Set[str] = frozenset()) -> None:
        self.repo = repo
        self.tip = commits[-1].oid if commits else ""
        self.floor = list(filter(repo.objects.info, built_on(commits)))  # a shallow clone lacks some
        self.excused = excused
        self.commits = {commit.oid: commit for commit in commits}
        self.diffs = entries_of(repo, [_against_first_parent(commit) for commit in commits])
        self._ranges: dict[tuple[str, tuple[str, ...]], CommitRange] = {}

    def cover(self, approvals: Approvals) -> Coverage:
        if not self.commits or not (whole := self.range_after(self.tip, ())).entries:
            return Coverage([], [])
        if approvals.accept(whole):
            return Coverage([whole], [])
        return self.cover_in_parts(approvals)

    def cover_in_parts(self, approvals: Approvals) -> Coverage:
        """Without the first try at the whole. Where there are no merges, this runs no git command."""
        return _Search(self, approvals).run()

    def own_span(self, commit: Commit) -> int:
        """What a commit adds to the span of a range. Earlier work that it merges, such as main, is part of the base."""
        merged = commit.parents[1:]
        if merged and self.commits.keys().isdisjoint(merged):
            return 0
        return span(self.diffs[commit.oid])

    def range_after(self, tip: str, known: tuple[str, ...]) -> CommitRange:
        """What a push of `tip` brings to someone who has `known`. An edit made while merging is part of it."""
        if (tip, known) not in self._ranges:
            commits = new_commits(self.repo, tip, [*self.floor, *known])
            base = self.repo.tree(base_of(self.repo, commits))
            entries = entries_between(self.repo, base, self.commits[tip].tree)
            self._ranges[tip, known] = CommitRange(change_id(entries), entries, tip, built_on(commits))
        return self._ranges[tip, known]

    def range_from(self, oldest: Commit, tip: Commit) -> CommitRange:
        """The range from a first-parent ancestor of `tip` to `tip`, both included."""
        steps = []
        for commit in self.first_parents(tip):
            if len(commit.parents) > 1:
                return self.range_after(tip.oid, oldest.parents[:1])
            steps.append(self.diffs[commit.oid])
            if commit is oldest:
                break
        entries = net_change(reversed(steps))
        assert entries is not None  # each commit starts from its parent
        return CommitRange(change_id(entries), entries, tip.oid, oldest.parents[:1])

    def range_of(self, commit: Commit) -> CommitRange:
        """One commit alone. For a merge, that is how it differs from the merge that git makes by itself."""
        if len(commit.parents) > 1:
            return self.range_after(commit.oid, commit.parents)
        return self.range_from(commit, commit)

    def first_parents(self, commit: Commit | None) -> Iterator[Commit]:
        """A commit and its first-parent ancestors in this history, newest first."""
        while commit:
            yield commit
            commit = self.commits.get(commit.first_parent or "")

    def starts_of(self, commit_range: CommitRange) -> list[str]:
        """The commits of this history that make up its base. One that lies under another adds nothing to that."""
        return self.repo.independent([oid for oid in commit_range.after if oid in self.commits])

    def commits_in(self, commit_range: CommitRange) -> set[str]:
        return reachable([commit_range.tip], self.commits, commit_range.after)


class _Search:
    """For each commit, parents first, picks the range to end there that leaves the fewest commits uncovered."""

    def __init__(self, history: History, approvals: Approvals) -> None:
        self.history = history
        self.approvals = approvals
        self.spans = {0, *approvals.spans}  # commits that cancel out have the span 0
        self.sums: dict[str | None, int] = {}  # for each commit, the span of its whole first-parent line
        self.uncovered: dict[str, int] = {}  # for each commit, a set of commits as a bit mask
        self.chosen: dict[str, CommitRange] = {}
        # Where a range that ends at the present commit could start: the newest commit for each sum that precedes one.
        self.starts: dict[int, Commit] = {}

    def run(self) -> Coverage:
        previous = None
        for position, commit in enumerate(self.history.commits.values()):
            self._advance(commit, previous)
            is_excused = commit.oid in self.history.excused
            self.uncovered[commit.oid] = 0 if is_excused else self._choose_range(commit, position)
            previous = commit.oid
        left, uncovered = self.uncovered[self.history.tip], []
        open_ended: dict[str, Commit] = {}
        for position, commit in enumerate(self.history.commits.values()):
            is_uncovered = left >> position & 1
            if is_uncovered:
                uncovered.append(commit)
            if is_uncovered or any(parent in open_ended for parent in commit.parents):
                open_ended[commit.oid] = commit
        return Coverage(self._chosen_ranges(), uncovered, list(open_ended.values()))

    def _advance(self, commit: Commit, previous: str | None) -> None:
        """Bring `sums` and `starts` up to this commit. Only a jump to another branch needs a walk through history."""
        before = self.sums.get(commit.first_parent, 0)
        self.sums[commit.oid] = (before + self.history.own_span(commit)) % MODULUS
        if commit.first_parent == previous:
            self.starts[before] = commit
            return
        self.starts = {}
        for ancestor in self.history.first_parents(commit):
            self.starts.setdefault(self.sums.get(ancestor.first_parent, 0), ancestor)

    def _choose_range(self, commit: Commit, position: int) -> int:
        """Returns what is left uncovered with the best choice."""
        best = self._uncovered_under(commit.parents) | 1 << position
        for candidate in self._candidates(commit):
            left = self._uncovered_under(self.history.starts_of(candidate))
            if left.bit_count() < best.bit_count() and (not candidate.entries or self.approvals.accept(candidate)):
                best = left
                self.chosen[commit.oid] = candidate
            if not best:
                break
        return best

    def _uncovered_under(self, commits: Sequence[str]) -> int:
        union = 0
        for oid in commits:
            union |= self.uncovered.get(oid, 0)
        return union

    def _candidates(self, commit: Commit) -> Iterator[CommitRange]:
        if len(commit.parents) > 1:
            yield self.history.range_of(commit)
        for oldest in self._starts_with_known_span(commit):
            yield self.history.range_from(oldest, commit)
        if commit.tree in self.approvals.heads:
            yield from self._ranges_across_merges(commit)

    def _starts_with_known_span(self, tip: Commit) -> list[Commit]:
        """It loops over the spans or over the starts, whichever are fewer."""
        total = self.sums[tip.oid]
        if len(self.spans) < len(self.starts):
            sums = [(total - known) % MODULUS for known in self.spans]
            return [self.starts[before] for before in sums if before in self.starts]
        return [start for before, start in self.starts.items() if (total - before) % MODULUS in self.spans]

    def _ranges_across_merges(self, tip: Commit) -> Iterator[CommitRange]:
        """A range that holds a merge of earlier work has a base of its own, which no sum of spans finds."""
        line = list(self.history.first_parents(tip))
        merged: list[str] = []
        starts = []
        for commit in line:
            merged += commit.parents[1:]
            parent = commit.first_parent or ""
            may_end_a_range = parent in self.chosen or not self.uncovered.get(parent)
            if merged and may_end_a_range:
                starts.append(commit.parents[:1])
        if not starts:
            return
        in_line = {commit.oid for commit in line}
        covered = [oid for oid, left in self.uncovered.items() if not left and oid not in in_line]
        for start in starts[:STARTS_TRIED]:
            for also_known in ([], covered, merged):
                yield self.history.range_after(tip.oid, (*start, *also_known))

    def _chosen_ranges(self) -> list[CommitRange]:
        """Follow the choices back from the tip."""
        ranges = []
        reached = {self.history.tip}
        for commit in reversed(self.history.commits.values()):
            if commit.oid not in reached or commit.oid in self.history.excused:
                continue
            chosen = self.chosen.get(commit.oid)
            reached.update(self.history.starts_of(chosen) if chosen else commit.parents)
            if chosen and chosen.entries:
                ranges.append(chosen)
        return ranges[::-1]
