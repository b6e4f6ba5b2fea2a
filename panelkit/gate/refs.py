"""Several refs in one push: a tag on a commit that another ref brings along needs no review of its own."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.unapproved_commits import UNREAD_KEPT, with_unapproved_commits
from panelkit.model.change import Change, change_id
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError


def review_refs(
    context: ReviewContext, finders: Iterable[Callable[[], Change]]
) -> Iterator[tuple[Change, Decision] | PanelError]:
    """For each ref, what was reviewed with its decision, or the error that ended it. The other refs go on."""
    changes = []
    for find in finders:
        try:
            changes.append(with_unapproved_commits(context, find()))
        except UsageError:
            raise
        except PanelError as error:
            yield error

    brought_along: dict[str, Decision] = {}  # by commit
    for change in sorted(changes, key=lambda change: (-len(change.commits), change.branch is None)):
        holder = brought_along.get(change.tip or "") if change.branch is None else None
        if holder and holder.exit_code:
            yield WaitsForAnotherRef(change, holder)
            continue
        try:
            if holder and holder.outcome == "pass":
                change = with_unapproved_commits(context, _without_its_commits(change))
            decision = review(context, change)
        except UsageError:
            raise
        except PanelError as error:
            yield error
        else:
            brought_along |= {commit.oid: decision for commit in change.commits[-UNREAD_KEPT:]}
            yield change, decision


def _without_its_commits(change: Change) -> Change:
    """They are read again only where this tree holds lines that the other ref's tip lacks."""
    label = f"{change.label}, which came with another ref"
    return replace(change, id=change_id(()), base=change.head, entries=(), commits=(), label=label)


class WaitsForAnotherRef(PanelError):
    def __init__(self, change: Change, holder: Decision) -> None:
        super().__init__(f"not reviewed: {change.label}, as its commits are among the {holder.change.label}")
        self.exit_code = holder.exit_code
