"""Asking the seats about each part, side by side, and saving each reply the moment that it ends."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from panelkit.findings.events import Remarked
from panelkit.findings.part_answers import Question
from panelkit.findings.seat_answers import SeatAnswer, seat_answer
from panelkit.gate import cache
from panelkit.gate.budget import estimate
from panelkit.gate.launch import Launcher
from panelkit.gate.prompts import Prompts
from panelkit.gate.recording import save_answer
from panelkit.gate.review import Review
from panelkit.gate.seat_replies import invalid_approval_reason, parse_answer
from panelkit.gate.workspaces import workspaces_for
from panelkit.model.decision import Leg
from panelkit.spawn.results import LegResult
from panelkit.spawn.seats import Seat, needs_proof, vendor_of
from panelkit.spawn.verdict import holds_refusal
from panelkit.store.answers import Answer, PartAnswer
from panelkit.store.files import digest
from panelkit.store.runs import now

HANDED_BACK = 30_000  # characters, from the end, where the verdict is


@dataclass
class SeatProgress:
    """One seat's way through its prompts."""

    seat: Seat
    prompts: Prompts
    answer: Answer  # the conforming replies so far
    unsettled: dict[int, str]  # by part, the replies that did not conform
    resumes: Answer | None
    failures: list[PartAnswer] = field(default_factory=list)
    taken: set[int] = field(default_factory=set)  # the parts that this run has begun

    @property
    def waiting(self) -> list[int]:
        """The parts that are still to be sent."""
        if any(failure.leg.outage or failure.leg.cause in ("cancelled", "budget") for failure in self.failures):
            return []
        return [part for part in range(self.answer.count) if part not in self.answer.parts and part not in self.taken]


def ask_board(review: Review, bundle: str, prompts: Mapping[str, Prompts]) -> list[SeatAnswer]:
    """Ask the seats that have prompts here. `bundle` is the whole change, which they can open as a file."""
    context = review.context
    seats = [_start(review, seat, prompts[seat.name]) for seat in context.seats if seat.name in prompts]
    # What a call uses is known only when it ends, so under a budget a seat gets one part at a time.
    at_once = context.settings.parallel_parts if review.budget.limit is None else 1
    with workspaces_for(review) as workspaces:
        launcher = Launcher(review, bundle, workspaces)
        workers = []
        for worker in range(min(at_once, context.settings.max_parts)):
            for progress in seats:
                if worker < len(progress.waiting):
                    workers.append((progress.seat, partial(_ask_waiting_parts, review, launcher, progress, worker)))
        launcher.run_workers(workers)
    context.stop_if_asked()
    return [_whole_answer(review, progress) for progress in seats]


def unanswered_parts(review: Review, seat: Seat, prompts: Prompts) -> list[int]:
    """Those that `ask_board` would send. An earlier run may have got the others answered."""
    return _start(review, seat, prompts).waiting


def _start(review: Review, seat: Seat, prompts: Prompts) -> SeatProgress:
    seat_key, split = review.context.seat_key(seat), digest(prompts.diffs)
    begun = cache.unfinished_answer(review, seat, split)
    unsettled = review.answers.unsettled().get(seat_key, {})
    if max(unsettled, default=0) >= len(prompts.parts):  # the change is divided in another way now
        unsettled = {0: "\n\n".join(unsettled.values())}
    answer = Answer(
        change=review.change.id,
        seat=seat_key,
        answer_key=cache.answer_key(review),
        run=review.run.id,
        time=now(),
        split=split,
        count=len(prompts.parts),
        parts={part: said for part, said in begun.parts.items() if part not in unsettled} if begun else {},
    )
    resumes = begun if begun and answer.parts == begun.parts else None
    answer.follow_ups = resumes.follow_ups if resumes else []
    return SeatProgress(seat, prompts, answer, unsettled, resumes)


def _whole_answer(review: Review, progress: SeatProgress) -> SeatAnswer:
    strict = review.context.settings.strict
    return seat_answer(progress.answer, review.notes.criteria, strict=strict, failures=progress.failures)


def _ask_waiting_parts(review: Review, launcher: Launcher, progress: SeatProgress, worker: int) -> None:
    while True:
        with launcher.lock:
            if not progress.waiting:
                return
            part = progress.waiting[0]
            progress.taken.add(part)
        _ask_part(review, launcher, progress, part, worker)


def _ask_part(review: Review, launcher: Launcher, progress: SeatProgress, part: int, worker: int) -> None:
    sent, budget = progress.prompts.parts[part], review.budget

    def check(seat: Seat, text: str) -> str | None:
        owed = () if review.context.options.fresh else sent.findings
        return invalid_approval_reason(seat, text, [sent.text, launcher.bundle], owed, review.notes.criteria)

    def keep(result: LegResult) -> None:
        if _keep(review, progress, part, result) and review.context.settings.fail_fast:
            launcher.cancel.set()

    with budget.reserve(estimate([sent.text])) as is_affordable:
        if launcher.cancel.is_set():
            _skip(progress, "cancelled", "stopped after another refusal")
        elif not is_affordable:
            detail = f"the run has used {budget.spent:,} of its {budget.limit:,} tokens"
            _skip(progress, "budget", detail, "raise `budget_tokens`, or run again: answered parts are kept")
        else:
            handback = progress.unsettled.get(part, "")
            launcher.ask(progress.seat, sent.text, check, keep, handback=handback, worker=worker)


def _skip(progress: SeatProgress, cause: str, detail: str, remedy: str | None = None) -> None:
    seat = progress.seat
    leg = Leg(seat=seat.name, vendor=vendor_of(seat), status="ERROR", cause=cause, detail=detail, remedy=remedy)
    progress.failures.append(PartAnswer(leg=leg))


def _keep(review: Review, progress: SeatProgress, part: int, result: LegResult) -> bool:
    """Save a reply. Returns whether it refuses."""
    question = _question(review, progress, part)
    said = parse_answer(review, progress.seat, result, question)
    if result.usable:
        progress.answer.parts[part] = said
        progress.unsettled.pop(part, None)
        save_answer(review, _whole_answer(review, progress))
        if replied_to := [tracked.key for tracked in question.shown if result.seat in tracked.unanswered_by]:
            review.ledger.record_early(Remarked(replied_to, said.as_remark()))
        resumed = [progress.resumes] if progress.resumes else []  # all of it is in the new one
        for old in (*resumed, *cache.replaced_answers(review, progress.answer)):
            review.answers.delete(old)
    else:
        progress.failures.append(said)
        if result.cause in ("nonconforming", "cut_off") or holds_refusal(result.text):
            progress.unsettled.setdefault(part, result.text[-HANDED_BACK:])
    review.answers.set_unsettled(progress.answer.seat, {n: text for n, text in progress.unsettled.items() if text})
    return said.leg.refuses


def _question(review: Review, progress: SeatProgress, part: int) -> Question:
    ledger = review.ledger.at_start
    known = ledger.by_key()
    return Question(
        name=str(part),
        change=review.change,
        criteria=review.notes.criteria,
        ledger=ledger,
        shown=[known[finding.key] for finding in progress.prompts.parts[part].findings],
        approval_resolves=review.context.options.fresh or not needs_proof(progress.seat),
        strict=review.context.settings.strict,
    )
