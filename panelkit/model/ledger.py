"""The records of a branch's ledger of findings. findings/ledger.py has the rules by which they change."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from panelkit.model.record import Record
from panelkit.model.review import Finding, Severity, State

SEVERITIES: tuple[Severity, ...] = ("blocking", "warning", "nit")  # the worst first

# What has been edited since a finding was raised: nothing in its file, other lines of it, or its own lines.
Edited = Literal["nothing", "file", "lines"]


class Place(Struct, frozen=True):
    """Lines of a file in a tree."""

    tree: str
    path: str | None = None
    line: int | None = None
    end_line: int | None = None


class Settlement(Struct, frozen=True, kw_only=True):
    """A person's decision about a finding. The state "open" takes the earlier ones back."""

    state: Literal["dismissed", "deferred", "open"]
    reason: str
    who: str
    time: str
    agent: str | None = None
    change: str = ""  # the id of the change that the person was looking at
    this_change_only: bool = False
    by_override: bool = False


class Resolution(Struct, frozen=True):
    """A seat's word that its finding no longer stands."""

    state: Literal["fixed", "withdrawn"]
    step: int


class TrackedFinding(Struct, frozen=True, kw_only=True):
    """A finding with its history."""

    finding: Finding  # its first words, at its place in `tree`
    keys: tuple[str, ...]  # of every copy of it in the seats' answers; the first is its own
    raised_by: dict[str, Severity]  # by seat name
    resolved_by: dict[str, Resolution] = {}
    settlements: tuple[Settlement, ...] = ()  # oldest first
    origin: Place  # where it was last raised; it is followed from there
    tree: str
    edited: Edited = "nothing"
    change: str  # the id of the change in which it was last raised
    base: str  # that change's base tree
    run: str  # the run that last raised it
    step: int  # the ledger's step when it was first raised
    criteria: tuple[str, ...] = ()  # digests of the criteria that it is about

    @property
    def key(self) -> str:
        return self.keys[0]

    @property
    def holders(self) -> list[str]:
        """The seats that have raised it and not resolved it."""
        return sorted(self.raised_by.keys() - self.resolved_by.keys())

    @property
    def has_place(self) -> bool:
        return self.origin.path is not None

    def may_have_moved_in(self, tree: str) -> bool:
        return bool(self.holders) and self.has_place and self.tree != tree

    @property
    def unanswered_by(self) -> list[str]:
        """The seats that have not answered the author's latest reply."""
        answered = set()
        for remark in reversed(self.finding.remarks):
            if not remark.from_seat:
                return [seat for seat in self.holders if seat not in answered]
            answered.add(remark.who)
        return []

    def settlement_for(self, change: str) -> Settlement | None:
        """The person's decision that holds for a change."""
        for settlement in reversed(self.settlements):
            if settlement.change == change or not settlement.this_change_only:
                return None if settlement.state == "open" else settlement
        return None

    @property
    def settlement(self) -> Settlement | None:
        return self.settlement_for(self.change)

    @property
    def is_settled_for_good(self) -> bool:
        return self.settlement is not None and not self.settlement.this_change_only

    @property
    def state(self) -> State:
        if not self.holders:
            return max(self.resolved_by.values(), key=lambda resolution: resolution.step).state
        return self.settlement.state if self.settlement else "open"

    @property
    def severity(self) -> Severity:
        """The worst that a seat still gives it."""
        return min((self.raised_by[seat] for seat in self.holders or self.raised_by), key=SEVERITIES.index)

    @property
    def blocks(self) -> bool:
        return self.state == "open" and self.severity == "blocking"

    def is_blocking_for(self, seat: str) -> bool:
        return self.state == "open" and seat in self.holders and self.raised_by[seat] == "blocking"

    def as_finding(self) -> Finding:
        """The public record."""
        seats = self.holders or sorted(self.raised_by)
        found = replace(self.finding, key=self.key, seats=seats, severity=self.severity, state=self.state)
        if not self.holders:
            return replace(found, who=", ".join(seats))
        if settlement := self.settlement:
            return replace(found, reason=settlement.reason, who=settlement.who, agent=settlement.agent)
        return found


class Seen(Struct, frozen=True):
    """The change that a seat last read in full, and the keys of the blocking findings that it then had."""

    base: str
    head: str
    round_key: str
    findings: tuple[str, ...] = ()


class Ledger(Record, kw_only=True):
    """All the findings of one branch."""

    key: str
    findings: list[TrackedFinding] = []
    next_number: int = 1
    step: int = 0  # counts the versions of the branch that were reviewed since its first finding
    versions: dict[str, int] = {}  # their tree ids and change ids, each with its latest step
    seen: dict[str, Seen] = {}  # by the digest of a seat's settings
    round: int = 0  # how many versions were refused since nothing last blocked
    refusals: int = 0  # of those, the ones in a row that count towards `max_rounds`
    refused_change: str = ""
    refused_paths: list[str] = []  # digests

    @property
    def open(self) -> list[TrackedFinding]:
        return [tracked for tracked in self.findings if tracked.state == "open"]

    @property
    def blocking(self) -> list[TrackedFinding]:
        return [tracked for tracked in self.findings if tracked.blocks]

    @property
    def objectors(self) -> set[str]:
        """The seats that hold an open blocking finding."""
        return {seat for tracked in self.blocking for seat in tracked.holders}

    @property
    def settled_by_people(self) -> list[TrackedFinding]:
        return [tracked for tracked in self.findings if tracked.state in ("dismissed", "deferred")]

    def retired_criteria(self, change: str) -> set[str]:
        """The digests of the criteria whose finding a person has dismissed, by name, for an earlier change."""
        retired: set[str] = set()
        for tracked in self.findings:
            latest = tracked.settlement
            if latest and latest.state == "dismissed" and not latest.by_override and latest.change != change:
                retired.update(tracked.criteria)
        return retired

    def by_key(self) -> dict[str, TrackedFinding]:
        return {key: tracked for tracked in self.findings for key in tracked.keys}

    def by_id(self) -> dict[str, TrackedFinding]:
        return {tracked.finding.id: tracked for tracked in self.findings if tracked.finding.id}


def worst_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (SEVERITIES.index(finding.severity), len(finding.id), finding.id))
