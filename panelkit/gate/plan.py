"""Putting a change before `decide`, with what the record and git say of it. Every hook and every verb asks here.

Nothing is run, asked or saved.
"""

from collections.abc import Container, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from panelkit.config.boards import SEATS_BOARD, routed_boards, seats_of
from panelkit.findings.standing import Standing, blocking, objectors_of
from panelkit.gate import reuse
from panelkit.gate.budget import with_usage
from panelkit.gate.decide import Evidence, Ruling, decide, failure_key
from panelkit.gate.reasons import BEFORE_THE_BOARD, PUSHED_NOW, UNREAD
from panelkit.gate.review import Review
from panelkit.model.change import raw_paths
from panelkit.model.decision import Leg, Obstacle
from panelkit.model.review import Judgement
from panelkit.model.rows import Answer, Reviewed
from panelkit.model.words import count
from panelkit.spawn.seats import Seat, vendor_of


class Plan(Struct, frozen=True):
    evidence: Evidence
    ruling: Ruling
    readings: dict[str, reuse.Reading] = {}
    earlier: reuse.EarlierVersion | None = None  # the same work on another base
    carried: Sequence[Answer] = ()  # the answers that count from there, which a run then puts on record


def plan(review: Review) -> Plan:
    accepted = accepted_obstacles(review)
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
    unread = _seats_yet_to_read(review, readings, accepted)
    earlier, carried = None, []
    if context.options.has_receipts:
        evidence.excused = evidence.excused or "covered"
    elif unread and not context.options.fresh:
        evidence.obstacles = [*evidence.obstacles, *_accepted_unread(review, evidence.obstacles)]
        if reuse.is_covered(review):
            evidence.excused = "covered"
        elif earlier := reuse.earlier_version(review):
            carried = _carry_over(review, earlier, unread, readings)
            evidence.legs = _legs(review, readings, findings)
    return Plan(evidence, decide(evidence), readings, earlier, carried)


def accepted_obstacles(review: Review) -> dict[str, str]:
    """The key of each, with the reason given. An accepted secret is accepted wherever it turns up again."""
    record = review.context.record
    accepted = {}
    for override in record.overrides(review.change.id):
        for obstacle in override.accepted:
            accepted[obstacle.key] = override.reason
    for secret in review.secrets:
        for override in record.overrides(secret.key):
            accepted[secret.key] = override.reason
    return accepted


def is_stopped_early(review: Review, accepted: Mapping[str, str]) -> bool:
    return any(each.reason in BEFORE_THE_BOARD and each.key not in accepted for each in review.obstacles)


def _accepted_unread(review: Review, known: Sequence[Obstacle]) -> list[Obstacle]:
    """What kept the board from reading this change when a person accepted it."""
    obstacles = {}
    for override in review.context.record.overrides(review.change.id):
        for obstacle in override.accepted:
            if override.settles and obstacle.reason in UNREAD:
                obstacles[obstacle.key] = obstacle
    for obstacle in known:
        obstacles.pop(obstacle.key, None)
    return list(obstacles.values())


# Seats


def _seats_yet_to_read(review: Review, readings: Mapping[str, reuse.Reading], accepted: Container[str]) -> list[Seat]:
    seats = []
    for seat in review.context.seats:
        has_failed = failure_key(seat.name) in accepted or review.failures[seat.name]
        if seat.name in readings and not readings[seat.name].is_complete and not has_failed:
            seats.append(seat)
    return seats


def _recall_objectors(review: Review, findings: Sequence[Standing]) -> None:
    """A seat with a blocking finding joins the board, whatever `[[rules]]` say of the change's files."""
    choice = review.context.choice
    recalled = objectors_of(blocking(findings)).union(choice.recalled)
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
    if not vendors and context.choice.paused:
        text = "every seat of the board is paused"
    elif not vendors:
        text = "no reviewer is installed"
    return [Obstacle(reason="no_board", key="no_board", text=text)]


# Answers


def _legs(review: Review, readings: dict[str, reuse.Reading], findings: Sequence[Standing]) -> list[Leg]:
    """One for each seat that has read the change, or was called in this run."""
    legs = []
    for seat in review.context.seats:
        reading = readings.get(seat.name, reuse.Reading({}, [], {}))
        failures, results = review.failures[seat.name], review.results[seat.name]
        if not failures and not reading.is_complete:
            continue
        leg = reuse.whole_leg([*reading.legs, *failures])
        if reading.follow_ups and not failures:
            latest = reading.follow_ups[-1].leg
            leg = replace(leg, verdict=latest.verdict, criteria=leg.criteria | latest.criteria, run=latest.run)
        is_optional = seat.optional and not reading.handbacks  # a seat that has begun to object must finish
        leg = replace(leg, seat=seat.name, optional=is_optional, reused=not failures and not results)
        legs.append(with_usage(_as_its_findings_stand(leg, findings, review.change.head), results))
    return legs


def _as_its_findings_stand(leg: Leg, findings: Sequence[Standing], head: str) -> Leg:
    """Only findings object. A seat may have taken its refusal back, or that may not be this change's."""
    if leg.seat not in objectors_of(findings):
        not_unmet: dict[str, Judgement] = {name: "unclear" for name, how in leg.criteria.items() if how == "unmet"}
        return replace(leg, refuses=False, criteria=leg.criteria | not_unmet)
    if any(leg.seat in standing.kept_by(head) for standing in findings):
        return replace(leg, refuses=True)
    return leg


def _carry_over(
    review: Review, earlier: reuse.EarlierVersion, seats: Sequence[Seat], readings: dict[str, reuse.Reading]
) -> list[Answer]:
    """Give these seats their earlier answers, where every hunk is as they read it."""
    if earlier.differing:
        return []
    carried = []
    for seat in seats:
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
    if review.context.options.fresh or not any(_is_still_at_issue(each, review) for each in blocking(findings)):
        return None
    refusals = sum(row.round == "counts" for row in earlier_rounds(review, findings))
    if refusals < review.context.settings.max_rounds:
        return None
    text = f"{count(refusals, 'round')} in a row were refused, so the board was not asked again"
    return Obstacle(reason="rounds", key="rounds", text=text)


def _is_still_at_issue(standing: Standing, review: Review) -> bool:
    """Otherwise the refused work has gone from here, and its rounds are not this change's."""
    path = standing.latest.words.path
    is_edited = path is None or any(entry.path == path for entry in review.change.entries)
    return is_edited or any(map(review.work.position.head.holds, standing.case.code))
