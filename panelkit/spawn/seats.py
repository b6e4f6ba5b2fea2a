"""Seats and boards, what follows from their keys, and the checks that come before any launch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from .traits import HARNESSES
from .vendors import UNKNOWN, model_vendor

EFFORTS = ("low", "medium", "high", "max")
AUTHS = ("subscription", "api_key")
_RIVALS = {traits.vendor for traits in HARNESSES.values() if traits.exclusive}
_EXAMPLES = {"command": '["./tools/review"]', "url": '"http://127.0.0.1:8080/v1"', "model": '"PROVIDER/MODEL"'}


class BoardError(ValueError):
    """A board that cannot work. The message names the cause and the remedy."""


@dataclass(frozen=True)
class Seat:
    """A harness with its model, effort and lens."""

    harness: str
    model: str | None = None
    effort: str = "high"
    lens: str | None = None
    name: str = ""
    vendor: str | None = None
    auth: str = "subscription"
    url: str | None = None
    key_env: str | None = None
    command: Sequence[str] = ()
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    pass_env: Sequence[str] = ()
    timeout: float | None = None
    optional: bool = False
    proof: bool | None = None
    reads_files: bool | None = None
    fallback: Seat | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name or self.harness)
        for key in ("command", "args", "pass_env"):
            if isinstance(words := getattr(self, key), str):
                raise BoardError(f"seat {self.name!r}: {key} is a list of words, not one string")
            object.__setattr__(self, key, tuple(words))

    @classmethod
    def parse(cls, spec: str) -> Seat:
        """Read `harness[:model][@effort]`. A model may hold colons, and an `@` before a version number."""
        rest, at, effort = spec.strip().rpartition("@")
        if not at or effort[:1].isdigit():
            rest, effort = spec.strip(), "high"
        harness, _, model = rest.partition(":")
        return cls(harness.lower(), model or None, effort.lower())

    @property
    def spec(self) -> str:
        """What `parse` reads."""
        model = f":{self.model}" if self.model else ""
        return self.harness + model + ("" if self.effort == "high" else f"@{self.effort}")


@dataclass(frozen=True)
class Board:
    """A named list of seats. Seats that share a name are numbered: `codex`, `codex-2`."""

    name: str
    seats: Sequence[Seat]

    def __post_init__(self) -> None:
        object.__setattr__(self, "seats", tuple(_numbered(tuple(self.seats))))


def _numbered(seats: Sequence[Seat]) -> Iterable[Seat]:
    """Letter case does not count, as names become folders. No seat loses its name to another's number."""
    taken = {seat.name.casefold() for seat in seats}
    seen = set()
    for seat in seats:
        if seat.name.casefold() in seen:
            names = (f"{seat.name}-{number}" for number in range(2, len(seats) + 2))
            seat = replace(seat, name=next(name for name in names if name.casefold() not in taken))
        taken.add(seat.name.casefold())
        seen.add(seat.name.casefold())
        yield seat


def vendor_of(seat: Seat) -> str:
    """From `vendor`, else the model, else the harness. All unknown vendors count as one."""
    named = (seat.vendor or "").strip().casefold()
    return named or model_vendor(seat.model) or HARNESSES[seat.harness].vendor or UNKNOWN


def needs_proof(seat: Seat) -> bool:
    """Whether its approval must show that it read the bundle."""
    return seat.harness != "command" if seat.proof is None else seat.proof


def can_read_files(seat: Seat) -> bool:
    """Whether it, and its fallback, can open the files in the working folder."""
    reads = seat.reads_files
    if reads is None:
        reads = needs_proof(seat) if seat.harness == "command" else HARNESSES[seat.harness].program is not None
    return reads and (seat.fallback is None or can_read_files(seat.fallback))


def is_confined(seat: Seat) -> bool:
    """Whether its harness can be held to reading, so that it may share a working folder."""
    return HARNESSES[seat.harness].confined


def can_write(seat: Seat) -> bool:
    """Whether it, and its fallback, can be asked to edit the tree."""
    return HARNESSES[seat.harness].writes and (seat.fallback is None or can_write(seat.fallback))


def validate_board(board: Board) -> None:
    """Raise BoardError for the first thing that cannot work."""
    if not board.seats:
        raise BoardError(f"board {board.name!r} has no seats: add one, or install codex, claude, agy or gemini")
    for seat in board.seats:
        _validate(seat, f"seat {seat.name!r}")


def _validate(seat: Seat, label: str) -> None:
    for problem in _problems(seat):
        raise BoardError(f"{label}: {problem}")
    if seat.fallback:
        _validate(seat.fallback, f"the fallback of {label}")


def _problems(seat: Seat) -> Iterable[str]:
    for key, known in (("harness", tuple(HARNESSES)), ("effort", EFFORTS), ("auth", AUTHS)):
        if (value := getattr(seat, key)) not in known:
            yield f"unknown {key} {value!r}; {_choices(value, known)}"
    traits = HARNESSES[seat.harness]
    if not _is_folder_name(seat.name):
        yield "a name has at most 60 letters, digits, spaces and any of . _ -, and starts with a letter or digit"
    for key in traits.needs:
        if not getattr(seat, key):
            yield f"the {seat.harness} harness needs `{key}`; set it, as in {key} = {_EXAMPLES[key]}"
    if seat.url and not seat.url.lower().startswith(("http://", "https://")):
        yield "its url must start with http:// or https://"
    if seat.timeout is not None and not 0 < seat.timeout < float("inf"):
        yield "its timeout must be a number of seconds above 0"
    if seat.model and seat.model.startswith("-"):
        yield f"{seat.model!r} is an option, not a model; put options into `args`"
    maker = model_vendor(seat.model)
    if traits.exclusive and maker in _RIVALS and maker != traits.vendor:
        home = next(name for name, other in HARNESSES.items() if other.exclusive and other.vendor == maker)
        yield f"{seat.harness} cannot run {seat.model!r}, a model of {maker}; use {home}:{seat.model}"
    if any(name.startswith("GIT_") for name in seat.pass_env):
        yield "pass_env cannot hand on GIT_* variables, which lead back to the repository; remove them"


def _is_folder_name(name: str) -> bool:
    return len(name) <= 60 and name[0].isalnum() and all(letter.isalnum() or letter in " ._-" for letter in name)


def _choices(value: str, known: Sequence[str]) -> str:
    from difflib import get_close_matches

    nearest = "".join(f"did you mean {name!r}? " for name in get_close_matches(str(value).lower(), known, n=1))
    return f"{nearest}choose from {', '.join(known)}"
