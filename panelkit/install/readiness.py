"""Whether the seats of a board can be asked, by a probe or a tiny real review, and so what `auto` means here."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path

import click
from msgspec import Struct

from panelkit.bundle.instructions import instructions
from panelkit.bundle.rendering import BundleInputs, add_bundle_code, render
from panelkit.bundle.splitting import Piece
from panelkit.config.boards import ResolvedBoard, choose_board, pin_auto, pinned
from panelkit.config.load import Config
from panelkit.gate.ask import invalid_approval_reason
from panelkit.model.change import FileChange
from panelkit.model.review import Notes
from panelkit.model.words import count, listed
from panelkit.report.phrases import duration
from panelkit.spawn import Board, LegResult, invoke_board
from panelkit.spawn.probe import ONLY_EXPORTED, Probe, probe
from panelkit.spawn.seats import (
    BUILTIN_BOARDS,
    HARNESSES,
    Seat,
    builtin_seat,
    copilot_specs,
    installed_harnesses,
    missing_vendors,
    vendor_of,
)

GET_ONE = (
    "install one and log in, then run `git panel install`:\n"
    "npm install -g @openai/codex\n"
    "npm install -g @anthropic-ai/claude-code --allow-scripts=@anthropic-ai/claude-code"
)

LIVE_SECONDS = 120
FILE, LINE = "hello.py", 'print("Hello")\n'
PATCH = f"diff --git a/{FILE} b/{FILE}\n--- /dev/null\n+++ b/{FILE}\n@@ -0,0 +1 @@\n+{LINE}"


@dataclass(kw_only=True)
class SeatStatus(Probe):
    """A seat's readiness. `live` is what it answered to a tiny review, where one was sent."""

    name: str
    harness: str
    vendor: str
    model: str | None
    optional: bool
    fallback_of: str | None
    live: str | None = None
    misbehaved: bool = False  # the live review failed, and not for an outage

    @property
    def spec(self) -> str:
        return Seat(self.harness, self.model).spec


class Problem(Struct, frozen=True):
    """Something that keeps the gate from working."""

    text: str
    remedy: str


class BoardStatus(Struct):
    """The board in force. `problems` are those of the board as a whole."""

    name: str
    min_vendors: int
    seats: list[SeatStatus]
    problems: list[Problem]
    notes: list[str]

    def is_needed(self, seat: SeatStatus) -> bool:
        """Whether a fault of this seat would stop a review. `optional` and `fallback` cover only an outage."""
        covered = any(other.fallback_of == seat.name and not other.problem for other in self.seats)
        return seat.misbehaved or not (seat.optional or seat.fallback_of or covered)


def _with_fallbacks(seats: Sequence[Seat]) -> list[tuple[Seat, str | None]]:
    """Each seat and each fallback as a seat that stands alone, with the name of the seat whose fallback it is."""
    found: list[tuple[Seat, str | None]] = []
    for seat in seats:
        found.append((replace(seat, fallback=None), None))
        if seat.fallback:
            found.append((replace(seat.fallback, name=f"{seat.name[:50]} fallback"), seat.name))
    return found


def probe_seats(seats: Sequence[Seat]) -> list[SeatStatus]:
    """All at once, and without spending a token."""
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda pair: _probe(*pair), _with_fallbacks(seats)))


def _probe(seat: Seat, fallback_of: str | None = None) -> SeatStatus:
    return SeatStatus(
        name=seat.name,
        harness=seat.harness,
        vendor=vendor_of(seat),
        model=seat.model,
        optional=seat.optional,
        fallback_of=fallback_of,
        **asdict(probe(seat)),
    )


def board_status(choice: ResolvedBoard, seats: list[SeatStatus], notes: Sequence[str] = ()) -> BoardStatus:
    status = BoardStatus(choice.board.name, choice.min_vendors, seats, problems=[], notes=[*choice.notices, *notes])
    ready: dict[str, str] = {}  # for each seat, the vendor that would answer
    lacks_a_needed_seat = False
    for seat in seats:
        if seat.problem:
            lacks_a_needed_seat |= status.is_needed(seat)
            continue
        ready.setdefault(seat.fallback_of or seat.name, seat.vendor)
        if seat.cannot_read:
            status.problems.append(Problem(f"{seat.name}: {seat.cannot_read}", seat.remedy or ""))
        if seat.note:
            status.notes.append(f"{seat.name}: {seat.note}.")
    vendors = len(set(ready.values()))
    if not seats:
        status.problems.append(Problem("no reviewer was found, so no review can pass", GET_ONE))
    elif vendors < choice.min_vendors and not lacks_a_needed_seat:
        remedy = "seat another vendor or lower `min_vendors`; on `auto`, `git panel install` settles for those you have"
        status.problems.append(Problem(f"{count(vendors, 'vendor')} ready, of {choice.min_vendors} needed", remedy))
    return status


