"""The change that a merge makes to the current branch."""

import os
import re
from collections.abc import Sequence

from panelkit.git.branches import Landscape, push_remote
from panelkit.git.changes import between, index_tree, staged
from panelkit.git.history import commit_ids, merged_tree, new_commits
from panelkit.git.repo import Repo
from panelkit.model.change import Change, decode


def incoming(repo: Repo) -> list[str]:
    """The commits that the merge or squash under way brings in."""
    if announced := [name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_")]:
        return sorted(filter(None, map(repo.resolve, announced)))  # pre-merge-commit runs before MERGE_HEAD exists
    for name, pattern in (("MERGE_HEAD", r"^(\w+)$"), ("SQUASH_MSG", r"^commit (\w+)")):
        if (path := repo.git_dir / name).exists():
            named = list(filter(None, map(repo.resolve, re.findall(pattern, decode(path.read_bytes()), re.M))))
            return repo.text("merge-base", "--independent", *named).split() if named else []
    return []


def under_way(repo: Repo) -> bool:
    return any((repo.git_dir / name).exists() for name in ("MERGE_HEAD", "SQUASH_MSG"))


def in_index(land: Landscape) -> Change:
    """What git is about to commit: a merge where one is under way, else the staged changes."""
    return concluding(land) if under_way(land.repo) else staged(land.repo, protected=_on_protected(land))


def concluding(land: Landscape) -> Change:
    """HEAD against the merged index."""
    return _merge(land, incoming(land.repo), land.repo.head, index_tree(land.repo))


def planned(land: Landscape, theirs: str) -> Change:
    """What merging a commit would change. Where it conflicts, the incoming work stands in for the result."""
    repo, ours = land.repo, land.repo.head
    if ours is None:
        return _merge(land, [theirs], None, theirs)
    tree, clean = merged_tree(repo, ours, theirs)
    return (
        _merge(land, [theirs], ours, tree) if clean else _merge(land, [theirs], repo.merge_base(ours, theirs), theirs)
    )


def _merge(land: Landscape, theirs: Sequence[str], base: str | None, head: str) -> Change:
    repo = land.repo
    local = {oid: name for name, oid in repo.branches().items() if name != repo.branch}
    names = ", ".join(local.get(oid, oid[:12]) for oid in theirs) or "other work"
    label = f"merge of {names} into {repo.branch or 'HEAD'}"
    if theirs and _already_let_in(land, theirs):
        return between(repo, head, head, kind="merge", label=f"{label}, from upstream")
    ours = [repo.head] if repo.head else []
    commits = {commit.oid: commit for oid in theirs for commit in new_commits(repo, oid, ours)}
    return between(
        repo,
        base,
        head,
        kind="merge",
        label=label,
        commits=list(commits.values()),
        tip=repo.head,
        branch=next((local[oid] for oid in theirs if oid in local), repo.branch),
        protected=_on_protected(land),
    )


def _already_let_in(land: Landscape, theirs: Sequence[str]) -> bool:
    """Whether all that comes is on the branch's own upstream or on a protected branch of a trusted remote."""
    repo = land.repo
    known = land.known(None, protected_only=True)
    if repo.config(f"branch.{repo.branch}.remote") in repo.remotes and (upstream := repo.resolve("@{upstream}")):
        known.append(upstream)
    return not any(commit_ids(repo, oid, known) for oid in theirs)


def _on_protected(land: Landscape) -> bool:
    branch = land.repo.branch
    return branch is not None and land.protects(push_remote(land.repo, branch), branch)
