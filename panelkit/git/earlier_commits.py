"""The commits under a change that were already pushed, but have not reached a protected branch."""

from panelkit.git.branches import BranchRules, push_remote
from panelkit.git.history import built_on, commit_ids, read_commit
from panelkit.git.runner import revisions
from panelkit.model.change import Change, Commit


def earlier_commits(rules: BranchRules, change: Change, *, mentioning: str) -> list[Commit]:
    """Those whose message holds a word, in any letter case, parents first."""
    repo = rules.repo
    if change.protected or not change.tip or not (change.branch or change.kind == "push"):
        return []
    remote = push_remote(repo, change.branch)
    protected = {*rules.known(remote, protected_only=True), *rules.tips(remote, protected_only=True)}
    if not protected:  # a bare clone has no tracking refs, so its own branches are used
        protected = set(rules.tips(None, protected_only=True))
    starts = built_on(change.commits) if change.commits and change.kind != "merge" else (change.tip,)
    if protected.issuperset(starts):
        return []  # a branch's first push needs no call of git

    if (surveyed := repo.survey.between([change.tip], protected)) is not None:
        found = [oid for oid in surveyed if mentioning.lower() in read_commit(repo, oid).message.lower()]
    else:
        search = ("--regexp-ignore-case", "--fixed-strings", f"--grep={mentioning}")
        unprotected = revisions([change.tip], protected)
        found = repo.text("rev-list", "--reverse", "--topo-order", *search, "--stdin", input=unprotected).split()
    left_out = {commit.oid for commit in change.commits}
    if found and change.kind != "push":  # a push holds all that is not pushed yet, but a range or an index does not
        left_out.update(commit_ids(repo, change.tip, rules.known(remote, protected_only=False)))
    return [read_commit(repo, oid) for oid in found if oid not in left_out]
