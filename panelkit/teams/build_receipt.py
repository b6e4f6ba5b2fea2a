"""From this clone's record to the text of a receipt. `plan` says whether the change passes, as it does for a push."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace as replace_field
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from panelkit.findings.standing import Standing
from panelkit.gate.checks import earlier_passes
from panelkit.gate.context import ReviewContext
from panelkit.gate.decision import decision_of
from panelkit.gate.pipeline import run_before_the_board, scan_for_secrets
from panelkit.gate.plan import plan
from panelkit.gate.reasons import is_unread
from panelkit.gate.review import Review, start_review
from panelkit.git.coverage import span
from panelkit.git.scratch import Scratch
from panelkit.model.change import Change, raw_paths
from panelkit.model.decision import Decision, Obstacle
from panelkit.model.rows import Reviewed
from panelkit.model.versioned import Pause
from panelkit.spawn.seats import Seat
from panelkit.store.files import digest
from panelkit.store.runs import load_run
from panelkit.teams.receipt import Accepted, Dismissal, Raised, Receipt, Seated, file_lines, seated

T = TypeVar("T")

RUNS_TRIED = 5
MAX_DISMISSAL_BYTES = 90_000  # with the files, these must stay within the size of a receipt
MAX_RAISED_BYTES = 20_000
MAX_SCENARIO = 4000  # characters


def build_receipt(context: ReviewContext, git: Scratch, change: Change) -> Receipt | None:
    """None where this board has not itself passed the change: it may be refused, or pass only by its parts."""
    rows = context.record.latest_reviews(change.id, RUNS_TRIED)
    runs = [(row, load_run(context.store, row.version.run)) for row in rows]
    runs.sort(key=lambda pair: len(pair[1].paused) if pair[1] else 0)
    for row, run in runs:
        review = _as_it_was_run(context, git, change, run)
        if receipt := _receipt_of(review, row, run):
            return receipt
    return None


def _as_it_was_run(context: ReviewContext, git: Scratch, change: Change, run: Decision | None) -> Review:
    """The present settings, with the criteria and the pauses of that run. A run that was pruned had the usual ones."""
    options = replace_field(context.options, criteria=tuple(run.criteria) if run else None)
    review = start_review(replace_field(context, options=options), change, git)
    review.context.scanner, review.context.record = context.scanner, context.record
    if run:
        named = [each.seat for each in run.legs] + [each.seat for each in run.paused]
        review.context = review.router.context_for(raw_paths(change.entries), pauses=run.paused, recalled=named)
    scan_for_secrets(review)
    run_before_the_board(review, runs_checks=False)
    return review


def _receipt_of(review: Review, row: Reviewed, run: Decision | None) -> Receipt | None:
    context, change, settings = review.context, review.change, review.context.settings
    paths = raw_paths(change.entries)
    away = [leg for leg in run.legs if leg.optional and leg.outage] if run else []
    review.failures.update({leg.seat: [leg] for leg in away})
    planned = plan(review)
    decision = decision_of(review, planned)
    if decision.outcome != "pass" or planned.ruling.calls:
        return None
    if planned.evidence.excused == "covered" and not is_unread(decision):
        return None

    due = [
        check for check in review.router.rules.checks(paths) if f"check:{check.name}" not in planned.evidence.accepted
    ]
    if len(earlier_passes(context, replace(change, head=row.version.head), due)) < len(due):
        return None

    findings = planned.evidence.findings
    dismissals = _dismissals(review, findings, decision)
    accepted = [_accepted(review, obstacle, dismissals) for obstacle in decision.obstacles]
    attributes = review.router.generated.attribute_files(paths) if context.generated else {}
    return Receipt(
        change=change.id,
        span=f"{span(change.entries):016x}",
        base=change.base,
        head=change.head,
        run=row.version.run,
        board=context.choice.board.name,
        seats=[_answer(context, seat, decision) for seat in context.seats_with_paused],
        strict=settings.strict,
        readable=bool(review.redacted.shown),
        criteria=len(decision.criteria),
        exclude=list(settings.exclude),
        private=list(settings.private),
        guidelines=list(settings.guidelines),
        checks={check.name: digest(check.run) for check in due},
        overrides=[*accepted, *map(_as_override, decision.paused)],
        attributes={quote(name): blob for name, blob in attributes.items()},
        artifacts=dict(_hashes(context, row.version.run, decision)),
        files=file_lines(change.entries),
        carried_from=sorted({origin for leg in decision.legs for origin in leg.carried_from}),
        dismissals=_at_most(MAX_DISMISSAL_BYTES, dismissals),
        findings=_at_most(MAX_RAISED_BYTES, _raised(review, findings)),
    )


def _answer(context: ReviewContext, seat: Seat, decision: Decision) -> Seated:
    held = seated(seat, f"{context.repo.cwd}/")
    for leg in decision.legs:
        if leg.seat == seat.name:
            held = replace(held, vendor=leg.vendor, verdict=leg.verdict, refuses=leg.refuses)
            return replace(held, outage=leg.outage, fallback=leg.fallback)
    return held


def _accepted(review: Review, obstacle: Obstacle, dismissals: Sequence[Dismissal]) -> Accepted:
    """A refusal is lifted finding by finding, so its dismissals say who did it."""
    accepted = Accepted(
        obstacle=obstacle.reason,
        about=obstacle.key.removeprefix("check:") if obstacle.reason == "check" else obstacle.seat,
        text=obstacle.text,
        reason=obstacle.override or "",
        who="",
        key=obstacle.key,
    )
    if obstacle.reason == "disagree":
        own = [each for each in dismissals if obstacle.seat in each.seats and each.severity == "blocking"]
        agents = [each.agent for each in own if each.agent]
        return replace(
            accepted, who=", ".join(dict.fromkeys(each.who for each in own)), agent=min(agents, default=None)
        )
    for override in review.context.record.overrides(obstacle.key if obstacle.reason == "secret" else review.change.id):
        if any(each.key == obstacle.key for each in override.accepted):
            accepted = replace(accepted, who=override.who, agent=override.agent)
    return accepted


def _as_override(pause: Pause) -> Accepted:
    text = f"{pause.seat} was paused"
    return Accepted(
        obstacle="pause", about=pause.seat, text=text, reason=pause.reason, who=pause.who, agent=pause.agent
    )


def _dismissals(review: Review, findings: Sequence[Standing], decision: Decision) -> list[Dismissal]:
    """The findings about this change that a person has settled, at their places in its head."""
    reported = {finding.key for finding in (*decision.findings, *decision.settled)}
    dismissals = []
    for standing in findings:
        settled = standing.settlement
        if not (settled and standing.raised and standing.key in reported) or standing.is_landed:
            continue
        finding, place = standing.as_finding(), review.work.place(standing.latest)
        dismissal = Dismissal(
            id=finding.id,
            key=finding.key,
            state="deferred" if settled.state == "deferred" else "dismissed",
            reason=settled.reason,
            who=settled.who,
            agent=settled.agent,
            by_override=bool(settled.only_for),
            severity=finding.severity,
            title=finding.title,
            scenario=finding.scenario[:MAX_SCENARIO],
            seats=finding.seats,
            path=place.finding.path,
            line=place.finding.line,
            end_line=place.finding.end_line,
            blob=review.work.texts.blob(review.change.head, place.finding.path or "") if place.is_intact else "",
            time=settled.time,
            signer=settled.signer,
        )
        dismissals.append(dismissal)
    return dismissals


def _raised(review: Review, findings: Sequence[Standing]) -> list[Raised]:
    """Those of this change, and of its earlier rounds. Other pushes of the branch have receipts of their own."""
    raised = []
    for standing in findings:
        if any(each.version.base == review.change.base for each in standing.case.raised) or standing.raised:
            seats = sorted({each.seat for each in standing.case.raised})
            raised.append(Raised(key=standing.key, state=standing.state, seats=seats))
    return raised


def _hashes(context: ReviewContext, run: str, decision: Decision) -> Iterator[tuple[str, str]]:
    replies = (f"legs/{leg.seat}/reply.md" for leg in decision.legs)
    for name in ("decision.json", "instructions.md", "bundle.md", *replies):
        if (data := context.store.read(f"runs/{run}/{name}")) is not None:
            yield name, hashlib.sha256(data).hexdigest()


def _at_most(limit: int, records: Sequence[T]) -> list[T]:
    kept = []
    for record in records:
        limit -= len(msgspec.json.format(msgspec.json.encode([[record]])))  # as deeply indented as in the receipt
        if limit >= 0:
            kept.append(record)
    return kept
