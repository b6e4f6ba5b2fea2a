"""What one command brings to its runs, and what each change then gets by its paths: seats, checks, generated files."""

import os
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from msgspec import Struct, structs

from panelkit.config.boards import ResolvedBoard, routed_boards, seat_boards
from panelkit.config.load import Config
from panelkit.config.rules import PathRules, Route, top_route
from panelkit.findings.migration import open_record
from panelkit.git.generated import GeneratedFiles
from panelkit.git.scratch import Scratch
from panelkit.model.change import Kind
from panelkit.model.review import Criterion
from panelkit.model.versioned import Pause
from panelkit.report.progress import Progress
from panelkit.secrets.scanner import Scanner
from panelkit.spawn.seats import Seat
from panelkit.store.activity import active_pauses
from panelkit.store.files import digest
from panelkit.store.record import Record

JOBS = 8  # calls at once
OPERATIONAL = ("timeout", "optional", "fallback", "reads_files")  # keys of a seat that cannot change its answer


class Options(Struct, frozen=True):
    accept: Sequence[str] = ()
    notes: Path | None = None
    jobs: int = JOBS
    fresh: bool = False
    background: bool = False
    manual: bool = False
    holds_git: bool = False  # the decision is that of the user's own push, merge or commit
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
    generated: frozenset[bytes] = frozenset()  # once it is the context of one change: its generated files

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
        command = [os.fsencode(word.removeprefix(f"{self.repo.cwd}/")) for word in seat.command]
        settings = {}
        for name, value in (vars(seat) | {"command": command}).items():
            is_set = value or value is False
            if is_set and name not in OPERATIONAL:
                settings[name] = value
        return digest(settings)


class Router:
    """Rules and marks come from the policy commit, so a change cannot route or mark its own files."""

    def __init__(self, context: ReviewContext, git: Scratch, kind: Kind = "push") -> None:
        self._context = context
        is_code = kind != "document"
        self.rules = PathRules(context.settings, git)
        self.generated = GeneratedFiles(git, context.config.policy.commit if is_code else None)
        self.follows_rules = is_code and context.choice.follows_rules and bool(context.settings.rules)
        self.pauses = active_pauses(context.store) if context.choice.takes_pauses else []

    @cached_property
    def _boards(self) -> dict[Route, ResolvedBoard]:
        context = self._context
        return routed_boards(context.config) if self.follows_rules else {top_route(context.settings): context.choice}

    def context_for(
        self, paths: Sequence[bytes], *, pauses: Sequence[Pause] | None = None, recalled: Collection[str] = ()
    ) -> ReviewContext:
        """The command's context, for a change of these files. `pauses` replace those that are in force now."""
        configured = list(self._boards.values())
        wanted = [self._boards[route] for route in self.rules.routes(paths)] if self.follows_rules else configured
        by_seat = {pause.seat: pause for pause in (self.pauses if pauses is None else pauses)}
        choice = seat_boards(wanted, configured, by_seat, recalled)
        choice = structs.replace(
            choice, follows_rules=self.follows_rules, takes_pauses=self._context.choice.takes_pauses
        )
        context = replace(self._context, choice=choice, generated=self.generated.among(paths))
        context.scanner, context.record = self._context.scanner, self._context.record
        return context
