"""A line per seat that updates in place, and is gone when the board has finished."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Self, TextIO

from rich.live import Live
from rich.text import Text

from panelkit.report import phrases
from panelkit.report.screen import console_on, styled, width_of

if TYPE_CHECKING:
    from panelkit.report.progress import SeatState

_FRAMES_A_SECOND = 5


class LiveSeats:
    def __init__(self, terminal: TextIO, seats: dict[str, SeatState]) -> None:
        self._seats = seats
        self._console = console_on(terminal)
        self._frames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if self._console.encoding.startswith("utf") else "|/-\\"
        self._live = Live(
            console=self._console,
            get_renderable=self._lines,
            refresh_per_second=_FRAMES_A_SECOND,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def __enter__(self) -> Self:
        self._live.start()
        self._console.show_cursor()  # or a killed process would leave it hidden
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()

    def say(self, text: str) -> None:
        self._console.print(styled(text), soft_wrap=True)

    def _lines(self) -> Text:
        seats = list(self._seats.values())
        width = max((width_of(seat.name) for seat in seats), default=0)
        frame = self._frames[int(time.monotonic() * _FRAMES_A_SECOND) % len(self._frames)]
        lines = [
            styled(
                (f"{frame if seat.began and not seat.ended else ' '} ", "code"),
                seat.name + " " * (width - width_of(seat.name) + 3),
                (f"{seat.state:11} ", phrases.tone(seat.state) if seat.ended else ""),
                (seat.elapsed, "quiet"),
            )
            for seat in seats
        ]
        return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)
