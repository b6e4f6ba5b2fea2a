"""Ask a whole board at once."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from .harnesses import Harnesses, Injected, Spawn
from .leg import DEFAULT_INSTRUCTIONS, Job, LegRunner
from .results import BoardResult, Event, LegResult
from .seats import Board, BoardError, Seat, can_write, validate_board
from .waiting import Cancel, Stop, unwinding_on_signals

T = TypeVar("T")

_WIND_DOWN = 20  # seconds; processes end within two, so only a caller's own callback can take this long


def invoke_board(
    board: Board,
    text: str,
    *,
    mode: str = "review",
    spawn: Spawn | None = None,
    max_concurrency: int = 8,
    sink: Callable[[Event], object] | None = None,
    instructions: str | None = None,
    workspace: Callable[[Seat], Path] | None = None,
    prompts: Mapping[str, str] | None = None,
    check: Callable[[Seat, str], str | None] | None = None,
    handback: Mapping[str, str] | None = None,
    on_leg: Callable[[LegResult], object] | None = None,
    cancel: Cancel | None = None,
    may_retry: Callable[[int], bool] | None = None,
    write: bool = False,
) -> BoardResult:
    """Send `text` to every seat, in parallel, and return the legs in seat order.

    A reviewer's failure is a status, never an exception. Raises BoardError before any launch for a board that cannot
    work, and whatever `on_leg` raised once all legs have ended. However this call ends, no reviewer outlives it.
    """
    _validate(board, mode, max_concurrency, write)
    if instructions is None:
        instructions = "" if spawn or write else DEFAULT_INSTRUCTIONS[mode]
    stop = Stop(cancel)
    job = Job(
        text=text,
        mode=mode,
        instructions=instructions,
        write=write,
        prompts=prompts or {},
        handback=handback or {},
        harness=(lambda _: Injected(spawn)) if spawn else Harnesses(),
        workspace=workspace,
        check=check,
        may_retry=may_retry,
        cancel=stop,
        emit=_harmless(sink),
    )
    job.emit(Event("board_started", detail=board.name))
    for seat in board.seats:
        job.emit(Event("seat_queued", seat.name))
    with unwinding_on_signals():
        legs = in_parallel([partial(_run_leg, job, seat, on_leg) for seat in board.seats], max_concurrency, stop)
    job.emit(Event("board_finished", detail=board.name))
    return BoardResult(legs)


def invoke_panel(
    text: str,
    legs: Iterable[str],
    *,
    mode: str = "review",
    spawn: Spawn | None = None,
    max_concurrency: int = 8,
    sink: Callable[[Event], object] | None = None,
    models: Mapping[str, str] | None = None,
) -> BoardResult:
    """`invoke_board` for a list of harnesses or specs. `models` maps any of them to a model."""
    legs, models = list(legs), models or {}
    if strangers := sorted(set(models) - set(legs)):
        raise BoardError(f"models names {strangers[0]!r}, which is not among the legs: {', '.join(legs)}")
    seats = []
    for leg in legs:
        seat = Seat.parse(leg)
        seats.append(Seat(seat.harness, models.get(leg, seat.model), seat.effort))
    return invoke_board(Board("panel", seats), text, mode=mode, spawn=spawn, max_concurrency=max_concurrency, sink=sink)


def _validate(board: Board, mode: str, max_concurrency: int, write: bool) -> None:
    validate_board(board)
    if mode not in DEFAULT_INSTRUCTIONS:
        raise BoardError(f"unknown mode {mode!r}; choose from {', '.join(DEFAULT_INSTRUCTIONS)}")
    if max_concurrency < 1:
        raise BoardError("max_concurrency must be 1 or more")
    for seat in board.seats:
        if write and not can_write(seat):
            raise BoardError(f"seat {seat.name!r} or its fallback cannot edit files; use codex, claude or command")


def _harmless(sink: Callable[[Event], object] | None) -> Callable[[Event], None]:
    """The sink gets one event at a time, and its errors affect no leg."""
    lock = threading.Lock()

    def emit(event: Event) -> None:
        if sink:
            with lock, suppress(Exception):
                sink(event)

    return emit


def _run_leg(job: Job, seat: Seat, on_leg: Callable[[LegResult], object] | None) -> LegResult:
    if not job.cancel.is_set():
        job.emit(Event("seat_started", seat.name))
    leg = LegRunner(job, seat).run()
    try:
        if on_leg:
            on_leg(leg)
    finally:
        job.emit(Event("seat_finished", seat.name, leg.detail, leg))
    return leg


def in_parallel(tasks: Sequence[Callable[[], T]], width: int, stop: Stop) -> tuple[T, ...]:
    """Run tasks in threads, `width` at a time. An interrupt sets `stop`, and waits for them to end."""
    all_known = threading.Event()  # nothing launches before we hold every future that an interrupt must wait for

    def when_known(task: Callable[[], T]) -> T:
        all_known.wait()
        return task()

    futures: list[Future[T]] = []
    pool = ThreadPoolExecutor(width, thread_name_prefix="leg")
    try:
        futures.extend(pool.submit(when_known, task) for task in tasks)
        all_known.set()
        while wait(futures, 0.2).not_done:  # a signal that lands on another thread does not end an endless wait
            pass
    except BaseException:
        stop.set()
        all_known.set()
        _wind_down(futures)
        raise
    finally:
        pool.shutdown(wait=False)
    return tuple(future.result() for future in futures)


def _wind_down(futures: Sequence[Future[T]]) -> None:
    """Wait for the legs to stop, whatever further interrupts an impatient user sends."""
    deadline = time.monotonic() + _WIND_DOWN
    while time.monotonic() < deadline and not all(future.done() for future in futures):
        with suppress(BaseException):
            wait(futures, 0.2)
