"""What the repository at the other end of a push already has.

To ask it costs a second connection. For what needs no review, the tracking refs tell as a rule. But they may be stale,
so the receiver must confirm them before a commit goes without the secret scan.
"""

import os
import re
import subprocess
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from msgspec import Struct

from panelkit.git.branches import BranchRules, default_branch
from panelkit.git.history import read_nodes
from panelkit.git.repo import HEADS, REMOTES, Repo
from panelkit.git.runner import lines, revisions

TIMEOUT = 30  # seconds; enough to type a passphrase
QUICK_SCAN = 1000  # commits that are sooner scanned than asked about
# It brings objects and changes no ref.
FETCH = (
    *("fetch", "--quiet", "--refmap=", "--no-tags", "--no-prune", "--no-write-fetch-head"),
    *("--no-auto-maintenance", "--recurse-submodules=no", "--stdin"),
)


class Branches(Struct, frozen=True):
    tips: dict[str, str]  # by name
    default: str | None


class Receiver:
    def __init__(
        self,
        rules: BranchRules,
        remote: str | None,
        url: str | None = None,
        *,
        is_preview: bool = False,
        is_clean: Callable[[Sequence[str]], bool] | None = None,
    ) -> None:
        """`remote` is None for a URL that is no configured remote. `url` is where git is about to push.

        A preview sends nothing, so it believes the tracking refs. `is_clean` says that some commits add no secret.
        """
        self.rules = rules
        self.repo = rules.repo
        self.remote = remote
        self.did_not_answer = False
        self.is_tracked = remote is not None and _fetches_from(self.repo, remote, url)
        if remote and self.is_tracked:
            self._address, self._fetched = remote, self.repo.branches(remote)
        else:
            self._address, self._fetched = url or _push_urls(self.repo, remote)[0], {}
        if url and any(key.endswith(".pushinsteadof") for key in self.repo.settings):
            self._address = url  # it may be another repository than the one that the remote's name is fetched from
        self._is_preview = is_preview
        self._is_clean = is_clean
        self._asked_for: set[str] = set()

    def branches(self, pushed_ref: str, *, is_new: bool) -> Branches:
        """Its branches, as far as this clone has their tips. `is_new` is git's word that it lacks the pushed ref."""
        branch = pushed_ref.removeprefix(HEADS)
        if is_new and branch in self._fetched and self.rules.protects(self.remote, branch):
            return self._answer or Branches({}, None)  # the remote's name now leads to another repository
        if self._tracking_refs_tell():
            return Branches(self._fetched, None)
        return self._answer or Branches(self._fetched, None)

    def present(self, pushed_ref: str, new: str, old: str | None) -> list[str]:
        """Commits, besides `old`, whose history needs no secret scan when this ref goes from `old` to `new`."""
        branch, presumed = pushed_ref.removeprefix(HEADS), dict(self.branches(pushed_ref, is_new=old is None).tips)
        certain = []
        if old and (old_commit := self.repo.resolve(old)):
            certain.append(old_commit)
        if old is None or certain:  # git's word on the pushed ref beats ours: a secret may have been purged there
            presumed.pop(branch, None)
        tips, tip = list(presumed.values()), self.repo.resolve(new)
        if self._is_preview or tip is None:
            return tips
        new_commits = read_nodes(self.repo, [tip], [*certain, *tips])
        parents = {parent for node in new_commits.values() for parent in node.parents}
        bases = sorted({tip, *parents} - new_commits.keys())  # where they meet what the receiver is presumed to have
        if set(bases) <= set(certain) or (certain and self._are_harmless(bases, certain)):
            return tips
        return self._confirmed_tips(bases, certain, besides=branch)

    def _are_harmless(self, bases: Sequence[str], certain: Sequence[str]) -> bool:
        """Whether it would not matter if the receiver lacked these, as after most merges and rebases."""
        doubtful = self._commits_beyond(bases, certain, limit=QUICK_SCAN)
        if not doubtful:
            return True
        if self._is_clean is None or len(doubtful) == QUICK_SCAN or self.repo.promisors:
            return False
        return self._is_clean(doubtful)

    def _confirmed_tips(self, bases: Sequence[str], certain: Sequence[str], besides: str) -> list[str]:
        """The receiver's tips that this clone has. Those that have moved are fetched only until the bases are found."""
        if self._listing is None:
            return []
        default = self._listing.default or default_branch(self.repo, self.remote)
        listed = dict(self._listing.tips)
        listed.pop(besides, None)
        for names in ([], [default or ""], _familiar_branches(self.repo)):
            tips = list(self._held_tips(listed, fetch=names).values())
            known = [*certain, *tips]
            if set(bases) <= set(known) or not self._commits_beyond(bases, known, limit=1):
                break
        return tips

    def _commits_beyond(self, tips: Sequence[str], known: Sequence[str], limit: int) -> list[str]:
        return self.repo.text("rev-list", f"--max-count={limit}", "--stdin", input=revisions(tips, known)).split()

    @cached_property
    def open_changes(self) -> list[str]:
        """The commits under Gerrit's refs/changes/ that this clone has; none where the receiver does not answer."""
        listing = self._list("refs/changes/*") or ""
        return sorted(_commits_held(self.repo, re.findall(r"^([0-9a-f]+)\trefs/changes/", listing, re.M)))

    def _tracking_refs_tell(self) -> bool:
        """Not in a single-branch or bare clone, nor for a remote that was never fetched."""
        if not self.is_tracked:
            return False
        refspecs = [refspec.removeprefix("+") for refspec in self.repo.config_all(f"remote.{self.remote}.fetch")]
        if f"{HEADS}*:{REMOTES}{self.remote}/*" not in refspecs or any(each.startswith("^") for each in refspecs):
            return False
        return default_branch(self.repo, self.remote) is not None

    @cached_property
    def _listing(self) -> Branches | None:
        """Its branches in its own words, with tips that this clone may lack."""
        listing = self._list("HEAD", f"{HEADS}*")
        if listing is None:
            return None
        tips = {name: oid for oid, name in re.findall(rf"^([0-9a-f]+)\t{HEADS}(.+)$", listing, re.M)}
        head = re.search(rf"^ref: {HEADS}(.+)\tHEAD$", listing, re.M)
        return Branches(tips, head[1] if head else None)

    @cached_property
    def _answer(self) -> Branches | None:
        """A tip that we lack says nothing of our commits. So those of branches that we may build on are fetched."""
        if self._listing is None:
            return None
        listed = self._listing.tips
        last_fetched = {name: oid for name, oid in self._fetched.items() if name in listed}
        held = self._held_tips(listed, fetch=_familiar_branches(self.repo))
        return Branches(last_fetched | held, self._listing.default)

    def _held_tips(self, listed: dict[str, str], fetch: Collection[str]) -> dict[str, str]:
        held = set(self._fetched.values())
        held |= _commits_held(self.repo, [oid for oid in listed.values() if oid not in held])
        moved = {}
        for name in fetch:
            if name in listed and listed[name] not in held and name not in self._asked_for:
                moved[HEADS + name] = listed[name]
                self._asked_for.add(name)
        if moved and self._connect(*FETCH, "--", self._address, refs=list(moved)) is not None:
            held |= _commits_held(self.repo, list(moved.values()))
        return {name: oid for name, oid in listed.items() if oid in held}

    def _list(self, *patterns: str) -> str | None:
        listing = self._connect("ls-remote", "--symref", "--", self._address, *patterns)
        self.did_not_answer |= listing is None
        return listing

    def _connect(self, *args: str, refs: Sequence[str] = ()) -> str | None:
        """The output of a git command that goes to the receiver; None where it fails or takes too long."""
        try:
            done = self.repo.call(*args, input=lines(list(refs)), timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            return None
        return None if done.returncode else os.fsdecode(done.stdout)


def _push_urls(repo: Repo, remote: str | None) -> list[str]:
    return repo.config_all(f"remote.{remote}.pushurl") or repo.config_all(f"remote.{remote}.url")


def _fetches_from(repo: Repo, remote: str, url: str | None) -> bool:
    """Whether the remote's tracking refs are those of the repository that is pushed to. Git fetches the first URL."""
    fetch_url, push_urls = repo.config_all(f"remote.{remote}.url")[:1], _push_urls(repo, remote)
    return fetch_url in (push_urls, [url or push_urls[0]])


def _commits_held(repo: Repo, oids: list[str]) -> set[str]:
    """With `--missing`, a partial clone does not fetch each commit that it lacks."""
    asked = ("rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin")
    return set(repo.text(*asked, input=lines(oids)).split()) if oids else set()


def _familiar_branches(repo: Repo) -> set[str]:
    """The names of which this clone has some version: as a branch, as a tracking ref, or from its last fetch."""
    return set(repo.branches()).union(*map(repo.branches, repo.remotes), repo.last_fetched())
