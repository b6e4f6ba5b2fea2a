"""Commits that a remote has need no review, unless nobody has approved what they hold.

That is so for a tree that was refused, and for one from the middle of a push, if the push then took some of it back.
"""

from msgspec.structs import replace

from panelkit.findings.migration import migrate
from panelkit.gate.cache import is_contested
from panelkit.gate.context import ReviewContext
from panelkit.git.history import base_of, built_on, entries_between, new_commits
from panelkit.git.repo import Repo
from panelkit.git.scratch import scratch
from panelkit.model.change import Change, Commit, change_id
from panelkit.model.words import count
from panelkit.store.files import Store
from panelkit.store.unapproved_trees import UnreadTree, forget_tree, load_unread, refusals_of_tree, save_unread

UNREAD_KEPT = 200  # commits of one push, from its tip


def with_unapproved_commits(context: ReviewContext, change: Change) -> Change:
    """A push, extended back over the commits that it would otherwise take on trust, as its tip or as its base."""
    repo, tip = context.repo, change.tip
    if change.kind != "push" or tip is None or context.settings.mode == "warn":
        return change
    if change.entries and not change.commits:  # a forced push, which is compared with the old tip
        return change
    migrate(context.store, repo)
    commits, looked_at = _with_refusals_of_the_tip(context, change, tip), set()
    while True:
        known = _newest(repo, built_on(commits)) if commits else [tip]
        starts = {oid: _start_of_review(context, oid) for oid in known if oid not in looked_at}
        looked_at.update(known)
        unapproved = {oid: start for oid, start in starts.items() if start is not None}
        if not unapproved:
            break
        floor = [oid for oid in known if oid not in unapproved]
        floor += [oid for start in unapproved.values() for oid in start if repo.resolve(oid)]
        commits = max(commits, new_commits(repo, tip, floor), key=len)
    return change if commits == change.commits else _extended(repo, change, commits)


def _with_refusals_of_the_tip(context: ReviewContext, change: Change, tip: str) -> tuple[Commit, ...]:
    """The push's commits, and more where this very tree was refused as the end of a longer range."""
    repo, commits = context.repo, change.commits
    for refused in refusals_of_tree(context.store, change.head):
        if refused.change != change.id and is_contested(context, refused.change):
            start = [oid for oid in refused.builds_on if repo.resolve(oid)]
            if start == refused.builds_on:
                commits = max(commits, new_commits(repo, tip, start), key=len)
    return commits


def _newest(repo: Repo, commits: tuple[str, ...]) -> list[str]:
    """Less those that another of them holds, and those that a shallow clone lacks."""
    present = [oid for oid in commits if repo.objects.info(oid)]
    return repo.text("merge-base", "--independent", *present).split() if len(present) > 1 else present


def _start_of_review(context: ReviewContext, commit: str) -> list[str] | None:
    """The commits from which this one must be reviewed; None where it need not be."""
    repo, tree = context.repo, context.repo.tree(commit)
    for refused in refusals_of_tree(context.store, tree):
        if is_contested(context, refused.change):
            return refused.builds_on
    unread = load_unread(context.store, tree)
    if unread is None:
        return None
    if not (repo.objects.info(unread.head) and repo.objects.info(unread.base)):
        return unread.builds_on
    from panelkit.git.edits import is_part_of

    with scratch(repo) as git:
        return None if is_part_of(git, unread.base, tree, unread.head) else unread.builds_on


def _extended(repo: Repo, change: Change, commits: tuple[Commit, ...]) -> Change:
    base, head = repo.tree(base_of(repo, commits)), commits[-1].tree
    entries = entries_between(repo, base, head)
    label = f"{change.label}, with {count(len(commits) - len(change.commits), 'earlier commit')} not yet approved"
    return replace(change, id=change_id(entries), base=base, head=head, entries=entries, commits=commits, label=label)


def note_passed_push(store: Store, change: Change) -> None:
    """Its head is now approved, and the trees on the way there are not."""
    if change.commits:
        forget_tree(store, change.head)
    unread = UnreadTree(base=change.base, head=change.head, builds_on=list(built_on(change.commits)))
    for commit in change.commits[-UNREAD_KEPT:]:
        if commit.tree not in (change.base, change.head):
            save_unread(store, commit.tree, unread)
