"""Sending one prompt to each of some seats. Every reply is masked, counted against the budget and kept in the run."""

from collections.abc import Callable, Mapping, Sequence

from panelkit.bundle.instructions import instructions
from panelkit.gate.budget import estimate
from panelkit.gate.replies import masked
from panelkit.gate.review import Review
from panelkit.gate.workspaces import Workspaces
from panelkit.spawn.invoke import invoke_board
from panelkit.spawn.results import Event, LegResult
from panelkit.spawn.seats import Board, Seat
from panelkit.spawn.waiting import Stop


class Launcher:
    def __init__(self, review: Review, bundle: str, workspaces: Workspaces) -> None:
        self.bundle = bundle
        self.cancel = Stop(review.context.stop)
        self._review = review
        self._workspaces = workspaces
        self._instructions = instructions(review.change.kind)

    def launch(
        self,
        seats: Sequence[Seat],
        texts: Mapping[str, str],
        check: Callable[[Seat, str], str | None],
        on_reply: Callable[[LegResult], object],
        handback: Mapping[str, str] | None = None,
    ) -> None:
        """`check` says why a reply does not conform. `on_reply` is called as each seat ends, in that seat's thread."""
        review, context = self._review, self._review.context
        largest = max(estimate([text]) for text in texts.values())

        def on_leg(result: LegResult) -> None:
            result = masked(result, context.scanner.mask_text)
            review.budget.charge(result, self._instructions + texts[result.seat])
            on_reply(result)
            review.run.add_to_leg(result.seat, result.text, result.log)

        invoke_board(
            Board(context.choice.board.name, seats),
            self.bundle,
            instructions=self._instructions,
            prompts=texts,
            workspace=self._workspaces,
            check=check,
            handback=handback,
            on_leg=on_leg,
            cancel=self.cancel,
            may_retry=lambda used: review.budget.allows(used + largest),
            max_concurrency=context.options.jobs,
            sink=self._on_event,
        )

    def _on_event(self, event: Event) -> None:
        self._review.context.progress.event(event)
        ending = {"status": event.leg.status, "verdict": event.leg.verdict} if event.leg else {}
        self._review.run.event(event.kind, seat=event.seat, **ending)
