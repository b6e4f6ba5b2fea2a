"""The change that a merge makes to the current branch."""

import os
import re
from collections.abc import Sequence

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
            return repo.text("merge-base", "--independent", *named).split() if named else []
    return []


def under_way(repo: Repo) -> bool:
    return any((repo.git_dir / name).exists() for name in ("MERGE_HEAD", "SQUASH_MSG"))


def change_for_index(branch_rules: BranchRules) -> Change:
    """What git is about to commit: a merge where one is under way, else the staged changes."""
    return (
        change_for_merge_commit(branch_rules)
        if under_way(branch_rules.repo)
        else staged(branch_rules.repo, protected=is_on_protected(branch_rules))
    )


def change_for_merge_commit(branch_rules: BranchRules) -> Change:
    """HEAD against the merged index."""
    repo = branch_rules.repo
    squash = not _announced() and not (repo.git_dir / "MERGE_HEAD").exists()
    return _merge(branch_rules, incoming(repo), repo.head, index_tree(repo), squash=squash)


def change_for_planned_merge(branch_rules: BranchRules, theirs: str, *, squash: bool = False) -> Change:
    """What merging a commit would change. Where it conflicts, the incoming work is taken as the result."""
    repo, ours = branch_rules.repo, branch_rules.repo.head
    if ours is None:
        return _merge(branch_rules, [theirs], None, theirs, squash=squash)
    tree, clean = merged_tree(repo, ours, theirs)
    base, head = (ours, tree) if clean else (repo.merge_base(ours, theirs), theirs)
    return _merge(branch_rules, [theirs], base, head, squash=squash)


def _merge(branch_rules: BranchRules, theirs: Sequence[str], base: str | None, head: str, *, squash: bool) -> Change:
    repo = branch_rules.repo
    local = _other_branches(repo)
    names = ", ".join(local.get(oid, oid[:12]) for oid in theirs) or "other work"
    label = f"merge of {names} into {repo.branch or 'HEAD'}"
    if theirs and _already_let_in(branch_rules, theirs):
        return change_between(repo, head, head, kind="merge", label=f"{label}, from upstream")
    ours = [repo.head] if repo.head else []
    commits = {commit.oid: commit for oid in theirs for commit in new_commits(repo, oid, ours)}
    return change_between(
        repo,
        base,
        head,
        kind="merge",
        label=label,
        commits=list(commits.values()),
        tip=repo.head,
        branch=next((local[oid] for oid in theirs if oid in local), repo.branch),
        protected=is_on_protected(branch_rules),
        outgoing=() if squash else None,  # a squash leaves the commits behind, with any secret that they took back
    )


def _other_branches(repo: Repo) -> dict[str, str]:
    """Commit to name. Of several at one commit, such as a branch and its backup, the one that has notes."""
    branches = repo.branches()
    names = sorted(branches, key=lambda name: bool(repo.config(f"branch.{name}.description")))
    return {branches[name]: name for name in names if name != repo.branch}


def _already_let_in(branch_rules: BranchRules, theirs: Sequence[str]) -> bool:
    """Whether all that comes is on the branch's own upstream or on a protected branch of a trusted remote."""
    repo = branch_rules.repo
    known = branch_rules.known(None, protected_only=True)
    if repo.config(f"branch.{repo.branch}.remote") in repo.remotes and (upstream := repo.resolve("@{upstream}")):
        known.append(upstream)
    return not any(commit_ids(repo, oid, known) for oid in theirs)


def is_on_protected(branch_rules: BranchRules) -> bool:
    branch = branch_rules.repo.branch
    return branch is not None and branch_rules.protects(push_remote(branch_rules.repo, branch), branch)
