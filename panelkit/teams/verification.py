"""What `verify` found. These records are public JSON: add to them, never rename."""

from msgspec import Struct

from panelkit.model.change import Hidden
from panelkit.model.record import Record
from panelkit.teams.receipt import Accepted, Dismissal


class Counted(Struct, kw_only=True):
    """A receipt that covers the commits up to `commit`, or a part of that commit where it is a squash."""

    receipt: str
    change: str
    commit: str
    signer: str
    overrides: list[Accepted]
    dismissals: list[Dismissal]
    carried_from: list[str] = []


class Exempt(Struct, kw_only=True):
    """A commit that needs no receipt for these files, as the policy shows them to no reviewer."""

    commit: str
    subject: str
    files: dict[str, Hidden]


class Uncovered(Struct, kw_only=True):
    """`fault` is "missing" for no receipt, "weaker" for one below the policy, or "signature"."""

    commit: str
    subject: str
    why: str
    fault: str = "missing"


class Verification(Record, kw_only=True):
    commits: int
    receipts: list[Counted] = []
    uncovered: list[Uncovered] = []
    nothing_to_review: list[Exempt] = []
