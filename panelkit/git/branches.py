"""Default branches, protected branches, and where a push would go."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from panelkit.git.repo import HEADS, Repo
from panelkit.git.runner import run_attached
from panelkit.model.errors import UsageError

USUAL_DEFAULTS = ("main", "master")


class Tip(NamedTuple):
    name: str
    oid: str


def default_branch(repo: Repo, remote: str | None) -> str | None:
    """The default branch of a remote, or of this repository for None."""
    branches = repo.branches(remote)
    if remote == "origin":
        candidates = [repo.remote_head(remote), *USUAL_DEFAULTS, repo.remote_head("upstream")]
    elif remote:  # `git fetch` before 2.48 records no HEAD, and a fork has the default branch of what it forked
        candidates = [repo.remote_head(remote), repo.remote_head("origin"), *USUAL_DEFAULTS]
    elif repo.root is None:
        candidates = [repo.branch, *USUAL_DEFAULTS]
    elif repo.config("core.bare") == "true":  # a work tree of a bare clone, whose own HEAD is that of its source
        candidates = [repo.main_branch, *USUAL_DEFAULTS]
    else:
        candidates = [*USUAL_DEFAULTS, repo.config("init.defaultBranch")]
        if len(branches) == 1:
            candidates += branches
    return next((name for name in candidates if name in branches), None)


def policy_tip(repo: Repo, remote: str | None = None) -> Tip | None:
    """The commit whose rules apply. A new, empty remote is no way around those of origin."""
    is_server = repo.root is None and repo.config("core.bare") == "true"  # there, anyone may push to refs/remotes/
    if not is_server:
        for source in (remote or push_remote(repo, repo.branch), "origin"):
            if source and (name := default_branch(repo, source)):
                return Tip(f"{source}/{name}", repo.branches(source)[name])
    if name := default_branch(repo, None):
        return Tip(name, repo.branches()[name])
    return None


def push_remote(repo: Repo, branch: str | None) -> str | None:
    """The remote that a plain `git push` uses."""
    for key in (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote"):
        if repo.config(key) in repo.remotes:
            return repo.config(key)
    if len(repo.remotes) == 1:
        return repo.remotes[0]
    return "origin" if "origin" in repo.remotes else None


def push_target(repo: Repo, branch: str) -> str:
    """The ref that a plain `git push` of a branch updates."""
    upstream = repo.config(f"branch.{branch}.merge")
    if upstream and repo.config("push.default") in ("upstream", "tracking"):
        return upstream
    return HEADS + branch


def read_branch_setting(repo: Repo, branch: str, key: str) -> str:
    """The value now, which may no longer be the one in `repo.settings`."""
    return repo.maybe("config", "--get", f"branch.{branch}.{key}") or ""


def write_branch_setting(repo: Repo, branch: str, key: str, value: str) -> None:
    """Git renames these settings with the branch, and deletes them with it."""
    repo.run("config", "--local", "--replace-all", f"branch.{branch}.{key}", value)


def edit_description() -> None:
    if run_attached("branch", "--edit-description"):
        raise UsageError("the branch's description was not saved", "Check out a branch, and see to git's editor.")


def remote_named(repo: Repo, name_or_url: str) -> str | None:
    """The configured remote behind the first argument of pre-push, which may be a URL."""
    if name_or_url in repo.remotes:
        return name_or_url
    return next((name for name in repo.remotes if repo.config(f"remote.{name}.url") == name_or_url), None)


class BranchRules(Struct, frozen=True):
    """Which branches are protected, and whose commits count as already let in."""

    repo: Repo
    protected: tuple[str, ...]
    trusted_remotes: Sequence[str]
    skipped: tuple[str, ...] = ()

    def _protected(self, remote: str | None, names: Iterable[str]) -> list[str]:
        default = default_branch(self.repo, remote)
        return [name for name in names if name == default or _matches(name, self.protected)]

    def protects(self, remote: str | None, branch: str) -> bool:
        """A URL may be another spelling of a trusted remote, so their default branches count there."""
        if remote:
            return bool(self._protected(remote, [branch]))
        return any(self._protected(each, [branch]) for each in (None, *self.trusted_remotes))

    def skips(self, remote: str | None, branch: str) -> bool:
        """Whether work goes there unread. Its tip then vouches for nothing."""
        return _matches(branch, self.skipped) and not self.protects(remote, branch)

    def tips(self, remote: str | None, *, protected_only: bool) -> list[str]:
        """The tips of a remote's branches, or of the local ones for None. Skipped branches are left out."""
        branches = self.repo.branches(remote)
        if protected_only:
            return [branches[name] for name in self._protected(remote, branches)]
        return [oid for name, oid in branches.items() if not self.skips(remote, name)]

    def known(self, remote: str | None, *, protected_only: bool) -> list[str]:
        """The tips of this remote and of the trusted ones."""
        tips: set[str] = set()
        for source in {remote, *self.trusted_remotes} - {None}:
            tips.update(self.tips(source, protected_only=protected_only))
        return sorted(tips)


@cache  # the overview asks about every branch for every branch
def _matches(branch: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(branch, glob) for glob in globs)
