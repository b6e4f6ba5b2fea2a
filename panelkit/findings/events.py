"""What can happen to a ledger. `ledger.apply` takes these."""

from collections.abc import Collection, Mapping, Sequence, Set
from typing import NamedTuple

from panelkit.model.ledger import Edited, Ledger, Place, Seen, Settlement
from panelkit.model.review import Finding, Remark, Repro


class Inherited(NamedTuple):
    """The branch holds these trees and changes, some of which were reviewed on other branches."""

    others: Sequence[Ledger]
    versions: Set[str]


class Move(NamedTuple):
    """Where the lines that were at `origin` are now."""

    origin: Place
    finding: Finding
    edited: Edited


class Moved(NamedTuple):
    """The code is now that of this tree."""

    tree: str
    moves: Mapping[str, Move]  # by the finding's key


class Reviewed(NamedTuple):
    """A version of the branch has come before the gate."""

    change: str
    head: str


class Answered(NamedTuple):
    """A seat has answered about a change, just now or earlier. To apply this twice is to apply it once."""

    seat: str
    seat_key: str
    run: str
    change: str
    base: str
    head: str
    findings: Sequence[Finding]  # all that it raises or keeps, each with a key
    resolved: Collection[str] = ()  # keys
    seen: Seen | None = None  # None where it has not read all of the change, or read it under other rules
    criteria: Mapping[str, str] = {}  # a criterion's id to its digest


class Settled(NamedTuple):
    """A person has dismissed, deferred or reopened findings."""

    keys: Collection[str]
    settlement: Settlement


class Remarked(NamedTuple):
    """The author has replied to findings, or a seat has answered that."""

    keys: Collection[str]
    remark: Remark


class ScriptRan(NamedTuple):
    """More is known about a finding's script. That never settles the finding."""

    key: str
    repro: Repro


class BoardPassed(NamedTuple):
    """A push or a merge was let through by a board of these seats."""

    seats: Collection[str]


class Refused(NamedTuple):
    """A run has ended in a refusal."""

    change: str
    paths: Sequence[str]  # digests
    counts: bool  # towards `max_rounds`


class RoundsReset(NamedTuple):
    """The refusals so far no longer count towards `max_rounds`."""


Event = Inherited | Moved | Reviewed | Answered | Settled | Remarked | ScriptRan | BoardPassed | Refused | RoundsReset
