"""Putting a change before `decide`, with what the record and git say of it. Every hook and every verb asks here.

Nothing is run, asked or saved.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.config.boards import SEATS_BOARD, routed_boards, seats_of
from panelkit.findings.standing import Standing
from panelkit.gate import reuse
from panelkit.gate.budget import with_usage
from panelkit.gate.decide import Evidence, Ruling, decide, failure_key
from panelkit.gate.reasons import BEFORE_THE_BOARD, PUSHED_NOW, UNREAD
from panelkit.gate.review import Review
from panelkit.model.change import raw_paths
from panelkit.model.decision import Leg, Obstacle, Override
from panelkit.model.rows import Answer, Reviewed
from panelkit.model.words import count
from panelkit.spawn.seats import Seat, vendor_of


class Plan(NamedTuple):
    evidence: Evidence
    ruling: Ruling
    readings: dict[str, reuse.Reading] = {}
    earlier: reuse.EarlierVersion | None = None  # the same work on another base
    carried: Sequence[Answer] = ()  # the answers that count from there, which a run then puts on record


def plan(review: Review) -> Plan:
    overrides = review.context.record.overrides(review.change.id)
    accepted = accepted_obstacles(review, overrides)
    if is_stopped_early(review, accepted):
        seats = [seat.name for seat in review.context.seats]
        evidence = Evidence(seats=seats, obstacles=review.obstacles, accepted=accepted)
        return Plan(evidence, decide(evidence))

    findings = review.findings()
    _recall_objectors(review, findings)
    context = review.context
    readings = reuse.readings(review) if review.redacted.shown else {}
    evidence = Evidence(
        head=review.change.head,
        seats=[seat.name for seat in context.seats],
        paused=[seat.name for seat, _ in context.choice.paused],
        departed=_departed_seats(review, findings),
        min_vendors=context.choice.min_vendors,
        legs=_legs(review, readings, findings),
        findings=findings,
        below=[(lower.change.head, lower.findings()) for lower in review.below] if findings else (),
        obstacles=[*review.obstacles, *_lack_of_seats(review, accepted)],
        accepted=accepted,
        excused=None if review.redacted.shown else "nothing_to_review",
        unreachable=review.unreachable,
        limit=_too_many_rounds(review, findings),
        fresh=context.options.fresh,
    )
    unread = [seat for seat in context.seats if seat.name in readings and not readings[seat.name].is_complete]
    unread = [seat for seat in unread if failure_key(seat.name) not in accepted and not review.failures[seat.name]]
    earlier, carried = None, []
    if context.options.has_receipts:
        evidence.excused = evidence.excused or "covered"
    elif unread and not context.options.fresh:
        evidence.obstacles = [*evidence.obstacles, *_accepted_unread(overrides, evidence.obstacles)]
        if reuse.is_covered(review):
            evidence.excused = "covered"
        elif earlier := reuse.earlier_version(review):
            carried = _carry_over(review, earlier, unread, readings)
            evidence.legs = _legs(review, readings, findings)
    return Plan(evidence, decide(evidence), readings, earlier, carried)


def accepted_obstacles(review: Review, overrides: Sequence[Override]) -> dict[str, str]:
    """The key of each, with the reason given. An accepted secret is accepted wherever it turns up again."""
    accepted: dict[str, str] = {}
    for override in overrides:
        accepted |= {obstacle.key: override.reason for obstacle in override.accepted}
    for secret in review.secrets:
        for override in review.context.record.overrides(secret.key):
            accepted[secret.key] = override.reason
    return accepted


def is_stopped_early(review: Review, accepted: Mapping[str, str]) -> bool:
    return any(each.reason in BEFORE_THE_BOARD and each.key not in accepted for each in review.obstacles)


def _accepted_unread(overrides: Sequence[Override], known: Sequence[Obstacle]) -> list[Obstacle]:
    """What kept the board from reading this change when a person accepted it."""
    settling = [override for override in overrides if override.settles]
    obstacles = {each.key: each for override in settling for each in override.accepted if each.reason in UNREAD}
    for obstacle in known:
        obstacles.pop(obstacle.key, None)
    return list(obstacles.values())


# Seats


def _objectors(findings: Sequence[Standing]) -> set[str]:
    return {raised.seat for standing in findings if standing.blocks for raised in standing.objections}


def _recall_objectors(review: Review, findings: Sequence[Standing]) -> None:
    """A seat with a blocking finding joins the board, whatever `[[rules]]` say of the change's files."""
    choice = review.context.choice
    recalled = _objectors(findings).union(choice.recalled)
    if review.router.follows_rules and not recalled <= {seat.name for seat in review.context.seats_with_paused}:
        review.context = review.router.context_for(raw_paths(review.change.entries), recalled=recalled)


