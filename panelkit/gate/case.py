"""One change on its way through the gate, with all that has been learned about it."""

import time
from functools import cached_property

from msgspec.structs import replace

from panelkit.gate.budget import Budget
from panelkit.gate.context import ReviewContext
from panelkit.gate.decide import Evidence
from panelkit.gate.recall import Said, latest, recalled
from panelkit.gate.redacted import RedactedChange
from panelkit.gate.rounds import current_round
from panelkit.git.scratch import Scratch
from panelkit.model.change import Change, FileDiff
from panelkit.model.decision import CheckResult, Secret
from panelkit.notes.sources import gather_notes
from panelkit.store.answers import Answers
from panelkit.store.files import digest
from panelkit.store.overrides import accepted_for
from panelkit.store.parsed_notes import load_parsed
from panelkit.store.rounds import Round
from panelkit.store.runs import Run


class Case:
    def __init__(self, context: ReviewContext, change: Change, git: Scratch, budget: Budget | None = None) -> None:
        self.started = time.monotonic()
        self.context = context
        self.change = change
        self.run = Run(context.store)
        self.budget = budget or Budget(context.settings.budget_tokens)
        self.answers = Answers(context.store, change.id)
        self.parsed = load_parsed(context.store, change.id)
        self.notes = gather_notes(context.config, change, context.options.accept, context.options.notes, self.parsed)
        self.view = RedactedChange(git, context.scanner, context.settings, change.entries, change.head)
        self.files = self.view.files()
        self.accepted = accepted_for(context.store, change.id)
        self.evidence = Evidence(
            [seat.name for seat in context.seats], context.choice.min_vendors, accepted=self.accepted
        )
        self.evidence.excused = None if self.view.shown else "nothing_to_review"
        self.secrets: list[Secret] = []
        self.checks: list[CheckResult] = []
        self.diffs: list[FileDiff] = []
        self.heard: list[Said] = []  # asked in this run
        self.said: list[Said] = []  # all that counts: heard, reused, and standing refusals
        self.refused_elsewhere = False  # by a seat that this board lacks, or has with other settings

    @property
    def criteria(self) -> list[str]:
        """Digests, which is how they are stored: an accepted secret in the notes must not be."""
        return [digest(criterion.text) for criterion in self.notes.criteria]

    @cached_property
    def question(self) -> str:
        return self.context.question(self.change.kind, self.criteria, [entry.raw_path for entry in self.view.shown])

    @property
    def terms(self) -> str:
        """The question less the paths shown, which differ from round to round."""
        settings = self.context.settings
        return digest(self.context.question(self.change.kind, self.criteria), settings.exclude, settings.private)

    @cached_property
    def round(self) -> Round:
        options = self.context.options
        return current_round(self.context.store, self.change) if options.rounds else options.carried or Round(key="")

    def collect(self) -> None:
        """Bring `said` and the evidence up to date: the board's answers in seat order, then other refusals."""
        context, stored, unsettled = self.context, self.answers.all(), self.answers.unsettled()
        heard = {said.leg.seat: said for said in self.heard}
        self.said = []
        for seat in context.seats:
            key = context.seat_key(seat)
            earlier = latest(stored, key, self.question, complete=True)
            voices = {part.leg.fallback for part in earlier.parts.values()} if earlier else set()
            if not voices <= {None, seat.fallback and seat.fallback.spec}:  # a stand-in that it no longer has
                earlier = None
            if seat.name in heard:
                said = heard[seat.name]
                said.leg.optional = seat.optional and seat.name not in self.round.holders  # its objection is open
                self.said.append(said)
            elif earlier and not context.options.fresh and (earlier.refuses or key not in unsettled):
                said = recalled(earlier)
                refuses = said.leg.refuses or (context.settings.strict and said.leg.verdict != "AGREE")
                self.said.append(said._replace(leg=replace(said.leg, refuses=refuses, optional=seat.optional)))
        counted = {(said.leg.seat, said.leg.run) for said in self.said if said.leg.refuses}
        own = {context.seat_key(seat) for seat in context.seats}
        self.refused_elsewhere = any(answer.refuses and answer.seat not in own for answer in stored)
        standing = (recalled(answer) for answer in stored if answer.refuses)
        self.evidence.legs = [said.leg for said in self.said]
        others = [said for said in standing if (said.leg.seat, said.leg.run) not in counted]
        self.evidence.refusals = [said.leg for said in others]
        self.said += others
