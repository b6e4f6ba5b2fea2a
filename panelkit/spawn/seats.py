"""Seats and boards, their harnesses and vendors, the checks that come before any launch, and the built-in boards."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple


class Traits(NamedTuple):
    """One line of the table."""

    home: str  # "module.Class" under harnesses/
    vendor: str | None = None  # whose model answers when the seat names none
    program: str | None = None  # the CLI that it drives
    needs: tuple[str, ...] = ()  # seat keys that it cannot do without
    exclusive: bool = False  # it cannot run a rival's models
    confined: bool = False  # it can be held to reading
    writes: bool = False  # it has an edit mode, for `write=True`


HARNESSES = {
    "codex": Traits("codex.Codex", "openai", "codex", exclusive=True, confined=True, writes=True),
    "claude": Traits("claude.Claude", "anthropic", "claude", exclusive=True, confined=True, writes=True),
    "claude-tui": Traits("claude.ClaudeTui", "anthropic", "claude", exclusive=True, confined=True),
    "agy": Traits("agy.Agy", "google", "agy"),
    "gemini": Traits("gemini.Gemini", "google", "gemini", exclusive=True, confined=True),
    "copilot": Traits("copilot.Copilot", program="copilot", confined=True),
    "opencode": Traits("opencode.Opencode", program="opencode", needs=("model",), confined=True),
    "openai": Traits("openai.ChatCompletions", needs=("url", "model"), confined=True),
    "omnigent": Traits("omnigent.Omnigent", needs=("url", "model")),
    "command": Traits("cli.Command", needs=("command",), writes=True),
}


UNKNOWN = "unknown"
SEAT_MARKER = "PANEL_SEAT"  # tells the hooks of a coding agent that it is at work as a seat
ROUTED_ONLY = "PANEL_ROUTED_ONLY"  # a variable that names the harnesses which must not go straight to their vendor

# A maker is told from the family name. Models retire within months, so there is no list of them.
_FAMILIES = {
    "openai": ("gpt", "chatgpt", "codex", "o"),
    "anthropic": ("claude", "opus", "sonnet", "haiku"),
    "google": ("gemini", "gemma", "antigravity"),
    "alibaba": ("qwen", "qwq"),
    "meta": ("llama", "codellama"),
    "mistral": ("mistral", "mixtral", "codestral", "devstral", "magistral", "ministral", "pixtral"),
    "deepseek": ("deepseek",),
    "xai": ("grok",),
    "moonshot": ("kimi",),
    "zhipu": ("glm",),
    "amazon": ("nova",),
    "minimax": ("minimax",),
}
_MAKERS = {family: vendor for vendor, families in _FAMILIES.items() for family in families}
_WORD = re.compile(r"\bo(?=\d)|[a-z]{2,}")

# The variables that hold each vendor's API key, in order of preference.
API_KEYS = {
    "openai": ("CODEX_API_KEY", "OPENAI_API_KEY"),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    "mistral": ("MISTRAL_API_KEY",),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "xai": ("XAI_API_KEY",),
}

EFFORTS = ("low", "medium", "high", "max")
AUTHS = ("subscription", "api_key")
_RIVALS = {traits.vendor: traits.program for traits in HARNESSES.values() if traits.exclusive}
_CHOOSERS = ("auto", "default", "best", "opusplan")  # aliases that leave the choice of model to the CLI
_EXAMPLES = {"command": '["./tools/review"]', "url": '"http://127.0.0.1:8080/v1"', "model": '"PROVIDER/MODEL"'}

# One seat per vendor: the first of its harnesses that is on PATH.
_CANDIDATES = {"openai": ("codex",), "anthropic": ("claude",), "google": ("agy", "gemini")}
# Copilot serves these vendors' models too, and so can be seated for one that has no CLI of its own.
_COPILOT_SPECS = {"openai": "copilot:gpt", "anthropic": "copilot:claude", "google": "copilot:gemini"}

_ADVERSARIAL = "Adversarial: assume that there is a defect, and look for the input or order of events that shows it."
_IDEAS = (
    "Challenge the premise, and say what would make the obvious answer fail.",
    "Offer the options that nobody has named, the bold ones too.",
    "Find the simplest thing that would work, and say what it gives up.",
)
_EDITING = (
    "Accuracy: is every statement true of the code, and is anything missing?",
    "Structure: can a newcomer find what they need, in the order in which they need it?",
    "Wording: what is unclear, repeated or longer than it must be?",
)

BUILTIN_BOARDS = ("auto", "code-review", "solo", "general", "brainstorm", "doc-edit")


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
        spec = self.harness
        if self.model:
            spec += f":{self.model}"
        if self.effort != "high":
            spec += f"@{self.effort}"
        return spec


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
            number = 2
            while f"{seat.name}-{number}".casefold() in taken:
                number += 1
            seat = replace(seat, name=f"{seat.name}-{number}")
        taken.add(seat.name.casefold())
        seen.add(seat.name.casefold())
        yield seat


def model_vendor(model: str | None) -> str | None:
    """The maker of a model, also under a cloud's or a gateway's id, such as `us.anthropic.claude-opus-5-v1:0`.

    The model's own name outranks the provider that serves it.
    """
    for part in reversed((model or "").lower().split("/")):
        for word in _WORD.findall(part):
            if word in _MAKERS:
                return _MAKERS[word]
        for name in re.split(r"[.:]|--", part):
            if name in _FAMILIES:
                return name
    return None


def is_other_model(asked: str | None, answered: str | None) -> bool:
    """Whether another model answered than the one asked for. An alias matches its whole family."""
    if not asked or not answered:
        return False
    asked, answered = _bare_name(asked), _bare_name(answered)
    if asked.isalpha():
        return asked not in _CHOOSERS and asked not in answered
    return not f"-{answered}".endswith(f"-{asked}")


def _bare_name(model: str) -> str:
    """The name less its region and provider, its release date, its revision and its context size."""
    name = re.sub(r"^(?:[a-z-]+\.)+(?=[a-z])", "", model.lower().rpartition("/")[2]).replace(".", "-")
    return re.sub(r"(?:[-@:](?:latest|\d{4}-?\d\d-?\d\d)|-v\d+:\d+|\[\w+\]|-gguf)+$", "", name)


def answering_vendor(seat: Seat, answered: str | None) -> str:
    """The maker of the model that answered. The seat's `vendor` speaks only for a model that tells us nothing new."""
    maker = model_vendor(answered)
    if maker and maker != model_vendor(seat.model):
        return maker
    is_left_to_the_harness = (seat.model or "auto") in _CHOOSERS
    is_a_stranger = answered and not maker and (is_left_to_the_harness or is_other_model(seat.model, answered))
    if is_a_stranger and not seat.vendor:
        return UNKNOWN
    return vendor_of(seat)