def _departed_seats(review: Review, findings: Sequence[Standing]) -> set[str]:
    """Those that the configuration no longer has. A board that is made of --seat options answers for nobody else."""
    context = review.context
    absent = {seat for standing in findings for seat in standing.holders}.difference(context.choice.known_seats)
    if not absent or context.choice.board.name == SEATS_BOARD:
        return set()
    if context.choice.follows_rules:
        return absent
    return absent - {seat.name for seat in seats_of(routed_boards(context.config).values())}


def _lack_of_seats(review: Review, accepted: Mapping[str, str]) -> list[Obstacle]:
    context = review.context
    vendors, needed = len({vendor_of(seat) for seat in context.seats}), context.choice.min_vendors
    if vendors >= needed or not review.redacted.shown or context.options.has_receipts:
        return []
    if PUSHED_NOW.key in accepted and not context.options.fresh:  # only the review that follows needs seats
        return [PUSHED_NOW]
    text = f"the board has {count(vendors, 'vendor')}, and `min_vendors` is {needed}"
    if not vendors:
        text = "every seat of the board is paused" if context.choice.paused else "no reviewer is installed"
    return [Obstacle(reason="no_board", key="no_board", text=text)]


# Answers


def _legs(review: Review, readings: dict[str, reuse.Reading], findings: Sequence[Standing]) -> list[Leg]:
    """One for each seat that has read the change, or was called in this run."""
    legs = []
    for seat in review.context.seats:
        reading, failures = readings.get(seat.name), review.failures[seat.name]
        if not failures and not (reading and reading.is_complete):
            continue
        leg = reuse.whole_leg([*(reading.legs if reading else ()), *failures])
        if reading and reading.follow_ups and not failures:
            leg = _after_follow_ups(leg, reading.follow_ups[-1].leg)
        if not any(raised.seat == seat.name for standing in findings for raised in standing.objections):
            judged = {name: "unclear" if how == "unmet" else how for name, how in leg.criteria.items()}
            leg = replace(leg, refuses=False, criteria=judged)  # it has taken that back, or it is not this change's
        elif _has_kept_any(seat, findings, review.change.head):
            leg = replace(leg, refuses=True)
        is_reused = not failures and not review.results[seat.name]
        leg = replace(leg, seat=seat.name, optional=seat.optional, reused=is_reused)
        legs.append(with_usage(leg, review.results[seat.name]))
    return legs


def _after_follow_ups(leg: Leg, latest: Leg) -> Leg:
    return replace(leg, verdict=latest.verdict, criteria=leg.criteria | latest.criteria, run=latest.run)


def _has_kept_any(seat: Seat, findings: Sequence[Standing], head: str) -> bool:
    objections = (raised for standing in findings for raised in standing.objections)
    return any(raised.seat == seat.name and raised.version.head == head for raised in objections)


def _carry_over(
    review: Review, earlier: reuse.EarlierVersion, seats: Sequence[Seat], readings: dict[str, reuse.Reading]
) -> list[Answer]:
    """Give these seats their earlier answers, where every hunk is as they read it."""
    carried = []
    for seat in seats if not earlier.differing else ():
        if not readings[seat.name].handbacks and (leg := reuse.carried_leg(review, earlier, seat)):
            answer = Answer(
                version=review.work.version(review.run.id),
                seat_key=review.context.seat_key(seat),
                question=reuse.question_key(review),
                leg=leg,
            )
            readings[seat.name] = reuse.Reading({0: answer}, [], {})
            carried.append(answer)
    return carried


# Rounds


def earlier_rounds(review: Review, findings: Sequence[Standing]) -> list[Reviewed]:
    """The runs that have refused this work since it last passed."""
    if review.context.options.is_trial or not findings:
        return []
    rounds: list[Reviewed] = []
    for row in review.context.record.find(Reviewed, review.work.own_marks):
        if row.round == "resets":
            rounds.clear()
        elif row.reason == "disagree":
            rounds.append(row)
    return rounds


def _too_many_rounds(review: Review, findings: Sequence[Standing]) -> Obstacle | None:
    if review.context.options.fresh or not any(standing.blocks for standing in findings):
        return None
    refusals = sum(row.round == "counts" for row in earlier_rounds(review, findings))
    if refusals < review.context.settings.max_rounds:
        return None
    text = f"{count(refusals, 'round')} in a row were refused, so the board was not asked again"
    return Obstacle(reason="rounds", key="rounds", text=text)
