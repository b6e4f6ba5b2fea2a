"""The decision: a pure function of the evidence."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from panelkit.findings.overrides import refusal_key
from panelkit.gate.reasons import REASONS, UNREAD
from panelkit.model.decision import Excuse, Leg, Obstacle, Outcome, Reason
from panelkit.model.words import count
from panelkit.spawn.causes import in_words

APPROVALS = ("AGREE", "PARTIALLY AGREE")


class Evidence(Struct):
    seats: Sequence[str]
    min_vendors: int = 1
    legs: list[Leg] = []  # the board's answers to this very question
    refusals: list[Leg] = []  # earlier ones of this change, by any seat under any notes
    obstacles: list[Obstacle] = []  # those found without asking the board
    accepted: Mapping[str, str] = {}  # an obstacle's key to the reason for which a person accepted it
    excused: Excuse | None = None  # why no board is needed


class Ruling(Struct, frozen=True):
    outcome: Outcome
    reason: Reason
    obstacles: list[Obstacle]


def decide(evidence: Evidence) -> Ruling:
    """Pass only where nothing stands in the way, and every seat is accounted for."""
    obstacles = _found(evidence)
    waived = evidence.excused or any(found.override and found.reason in UNREAD for found in obstacles)
    if not waived and (all(found.override for found in obstacles) or not unanswered(evidence)):
        obstacles += _marked(evidence, list(_shortfalls(evidence)))
    obstacles.sort(key=lambda found: list(REASONS).index(found.reason))
    if standing := [found for found in obstacles if not found.override]:
        return Ruling(REASONS[standing[0].reason].outcome, standing[0].reason, obstacles)
    return Ruling("pass", "overridden" if obstacles else evidence.excused or "approved", obstacles)


def unanswered(evidence: Evidence) -> list[str]:
    answered = {leg.seat for leg in evidence.legs if leg.cause != "cancelled"}
    return [seat for seat in evidence.seats if seat not in answered]


def is_stopped(evidence: Evidence) -> bool:
    """Whether something that nobody has accepted is already in the way."""
    return any(not found.override for found in _found(evidence))


def failure_key(seat: str) -> str:
    return f"leg:{seat}"


def failure(leg: Leg) -> Obstacle:
    text = f"{leg.seat} gave no usable answer ({in_words(leg.status, leg.cause)})"
    return Obstacle(reason="leg", key=failure_key(leg.seat), text=text, seat=leg.seat)


def _found(evidence: Evidence) -> list[Obstacle]:
    return _marked(evidence, [*evidence.obstacles, *_objections([*evidence.legs, *evidence.refusals])])


def _marked(evidence: Evidence, obstacles: list[Obstacle]) -> list[Obstacle]:
    return [replace(found, override=evidence.accepted.get(found.key)) for found in obstacles]


def _objections(legs: Sequence[Leg]) -> Iterator[Obstacle]:
    for leg in legs:
        if leg.refuses or leg.verdict == "DISAGREE":
            how = "disagrees" if leg.verdict == "DISAGREE" else "does not approve it as it is"
            yield Obstacle(reason="disagree", key=refusal_key(leg), text=f"{leg.seat} {how}", seat=leg.seat)
        if not _answered(leg) and leg.cause != "cancelled" and not (leg.optional and leg.outage):
            yield failure(leg)


def _answered(leg: Leg) -> bool:
    return leg.status == "OK" and leg.verdict in (*APPROVALS, "DISAGREE")


def _shortfalls(evidence: Evidence) -> Iterator[Obstacle]:
    for seat in unanswered(evidence):
        yield Obstacle(reason="leg", key=failure_key(seat), text=f"{seat} has not answered", seat=seat)
    vendors = {leg.vendor for leg in evidence.legs if _answered(leg)}
    if len(vendors) < max(1, evidence.min_vendors):
        text = f"{count(len(vendors), 'vendor')} answered, of {evidence.min_vendors} needed"
        yield Obstacle(reason="vendors", key="vendors", text=text)
