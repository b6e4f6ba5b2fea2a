"""Asking the seats, all at the same time. Each reply goes into the record the moment that it ends."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from msgspec import structs

from panelkit.bundle.instructions import instructions
from panelkit.bundle.rendering import bundle_code
from panelkit.findings.locations import locate
from panelkit.findings.replies import Question, statements_of
from panelkit.findings.standing import blocking, keys_of
from panelkit.gate import reuse
from panelkit.gate.budget import estimate
from panelkit.gate.context import ReviewContext
from panelkit.gate.decide import failure
from panelkit.gate.plan import Plan
from panelkit.gate.prompts import Errand, errands_of, estimate_of, prompt_builder
from panelkit.gate.reasons import FIRST_PUSH
from panelkit.gate.review import Review
from panelkit.gate.workspaces import Workspace, Workspaces, workspaces_for
from panelkit.model.decision import Leg, Obstacle
from panelkit.model.review import Criterion
from panelkit.model.rows import Answer
from panelkit.reply import read_reply
from panelkit.spawn.invoke import in_parallel, invoke_board
from panelkit.spawn.process import Stop, unwinding_on_signals
from panelkit.spawn.results import Event, LegResult, holds_refusal, terminal_verdict
from panelkit.spawn.seats import Board, Seat, can_read_files, needs_proof, vendor_of

HANDED_BACK = 30_000  # characters, from the end, where the verdict is
PROSE_KEPT = 8_000  # in a leg; a finding made of prose holds all of it, and so does the run's folder


@dataclass(eq=False)
class Batch:
    """The errands about one change."""

    review: Review
    bundle: str  # the whole change, which seats can open as a file
    errands: Sequence[Errand]
    departed: Collection[str] = ()  # the seats that these answer for
    approval_resolves: bool = True  # otherwise even a seat without `proof` must name what it takes back
    waiting: dict[str, list[int | None]] = field(init=False)  # by seat, the parts that nobody has begun

    def __post_init__(self) -> None:
        self.waiting = {errand.seat.name: list(errand.prompts) for errand in self.errands}


def _batch_of(review: Review, planned: Plan) -> Batch | None:
    """The calls that are owed. Where a limit forbids them, the review gets that obstacle instead."""
    builder = prompt_builder(review, planned.evidence.findings)
    if isinstance(builder, Obstacle):
        review.obstacles.append(builder)
        review.unreachable.update(planned.evidence.seats)
        return None
    errands = errands_of(review, planned, builder)
    needed = estimate_of(review, errands)
    if review.change.is_first_push and needed.parts > 1 and not review.context.options.manual:
        text = f"this is a project's first push, and its review would take {needed.text}"
        review.obstacles.append(Obstacle(reason="too_large", key=FIRST_PUSH, text=text))
        review.unreachable.update(planned.evidence.seats)
        return None
    review.diffs = builder.diffs
    review.run.write_prompt(instructions(review.change.kind), builder.bundle, builder.diffs)
    if not review.budget.allows(needed.tokens):
        review.unreachable.update(planned.evidence.seats)
        if any(errand.is_needed for errand in errands):
            text = f"the review needs about {needed.tokens:,} tokens, and `budget_tokens` is {review.budget.limit:,}"
            review.obstacles.append(Obstacle(reason="budget", key="budget", text=text))
        else:
            review.notices.append("`budget_tokens` leaves nothing for a follow-up question.")
        return None
    if needed.parts > 1:
        review.context.progress.say(f"this takes {needed.text}")
    return Batch(review, builder.bundle, errands, planned.evidence.departed)


def ask_what_is_owed(context: ReviewContext, owing: Sequence[tuple[Review, Plan]]) -> None:
    batches = []
    for review, planned in owing:
        context.config.require_trust(review.change)
        if batch := _batch_of(review, planned):
            batches.append(batch)
    if batches:
        ask(context, batches)


def ask(context: ReviewContext, batches: Sequence[Batch]) -> None:
    _Asking(context, batches).run()
    context.stop_if_asked()


class _Asking:
    def __init__(self, context: ReviewContext, batches: Sequence[Batch]) -> None:
        self._context = context
        self._cancel = Stop(context.stop)
        self._lock = threading.RLock()  # held while a reply is taken in
        self._batches = batches
        self._workspaces: dict[Batch, Workspaces] = {}
        self._workers = list(self._all_workers())
        self._worst: dict[str, LegResult] = {}  # by seat name

    def _all_workers(self) -> Iterator[tuple[Batch, Errand, int]]:
        """Each takes a seat's parts one after another. What a call uses is known only when it ends, so under a
        budget a seat has only one.
        """
        settings = self._context.settings
        at_once = settings.parallel_parts if settings.budget_tokens is None else 1
        for batch in self._batches:
            for number in range(min(at_once, settings.max_parts)):
                for errand in batch.errands:
                    if number < len(errand.prompts):
                        yield batch, errand, number

    def run(self) -> None:
        board = self._batches[0].review.context.choice.board.name
        with ExitStack() as folders:
            for batch in self._batches:
                self._workspaces[batch] = folders.enter_context(workspaces_for(batch.review))
            self._report(Event("board_started", detail=board))
            for name in dict.fromkeys(errand.seat.name for _, errand, _ in self._workers):
                self._report(Event("seat_queued", name))
            tasks: list[Callable[[], None]] = [partial(self._work, *worker) for worker in self._workers]
            with unwinding_on_signals():
                in_parallel(tasks, self._context.options.jobs, self._cancel)
            self._report(Event("board_finished", detail=board))

    def _work(self, batch: Batch, errand: Errand, number: int) -> None:
        name = errand.seat.name
        try:
            while True:
                with self._lock:
                    if not batch.waiting[name]:
                        return
                    part = batch.waiting[name].pop(0)
                self._ask_part(batch, errand, part, number)
        finally:
            with self._lock:
                self._workers.remove((batch, errand, number))
                if all(other is not batch for other, _, _ in self._workers):
                    self._workspaces[batch].close()  # a later layer can use its folders
                if name in self._worst and all(other.seat.name != name for _, other, _ in self._workers):
                    self._report(Event("seat_finished", name, self._worst[name].detail, self._worst[name]))

    def _ask_part(self, batch: Batch, errand: Errand, part: int | None, number: int) -> None:
        budget = batch.review.budget
        with budget.reserve(estimate([errand.prompts[part].text])) as is_affordable:
            if self._cancel.is_set():
                self._skip(batch, errand, "cancelled", "stopped after another refusal")
            elif not is_affordable:
                detail = f"the run has used {budget.spent:,} of its {budget.limit:,} tokens"
                self._skip(
                    batch, errand, "budget", detail, "raise `budget_tokens`, or run again: answered parts are kept"
                )
            else:
                self._call(batch, errand, part, number)

    def _call(self, batch: Batch, errand: Errand, part: int | None, number: int) -> None:
        """Each worker of a seat that could write has its own folder."""
        review, seat, sent = batch.review, errand.seat, errand.prompts[part]
        preamble, used = instructions(review.change.kind), list[Workspace]()
        question = _question(batch, errand, part)

        def folder_for(asked: Seat) -> Path:
            used.append(self._workspaces[batch].get(asked, number))
            return used[-1].folder

        def check(asked: Seat, text: str) -> str | None:
            owed = [] if review.context.options.fresh else [standing.case.id for standing in question.owed]
            criteria = () if part is None else review.notes.criteria
            return invalid_approval_reason(asked, text, [sent.text, batch.bundle], owed, criteria)

        def on_leg(result: LegResult) -> None:
            if used and not used[-1].is_intact() and can_read_files(seat):
                result = _without_snapshot(result)
            with self._lock:
                result = masked(result, review.context.scanner.mask_text)
                review.budget.charge(result, preamble + sent.text)
                review.results[seat.name].append(result)
                self._worst[seat.name] = max(self._worst.get(seat.name, result), result, key=_badness)
                self._take_in(batch, errand, part, question, result)
                review.run.add_to_leg(result.seat, result.text, result.log)

        invoke_board(
            Board(review.context.choice.board.name, [seat]),
            batch.bundle,
            instructions=preamble,
            prompts={seat.name: sent.text},
            workspace=folder_for,
            check=check,
            handback={seat.name: "" if part is None else errand.handbacks.get(part, "")},
            on_leg=on_leg,
            cancel=self._cancel,
            may_retry=lambda tokens: review.budget.allows(tokens + estimate([sent.text])),
            sink=self._on_event,
        )

    def _take_in(self, batch: Batch, errand: Errand, part: int | None, question: Question, result: LegResult) -> None:
        review = batch.review
        context, leg = review.context, leg_of(result, errand.seat, review.run.id)
        answer = Answer(
            version=review.work.version(review.run.id),
            seat_key=question.seat_key,
            question=reuse.question_key(review),
            round_key=reuse.round_key(review),
            split=errand.split,
            part=part,
            parts=errand.parts,
            leg=leg,
        )
        if not result.usable or (result.fallback and not errand.is_needed):  # only the seat can answer a reply
            self._fail(batch, errand, structs.replace(leg, prose=result.text[-PROSE_KEPT:]))
            is_unsettled = result.cause in ("nonconforming", "cut_off") or holds_refusal(result.text)
            if is_unsettled and result.text and part is not None:
                context.record.add([structs.replace(answer, handback=result.text[-HANDED_BACK:])])
            return

        reply = read_reply(result.text)
        reply.findings = [locate(finding, review.read_lines) for finding in reply.findings]
        with context.record.locked():
            if part is not None:
                question = _with_other_parts(question, review, errand, part)
            leg, statements = statements_of(leg, reply, question, review.work, context.record)
            leg = structs.replace(leg, prose=leg.prose[:PROSE_KEPT])
            context.record.add([structs.replace(answer, leg=leg), *statements])
        if leg.refuses and context.settings.fail_fast and blocking(review.findings()):
            self._cancel.set()

    def _skip(self, batch: Batch, errand: Errand, cause: str, detail: str, remedy: str | None = None) -> None:
        seat = errand.seat
        leg = Leg(seat=seat.name, vendor=vendor_of(seat), status="ERROR", cause=cause, detail=detail, remedy=remedy)
        with self._lock:
            self._fail(batch, errand, leg)

    def _fail(self, batch: Batch, errand: Errand, leg: Leg) -> None:
        review, name = batch.review, errand.seat.name
        review.unreachable.add(name)
        if leg.outage or leg.cause in ("cancelled", "budget"):
            batch.waiting[name].clear()
        if errand.is_needed:
            review.failures[name].append(leg)
        else:
            review.notices.append(f"Asked about its findings, {failure(leg).text}. The next run asks again.")

    def _on_event(self, event: Event) -> None:
        """The beginning and the end of a seat's work are reported once, however many calls it takes."""
        if event.kind in ("seat_started", "seat_retry", "seat_fallback"):
            self._report(event)

    def _report(self, event: Event) -> None:
        self._context.progress.event(event)
        ending = {"status": event.leg.status, "verdict": event.leg.verdict} if event.leg else {}
        for batch in self._batches:
            batch.review.run.event(event.kind, seat=event.seat, **ending)


