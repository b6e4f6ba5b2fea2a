"""Which change `attest` means when it is given none. It is often run after the push, when nothing is left to send."""

from panelkit.config.load import Config
from panelkit.git.changes import ancestor_with_tree, change_between, change_for_range, staged
from panelkit.git.history import new_commits
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.decision import ChangeSummary, Decision
from panelkit.store.files import Store
from panelkit.store.runs import all_runs
from panelkit.teams.attest import NotPassed
from panelkit.teams.build_receipt import is_about_code


def last_run(store: Store) -> Decision | None:
    return next(filter(is_about_code, all_runs(store)), None)


def current_change(config: Config, last: Decision | None) -> Change:
    """Staged work that was just reviewed; else the branch since the default branch; else the last run's change."""
    repo, default, reviewed = config.repo, config.policy.tip, last.change if last else None
    if reviewed and repo.root and (index := staged(repo, protected=False)).id == reviewed.id:
        return index
    if default and repo.head and (branch := change_for_range(repo, f"{default.name}..HEAD")).entries:
        ends = (repo.tree(default.oid), branch.head)
        forced = reviewed and reviewed.id != branch.id and (reviewed.base, reviewed.head) == ends
        if not forced:
            return branch
    if reviewed is None or _is_outdated(repo, reviewed):
        hint = "Run `git panel review` first, or name what has passed: `git panel attest A..B`."
        raise NotPassed("no receipt for HEAD, which has not been reviewed in this clone", hint)
    return _change_of(repo, reviewed)


def _is_outdated(repo: Repo, reviewed: ChangeSummary) -> bool:
    """Whether HEAD has moved on from it, so that a receipt for it would pass for one of the latest work."""
    moved = repo.head is not None and reviewed.head != repo.tree(repo.head)
    return moved and (reviewed.commit is None or repo.is_ancestor(reviewed.commit, repo.commit("HEAD")))


def _change_of(repo: Repo, reviewed: ChangeSummary) -> Change:
    """With its commits, where they follow its base in a line."""
    tip = reviewed.commit
    start = tip and ancestor_with_tree(repo, tip, reviewed.base)
    commits = new_commits(repo, tip, [start]) if tip and start else ()
    return change_between(
        repo, reviewed.base, reviewed.head, kind=reviewed.kind, label=reviewed.label, commits=commits, tip=tip
    )
