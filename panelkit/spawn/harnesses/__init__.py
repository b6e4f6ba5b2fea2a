"""The ways to reach a model, one file for each vendor. `seats.py` has the table of them.

This file has what every harness is given and what it gives back, its environment, and the care of its login.
"""

import fcntl
import json
import os
import re
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

from ..causes import CAUSES, USUAL_CAUSE, Cause, classify
from ..process import TICK, Cancel
from ..seats import API_KEYS, HARNESSES, SEAT_MARKER, Seat, vendor_of

T = TypeVar("T")

STALL_SECONDS = 300
PROBE_SECONDS = 15
UNWATCHED_SECONDS = 5  # how long after its start a program is taken to be refreshing a login that we cannot see

Login = Literal["yes", "no", "unknown"]

Spawn = Callable[[str, str], tuple[str, str]]

# What a reviewer may know of our environment.
NETWORK = (
    r"(?i:(?:https?|all|no)_proxy)|SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL)_CA_BUNDLE"
    r"|NODE_(?:EXTRA_CA_CERTS|USE_SYSTEM_CA|USE_ENV_PROXY)"
)
_SECRET = r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL"
_ALLOWED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LANGUAGE|LC_[A-Z]+|__CF_USER_TEXT_ENCODING"
    r"|XDG_(?:CONFIG|DATA|CACHE|STATE)_HOME|XDG_RUNTIME_DIR|DBUS_SESSION_BUS_ADDRESS"  # logins live in keyrings
    rf"|(?:ASDF|MISE|NODENV|VOLTA)_(?!\w*(?:{_SECRET}))\w+"  # the shims of version managers
    rf"|{NETWORK}"
)
_SECRET_NAME = re.compile(_SECRET, re.IGNORECASE)
_SECRET_IN_URL = re.compile(rf"://[^/:@\s]*:([^/@\s]+)@|[?&][\w-]*(?:{_SECRET})[\w-]*=([^&#\s]+)", re.IGNORECASE)
_TOKEN_IN_HEADER = re.compile(r"([^\s,:]{16,})[ \t]*(?:,|$)", re.MULTILINE)  # a shorter value may be a team's name
_SHORTEST_SECRET = 8  # masking a value such as "1" would shred the reply


@dataclass(frozen=True)
class Call:
    """One try at one seat."""

    seat: Seat
    prompt: str
    folder: Path  # the working folder, with tree/ in it; other legs may share it
    scratch: Path  # an empty folder for this try alone
    env: Mapping[str, str]  # all that a child may see
    timeout: float
    cancel: Cancel
    write: bool = False

    @property
    def address(self) -> str:
        """The seat's url as it may be shown."""
        return shown_url(self.seat.url).rstrip("/")

    def stop_if_cancelled(self) -> None:
        if self.cancel.is_set():
            raise Failure("cancelled")

    def wait_for(self, work: Callable[[], T], seconds: float | None = None) -> T:
        """Do blocking work. It is left behind on a cancel, or with TimeoutError at the call's limit."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        self.stop_if_cancelled()
        threading.Thread(target=run, daemon=True).start()
        deadline = time.monotonic() + (seconds or self.timeout)
        while not wait([future], TICK).done:
            self.stop_if_cancelled()
            if time.monotonic() > deadline:
                raise TimeoutError
        return future.result()


@dataclass(frozen=True)
class Reply:
    """What came back. No `cause` means a clean finish. `text` is the model's own words, never an error message."""

    text: str = ""
    cause: Cause | None = None
    detail: str = ""
    remedy: str = ""
    log: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
    earlier: str = ""  # what the model said before its last tool call

    @classmethod
    def of_turns(cls, turns: Sequence[str], **fields: Any) -> "Reply":
        """From what a model said between its tool calls."""
        return cls(turns[-1], earlier=paragraphs(*turns[:-1]), **fields)

    def failing(self, cause: Cause, detail: str = "", remedy: str = "") -> "Reply":
        return replace(self, cause=cause, detail=detail, remedy=remedy)

    def cut_off(self, how: object) -> "Reply":
        return self.failing("cut_off", f"the reply was cut off: {how}")


@dataclass(frozen=True)
class Connection:
    """Where a seat's requests go and who pays for them, with what its program needs to send them that way."""

    endpoint: str | None
    billing: str
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)  # in the program's own terms
    secrets: Sequence[str] = field(default=(), repr=False)  # values to mask, whatever their variables are called
    is_routed: bool = False  # to a gateway or a cloud, and not straight to the vendor
    only_exported: bool = False  # nothing but variables of the user's shell chooses this endpoint
    note: str | None = None


