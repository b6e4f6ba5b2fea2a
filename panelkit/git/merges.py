"""The change that a merge makes to the current branch."""

import os
import re
from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.git.branches import BranchRules, push_remote
from panelkit.git.changes import change_between, index_tree, staged
from panelkit.git.history import commit_ids, merged_tree, new_commits
from panelkit.git.repo import Repo
from panelkit.model.change import Change, decode


def _announced() -> list[str]:
    """pre-merge-commit runs before MERGE_HEAD exists."""
    return [name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_")]


def incoming(repo: Repo) -> list[str]:
    """The commits that the merge or squash under way brings in."""
    if announced := _announced():
        return sorted(filter(None, map(repo.resolve, announced)))
    for name, pattern in (("MERGE_HEAD", r"^(\w+)$"), ("SQUASH_MSG", r"^commit (\w+)")):
        if (path := repo.git_dir / name).exists():
            named = list(filter(None, map(repo.resolve, re.findall(pattern, decode(path.read_bytes()), re.M))))
            return repo.independent(named)
    return []


def under_way(repo: Repo) -> bool:
    return any((repo.git_dir / name).exists() for name in ("MERGE_HEAD", "SQUASH_MSG"))


def change_for_index(rules: BranchRules) -> Change:
    """What git is about to commit: a merge where one is under way, else the staged changes."""
    if under_way(rules.repo):
        return change_for_merge_commit(rules)
    return staged(rules.repo, protected=is_on_protected(rules))


def change_for_merge_commit(rules: BranchRules) -> Change:
    """HEAD against the merged index."""
    repo = rules.repo
    squash = not _announced() and not (repo.git_dir / "MERGE_HEAD").exists()
    return _merge(rules, incoming(repo), repo.head, index_tree(repo), squash=squash)


def change_for_planned_merge(rules: BranchRules, theirs: str, *, squash: bool = False) -> Change:
    """What merging a commit would change. Where it conflicts, the incoming work is taken as the result."""
    repo, ours = rules.repo, rules.repo.head
    if ours is None:
        return _merge(rules, [theirs], None, theirs, squash=squash)
    tree, clean = merged_tree(repo, ours, theirs)
    if clean:
        return _merge(rules, [theirs], ours, tree, squash=squash)
    return _merge(rules, [theirs], repo.merge_base(ours, theirs), theirs, squash=squash)


def _merge(rules: BranchRules, theirs: Sequence[str], base: str | None, head: str, *, squash: bool) -> Change:
    repo = rules.repo
    local = _other_branches(repo)
    names = ", ".join(local.get(oid, oid[:12]) for oid in theirs) or "other work"
    label = f"merge of {names} into {repo.branch or 'HEAD'}"
    if theirs and _already_let_in(rules, theirs):
        return change_between(repo, head, head, kind="merge", label=f"{label}, from upstream")
    ours = [repo.head] if repo.head else []
    commits = {commit.oid: commit for oid in theirs for commit in new_commits(repo, oid, ours)}
    change = change_between(repo, base, head, kind="merge", label=label, commits=[*commits.values()], tip=repo.head)
    if squash:  # it leaves the commits behind, with any secret that they took back
        change = replace(change, outgoing=())
    branch = next((local[oid] for oid in theirs if oid in local), repo.branch)
    return replace(change, branch=branch, protected=is_on_protected(rules))


def _other_branches(repo: Repo) -> dict[str, str]:
    """Commit to name. Of several at one commit, such as a branch and its backup, the one that has notes."""
    branches = repo.branches()
    names = sorted(branches, key=lambda name: bool(repo.config(f"branch.{name}.description")))
    return {branches[name]: name for name in names if name != repo.branch}


def _already_let_in(rules: BranchRules, theirs: Sequence[str]) -> bool:
    """Whether all that comes is on the branch's own upstream or on a protected branch of a trusted remote."""
    repo = rules.repo
    known = rules.known(None, protected_only=True)
    if repo.config(f"branch.{repo.branch}.remote") in repo.remotes and (upstream := repo.resolve("@{upstream}")):
        known.append(upstream)
    return not any(commit_ids(repo, oid, known) for oid in theirs)


def is_on_protected(rules: BranchRules) -> bool:
    branch = rules.repo.branch
    return branch is not None and rules.protects(push_remote(rules.repo, branch), branch)
