"""Whether a seat is ready to be asked, found out without spending a token."""

import re
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from .causes import CAUSES
from .environment import child_environment, key_names, masked
from .harnesses import PROBE_SECONDS, Call, Connection, Failure, Harnesses, Login
from .seats import Seat, is_confined

_ONLY_EXPORTED = (
    "its endpoint is set only by exported variables, which a push from an IDE may lack; set it in the CLI's own files"
)


@dataclass(frozen=True)
class Probe:
    """`path` is the program or the server. `problem` and `remedy` are None where nothing is known to be wrong.

    A seat with `cannot_read` still answers, from the prompt alone; `remedy` is then for that.
    """

    path: str | None
    version: str | None
    login: Login
    billing: str
    confined: bool
    problem: str | None = None
    remedy: str | None = None
    endpoint: str | None = None
    cannot_read: str | None = None
    note: str | None = None


def probe(seat: Seat) -> Probe:
    """Look at a valid seat's program or server, its version, its route and its login, as a review would find them."""
    harnesses = Harnesses()
    seat = harnesses(seat.harness).route(seat)
    harness = harnesses(seat.harness)
    env = child_environment(seat, harness.inherits)
    path = version = problem = remedy = cannot_read = None
    login: Login = "unknown"
    connection = Connection(seat.url, harness.billing)
    with tempfile.TemporaryDirectory(prefix="panel-probe-", ignore_cleanup_errors=True) as name:
        call = Call(seat, "", Path(name), Path(name), {**env, "PWD": name}, PROBE_SECONDS, threading.Event())
        try:
            path = harness.locate(call)
            version = harness.version(call)
            connection = harness.describe(call)
            login = harness.diagnose(call)
        except Failure as failure:
            login = "no" if failure.cause == "logged_out" else "unknown"
            problem = masked(failure.reply.detail or CAUSES[failure.cause].detail, seat, env)
            remedy = failure.reply.remedy or harness.remedy(seat, failure.cause)
        else:
            try:
                harness.check_reading(call)
            except Failure as failure:
                cannot_read, remedy = failure.reply.detail, failure.reply.remedy
    return Probe(
        path=path,
        version=version,
        login=login,
        billing=_billing(seat, connection),
        confined=is_confined(seat),
        problem=problem,
        remedy=remedy,
        endpoint=connection.endpoint and _without_credentials(connection.endpoint),
        cannot_read=cannot_read,
        note=_ONLY_EXPORTED if connection.only_exported and not seat.url else connection.note,
    )


def _billing(seat: Seat, connection: Connection) -> str:
    if seat.auth == "api_key":
        return f"API key ({' or '.join(key_names(seat)) or 'none named'})"
    return connection.billing


def _without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", str(url)).partition("?")[0]
