"""A run that asks for words or edits, not for a verdict. It is stored and shown like any other."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from panelkit.gate.ask import leg_of, masked
from panelkit.gate.budget import Budget, estimate
from panelkit.gate.context import ReviewContext
from panelkit.gate.decide import failure
from panelkit.model.agent import current_agent
from panelkit.model.change import printable
from panelkit.model.decision import ChangeSummary, Decision, Leg, Obstacle, Outcome, Reason, Secret, Step, in_one_line
from panelkit.model.review import Criterion
from panelkit.model.words import shortened
from panelkit.report import render
from panelkit.report.phrases import optional
from panelkit.spawn.causes import CAUSES
from panelkit.spawn.invoke import invoke_board
from panelkit.spawn.results import Event, LegResult
from panelkit.spawn.seats import Board, Seat
from panelkit.store.activity import remember
from panelkit.store.files import digest
from panelkit.store.pruning import prune_if_due
from panelkit.store.runs import Run

LABEL_LENGTH = 72

Complaint = Callable[[str], str | None]  # why a reply that ended cleanly is of no use


class Session:
    def __init__(self, context: ReviewContext, label: str, tree: str, workspace: Callable[[Seat], Path]) -> None:
        context.config.require_trust()
        self.context = context
        self.run = Run(context.store)
        self.budget = Budget(context.settings.budget_tokens)
        self.legs: list[Leg] = []
        self.obstacles: list[Obstacle] = []
        self.secrets: list[Secret] = []
        self.notices = [*context.config.notices, *context.choice.notices]
        self._label = label
        self._tree = tree
        self._workspace = workspace
        self._started = time.monotonic()

    def ask(
        self,
        seats: Sequence[Seat],
        instructions: str,
        text: str,
        *,
        own: Mapping[str, str] = {},
        stage: str = "",
        complaint: Complaint | None = None,
        write: bool = False,
    ) -> dict[str, str]:
        """The usable replies by seat, in seat order. `own` replaces the text for some; `stage` tells legs apart."""
        mask = self.context.scanner.mask_text
        by_name, legs = {seat.name: seat for seat in seats}, {}
        texts = {name: mask(own.get(name, text)) for name in by_name}
        text = mask(text)
        prompts = {name: f"{instructions}\n\n{sent}" for name, sent in texts.items()}
        tokens = estimate(prompts.values())
        if not self.budget.allows(tokens):
            used = optional(", of which {:,} are spent", self.budget.spent)
            said = f"the next step needs about {tokens:,} tokens, and `budget_tokens` is {self.budget.limit:,}{used}"
            self.obstacles.append(Obstacle(reason="budget", key="budget", text=said))
            return {}
        if not self.legs:
            self.run.write_prompt(instructions, text)

        def keep(result: LegResult) -> None:
            judged = _judged(masked(result, mask), complaint)
            legs[result.seat] = self._keep(by_name[result.seat], judged, prompts[result.seat], stage)

        invoke_board(
            Board(self.context.choice.board.name, seats),
            text,
            mode="advisory",
            write=write,
            instructions=instructions,
            prompts=texts,
            workspace=self._workspace,
            on_leg=keep,
            cancel=self.context.stop,
            may_retry=lambda used: self.budget.allows(used + estimate([max(prompts.values(), key=len)])),
            max_concurrency=self.context.options.jobs,
            sink=self._event,
        )
        self.context.stop_if_asked()
        replies = {}
        for name in by_name:
            self.legs.append(legs[name])
            if legs[name].status == "OK":
                replies[name] = legs[name].prose
        return replies

    @property
    def out_of_budget(self) -> bool:
        return any(obstacle.reason == "budget" for obstacle in self.obstacles)

    def _keep(self, seat: Seat, result: LegResult, prompt: str, stage: str) -> Leg:
        """What a failed leg printed stays in its folder, and is never shown as an answer."""
        self.budget.charge(result, prompt)
        leg = leg_of(result, seat, self.run.id)
        leg.seat = seat.name + optional(" ({})", stage)
        leg.prose = result.text.strip() if result.usable else ""
        self.run.write(f"legs/{leg.seat}/prompt.md", prompt)
        self.run.add_to_leg(leg.seat, result.text, result.log)
        return leg

    def _event(self, event: Event) -> None:
        self.context.progress.event(event)
        self.run.event(event.kind, seat=event.seat, **({"status": event.leg.status} if event.leg else {}))

    def failures(self) -> list[Obstacle]:
        """The legs that were owed and did not come."""
        return [failure(leg) for leg in self.legs if leg.status != "OK" and not (leg.optional and leg.outage)]

    def close(
        self, outcome: Outcome, reason: Reason, summary: str, steps: Sequence[Step], criteria: Sequence[Criterion] = ()
    ) -> Decision:
        context = self.context
        label = " ".join(context.scanner.mask_text(printable(self._label)).split())
        decision = Decision(
            run=self.run.id,
            outcome=outcome,
            reason=reason,
            next=in_one_line(steps),
            change=ChangeSummary(
                id=digest("question", label, self._tree),
                base=self._tree,
                head=self._tree,
                files=[],
                kind="question",
                label=shortened(label, LABEL_LENGTH),
                branch=context.repo.branch and printable(context.repo.branch),
            ),
            criteria=list(criteria),
            legs=self.legs,
            findings=[],
            artifacts=printable(str(self.run.folder)),
            summary=summary,
            steps=list(steps),
            time=self.run.time,
            seconds=round(time.monotonic() - self._started, 2),
            board=context.choice.board.name,
            agent=current_agent(),
            obstacles=self.obstacles,
            secrets=self.secrets,
            notices=self.notices,
        )
        self.run.finish(decision, render(decision, "markdown"))
        remember(context.store, context.repo, [decision])
        context.scanner.save()
        prune_if_due(context.store, context.repo)
        return decision


def _judged(result: LegResult, complaint: Complaint | None) -> LegResult:
    if result.usable and complaint and (why := complaint(result.text)):
        meaning = CAUSES["nonconforming"]
        return replace(result, status=meaning.status, cause="nonconforming", detail=why, remedy=meaning.remedy)
    return result
