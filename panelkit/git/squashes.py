"""Telling what a squashed or rebased commit was made from."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

from panelkit.git.history import merged_tree
from panelkit.git.receipts import FETCH_ONLY
from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch
from panelkit.model.change import Commit, Entry, Side, raw_paths

MAX_STEPS = 2000  # of one search
MAX_FETCHES = 50
FETCHED_PULLS = "refs/panel/pulls/"
PULL_NUMBER = re.compile(r"\(#([0-9]{1,9})\)$")  # how GitHub, Gitea and Forgejo end the subject of a squash
SQUASHED_TIP = re.compile(r"^commit ([0-9a-f]{40,64})$", re.M)  # `git merge --squash` lists the newest first

Version = tuple[bytes, Side]  # a path, and what a tree holds there


class ChangeIndex:
    """Changes by id, indexed by the versions of files that they lead to."""

    def __init__(self, changes: Mapping[str, Sequence[Entry]]) -> None:
        self.changes = changes
        self._leading_to: dict[Version, list[str]] = defaultdict(list)
        self._by_paths: dict[frozenset[bytes], list[str]] = defaultdict(list)
        for change, entries in changes.items():
            self._by_paths[frozenset(raw_paths(entries))].append(change)
            for entry in entries:
                self._leading_to[entry.raw_path, entry.new].append(change)
        self._paths: set[bytes] = set().union(*self._by_paths)

    def has_any(self, entries: Sequence[Entry]) -> bool:
        """Whether some change is to one of these files."""
        return not self._paths.isdisjoint(raw_paths(entries))

    def rebased_as(self, git: Scratch, target: Sequence[Entry]) -> Iterator[str]:
        """The changes that give `target` when git merges them, with no conflict, into what it starts from."""
        now = {entry.raw_path: entry for entry in target}
        for change in self._by_paths.get(frozenset(now), ()):
            if all(_is_rebased(git, entry, now[entry.raw_path]) for entry in self.changes[change]):
                yield change

    def add_up_to(self, target: Sequence[Entry], ignored: Container[bytes], usable: Callable[[str], bool]) -> list[str]:
        """Usable changes that together take every file from its old version in `target` to its new one, or else [].

        They must do nothing else, except to the `ignored` paths. The search keeps a balance for each version of a
        file: a positive one is a version that some change has yet to lead to.
        """
        to_try: list[tuple[Counter[Version], list[str]]] = [(_balance(target, ignored), [])]
        for _ in range(MAX_STEPS):
            if not to_try:
                break
            balance, used = to_try.pop()
            wanted = +balance
            if not wanted:
                return used[::-1]
            fewest = min((self._leading_to.get(version, []) for version in wanted), key=len)
            for change in fewest:
                if change not in used and usable(change):
                    rest = balance.copy()
                    rest.subtract(_balance(self.changes[change], ignored))
                    to_try.append((rest, [*used, change]))
        return []


def _balance(entries: Sequence[Entry], ignored: Container[bytes]) -> Counter[Version]:
    balance: Counter[Version] = Counter()
    for entry in entries:
        if entry.raw_path not in ignored:
            balance[entry.raw_path, entry.new] += 1
            balance[entry.raw_path, entry.old] -= 1
    return balance


def _is_rebased(git: Scratch, then: Entry, now: Entry) -> bool:
    """What `then` led to may be gone with its branch. So that is first made again, in `git`, and known by its id."""
    if then == now:
        return True
    if (then.old.mode, then.new.mode) != (now.old.mode, now.new.mode):
        return False
    old, new, old_now, new_now = (git.objects.info(side.oid) for side in (then.old, then.new, now.old, now.new))
    if not (old and old_now and new_now):
        return False
    if new is None and git.merged_blob(then.old, now.old, now.new) != then.new.oid:
        return False
    if new and new.size - old.size != new_now.size - old_now.size:  # this spares most merges
        return False
    return git.merged_blob(now.old, then.old, then.new) == now.new.oid


def squashed_tip(git: Scratch, commit: Commit) -> str | None:
    """The tip of the branch that this commit is an exact squash of, where this clone has it.

    The message only says where to look. The proof is that git's own merge of that tip gives the commit's tree.
    """
    if len(commit.parents) != 1:
        return None
    names = SQUASHED_TIP.findall(commit.message)[:1]
    for number in PULL_NUMBER.findall(commit.subject):
        names += [f"{FETCHED_PULLS}{number}", f"refs/pull/{number}/head"]
    for name in names:
        tip = git.repo.resolve(name)
        if tip is None or tip == commit.oid:
            continue
        if git.repo.promisors:
            merged_tree(git.repo, commit.parents[0], tip)  # only the repository itself can fetch missing blobs
        tree, is_clean = merged_tree(git, commit.parents[0], tip)
        if is_clean and tree == commit.tree:
            return tip
    return None


def fetch_pull_requests(repo: Repo, remote: str, subjects: Iterable[str]) -> bool:
    """Fetch the pull requests that these subjects name, which a forge keeps after their branches are deleted.

    Returns whether any was there.
    """
    numbers = []
    for subject in subjects:
        numbers += PULL_NUMBER.findall(subject)
    fetched = False
    for number in numbers[:MAX_FETCHES]:
        done = repo.call("fetch", *FETCH_ONLY, "--", remote, f"+refs/pull/{number}/head:{FETCHED_PULLS}{number}")
        fetched |= done.returncode == 0
    return fetched
