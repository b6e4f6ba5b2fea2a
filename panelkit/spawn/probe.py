"""Whether a seat is ready to be asked, found out without spending a token."""

import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from .causes import CAUSES
from .environment import child_environment, key_names, masked
from .harnesses import Harnesses
from .harnesses.base import PROBE_SECONDS, Call, Failure, Harness, Login
from .seats import Seat, is_confined


@dataclass(frozen=True)
class Probe:
    """`path` is the program or the server. `problem` and `remedy` are None where nothing is known to be wrong."""

    path: str | None
    version: str | None
    login: Login
    billing: str
    confined: bool
    problem: str | None = None
    remedy: str | None = None


def probe(seat: Seat) -> Probe:
    """Look at a valid seat's program or server, its version and its login."""
    harnesses = Harnesses()
    seat = harnesses(seat.harness).route(seat)
    harness = harnesses(seat.harness)
    env = child_environment(seat, harness.inherits)
    path = version = problem = remedy = None
    login: Login = "unknown"
    with tempfile.TemporaryDirectory(prefix="panel-probe-", ignore_cleanup_errors=True) as name:
        call = Call(seat, "", Path(name), Path(name), {**env, "PWD": name}, PROBE_SECONDS, threading.Event())
        try:
            path = harness.locate(call)
            version = harness.version(call)
            login = harness.diagnose(call)
        except Failure as failure:
            login = "no" if failure.cause == "logged_out" else "unknown"
            problem = masked(failure.reply.detail or CAUSES[failure.cause].detail, seat, env)
            remedy = failure.reply.remedy or harness.remedy(seat, failure.cause)
    return Probe(path, version, login, _billing(seat, harness), is_confined(seat), problem, remedy)


def _billing(seat: Seat, harness: Harness) -> str:
    if seat.auth == "api_key":
        return f"API key ({' or '.join(key_names(seat)) or 'none named'})"
    return harness.billing