class Expiry(NamedTuple):
    """A stored login's folder, and the time from which its program refreshes it before use."""

    folder: Path
    refresh_at: float
    wait: float = 60  # the most seconds that a call waits for another one to refresh it
    grace: float = 15  # the most seconds from its start that a cancelled call gets to save it


class Failure(Exception):
    """Ends a try."""

    def __init__(self, cause: Cause, detail: str = "", remedy: str = "") -> None:
        super().__init__(detail or cause)
        self.cause, self.detail, self.remedy = cause, detail, remedy

    def after(self, partial: Reply) -> Reply:
        """This failure, with what had come in before it."""
        return partial.failing(self.cause, self.detail, self.remedy)


class Harness(ABC):
    """One way to reach a model. The legs of a board share an instance, each from its own thread."""

    inherits: ClassVar[tuple[str, ...]] = ()  # variables beyond the allow-list, such as its login folder
    remedies: ClassVar[Mapping[Cause, str]] = {}  # where it knows a better next step than the general one
    billing: ClassVar[str] = "subscription"  # who pays for a seat that has no API key

    @abstractmethod
    def ask(self, call: Call) -> Reply:
        """Send the prompt and wait, within the call's time limit and until it is cancelled."""

    def route(self, seat: Seat) -> Seat:
        """The seat that is really asked."""
        return seat

    def locate(self, call: Call) -> str:
        """The path of its program or the address of its server. Raises Failure where there is none."""
        return call.address

    def version(self, call: Call) -> str | None:
        return None

    def connection(self, call: Call) -> Connection:
        """How the seat reaches its model. Raises Failure where the user's own route cannot be followed."""
        return Connection(call.seat.url, self.billing)

    def expiry(self, call: Call) -> Expiry | None:
        """That of the stored login, where the program would refresh it. Read from its file, with nothing run."""
        return None

    def describe(self, call: Call) -> Connection:
        """`connection` for `probe`, which can afford to ask the program what kind of login it has."""
        return self.connection(call)

    def cannot_read(self, call: Call) -> Failure | None:
        """For `probe`: why the seat, though it would answer, could not open the files in `tree/`."""
        return None

    def preflight(self, call: Call) -> Login:
        """Raise Failure where it is cheap to see that asking is futile. An unclear sign stops nothing.

        Never run a command here that may refresh a login and exit before it has saved the new one.
        """
        return "unknown"

    def diagnose(self, call: Call) -> Login:
        """`preflight` for `probe`, which can afford a look that would be wasted before each leg."""
        return self.preflight(call)

    def remedy(self, seat: Seat, cause: Cause) -> str:
        """The next step after a failure."""
        if cause == "logged_out" and key_names(seat):
            return f"put a valid key into {' or '.join(key_names(seat))}"
        return self.remedies.get(cause, CAUSES[cause].remedy)


class Harnesses:
    """One instance of each harness, loaded on first use and shared by the legs of one board."""

    def __init__(self) -> None:
        self._loaded: dict[str, Harness] = {}
        self._lock = threading.Lock()

    def __call__(self, name: str) -> Harness:
        with self._lock:
            if name not in self._loaded:
                module, _, attribute = HARNESSES[name].home.partition(".")
                self._loaded[name] = getattr(import_module(f".{module}", __name__), attribute)()
            return self._loaded[name]


class Injected(Harness):
    """Calls `spawn(seat name, prompt)` for a status and a text. The verdict rule and the retries still apply."""

    def __init__(self, spawn: Spawn) -> None:
        self.spawn = spawn

    def ask(self, call: Call) -> Reply:
        try:
            status, text = call.wait_for(lambda: self.spawn(call.seat.name, call.prompt))
        except TimeoutError:
            raise Failure("timeout") from None
        if not isinstance(text, str) or status not in ("OK", *USUAL_CAUSE):
            raise Failure("crashed", f"spawn must return a known status and a text, not {(status, text)!r}")
        if status == "OK":
            return Reply(text)
        cause = classify(text)
        return Reply(text, cause if CAUSES[cause].status == status else USUAL_CAUSE[status])


