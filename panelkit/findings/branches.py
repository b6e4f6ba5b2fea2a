"""Finding out, with git, which other branches' findings belong to some work too."""

from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.findings.events import Inherited
from panelkit.findings.migration import migrate
from panelkit.git.branches import Tip
from panelkit.git.history import trees_ever_on, trees_under
from panelkit.git.repo import Repo
from panelkit.git.scratch import scratch
from panelkit.model.change import Change
from panelkit.model.ledger import Ledger, TrackedFinding
from panelkit.store.files import Store
from panelkit.store.ledgers import all_ledgers


def inherited_by_change(store: Store, repo: Repo, key: str, change: Change, default: Tip | None) -> Inherited:
    """A change holds its own commits, and the earlier versions of its branch and of those that it merges."""
    commits = {commit.oid for commit in change.commits}
    branches = [name for name, oid in repo.branches().items() if name == change.branch or oid in commits]
    versions = [change.id, change.head, *(commit.tree for commit in change.commits)]
    return inherited_by_branches(store, repo, key, branches, default, versions)


def inherited_by_branches(
    store: Store, repo: Repo, key: str, branches: Sequence[str], default: Tip | None, versions: Sequence[str] = ()
) -> Inherited:
    """What has reached the default branch is left out, or every new branch would start with all of its warnings."""
    migrate(store, repo)
    others = [other for other in all_ledgers(store) if other.key != key]
    if not any(tracked.holders for other in others for tracked in other.findings):
        return Inherited([], set())
    return Inherited(others, {*versions, *trees_ever_on(repo, branches, [default.oid] if default else [])})


def merged_deferrals(store: Store, repo: Repo, key: str, head: str) -> Inherited:
    """The deferred findings of other branches whose work `head` holds, even where a forge has squashed it."""
    from panelkit.findings.following import follow

    def holds_the_lines(tree: str, tracked: TrackedFinding) -> bool:
        alone = Ledger(key="", findings=[replace(tracked, tree="")])
        with scratch(repo) as git:
            moves = follow(git, alone, tree, lambda path: None).moves
        return tracked.key in moves and moves[tracked.key].edited != "lines"

    def has_come_here(tracked: TrackedFinding, other: Ledger) -> bool:
        if any(step >= tracked.step and version in history for version, step in other.versions.items()):
            return True
        was_new = repo.objects.info(tracked.base) and not holds_the_lines(tracked.base, tracked)
        return bool(was_new) and holds_the_lines(repo.tree(head), tracked)

    history = trees_under(repo, [head])
    others: list[Ledger] = []
    changes: set[str] = set()
    for other in all_ledgers(store):
        deferred = [each for each in other.findings if each.state == "deferred"] if other.key != key else []
        merged = [tracked for tracked in deferred if has_come_here(tracked, other)]
        others.append(replace(other, findings=merged, versions={}))
        changes.update(tracked.change for tracked in merged)
    return Inherited(others, changes)
