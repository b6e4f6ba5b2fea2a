"""The decision: a pure function of the evidence. It gives an outcome, and the calls that are owed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from panelkit.findings.standing import Standing, blocking, latest_by_seat, objectors_of
from panelkit.gate.reasons import REASONS, UNREAD
from panelkit.model.decision import Excuse, Leg, Obstacle, Outcome, Reason
from panelkit.model.rows import Raised
from panelkit.model.words import count, listed
from panelkit.spawn.causes import in_words

APPROVALS = ("AGREE", "PARTIALLY AGREE")


class Evidence(Struct, kw_only=True):
    """What the record and git say of one change, and who could be asked about it."""

    head: str = ""
    seats: Sequence[str]
    paused: Collection[str] = ()
    departed: Collection[str] = ()  # seats that no board has any more; the present ones answer for them
    min_vendors: int = 1
    legs: Sequence[Leg] = ()  # of the seats that have read its content, or have just failed to answer
    findings: Sequence[Standing] = ()
    below: Sequence[tuple[str, Sequence[Standing]]] = ()  # the head and the findings of each lower layer of the push
    obstacles: Sequence[Obstacle] = ()  # those found without asking the board
    accepted: Mapping[str, str] = {}  # an obstacle's key to the reason for which a person accepted it
    excused: Excuse | None = None  # why nobody need read its content
    unreachable: Collection[str] = ()  # seats whose call has failed in this run
    limit: Obstacle | None = None  # it forbids any call
    fresh: bool = False


class Call(Struct, frozen=True):
    """One seat is to be asked: about the change's content, or else about these findings alone."""

    seat: str
    reads: bool
    findings: Sequence[Standing] = ()


class Ruling(Struct, frozen=True):
    """While calls are owed, the outcome is that of a run in which they are never made."""

    outcome: Outcome
    reason: Reason
    obstacles: list[Obstacle]
    calls: Sequence[Call] = ()
    lifted: Sequence[str] = ()  # the keys of the refusals that dismissals, and no override, have lifted


class Objection(Struct, frozen=True):
    """A seat's blocking finding, which stands against the head."""

    seat: str
    finding: Standing
    raised: Raised
    is_kept: bool  # for this tree, or for a lower layer: to ask again would only be to ask twice
    waits: bool  # for what its seat says of a lower layer


def decide(evidence: Evidence) -> Ruling:
    """A change passes when no blocking finding stands against it, and each seat has answered about its content."""
    certain, doubts = _objections(evidence)
    refusals, lifted = _refusals(evidence, certain)
    obstacles = [*_accepted(evidence, evidence.obstacles), *refusals]

    calls = _calls(evidence, obstacles, doubts)
    if calls and evidence.limit:
        obstacles += _accepted(evidence, [evidence.limit])
        calls = []
    obstacles += _accepted(evidence, _failures(evidence))
    has_ended_early = bool(_standing(obstacles) and unanswered(evidence))
    if not has_ended_early and not _is_waived(evidence, obstacles):
        obstacles += _accepted(evidence, _shortfalls(evidence))
    if not _standing(obstacles):
        obstacles += _unanswered_doubts(doubts)

    obstacles.sort(key=lambda obstacle: list(REASONS).index(obstacle.reason))
    if standing := _standing(obstacles):
        return Ruling(REASONS[standing[0].reason].outcome, standing[0].reason, obstacles, calls, lifted)
    if obstacles:
        return Ruling("pass", "overridden", obstacles, calls, lifted)
    return Ruling("pass", evidence.excused or "approved", obstacles, calls, lifted)


def unanswered(evidence: Evidence) -> list[str]:
    answered = {leg.seat for leg in evidence.legs if leg.cause != "cancelled"}
    return [seat for seat in evidence.seats if seat not in answered]


def failure_key(seat: str) -> str:
    return f"leg:{seat}"


def failure(leg: Leg) -> Obstacle:
    text = f"{leg.seat} gave no usable answer ({in_words(leg.status, leg.cause)})"
    return Obstacle(reason="leg", key=failure_key(leg.seat), text=text, seat=leg.seat)


