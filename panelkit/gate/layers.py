"""Where the review of a layer starts: above the commits that have passed, and below the code of its findings."""

from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.findings.standing import Standing, blocking, unresolved
from panelkit.gate.budget import Budget
from panelkit.gate.context import ReviewContext
from panelkit.gate.reuse import pass_key, passed_stretches
from panelkit.gate.review import Review, start_review
from panelkit.git.changes import with_commits
from panelkit.git.history import new_commits
from panelkit.git.scratch import Scratch
from panelkit.model.change import Change, Commit
from panelkit.model.rows import Reviewed
from panelkit.model.words import count

WAS_READ = ("approved", "covered", "overridden", "disagree", "paused", "leg", "vendors")  # by some seat, at least


def start_layer(
    context: ReviewContext, change: Change, git: Scratch, budget: Budget | None = None, below: Sequence[Review] = ()
) -> Review:
    """The review of a change. Its start stays where it is unless it is a layer. Nothing is run or saved."""
    review = start_review(context, change, git, budget, below)

    def moved_to(other: Change | None) -> Review | None:
        if other is None:
            return None
        return start_review(context, replace(other, label=_label(change, other)), git, budget, below)

    is_index_alone = change.kind == "commit" and not change.is_layer
    if is_index_alone and change.commits:  # they only lend it their criteria
        coverage, _ = passed_stretches(review)
        return moved_to(replace(change, commits=tuple(coverage.open_ended))) or review
    if not change.is_layer:
        return review

    may_move = change.entries and not context.options.fresh
    if may_move and not context.record.find(Reviewed, [change.id]):
        if wider := moved_to(_as_reviewed_before(review)):
            review = wider
        elif change.commits:
            coverage, judged = passed_stretches(review)
            narrower = moved_to(_without_passed_commits(review, coverage.open_ended))
            if narrower and set(review.criteria_keys) <= judged.union(narrower.criteria_keys):
                review = narrower
    return moved_to(_with_refused_commits(review)) or review


def _without_passed_commits(review: Review, others: Sequence[Commit]) -> Change | None:
    """None where that is no commit, or all that the change has: it is then covered as it is."""
    change = review.change
    if len(others) == len(change.commits) or (not others and change.commits[-1].tree == change.head):
        return None
    return with_commits(review.context.repo, change, others, change.label)


def _as_reviewed_before(review: Review) -> Change | None:
    """This very tree may have been read as the end of a longer range."""
    context, change = review.context, review.change
    for row in reversed(context.record.find(Reviewed, [change.head])):
        if row.reason in WAS_READ and row.rules == pass_key(context, change.kind):
            wider = _reaching_back_to(review, row.version.builds_on)
            if wider and wider.id == row.version.change:
                return wider
    return None


def _with_refused_commits(review: Review) -> Change | None:
    """A seat that is to say whether its finding still stands must see the change in which it was raised."""
    if review.context.settings.mode == "warn" or not (findings := blocking(review.findings())):
        return None
    read_below, all_starts = review.blocking_below(), set()
    for standing in findings:
        if standing.key not in read_below and unresolved(standing.case, review.work.position.base):
            all_starts.add(_start_of(standing, review))
    wider = [change for starts in all_starts if (change := _reaching_back_to(review, starts))]
    return max(wider, key=lambda change: len(change.commits), default=None)


def _start_of(standing: Standing, review: Review) -> tuple[str, ...]:
    """Where it was first raised from. After a rebase that lies under other people's work, which is left out."""
    starts, forks = standing.raised[0].version.builds_on, review.work.forks
    if any(unresolved(standing.case, review.work.head_at(fork)) for fork in forks):
        return starts
    return (*starts, *forks)


def _reaching_back_to(review: Review, starts: Sequence[str]) -> Change | None:
    """The change from these commits on; None unless that has all of its own commits, and more."""
    repo, change = review.context.repo, review.change
    held = [oid for oid in starts if repo.resolve(oid)]
    if change.tip is None or (starts and not held):
        return None
    commits = new_commits(repo, change.tip, held)
    if not set(change.commits) < set(commits):
        return None
    return with_commits(repo, change, commits, change.label)


def _label(asked: Change, moved: Change) -> str:
    more = len(moved.commits) - len(asked.commits)
    if moved.base == asked.base or not more:
        return asked.label
    if more > 0:
        return f"{asked.label}, with {count(more, 'earlier commit')}"
    return f"{asked.label}, less {count(-more, 'commit')} that passed before"