def vendor_of(seat: Seat) -> str:
    """From `vendor`, else the model, else the harness. All unknown vendors count as one."""
    named = (seat.vendor or "").strip().casefold()
    return named or model_vendor(seat.model) or HARNESSES[seat.harness].vendor or UNKNOWN


def needs_proof(seat: Seat) -> bool:
    """Whether its approval must show that it read the bundle."""
    if seat.proof is None:
        return seat.harness != "command"
    return seat.proof


def can_read_files(seat: Seat) -> bool:
    """Whether it, and its fallback, can open the files in the working folder."""
    if seat.fallback and not can_read_files(seat.fallback):
        return False
    if seat.reads_files is not None:
        return seat.reads_files
    if seat.harness == "command":
        return needs_proof(seat)
    return HARNESSES[seat.harness].program is not None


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
            from difflib import get_close_matches  # a passed push is spared this import

            nearest = get_close_matches(str(value).lower(), known, n=1)
            guess = f"did you mean {nearest[0]!r}? " if nearest else ""
            yield f"unknown {key} {value!r}; {guess}choose from {', '.join(known)}"
    traits = HARNESSES[seat.harness]
    if not re.fullmatch(r"[^\W_][\w .-]{0,59}", seat.name):  # it becomes a folder's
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
    maker = _MAKERS.get(re.split("[^a-z]", (seat.model or "").lower())[0])  # with a prefix, it may be a gateway's id
    if traits.exclusive and maker in _RIVALS and maker != traits.vendor:
        yield f"{seat.harness} cannot run {seat.model!r}, a model of {maker}; use {_RIVALS[maker]}:{seat.model}"
    if any(name.startswith("GIT_") for name in seat.pass_env):
        yield "pass_env cannot hand on GIT_* variables, which lead back to the repository; remove them"


def available_panel_legs() -> list[str]:
    """One harness for each vendor whose CLI is on PATH."""
    return [harnesses[0] for harnesses in installed_harnesses()]


def installed_harnesses() -> list[list[str]]:
    """For each vendor that has a CLI on PATH, its harnesses, the preferred one first."""
    from shutil import which

    installed = []
    for harnesses in _CANDIDATES.values():
        if found := list(filter(which, harnesses)):
            installed.append(found)
    return installed


def missing_vendors(specs: Iterable[str]) -> list[str]:
    """The vendors that `auto` would seat and that these seats lack."""
    seated = {vendor_of(Seat.parse(spec)) for spec in specs}
    return [vendor for vendor in _CANDIDATES if vendor not in seated]


def copilot_specs(specs: Iterable[str]) -> list[str]:
    """A copilot seat for each vendor that these seats lack, or none where copilot is not on PATH."""
    from shutil import which

    if not which("copilot"):
        return []
    return [_COPILOT_SPECS[vendor] for vendor in missing_vendors(specs)]


def builtin_seat(spec: str) -> Seat:
    """The seat for `codex` or `copilot:gpt`. The latter is named `copilot-gpt`, whoever else is on the board."""
    return replace(Seat.parse(spec), name=spec.replace(":", "-"))


def builtin_board(name: str, specs: Sequence[str] | None = None) -> Board:
    """A built-in board over these seats, by default those found. It has no seats where there are none."""
    if specs is None:
        specs = available_panel_legs()
        if len(specs) < 2:  # nothing has shown that this copilot works, so it is seated only where it is needed
            specs = [*specs, *copilot_specs(specs)][:2]
    found = [builtin_seat(spec) for spec in specs]
    match name:
        case "auto" | "general":
            seats = found
        case "solo":
            seats = found[:1]
        case "code-review":
            by_vendor = {vendor_of(seat): seat for seat in found}
            seats = []
            for vendor, harnesses in _CANDIDATES.items():
                seats.append(replace(by_vendor.get(vendor, Seat(harnesses[0])), effort="max", lens=_ADVERSARIAL))
        case "brainstorm":
            seats = _with_lenses(found, _IDEAS)
        case "doc-edit":
            seats = _with_lenses(found, _EDITING)
        case _:
            raise BoardError(f"no built-in board is called {name!r}; choose from {', '.join(BUILTIN_BOARDS)}")
    return Board(name, seats)


def _with_lenses(seats: Sequence[Seat], lenses: Sequence[str]) -> list[Seat]:
    """Deal the lenses out, so that a small board still looks through all of them."""
    count = len(seats)
    return [replace(seat, lens=" ".join(lenses[i::count]) or None) for i, seat in enumerate(seats)]
