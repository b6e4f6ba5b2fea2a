"""Dividing first-parent history into changes that are each known."""

from collections.abc import Callable, Iterable, Sequence, Set
from itertools import accumulate

from panelkit.git.coverage import MODULUS, span
from panelkit.git.history import entries_of
from panelkit.git.repo import Repo
from panelkit.model.change import Change, Commit, Entry, change_id

__all__ = ["divide", "span", "steps_of"]


def compose(steps: Iterable[Iterable[Entry]]) -> list[Entry] | None:
    """The net effect of steps in a row; None where one does not start from what the last one left."""
    net: dict[bytes, Entry] = {}
    for entries in steps:
        for entry in entries:
            earlier = net.get(entry.raw_path)
            if earlier and earlier.new != entry.old:
                return None
            net[entry.raw_path] = entry._replace(old=earlier.old) if earlier else entry
    return [entry for entry in net.values() if entry.old != entry.new]


def first_parents(commits: Sequence[Commit]) -> list[Commit]:
    """The first-parent line that ends at the last of these commits, oldest first."""
    by_id = {commit.oid: commit for commit in commits}
    line = list(commits[-1:])
    while line and line[-1].parents and line[-1].parents[0] in by_id:
        line.append(by_id[line[-1].parents[0]])
    return line[::-1]


def steps_of(repo: Repo, change: Change) -> list[list[Entry]] | None:
    """What each first-parent commit does, where together they make exactly the change.

    Merges of known work, such as main, are tried both ways: they are part of the base, or a step like any other.
    """
    line, inside = first_parents(change.commits), {commit.oid for commit in change.commits}
    done = entries_of(repo, [" ".join((commit.oid, *commit.parents[:1])) for commit in line])
    own = [commit for commit in line if len(commit.parents) < 2 or inside.intersection(commit.parents[1:])]
    for commits in (own, line):
        steps = [done[commit.oid] for commit in commits]
        if (net := compose(steps)) is not None and change_id(net) == change.id:
            return steps
    return None


def divide(steps: Sequence[Sequence[Entry]], spans: Set[int], accept: Callable[[str], bool]) -> list[str] | None:
    """The ids of accepted changes into which the steps divide. `spans` holds the span of each that may be accepted."""
    sums = [0, *accumulate(map(span, steps))]
    reached: dict[int, list[str]] = {0: []}
    for end in range(1, len(sums)):
        for start in reversed(reached):
            gap = (sums[end] - sums[start]) % MODULUS
            if gap and gap not in spans:
                continue
            net = compose(steps[start:end])
            if net is not None and (not net or accept(change_id(net))):
                reached[end] = [*reached[start], change_id(net)] if net else reached[start]
                break
    return reached.get(len(steps))
