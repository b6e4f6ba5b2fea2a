"""What a finding stands against: pure functions of what was said about it, and of what a head holds.

docs/reference/findings.md states these rules.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from panelkit.findings.matching import same_words
from panelkit.model.review import SEVERITIES, Finding, Remark, Severity, State
from panelkit.model.rows import Code, Raised, Remarked, Resolved, Scripted, Settled, Statement, finding_keys


class Tree(Protocol):
    """What git says of a head."""

    tree: str

    def holds(self, code: Code) -> bool: ...

    def carries(self, code: Code) -> bool: ...

    def follows(self, marks: Iterable[str]) -> bool: ...


class Position(Struct, frozen=True):
    """Where a change is."""

    head: Tree
    base: Tree
    landed: Sequence[Tree]  # the protected branch's tip and, for a side branch, where it left that branch
    ids: Collection[str]  # by which an override knows this change


class Case(Struct):
    """All that was said about one finding, oldest first."""

    key: str
    id: str = ""
    raised: list[Raised] = []
    resolved: list[Resolved] = []
    settled: list[Settled] = []
    remarks: list[Remark] = []
    scripts: list[Scripted] = []

    @property
    def code(self) -> set[Code]:
        return {code for raised in self.raised for code in raised.code}

    def settlement(self, ids: Collection[str] = (), seats: Collection[str] = ()) -> Settled | None:
        """The person's decision in force. An override counts for a change with one of these ids, and for its seats."""
        for settled in reversed(self.settled):
            if settled.state == "open":
                return None
            is_for_this = not set(ids).isdisjoint(settled.only_for) and set(seats) <= set(settled.seats)
            if is_for_this or not settled.only_for:
                return settled
        return None


def cases_of(statements: Iterable[Statement]) -> dict[str, Case]:
    """By key, the findings that these statements raise."""
    cases: dict[str, Case] = {}
    for statement in statements:
        for key in finding_keys(statement):
            if key not in cases:
                cases[key] = Case(key)
            case = cases[key]
            match statement:
                case Raised():
                    case.raised.append(statement)
                case Resolved():
                    case.resolved.append(statement)
                case Settled():
                    case.settled.append(statement)
                case Remarked():
                    case.remarks.append(statement.remark)
                case Scripted():
                    case.scripts.append(statement)
    return {key: case for key, case in cases.items() if case.raised}


def latest_by_seat(said: Iterable[Raised]) -> dict[str, Raised]:
    return {raised.seat: raised for raised in said}


# The rules


def is_that_work(raised: Raised, head: Tree) -> bool:
    """Whether a head is the work in which this was raised, or a later version of it."""
    return head.tree == raised.version.head or head.follows(raised.version.marks)


def reaches(raised: Raised, head: Tree) -> bool:
    """A finding belongs to its code, and to the later versions of the work in which it was raised."""
    return is_that_work(raised, head) or any(map(head.carries, raised.code))


def is_under(resolved: Resolved, head: Tree) -> bool:
    """Whether a head is a later version of what the seat read, or holds that work with its fix."""
    hunks = (*resolved.fix, *resolved.work)
    return head.follows(resolved.version.marks) or (bool(hunks) and all(map(head.holds, hunks)))


def resolves(resolved: Resolved, case: Case, head: Tree) -> bool:
    """A resolution holds until the finding's code comes back or, if it never left, the fix is edited or dropped."""
    if resolved.version.head == head.tree:
        return True
    never_left = False
    for code in case.code:
        if code.digest in resolved.remaining:
            never_left = True
        elif head.holds(code):
            return False
    if never_left and not all(map(head.holds, resolved.fix)):
        return False
    return is_under(resolved, head)


def unresolved(case: Case, head: Tree) -> list[Raised]:
    """What the seats have said against this head and not taken back. Each seat resolves only its own."""
    standing = [raised for raised in case.raised if reaches(raised, head)]
    for resolved in case.resolved:
        if standing and resolves(resolved, case, head):
            standing = [raised for raised in standing if not resolved.takes_back(raised)]
    return standing


def has_landed(case: Case, position: Position) -> bool:
    """What also stands on the protected branch is not this change's, unless the change adds its code.

    One piece of the code, which may be a harmless one, does not excuse the very work that was refused.
    """
    held = [code for code in case.code if position.head.holds(code)]
    if not all(map(position.base.holds, held)):
        return False
    own = latest_by_seat(raised for raised in case.raised if raised.code and is_that_work(raised, position.head))
    for landed in position.landed:
        has_the_work = all(_has_all_of(raised, landed) for raised in own.values())
        if has_the_work and all(map(landed.holds, held)) and unresolved(case, landed):
            return True
    return False


def _has_all_of(raised: Raised, landed: Tree) -> bool:
    return is_that_work(raised, landed) or all(map(landed.holds, raised.code))


