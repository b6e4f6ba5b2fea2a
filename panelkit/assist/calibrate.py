"""Measuring a board: every seat on every labelled change, through the gate, in a store of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec

from panelkit.assist.samples import Sample
from panelkit.bundle.instructions import instructions
from panelkit.config.boards import ResolvedBoard
from panelkit.config.policy import Policy
from panelkit.gate.budget import Budget, estimate
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.prompts import prompt_builder
from panelkit.gate.reuse import Reading, readings, whole_leg
from panelkit.gate.review import Review, start_review
from panelkit.git.branches import Tip
from panelkit.git.scratch import scratch
from panelkit.model.change import printable
from panelkit.model.decision import Leg, Obstacle
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.review import Finding
from panelkit.model.rows import Raised
from panelkit.report import json
from panelkit.report.calibration import Calibration, Trial, tally
from panelkit.secrets.detect import new_secrets
from panelkit.spawn.seats import Board, Seat
from panelkit.store.files import Store

FOLDER = "calibration"
MOST_SEATS = 8  # which makes 255 combinations


@dataclass
class _Task:
    sample: Sample
    trial: Trial
    due: list[Seat] = field(default_factory=list)
    calls: int = 0
    tokens: int = 0


class Calibrator:
    """Making one costs no call: it finds what earlier calls have answered, and what is left to ask."""

    def __init__(self, context: ReviewContext, samples: Sequence[Sample], *, dry_run: bool = False) -> None:
        if not context.seats and not dry_run:
            raise PanelError("no reviewer is installed", "Install codex, claude or gemini and log in, then try again.")
        if len(context.seats) > MOST_SEATS:
            raise UsageError(f"the board has {len(context.seats)} seats", f"Measure at most {MOST_SEATS} at a time.")
        if not dry_run:
            context.config.require_trust()
        self._context = _apart(context)
        self._tasks = [self._prepare(sample) for sample in samples]
        self.calls = sum(task.calls for task in self._tasks)
        self.tokens = sum(task.tokens for task in self._tasks)
        self.reused = sum(len(task.trial.answers) for task in self._tasks)

    def _prepare(self, sample: Sample) -> _Task:
        context, change = _as_of(self._context, sample), sample.change
        trial = Trial(label=sample.label, what=printable(sample.what), change=change.id, note=sample.note)
        task = _Task(sample, trial)
        with scratch(context.repo) as git:
            started = start_review(context, change, git)
            if not started.redacted.shown:
                trial.skipped = "it has nothing to review"
            elif new_secrets(context.config, context.scanner, change, started.notes):
                trial.skipped = "it adds a secret"
            elif isinstance(builder := prompt_builder(started, []), Obstacle):
                trial.skipped = "it is too large to review"
            else:
                _record_stored_answers(trial, started)
                task.due = [seat for seat in context.seats if seat.name not in trial.answers]
                prompts = [instructions(change.kind) + part.text for part in builder.whole()] * len(task.due)
                task.calls, task.tokens = len(prompts), estimate(prompts)
        return task

    def run(self, *, drawn: bool) -> Calibration:
        context, due = self._context, [task for task in self._tasks if task.due]
        budget = Budget(context.settings.budget_tokens)
        for number, task in enumerate(due, 1):
            context.progress.say(f"change {number} of {len(due)}: {task.trial.what}")
            self._ask(task, budget)
        result = tally(context.choice.board.name, [seat.name for seat in context.seats], [t.trial for t in self._tasks])
        result.approximate = drawn or any(task.sample.form != "whole" for task in self._tasks)
        result.reversed_fixes = sum(task.sample.form == "revert" for task in self._tasks)
        result.artifacts = printable(str(context.store.root))
        context.store.write("calibration.json", json.render(result))
        return result

    def _ask(self, task: _Task, budget: Budget) -> None:
        """Only the seats that are due, and with `fresh`: else one seat's refusal would keep the others unasked."""
        context = _as_of(self._context, task.sample)
        asking = replace(context, choice=ResolvedBoard(Board(context.choice.board.name, task.due), 1))
        asking.options, asking.scanner = replace(context.options, fresh=True), context.scanner
        decision = review(asking, task.sample.change, budget)
        for leg in decision.legs:
            if not leg.reused:
                _record(task.trial, leg)
        # The decision joins the findings of its seats, and each seat's own are wanted.
        asking.options = replace(asking.options, fresh=False)
        with scratch(context.repo) as git:
            _record_stored_answers(task.trial, start_review(_as_of(asking, task.sample), task.sample.change, git))
        if decision.unasked:
            task.trial.unasked = "; ".join(o.text for o in decision.obstacles if not o.seat and o.reason != "vendors")


def _apart(context: ReviewContext) -> ReviewContext:
    """A context that shares no answer with the real one, and in which each seat speaks for itself alone."""
    store = Store(context.store.path(f"{FOLDER}/.", create=True))
    settings = msgspec.structs.replace(context.settings, fail_fast=False, checks=(), require_notes=False)
    board = Board(context.choice.board.name, [replace(seat, fallback=None) for seat in context.seats])
    config = replace(context.config, store=store, settings=settings)
    return ReviewContext(config, ResolvedBoard(board, 1), context.progress, context.options)


def _as_of(context: ReviewContext, sample: Sample) -> ReviewContext:
    """The same context with the rules files of the sample's own time. Today's may describe the very bug."""
    tip = Tip(sample.parent[:12], sample.parent) if sample.parent else None
    earlier = replace(context, config=replace(context.config, policy=Policy(context.repo, tip)))
    earlier.options = replace(context.options, is_trial=True, is_alone=True)
    earlier.scanner = context.scanner
    return earlier


def _record_stored_answers(trial: Trial, started: Review) -> None:
    """Record the stored answer of each seat, unless its call has just failed."""
    for seat, reading in readings(started).items():
        if reading.is_complete and seat not in trial.failures:
            _record(trial, msgspec.structs.replace(whole_leg(reading.legs), seat=seat))
            trial.findings[seat] = _findings_in(reading, started)


def _findings_in(reading: Reading, started: Review) -> list[Finding]:
    """In the seat's own words."""
    given = {(answer.version.run, answer.seat_key) for answer in reading.parts.values()}
    findings = {}
    for said in started.context.record.statements([started.change.head, f"change:{started.change.id}"]):
        if isinstance(said, Raised) and (said.version.run, said.seat_key) in given:
            findings[said.finding] = msgspec.structs.replace(said.words, key=said.finding, seats=[said.seat])
    return list(findings.values())


def _record(trial: Trial, leg: Leg) -> None:
    trial.runs[leg.seat] = leg.run
    if leg.status == "OK":
        trial.answers[leg.seat] = "block" if leg.refuses else "pass"
    else:
        trial.answers[leg.seat] = "failed"
        trial.failures[leg.seat] = leg.detail or leg.status
