"""What the seats are doing, on stderr while a board is being asked."""

import os
import sys
import threading
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Self, TextIO

from msgspec import Struct

from panelkit.report.escape import plain
from panelkit.report.phrases import duration, tone
from panelkit.report.screen import Screen, column_widths, is_smart_terminal, padded
from panelkit.spawn.causes import in_words

if TYPE_CHECKING:
    from rich.live import Live

    from panelkit.spawn import Event

HEARTBEAT_SECONDS = 30.0
HINT_SECONDS = 3.0
FRAMES_A_SECOND = 5
_STATES = {"seat_started": "reading", "seat_retry": "asked again", "seat_fallback": "falling back"}


class SeatState(Struct):
    """One seat of the board that is being asked."""

    name: str
    state: str = "waiting"
    began: float | None = None
    ended: float | None = None

    @property
    def elapsed(self) -> str:
        if self.began is None:
            return ""
        return duration((self.ended or time.monotonic()) - self.began)

    def advance(self, event: "Event") -> None:
        if (leg := event.leg) and event.kind == "seat_finished":
            self.state = (leg.verdict or "OK") if leg.usable else in_words(leg.status, leg.cause)
            self.ended = time.monotonic()
        elif event.kind in _STATES:
            self.state = _STATES[event.kind]
            if event.detail and event.kind != "seat_started":
                self.state += f" ({event.detail})"
            self.began = self.began or time.monotonic()


def _live_lines(terminal: TextIO, seats: dict[str, SeatState]) -> "Live":
    """A line per seat that updates in place, and is gone when the board has finished."""
    from rich.console import Console  # slow to import, and a push that has passed does without it
    from rich.live import Live
    from rich.text import Text

    screen = Screen(terminal)
    console = Console(file=terminal, width=screen.width, color_system="standard")
    frames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if console.encoding.startswith("utf") else "|/-\\"

    def draw() -> Text:
        shown, lines = list(seats.values()), []
        widths = column_widths([seat.name] for seat in shown)
        for seat in shown:
            spinner, style = " ", ""
            if seat.ended:
                style = tone(seat.state)
            elif seat.began:
                spinner = frames[int(time.monotonic() * FRAMES_A_SECOND) % len(frames)]
            name, state = padded([seat.name], widths, gap=3), (f"{seat.state:11} ", style)
            lines.append(screen.painted((f"{spinner} ", "code"), *name, state, (seat.elapsed, "quiet")))
        return Text.from_ansi("\n".join(lines), no_wrap=True, overflow="ellipsis")

    return Live(
        console=console,
        get_renderable=draw,
        refresh_per_second=FRAMES_A_SECOND,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )


class Progress:
    """A live line per seat on a terminal; elsewhere plain lines, and a heartbeat while seats are at work.

    A stream that has gone away ends the progress, never the review.
    """

    def __init__(self, *, quiet: bool = False, hint: str = "") -> None:
        """The `hint` is said once, to somebody who has been kept waiting."""
        self._hint = hint
        self._quiet = quiet
        self._lock = threading.RLock()
        self._board = ExitStack()  # whatever must end with the board
        self._seats: dict[str, SeatState] = {}
        self._announced: set[str] = set()
        self._live: Live | None = None
        self._board_is_running = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._end_board()

    def say(self, text: str) -> None:
        """Print a line that stays."""
        if self._quiet:
            return
        with self._lock, suppress(OSError):
            if self._live and not _inside_pre_commit():
                self._live.console.out(plain(f"panel: {text}"), highlight=False)
            else:
                Screen(sys.stderr).line(f"panel: {text}")

    def event(self, event: "Event") -> None:
        """Take in an event of the spawn core, from any thread."""
        if self._quiet:
            return
        with self._lock:
            if event.kind == "board_started":
                self._begin_board()
            elif event.kind == "board_finished":
                self._end_board()
            elif event.seat and self._board_is_running:  # a cancelled leg may still report when its board is over
                seat = self._seats.setdefault(event.seat, SeatState(event.seat))
                seat.advance(event)
                if not self._live:
                    self._narrate(seat, event)

    def _begin_board(self) -> None:
        self._end_board()
        terminal = self._terminal()
        self._seats, self._announced, self._board_is_running = {}, set(), True
        if self._hint:
            timer, self._hint = threading.Timer(HINT_SECONDS, self.say, [self._hint]), ""
            self._board.callback(timer.cancel)
            timer.start()
        if terminal:
            self._live = self._board.enter_context(_live_lines(terminal, self._seats))
            self._live.console.show_cursor()  # or a killed process would leave it hidden
        else:
            over = threading.Event()
            self._board.callback(over.set)
            threading.Thread(target=self._beat, args=(over,), daemon=True).start()

    def _end_board(self) -> None:
        self._live, self._board_is_running = None, False
        with suppress(OSError):
            self._board.close()

    def _terminal(self) -> TextIO | None:
        if not _inside_pre_commit():
            return sys.stderr if is_smart_terminal(sys.stderr) else None
        with suppress(OSError):
            terminal = self._board.enter_context(open("/dev/tty", "w", errors="replace"))  # noqa: SIM115
            if is_smart_terminal(terminal):
                if not self._seats:  # before the first board, the cursor is at the end of the framework's own line
                    terminal.write("\n")
                return terminal
        return None

    def _narrate(self, seat: SeatState, event: "Event") -> None:
        if event.kind == "seat_started" and seat.name not in self._announced:
            self.say(f"asking {', '.join(name for name in self._seats if name not in self._announced)}")
            self._announced.update(self._seats)
        elif event.kind in ("seat_retry", "seat_fallback"):
            self.say(f"{seat.name} {seat.state}")

    def _beat(self, over: threading.Event) -> None:
        while not over.wait(HEARTBEAT_SECONDS):
            with self._lock:
                if not over.is_set():
                    self.say("; ".join(f"{s.name} {s.state} {s.elapsed}".rstrip() for s in self._seats.values()))


def _inside_pre_commit() -> bool:
    """The framework holds our output back until we end, even though it hands us a terminal of its own for colour."""
    return os.environ.get("PRE_COMMIT") == "1"