# Findings


def _objections(evidence: Evidence) -> tuple[list[Objection], list[Objection]]:
    """Those that are certain, and those in doubt: a finding that its seat could be asked about, and has not been.

    Doubt is never a pass, nor a block that nobody was asked about: the seat is shown the finding.
    """
    blocked_below: dict[str, set[str]] = defaultdict(set)  # by finding, the seats
    kept_below: dict[str, set[str]] = defaultdict(set)
    for head, findings in evidence.below:
        for finding in blocking(findings):
            blocked_below[finding.key].update(finding.objectors)
            kept_below[finding.key].update(finding.kept_by(head))

    certain, doubts = [], []
    for finding in evidence.findings:
        kept_here = finding.kept_by(evidence.head)
        for seat, raised in latest_by_seat(finding.objections).items():
            is_kept_by_a_successor = seat in evidence.departed and bool(kept_here)
            is_kept = seat in kept_here or seat in kept_below[finding.key] or is_kept_by_a_successor
            objection = Objection(seat, finding, raised, is_kept, waits=seat in blocked_below[finding.key])
            if finding.blocks and not is_kept and _who_answers(seat, evidence):
                doubts.append(objection)
            else:
                certain.append(objection)
    return certain, doubts


def _who_answers(seat: str, evidence: Evidence) -> str | None:
    if seat in evidence.departed and evidence.seats:
        return evidence.seats[0]
    return seat if seat in evidence.seats else None


def _refusals(evidence: Evidence, objections: Sequence[Objection]) -> tuple[list[Obstacle], list[str]]:
    """An obstacle for each seat that objects, accepted where people have settled all that it objects to.

    With them come the keys of those that dismissals have lifted, with no override.
    """
    legs = {leg.seat: leg for leg in evidence.legs}
    by_seat: dict[str, list[Objection]] = {seat: [] for seat in evidence.seats}
    for objection in objections:
        if objection.finding.blocks or _was_settled_for_this(objection, legs.get(objection.seat)):
            by_seat.setdefault(objection.seat, []).append(objection)

    obstacles, lifted = [], []
    for seat, own in by_seat.items():
        open_ones = [objection for objection in own if objection.finding.blocks]
        if any(objection.is_kept for objection in open_ones):
            obstacles.append(_refusal(own, legs.get(seat)))
        elif open_ones:
            obstacles.append(_absence(seat, open_ones, evidence))
        elif settlements := [objection.finding.settlement for objection in own if objection.finding.settlement]:
            reasons = "; ".join(dict.fromkeys(settlement.reason for settlement in settlements))
            obstacles.append(replace(_refusal(own, legs.get(seat)), override=reasons))
            if not any(settlement.only_for for settlement in settlements):
                lifted.append(obstacles[-1].key)
    return obstacles, lifted


def _refusal(objections: Sequence[Objection], leg: Leg | None) -> Obstacle:
    seat = objections[0].seat
    last_run = max(objection.raised.version.run for objection in objections)
    text = f"{seat} disagrees"
    if leg and leg.verdict in APPROVALS:
        text = f"{seat} does not approve it as it is"
    return Obstacle(reason="disagree", key=f"refusal:{seat}:{last_run}", text=text, seat=seat)


def _was_settled_for_this(objection: Objection, leg: Leg | None) -> bool:
    """Whether a person's word is what lets this change through. Other settled findings are not worth a line."""
    settlement = objection.finding.settlement
    return objection.is_kept or bool(leg and leg.refuses) or bool(settlement and settlement.only_for)


def _absence(seat: str, objections: Sequence[Objection], evidence: Evidence) -> Obstacle:
    ids = listed(objection.finding.case.id for objection in objections)
    if seat in evidence.paused:
        text = f"{seat} is paused, and has not resolved {ids}"
        return Obstacle(reason="paused", key=f"paused:{seat}", text=text, seat=seat)
    text = f"{seat} is not on this board, and has not resolved {ids}"
    return Obstacle(reason="disagree", key=f"absent:{seat}", text=text, seat=seat)


