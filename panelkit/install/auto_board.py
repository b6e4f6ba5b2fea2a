"""Settling what `auto` means in this clone."""

from collections.abc import Callable, Sequence

from panelkit.config.boards import choose_board, pin_auto, pinned
from panelkit.config.load import Config
from panelkit.install.readiness import BoardStatus, SeatStatus, ask_each, board_status, probe_seats
from panelkit.model.words import listed
from panelkit.spawn.boards import BUILTIN_BOARDS, builtin_seat, copilot_specs, installed_harnesses, missing_vendors
from panelkit.spawn.seats import Seat

LIVE_SECONDS = 120


def pin_auto_board(config: Config, announce: Callable[[str], None]) -> BoardStatus:
    """Check the board in force. For a built-in one, first pin the CLIs that work."""
    name = config.settings.board.lower()
    if name in config.settings.boards or name not in BUILTIN_BOARDS:
        pin_auto(config.store, pinned(config.store) or [])
        found, notes = [], []
    else:
        found = _try_all(announce)
        pin_auto(config.store, _working(found))
        notes = _pin_notes(found)
    choice = choose_board(config)
    known = {builtin_seat(_spec(seat)): [seat] for seat in found}
    unknown = probe_seats([seat for seat in choice.board.seats if seat not in known])
    seats = [status for seat in choice.board.seats for status in known.get(seat, ())]
    return board_status(choice, [*seats, *unknown], notes)


def working_specs(announce: Callable[[str], None]) -> list[str]:
    """The seats that `install` would pin here."""
    return _working(_try_all(announce))


def _try_all(announce: Callable[[str], None]) -> list[SeatStatus]:
    found = _try_installed(announce)
    return found + _try_copilot(_working(found), announce)


def _try_installed(announce: Callable[[str], None]) -> list[SeatStatus]:
    """For each vendor, try its CLIs until one works. Returns all that were tried."""
    vendors = installed_harnesses()
    seats = [Seat(harness) for harnesses in vendors for harness in harnesses]
    probed = {status.harness: status for status in probe_seats(seats)}
    tried = []
    for harnesses in vendors:
        for harness in harnesses:
            status = probed[harness]
            _ask_if_unsure(status, announce)
            tried.append(status)
            if not status.problem:
                break
    return tried


def _try_copilot(working: Sequence[str], announce: Callable[[str], None]) -> list[SeatStatus]:
    """Seat copilot for one missing vendor, or for two where it is alone. Returns all that were tried."""
    wanted = 1 if working else 2
    tried = []
    for spec in copilot_specs(working):
        (status,) = probe_seats([builtin_seat(spec)])
        _ask_if_unsure(status, announce)
        tried.append(status)
        if status.login == "no" or len(_working(tried)) == wanted:
            break
    return tried


def _spec(status: SeatStatus) -> str:
    return Seat(status.harness, status.model).spec


def _working(statuses: Sequence[SeatStatus]) -> list[str]:
    return [_spec(status) for status in statuses if not status.problem]


def _ask_if_unsure(status: SeatStatus, announce: Callable[[str], None]) -> None:
    """claude's login is only looked up in its files, and a wrapper script may keep those elsewhere."""
    is_unchecked = status.login == "unknown" and not status.problem
    if is_unchecked or (status.harness == "claude" and status.login == "no"):
        what = "one tiny live review, of a made-up line"
        announce(f"{status.name} cannot tell whether it is logged in, so it gets {what}.")
        ask_each([Seat(status.harness, status.model, effort="low", timeout=LIVE_SECONDS)], [status])


def _pin_notes(found: Sequence[SeatStatus]) -> list[str]:
    ready = _working(found)
    if not ready:
        return []
    alone = ", a single vendor" if len(ready) == 1 else ""
    notes = [f"In this clone `auto` now means {listed(ready)}{alone}. Run `git panel install` again to seat more."]
    notes += [f"{seat.name} is left out: {seat.problem}; {seat.remedy}" for seat in found if seat.problem]
    if missing := missing_vendors(_spec(seat) for seat in found):
        notes.append(f"No CLI of {listed(missing)} was found.")
    return notes
