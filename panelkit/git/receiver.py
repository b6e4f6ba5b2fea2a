"""What the repository at the other end of a push already has.

The tracking refs tell, as a rule. Only where they cannot is the receiver asked, which costs a second connection.
"""

import os
import re
import subprocess
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from panelkit.git.branches import BranchRules, default_branch
from panelkit.git.repo import HEADS, REMOTES, Repo
from panelkit.git.runner import lines

TIMEOUT = 30  # seconds; enough to type a passphrase
# It brings objects and changes no ref.
FETCH = (
    *("fetch", "--quiet", "--refmap=", "--no-tags", "--no-prune", "--no-write-fetch-head"),
    *("--no-auto-maintenance", "--recurse-submodules=no", "--stdin"),
)


class Branches(NamedTuple):
    """`tips` maps names to commits, and holds only commits that this clone has."""

    tips: dict[str, str]
    default: str | None


class Receiver:
    """`remote` is None for a URL that is no configured remote. `url` is where git is about to push."""

    def __init__(self, rules: BranchRules, remote: str | None, url: str | None = None) -> None:
        self.rules = rules
        self.repo = rules.repo
        self.remote = remote
        self.did_not_answer = False
        self.is_tracked = remote is not None and _fetches_from(self.repo, remote, url)
        self._address = remote if remote and self.is_tracked else url or _push_urls(self.repo, remote)[0]
        self._fetched = self.repo.branches(remote) if self.is_tracked else {}

    def branches(self, pushed_ref: str, *, is_new: bool) -> Branches:
        """Its branches, for a push of this ref. `is_new` is git's word that the receiver lacks the ref."""
        branch = pushed_ref.removeprefix(HEADS)
        if is_new and branch in self._fetched and self.rules.protects(self.remote, branch):
            return self._answer or Branches({}, None)  # the remote's name now leads to another repository
        if self._tracking_refs_tell():
            return Branches(self._fetched, None)
        return self._answer or Branches(self._fetched, None)

    def _tracking_refs_tell(self) -> bool:
        """Not in a single-branch or bare clone, nor for a remote that was never fetched."""
        if not self.is_tracked:
            return False
        refspecs = [refspec.removeprefix("+") for refspec in self.repo.config_all(f"remote.{self.remote}.fetch")]
        if f"{HEADS}*:{REMOTES}{self.remote}/*" not in refspecs or any(each.startswith("^") for each in refspecs):
            return False
        return default_branch(self.repo, self.remote) is not None

    @cached_property
    def _answer(self) -> Branches | None:
        listing = self._connect("ls-remote", "--symref", "--", self._address, "HEAD", f"{HEADS}*")
        if listing is None:
            self.did_not_answer = True
            return None
        listed = {name: oid for oid, name in re.findall(rf"^([0-9a-f]+)\t{HEADS}(.+)$", listing, re.M)}
        head = re.search(rf"^ref: {HEADS}(.+)\tHEAD$", listing, re.M)
        return Branches(self._usable(listed), head[1] if head else None)

    def _usable(self, listed: dict[str, str]) -> dict[str, str]:
        """A tip that we lack says nothing of our commits. So those of branches that we may build on are fetched."""
        held = _commits_held(self.repo, list(listed.values()))
        familiar = _familiar_branches(self.repo)
        moved = [name for name, oid in listed.items() if oid not in held and name in familiar]
        if moved and self._connect(*FETCH, "--", self._address, refs=[HEADS + name for name in moved]) is not None:
            held |= _commits_held(self.repo, [listed[name] for name in moved])
        tips = {}
        for name, oid in listed.items():
            if oid in held:
                tips[name] = oid
            elif name in self._fetched:
                tips[name] = self._fetched[name]
        return tips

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
    fetch_url, push_urls = repo.config_all(f"remote.{remote}.url")[0], _push_urls(repo, remote)
    return push_urls == [fetch_url] or (url or push_urls[0]) == fetch_url


def _commits_held(repo: Repo, oids: list[str]) -> set[str]:
    """With `--missing`, a partial clone does not fetch each commit that it lacks."""
    asked = ("rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin")
    return set(repo.text(*asked, input=lines(oids)).split()) if oids else set()


def _familiar_branches(repo: Repo) -> set[str]:
    """The names of which this clone has some version: as a branch, as a tracking ref, or from its last fetch."""
    names = set(repo.branches())
    for remote in repo.remotes:
        names.update(repo.branches(remote))
    last_fetch = repo.git_dir / "FETCH_HEAD"
    if last_fetch.is_file():
        names.update(re.findall(r"\tbranch '(\S+)' of ", os.fsdecode(last_fetch.read_bytes())))
    return names
