"""The changes that seats approved most recently, so that a rebased one can be known again. In approvals.json."""

from msgspec import Struct

from panelkit.model.record import Record
from panelkit.store.files import Store

KEPT = 50


class Approval(Struct, kw_only=True):
    change: str
    base: str
    head: str
    pass_key: str
    criteria: dict[str, str]  # a criterion's digest to the id that it had
    answers: dict[str, str]  # the digest of a seat's settings to the run of its answer
    shown: list[str]  # digests of the paths that reviewers were shown


class RecentApprovals(Record, kw_only=True):
    newest_first: list[Approval] = []


def recent_approvals(store: Store) -> list[Approval]:
    return (store.load("approvals.json", RecentApprovals) or RecentApprovals()).newest_first


def save_approval(store: Store, approval: Approval) -> None:
    """Two runs may drop each other's entries, which only costs a review."""
    known = recent_approvals(store)
    if approval not in known:
        store.save("approvals.json", RecentApprovals(newest_first=[approval, *known][:KEPT]))