def _question(batch: Batch, errand: Errand, part: int | None) -> Question:
    context, seat = batch.review.context, errand.seat
    return Question(
        seat_key=context.seat_key(seat),
        speaks_for={seat.name, *batch.departed},
        shown=errand.prompts[part].shown,
        criteria=batch.review.notes.criteria,
        approval_resolves=batch.approval_resolves and (context.options.fresh or not needs_proof(seat)),
        is_follow_up=part is None,
        strict=context.settings.strict and part is not None,
    )


def _with_other_parts(question: Question, review: Review, errand: Errand, part: int) -> Question:
    """A seat resolves a finding only by doing so in every part that shows it, and judges a criterion in any."""
    others = {}
    if errand.parts > 1:
        reading = reuse.readings(review)[errand.seat.name]
        others = {number: each for number, each in reading.parts.items() if each.split == errand.split}
        others.pop(part, None)

    left_open: set[str] = set()
    for number, prompt in errand.prompts.items():
        if number != part and number not in others:
            left_open |= keys_of(blocking(prompt.shown))
    runs = {answer.version.run for answer in others.values()}
    for standing in review.work.findings(review.context.record, give_ids=False):
        if any(raised.seat == errand.seat.name and raised.version.run in runs for raised in standing.objections):
            left_open.add(standing.key)
    if not question.strict or len(others) < errand.parts - 1:
        return question._replace(left_open=left_open)

    judged: set[str] = set()
    for answer in others.values():
        judged.update(name for name, judgement in answer.leg.criteria.items() if judgement != "unclear")
    return question._replace(left_open=left_open, met_elsewhere=judged)


