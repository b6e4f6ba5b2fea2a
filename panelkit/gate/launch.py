"""Sending prompts to seats, side by side. Every reply is masked, counted against the budget and kept in the run."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from panelkit.bundle.instructions import instructions
from panelkit.gate.budget import estimate
from panelkit.gate.review import Review
from panelkit.gate.seat_replies import masked
from panelkit.gate.workspaces import Workspace, Workspaces
from panelkit.spawn.invoke import in_parallel, invoke_board
from panelkit.spawn.results import Event, LegResult
from panelkit.spawn.seats import Board, Seat, can_read_files
from panelkit.spawn.waiting import Stop, unwinding_on_signals

Check = Callable[[Seat, str], str | None]  # says why a reply does not conform
OnReply = Callable[[LegResult], object]


class Launcher:
    def __init__(self, review: Review, bundle: str, workspaces: Workspaces) -> None:
        self.bundle = bundle
        self.cancel = Stop(review.context.stop)
        self.lock = threading.RLock()  # held while a reply is taken in
        self._review = review
        self._workspaces = workspaces
        self._instructions = instructions(review.change.kind)
        self._worst: dict[str, LegResult] = {}  # by seat name

    def launch(self, seats: Sequence[Seat], texts: Mapping[str, str], check: Check, on_reply: OnReply) -> None:
        """Send one prompt to each seat."""
        self.run_workers([(seat, partial(self.ask, seat, texts[seat.name], check, on_reply)) for seat in seats])

    def run_workers(self, workers: Sequence[tuple[Seat, Callable[[], None]]]) -> None:
        """Run functions that call `ask`, in this order and `jobs` at a time. A seat may have several."""
        context = self._review.context
        names = [seat.name for seat, _ in workers]

        def run(seat: Seat, work: Callable[[], None]) -> None:
            try:
                work()
            finally:
                with self.lock:
                    names.remove(seat.name)
                    if seat.name not in names and (leg := self._worst.get(seat.name)):
                        self._report(Event("seat_finished", seat.name, leg.detail, leg))

        self._report(Event("board_started", detail=context.choice.board.name))
        for name in dict.fromkeys(names):
            self._report(Event("seat_queued", name))
        with unwinding_on_signals():
            in_parallel([partial(run, seat, work) for seat, work in workers], context.options.jobs, self.cancel)
        self._report(Event("board_finished", detail=context.choice.board.name))

    def ask(
        self, seat: Seat, text: str, check: Check, on_reply: OnReply, *, handback: str = "", worker: int = 0
    ) -> None:
        """Send one prompt to one seat. Each `worker` of a seat that could write has its own folder."""
        review, context = self._review, self._review.context
        used: list[Workspace] = []

        def folder_for(asked: Seat) -> Path:
            used.append(self._workspaces.get(asked, worker))
            return used[-1].folder

        def on_leg(result: LegResult) -> None:
            if used and not used[-1].is_intact() and can_read_files(seat):
                result = _without_snapshot(result)
            with self.lock:
                result = masked(result, context.scanner.mask_text)
                review.budget.charge(result, self._instructions + text)
                review.usage.add(result)
                self._worst[seat.name] = max(self._worst.get(seat.name, result), result, key=_badness)
                on_reply(result)
                review.run.add_to_leg(result.seat, result.text, result.log)

        invoke_board(
            Board(context.choice.board.name, [seat]),
            self.bundle,
            instructions=self._instructions,
            prompts={seat.name: text},
            workspace=folder_for,
            check=check,
            handback={seat.name: handback},
            on_leg=on_leg,
            cancel=self.cancel,
            may_retry=lambda tokens: review.budget.allows(tokens + estimate([text])),
            sink=self._on_event,
        )

    def _on_event(self, event: Event) -> None:
        """`run_workers` reports the beginning and the end."""
        if event.kind in ("seat_started", "seat_retry", "seat_fallback"):
            self._report(event)

    def _report(self, event: Event) -> None:
        self._review.context.progress.event(event)
        ending = {"status": event.leg.status, "verdict": event.leg.verdict} if event.leg else {}
        self._review.run.event(event.kind, seat=event.seat, **ending)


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
