"""Asking the seats, part by part, and saving each reply the moment that it ends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from panelkit.bundle.instructions import instructions
from panelkit.gate.budget import Budget, estimate
from panelkit.gate.context import ReviewContext
from panelkit.gate.prompts import Prompts
from panelkit.gate.recall import Said, combine, latest
from panelkit.gate.redacted import RedactedChange
from panelkit.gate.replies import complaint, leg_of, masked, understand
from panelkit.gate.workspaces import Workspaces
from panelkit.model.change import Change
from panelkit.model.decision import Leg
from panelkit.model.review import Notes
from panelkit.spawn.invoke import invoke_board
from panelkit.spawn.results import Event, LegResult
from panelkit.spawn.seats import Board, Seat, vendor_of
from panelkit.spawn.verdict import holds_refusal
from panelkit.spawn.waiting import Stop
from panelkit.store.answers import Answer, Answers, PartAnswer
from panelkit.store.files import digest
from panelkit.store.runs import Run, now

HANDED_BACK = 30_000  # characters, from the end, where the verdict is


@dataclass
class Sitting:
    """One seat's way through its prompts."""

    seat: Seat
    prompts: Prompts
    answer: Answer  # the conforming replies so far
    unsettled: dict[int, str]
    resumes: Answer | None
    failures: list[PartAnswer] = field(default_factory=list)
    results: list[LegResult] = field(default_factory=list)

    def wants(self, part: int) -> bool:
        down = any(failure.leg.outage or failure.leg.cause in ("cancelled", "budget") for failure in self.failures)
        return part < self.answer.count and part not in self.answer.parts and not down


@dataclass
class Asking:
    context: ReviewContext
    run: Run
    change: Change
    notes: Notes
    view: RedactedChange
    bundle: str
    question: str
    budget: Budget

    def __post_init__(self) -> None:
        self._answers = Answers(self.context.store, self.change.id)
        self._instructions = instructions(self.change.kind)
        self._cancel = Stop(self.context.stop)
        self._read = cache(self.view.read)

    def ask(self, prompts: Mapping[str, Prompts]) -> list[Said]:
        """Ask the seats that have prompts here."""
        sittings = [self._sit(seat, prompts[seat.name]) for seat in self.context.seats if seat.name in prompts]
        count = max(sitting.answer.count for sitting in sittings)
        with Workspaces(self.view.git, self.view.snapshot) as workspaces:
            for part in range(count):
                if due := [sitting for sitting in sittings if sitting.wants(part)]:
                    if count > 1:
                        self.context.progress.say(f"part {part + 1} of {count}")
                    self._ask_part(due, part, workspaces)
                self.context.stop_if_asked()
        return [combine([*each.answer.parts.values(), *each.failures], each.answer.time) for each in sittings]

    def _sit(self, seat: Seat, prompts: Prompts) -> Sitting:
        """Parts that an interrupted or failed run got answered are not asked again."""
        key, split = self.context.seat_key(seat), digest(prompts.diffs)
        begun = None if self.context.options.fresh else latest(self._answers.all(), key, self.question, complete=False)
        unsettled = self._answers.unsettled().get(key, {})
        if max(unsettled, default=0) >= len(prompts.parts):  # the change is divided in another way now
            unsettled = {0: "\n\n".join(unsettled.values())}
        kept = begun.parts if begun and begun.split == split else {}
        answer = Answer(
            change=self.change.id,
            seat=key,
            question=self.question,
            run=self.run.id,
            time=now(),
            split=split,
            count=len(prompts.parts),
            parts={part: said for part, said in kept.items() if part not in unsettled},
        )
        return Sitting(seat, prompts, answer, unsettled, begun if kept and answer.parts == kept else None)

    def _ask_part(self, due: Sequence[Sitting], part: int, workspaces: Workspaces) -> None:
        by_name = {sitting.seat.name: sitting for sitting in due}
        texts = {name: sitting.prompts.parts[part].text for name, sitting in by_name.items()}
        if self._cancel.is_set():
            return self._leave(due, "cancelled", "stopped after another seat's refusal", None)
        if not self.budget.allows(estimate(texts.values())):
            detail = f"the run has used {self.budget.spent:,} of its {self.budget.limit:,} tokens"
            return self._leave(due, "budget", detail, "raise `budget_tokens`, or run again: answered parts are kept")
        invoke_board(
            Board(self.context.choice.board.name, [sitting.seat for sitting in due]),
            self.bundle,
            instructions=self._instructions,
            prompts=texts,
            workspace=workspaces,
            check=lambda seat, text: complaint(seat, text, by_name[seat.name].prompts.parts[part], self.bundle),
            handback={name: s.unsettled[part] for name, s in by_name.items() if part in s.unsettled},
            on_leg=lambda result: self._keep(by_name[result.seat], part, result),
            cancel=self._cancel,
            may_retry=lambda used: self.budget.allows(used + max(estimate([text]) for text in texts.values())),
            max_concurrency=self.context.options.jobs,
            sink=self._event,
        )
        return None

    def _leave(self, sittings: Sequence[Sitting], cause: str, detail: str, remedy: str | None) -> None:
        for sitting in sittings:
            seat = sitting.seat
            leg = Leg(seat=seat.name, vendor=vendor_of(seat), status="ERROR", cause=cause, detail=detail, remedy=remedy)
            sitting.failures.append(PartAnswer(leg=leg, findings=[], resolved=[]))

    def _event(self, event: Event) -> None:
        self.context.progress.event(event)
        ending = {"status": event.leg.status, "verdict": event.leg.verdict} if event.leg else {}
        self.run.event(event.kind, seat=event.seat, **ending)

    def _keep(self, sitting: Sitting, part: int, result: LegResult) -> None:
        result = masked(result, self.context.scanner.mask_text)
        self.budget.charge(result, self._instructions + sitting.prompts.parts[part].text)
        leg = leg_of(result, sitting.seat, self.run.id)
        said = understand(leg, result.text, self.notes.criteria, self._read, strict=self.context.settings.strict)
        if result.usable:
            sitting.answer.parts[part] = said
            self._answers.save(sitting.answer)
            if sitting.resumes:  # all of it is in the new one
                self._answers.delete(sitting.resumes)
            sitting.unsettled.pop(part, None)
            self._lift(sitting.answer)
        else:
            sitting.failures.append(said)
            if result.cause in ("nonconforming", "cut_off") or holds_refusal(result.text):
                sitting.unsettled.setdefault(part, result.text[-HANDED_BACK:])
        self._answers.set_unsettled(sitting.answer.seat, {n: text for n, text in sitting.unsettled.items() if text})
        sitting.results.append(result)
        self.run.write_leg(result.seat, *(_joined(sitting.results, name) for name in ("text", "log")))
        if said.leg.refuses and self.context.settings.fail_fast:
            self._cancel.set()

    def _lift(self, answer: Answer) -> None:
        """Under --fresh, a seat's whole answer replaces its earlier refusals. That of its fallback does not."""
        stand_ins = {part.leg.fallback for part in answer.parts.values()}
        for earlier in self._answers.all() if self.context.options.fresh and answer.complete else ():
            same_voice = stand_ins <= {None, *(part.leg.fallback for part in earlier.parts.values())}
            if earlier.seat == answer.seat and earlier.run != answer.run and same_voice:
                self._answers.delete(earlier)


def _joined(results: Sequence[LegResult], name: str) -> str:
    return "\n\n---\n\n".join(getattr(result, name) for result in results)