def ask_each(seats: Sequence[Seat], statuses: Sequence[SeatStatus]) -> None:
    """Add each seat's answer to its status. Either verdict shows that it works."""
    added = FileChange(path=FILE, reviewed=True, status="added", added=1, removed=0)
    bundle = add_bundle_code(render(BundleInputs(Notes(), [], [], [], [added]), [Piece(FILE, PATCH)]))
    with tempfile.TemporaryDirectory(prefix="panel-live-", ignore_cleanup_errors=True) as scratch:
        result = invoke_board(
            Board("live", [seat for seat, _ in _with_fallbacks(seats)]),
            bundle,
            instructions=instructions("range"),
            workspace=lambda seat: _workspace(Path(scratch, seat.name)),
            check=lambda seat, text: invalid_approval_reason(seat, text, [bundle], (), ()),
        )
    for status, leg in zip(statuses, result.legs, strict=True):
        _note_answer(status, leg)


def _note_answer(status: SeatStatus, leg: LegResult) -> None:
    by = f" by {leg.answered_model}" if leg.answered_model else ""
    status.vendor = leg.vendor
    status.live = f"{leg.verdict or leg.status}{by} in {duration(leg.seconds)}"
    if leg.cause == "logged_out":
        status.login = "no"
    if not leg.usable:
        status.problem, status.remedy, status.misbehaved = leg.detail, leg.remedy, not leg.outage
        if said := leg.text.strip():
            status.problem = f"{leg.detail}; its reply ends: {said[-120:]!r}"
    elif HARNESSES[status.harness].program:
        if status.login == "no":
            status.problem = status.remedy = None
        status.login = "yes"


def _workspace(folder: Path) -> Path:
    (folder / "tree").mkdir(parents=True, exist_ok=True)
    (folder / "tree" / FILE).write_text(LINE)
    return folder


def pin_auto_board(config: Config) -> BoardStatus:
    """Check the board in force. For a built-in one, first pin the CLIs that work."""
    name, found, pin = config.settings.board.lower(), [], pinned(config.store) or []
    if name in BUILTIN_BOARDS and name not in config.settings.boards:
        found = try_all()
        pin = working(found)
    pin_auto(config.store, pin)
    choice = choose_board(config)
    known = {builtin_seat(status.spec): status for status in found}
    seats = [known[seat] for seat in choice.board.seats if seat in known]
    seats += probe_seats([seat for seat in choice.board.seats if seat not in known])
    routed = [status.harness for status in seats if status.note == ONLY_EXPORTED]
    pin_auto(config.store, pin, routed)
    return board_status(choice, seats, _pin_notes(found))


def try_all() -> list[SeatStatus]:
    """For each vendor, try its CLIs until one works. Then copilot, for one missing vendor or, alone, for two."""
    vendors = installed_harnesses()
    probed = {status.harness: status for status in probe_seats(list(map(Seat, chain(*vendors))))}
    tried = []
    for harnesses in vendors:
        for harness in harnesses:
            tried.append(probed[harness])
            _ask_if_unsure(probed[harness])
            if not probed[harness].problem:
                break
    own = working(tried)
    for spec in copilot_specs(own):
        status = _probe(builtin_seat(spec))
        tried.append(status)
        _ask_if_unsure(status)
        if status.login == "no" or len(working(tried)) == max(2, len(own) + 1):
            break
    return tried


def working(statuses: Sequence[SeatStatus]) -> list[str]:
    return [status.spec for status in statuses if not status.problem]


def _ask_if_unsure(status: SeatStatus) -> None:
    """claude's login is only looked up in its files, and a wrapper script may keep those elsewhere."""
    is_unchecked = status.login == "unknown" and not status.problem
    if is_unchecked or (status.harness == "claude" and status.login == "no"):
        what = "one tiny live review, of a made-up line"
        click.echo(f"{status.name} cannot tell whether it is logged in, so it gets {what}.")
        ask_each([Seat(status.harness, status.model, effort="low", timeout=LIVE_SECONDS)], [status])


def _pin_notes(found: Sequence[SeatStatus]) -> list[str]:
    ready = working(found)
    if not ready:
        return []
    alone = ", a single vendor" if len(ready) == 1 else ""
    notes = [f"In this clone `auto` now means {listed(ready)}{alone}. Run `git panel install` again to seat more."]
    notes += [f"{seat.name} is left out: {seat.problem}; {seat.remedy}" for seat in found if seat.problem]
    if missing := missing_vendors(seat.spec for seat in found):
        notes.append(f"No CLI of {listed(missing)} was found.")
    return notes