def _unanswered_doubts(doubts: Sequence[Objection]) -> Iterator[Obstacle]:
    """No override accepts these by their key. It settles the findings."""
    for seat in dict.fromkeys(doubt.seat for doubt in doubts):
        ids = listed(doubt.finding.case.id for doubt in doubts if doubt.seat == seat)
        yield Obstacle(reason="leg", key=f"doubt:{seat}", text=f"{seat} has not answered about {ids}", seat=seat)


# Calls


def _calls(evidence: Evidence, obstacles: Sequence[Obstacle], doubts: Sequence[Objection]) -> list[Call]:
    """Once the change is refused, no more is spent on it. But a reply always reaches its seat."""
    standing = _standing(obstacles)
    if any(obstacle.reason not in ("disagree", "paused") for obstacle in standing):
        return []
    readers = [] if _is_waived(evidence, obstacles) else _readers(evidence)
    if standing and not evidence.fresh:
        # A seat that has yet to read does so with the reply before it, or it would raise anew what it has withdrawn.
        replied_to = {seat for finding in evidence.findings for seat in finding.unanswered_by}
        readers = [seat for seat in readers if seat in replied_to]
        doubts = []

    calls = []
    for seat in evidence.seats:
        at_issue = {finding.key: finding for finding in evidence.findings if seat in finding.unanswered_by}
        for doubt in doubts:
            if _who_answers(doubt.seat, evidence) == seat and not doubt.waits:
                at_issue[doubt.finding.key] = doubt.finding
        if seat not in evidence.unreachable and (seat in readers or at_issue):
            calls.append(Call(seat, seat in readers, list(at_issue.values())))
    return calls


def _readers(evidence: Evidence) -> list[str]:
    missing = unanswered(evidence)
    if not missing and len(_vendors(evidence)) < evidence.min_vendors and "vendors" not in evidence.accepted:
        return [leg.seat for leg in evidence.legs if leg.fallback and leg.reused]  # the seat gets another chance
    return [seat for seat in missing if evidence.fresh or failure_key(seat) not in evidence.accepted]


def _is_waived(evidence: Evidence, obstacles: Sequence[Obstacle]) -> bool:
    """Whether its content needs no reader: it has passed, it has none, or a person has accepted it unread."""
    return bool(evidence.excused) or any(obstacle.override and obstacle.reason in UNREAD for obstacle in obstacles)


# Answers


def _failures(evidence: Evidence) -> Iterator[Obstacle]:
    """While a seat has a blocking finding standing, it must answer even if it is optional."""
    objectors = objectors_of(blocking(evidence.findings))
    for leg in evidence.legs:
        may_be_absent = leg.optional and leg.outage and leg.seat not in objectors
        if not _has_answered(leg) and leg.cause != "cancelled" and not may_be_absent:
            yield failure(leg)


def _shortfalls(evidence: Evidence) -> Iterator[Obstacle]:
    for seat in unanswered(evidence):
        yield Obstacle(reason="leg", key=failure_key(seat), text=f"{seat} has not answered", seat=seat)
    vendors = _vendors(evidence)
    if len(vendors) < max(1, evidence.min_vendors):
        text = f"{count(len(vendors), 'vendor')} answered, of {evidence.min_vendors} needed"
        yield Obstacle(reason="vendors", key="vendors", text=text)


def _vendors(evidence: Evidence) -> set[str]:
    """Seats that one model answered count once, whatever vendors they name."""
    by_model = {leg.answered_model or leg.seat: leg.vendor for leg in evidence.legs if _has_answered(leg)}
    return set(by_model.values())


def _has_answered(leg: Leg) -> bool:
    return leg.status == "OK" and leg.verdict in (*APPROVALS, "DISAGREE")


def _accepted(evidence: Evidence, obstacles: Iterable[Obstacle]) -> list[Obstacle]:
    return [replace(obstacle, override=evidence.accepted.get(obstacle.key)) for obstacle in obstacles]


def _standing(obstacles: Sequence[Obstacle]) -> list[Obstacle]:
    return [obstacle for obstacle in obstacles if not obstacle.override]