class Refresh:
    """The refresh that a call's login may be due for.

    A refresh token may work only once. So only one program may send it, and that one must live to save the new one.
    """

    def __init__(self, harness: Harness, call: Call) -> None:
        self._harness, self._call = harness, call
        self._expiry = harness.expiry(call)
        self._started = time.monotonic()

    def _is_pending(self, seconds: float) -> bool:
        if not self._expiry or self._expiry.refresh_at > time.time() or time.monotonic() > self._started + seconds:
            return False
        return self._harness.expiry(self._call) in (self._expiry, None)  # None while its file is being written

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One call goes ahead, and the others wait for the new login. The lock holds among processes too."""
        with ExitStack() as held:
            if self._expiry and self._expiry.folder.is_dir():
                folder = os.open(self._expiry.folder, os.O_RDONLY)
                held.callback(os.close, folder)
                while self._is_pending(self._expiry.wait) and _is_held_by_another(folder):
                    self._call.stop_if_cancelled()
                    time.sleep(TICK)
            yield

    def is_set(self) -> bool:
        """As the call's cancel flag, which takes effect once the new login is saved."""
        return self._call.cancel.is_set() and not (self._expiry and self._is_pending(self._expiry.grace))


def _is_held_by_another(folder: int) -> bool:
    """Takes the lock where it is free. A file system without such locks holds nobody up."""
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def key_names(seat: Seat) -> tuple[str, ...]:
    """The variables that may hold this seat's API key: none unless it asks for one, and never a rival's."""
    if seat.auth != "api_key":
        return ()
    if seat.key_env:
        return (seat.key_env,)
    if seat.harness == "openai":
        return ("OPENAI_API_KEY",)  # the endpoint need not be the model's maker, who alone may see the maker's key
    return API_KEYS.get(HARNESSES[seat.harness].vendor or vendor_of(seat), ())


def child_environment(seat: Seat, inherits: Iterable[str] = ()) -> dict[str, str]:
    """The allow-list, the harness's own variables (`inherits`), the seat's key, its `pass_env` and its `env`."""
    named = {*inherits, *key_names(seat), *seat.pass_env}
    env = {name: value for name, value in os.environ.items() if name in named or _ALLOWED.fullmatch(name)}
    env[SEAT_MARKER] = seat.name
    return env | {name: os.path.expanduser(value) for name, value in seat.env.items()}


def api_key(seat: Seat) -> str | None:
    """The seat's API key, where it asks for one and has one."""
    env = child_environment(seat)
    for name in key_names(seat):
        if env.get(name):
            return env[name].strip()
    return None


def required_key(seat: Seat) -> str | None:
    """The key of a seat with `auth = "api_key"`, which must not slip onto another way of billing for lack of it."""
    if seat.auth != "api_key":
        return None
    if not key_names(seat):
        raise Failure("logged_out", "no variable is known for this vendor's key", "name the key's variable in key_env")
    if key := api_key(seat):
        return key
    raise Failure("logged_out", f"{' or '.join(key_names(seat))} is not set")


def secrets_in(env: Mapping[str, str], seat: Seat) -> set[str]:
    """The keys that we hand over with these variables, which servers and crashing programs like to repeat."""
    secrets = set()
    for name, value in env.items():
        if name == seat.key_env or _SECRET_NAME.search(name):
            secrets.add(value.strip())
        if "HEADER" in name:
            secrets.update(_TOKEN_IN_HEADER.findall(value))
    for password, key in _SECRET_IN_URL.findall(" ".join([seat.url or "", *env.values()])):
        secrets.add(password or key)
    return secrets


def masked(text: str, secrets: Iterable[str]) -> str:
    """The text as it can be stored: with none of these secrets, and no lone surrogate."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[masked]")
    return text.encode(errors="replace").decode()


def shown_url(url: object) -> str:
    """An address without its password and its query."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", str(url))


def effort_of(seat: Seat) -> str:
    """The seat's effort in the words of its model's maker, for a CLI that serves several."""
    if seat.effort == "max":
        return {"openai": "xhigh", "anthropic": "max"}.get(vendor_of(seat), "high")
    return seat.effort


def place_file(path: Path, text: str) -> None:
    """By rename, as other legs may be reading this folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    with open(handle, "wb") as file:
        file.write(text.encode(errors="replace"))
    os.replace(draft, path)


def json_lines(output: str) -> Iterator[dict[str, Any]]:
    """The JSON objects among these lines. CLIs print notices between them."""
    for line in output.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError):
                yield json.loads(line)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