def standing_of(case: Case, position: Position) -> "Standing | None":
    """None where the finding has nothing to do with this head."""
    head = position.head
    if standing := unresolved(case, head):
        settlement = case.settlement(position.ids, latest_by_seat(standing))
        return Standing(case, standing, settlement, is_landed=has_landed(case, position))
    was_resolved_here = any(head.follows(resolved.version.marks) for resolved in case.resolved)
    if was_resolved_here or any(reaches(raised, head) for raised in case.raised):
        return Standing(case, [], case.settlement())
    return None


def as_last_seen(case: Case) -> "Standing":
    """With no head in mind: a seat holds the finding if it has raised it more recently than it has resolved it."""
    latest = latest_by_seat(case.raised)
    for resolved in case.resolved:
        if resolved.seat in latest and resolved.takes_back(latest[resolved.seat]):
            del latest[resolved.seat]
    return Standing(case, list(latest.values()), case.settlement([case.raised[-1].version.change], latest))


class Standing(Struct, frozen=True):
    """A finding as it is for one head."""

    case: Case
    raised: Sequence[Raised]  # what stands; nothing once all its seats have resolved it
    settlement: Settled | None
    is_landed: bool = False

    @property
    def key(self) -> str:
        return self.case.key

    @property
    def holders(self) -> list[str]:
        """The seats that have raised it and not resolved it."""
        return sorted(latest_by_seat(self.raised))

    @property
    def latest(self) -> Raised:
        return (self.raised or self.case.raised)[-1]

    @property
    def state(self) -> State:
        if self.settlement and (self.raised or self.settlement.state == "dismissed"):
            return self.settlement.state
        if self.raised:
            return "open"
        return self.case.resolved[-1].findings[self.key]

    @property
    def severity(self) -> Severity:
        """The worst that a seat still gives it."""
        return min((raised.words.severity for raised in self.raised or self.case.raised), key=SEVERITIES.index)

    @property
    def blocks(self) -> bool:
        return self.state == "open" and self.severity == "blocking" and not self.is_landed

    @property
    def objections(self) -> list[Raised]:
        """What stands as blocking, whether or not a person has settled it."""
        return [raised for raised in self.raised if raised.words.severity == "blocking" and not self.is_landed]

    @property
    def objectors(self) -> Collection[str]:
        return latest_by_seat(self.objections).keys()

    def kept_by(self, head: str) -> set[str]:
        """The seats that have objected to this very tree."""
        return {raised.seat for raised in self.objections if raised.version.head == head}

    def raised_by(self, seats: Collection[str]) -> list[Raised]:
        return [raised for raised in self.raised if raised.seat in seats]

    @property
    def unanswered_by(self) -> list[str]:
        """The seats that have not answered the author's latest reply."""
        if self.state != "open":
            return []
        answered = set()
        for remark in reversed(self.case.remarks):
            if not remark.from_seat:
                return [seat for seat in self.holders if seat not in answered]
            answered.add(remark.who)
        return []

    def raised_in(self, run: str) -> "Standing":
        """As if no other run had said anything about it."""
        raised = [each for each in self.case.raised if each.version.run == run]
        return Standing(Case(self.key, self.case.id, raised), raised, None)

    def as_finding(self) -> Finding:
        """The public record, at the place where it was last raised. It keeps its first words; any others follow."""
        case, last = self.case, self.latest.words
        first_by_seat = latest_by_seat(reversed(case.raised))
        first, *others = sorted(first_by_seat.values(), key=lambda raised: (raised.version.run[:15], raised.seat))
        for seat, latest in latest_by_seat(self.raised).items():  # a seat may give a new defect an old id
            if not same_words(first_by_seat[seat].words, latest.words):
                others.append(latest)
        remarks = []
        for other in others:
            if (other.words.title, other.words.scenario) != (first.words.title, first.words.scenario):
                remarks.append(Remark(other.seat, f"{other.words.title}\n{other.words.scenario}".strip(), True))
        finding = replace(
            last,
            id=case.id,
            key=case.key,
            formerly=case.raised[0].words.formerly,
            title=first.words.title,
            scenario=first.words.scenario or last.scenario,
            criteria=list(dict.fromkeys([*first.words.criteria, *last.criteria])),
            severity=self.severity,
            state=self.state,
            landed=self.is_landed,
            seats=self.holders or sorted(first_by_seat),
            remarks=[*remarks, *case.remarks],
        )
        for scripted in case.scripts:
            finding.script = scripted.script or finding.script
            finding.repro = scripted.repro or finding.repro
        if self.settlement and self.state == self.settlement.state:
            finding.reason, finding.who = self.settlement.reason, self.settlement.who
            finding.agent = self.settlement.agent
        elif not self.raised:
            finding.who = ", ".join(finding.seats)
        return finding


def blocking(findings: Iterable[Standing]) -> list[Standing]:
    return [standing for standing in findings if standing.blocks]


def objectors_of(findings: Iterable[Standing]) -> set[str]:
    return {seat for standing in findings for seat in standing.objectors}


def keys_of(findings: Iterable[Standing | Finding]) -> set[str]:
    return {finding.key for finding in findings}
