"""What one command brings to each of its runs."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

from panelkit.config.boards import ResolvedBoard
from panelkit.config.load import Config
from panelkit.findings.migration import open_record
from panelkit.model.review import Criterion
from panelkit.report.progress import Progress
from panelkit.secrets.scanner import Scanner
from panelkit.spawn.seats import Seat
from panelkit.store.files import digest
from panelkit.store.record import Record

OPERATIONAL = ("timeout", "optional", "fallback", "reads_files")  # keys of a seat that cannot change its answer


@dataclass(frozen=True, eq=False, repr=False)
class Options:
    accept: Sequence[str] = ()
    notes: Path | None = None
    jobs: int = 8
    fresh: bool = False
    background: bool = False
    manual: bool = False
    holds_git: bool = False  # the user's own push, merge or commit waits for the decision
    is_trial: bool = False  # nobody's own work waits on it, so it has no rounds
    is_alone: bool = False  # a measurement, which must not know what any other run has found
    criteria: tuple[Criterion, ...] | None = None  # in place of those in the notes, to repeat an earlier run
    reproduce: Sequence[str] = ()  # the keys of findings whose scripts are to be run, even where `repro` is off
    has_receipts: bool = False  # they cover the change, so no seat need read it. Findings still count
    pull_request_body: str = ""  # more notes
    notices: Sequence[str] = ()  # lines for the report


@dataclass(eq=False, repr=False)
class ReviewContext:
    config: Config
    choice: ResolvedBoard
    progress: Progress
    options: Options = field(default_factory=Options)
    stop: threading.Event = field(default_factory=threading.Event)  # set from another thread, it acts as Ctrl-C
    generated: frozenset[bytes] = frozenset()  # once it is the context of one change (routing.py): its generated files

    def __post_init__(self) -> None:
        self.repo = self.config.repo
        self.store = self.config.store
        self.settings = self.config.settings
        self.seats = self.choice.board.seats
        self.seats_with_paused = [*self.seats, *(seat for seat, _ in self.choice.paused)]

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.repo, self.store, self.progress.say)

    @cached_property
    def record(self) -> Record:
        return open_record(self.repo, self.store)

    def stop_if_asked(self) -> None:
        if self.stop.is_set():
            raise KeyboardInterrupt

    def seat_key(self, seat: Seat) -> str:
        """A seat's identity, which is the same in every worktree."""
        keys = {key.name: getattr(seat, key.name) for key in fields(seat) if key.name not in OPERATIONAL}
        command = [os.fsencode(word.removeprefix(f"{self.repo.cwd}/")) for word in seat.command]
        return digest({key: value for key, value in (keys | {"command": command}).items() if value or value is False})
