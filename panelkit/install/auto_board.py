"""Settling what `auto` means in this clone."""

from collections.abc import Callable, Sequence
from itertools import chain

from panelkit.config.boards import choose_board, pin_auto, pinned
from panelkit.config.load import Config
from panelkit.install.readiness import BoardStatus, SeatStatus, ask_each, board_status, probe_seats
from panelkit.model.words import listed
from panelkit.spawn.boards import BUILTIN_BOARDS, builtin_seat, copilot_specs, installed_harnesses, missing_vendors
from panelkit.spawn.probe import ONLY_EXPORTED
from panelkit.spawn.seats import Seat

LIVE_SECONDS = 120


def pin_auto_board(config: Config, announce: Callable[[str], None]) -> BoardStatus:
    """Check the board in force. For a built-in one, first pin the CLIs that work."""
    name = config.settings.board.lower()
    if name in config.settings.boards or name not in BUILTIN_BOARDS:
        pin_auto(config.store, pinned(config.store) or [])
        found = []
    else:
        found = _try_all(announce)
        pin_auto(config.store, _working(found))
    choice = choose_board(config)
    known = {builtin_seat(_spec(status)): status for status in found}
    seats = [known[seat] for seat in choice.board.seats if seat in known]
    seats += probe_seats([seat for seat in choice.board.seats if seat not in known])
    routed = [status.harness for status in seats if status.note == ONLY_EXPORTED]
    pin_auto(config.store, pinned(config.store) or [], routed)
    return board_status(choice, seats, _pin_notes(found))


def working_specs(announce: Callable[[str], None]) -> list[str]:
    """The seats that `install` would pin here."""
    return _working(_try_all(announce))


def _try_all(announce: Callable[[str], None]) -> list[SeatStatus]:
    """For each vendor, try its CLIs until one works. Then copilot, for one missing vendor or, alone, for two."""
    vendors = installed_harnesses()
    probed = {status.harness: status for status in probe_seats(list(map(Seat, chain(*vendors))))}
    tried = []
    for harnesses in vendors:
        for harness in harnesses:
            tried.append(probed[harness])
            _ask_if_unsure(probed[harness], announce)
            if not probed[harness].problem:
                break
    own = _working(tried)
    for spec in copilot_specs(own):
        (status,) = probe_seats([builtin_seat(spec)])
        tried.append(status)
        _ask_if_unsure(status, announce)
        if status.login == "no" or len(_working(tried)) == max(2, len(own) + 1):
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