def _without_snapshot(result: LegResult) -> LegResult:
    """An approval counts only if the files were there to be read. A refusal stands."""
    if not result.usable or result.verdict == "DISAGREE":
        return result
    return replace(
        result,
        status="ERROR",
        verdict=None,
        cause="crashed",
        detail="its copy of the project was deleted while it read",
        remedy="try again: the copy is made anew",
    )


def _badness(result: LegResult) -> tuple[bool, bool, bool]:
    return result.verdict == "DISAGREE", not result.usable, result.verdict != "AGREE"


# A seat's reply: whether it conforms, and its leg.


def invalid_approval_reason(
    seat: Seat, text: str, bundles: Sequence[str], owed: Sequence[str], criteria: Sequence[Criterion]
) -> str | None:
    """Why an approval of any of these bundles does not conform. `owed` are the ids of its blocking findings."""
    if not needs_proof(seat) or terminal_verdict(text) == "DISAGREE" or (reply := read_reply(text)).objects:
        return None
    if not any(bundle_code(bundle) in text.lower() for bundle in bundles):
        return "it approves without quoting the code on the bundle's last line, so it may not have read the change"
    resolved = set(reply.resolved)
    if unresolved := [name for name in owed if name not in resolved]:
        return f"it approves without listing its open findings as resolved: {', '.join(unresolved)}"
    if unjudged := [criterion.id for criterion in criteria if criterion.id not in reply.criteria]:
        return f"it approves without judging {', '.join(unjudged)} as met, unmet or unclear"
    return None


def masked(result: LegResult, mask: Callable[[str], str]) -> LegResult:
    """A reviewer can read the whole tree, and may quote a secret that it found there."""
    return replace(result, text=mask(result.text), log=mask(result.log), detail=result.detail and mask(result.detail))


def leg_of(result: LegResult, seat: Seat, run: str) -> Leg:
    """How a leg ended, with nothing yet of what it said."""
    return Leg(
        seat=result.seat,
        vendor=result.vendor,
        status=result.status,
        verdict=result.verdict,
        detail=result.detail,
        cause=result.cause,
        outage=result.outage,
        remedy=result.remedy,
        optional=seat.optional,
        harness=result.harness,
        model=result.model,
        answered_model=result.answered_model,
        model_mismatch=result.model_mismatch,
        fallback=result.fallback,
        seconds=round(result.seconds, 2),
        input_tokens=result.input_tokens,
        output_tokens=result.output_tokens,
        cost_usd=result.cost_usd,
        run=run,
    )
