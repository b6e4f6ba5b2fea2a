"""Whether a seat is ready to be asked, found out without spending a token."""

import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from .causes import CAUSES
from .harnesses import (
    PROBE_SECONDS,
    Call,
    Connection,
    Failure,
    Harnesses,
    Login,
    child_environment,
    key_names,
    masked,
    secrets_in,
    shown_url,
)
from .seats import Seat, is_confined

ONLY_EXPORTED = "only exported variables set its endpoint, and an IDE may lack them; set it in the CLI's own files"


@dataclass
class Probe:
    """`path` is the program or the server. `problem` and `remedy` are None where nothing is known to be wrong.

    A seat with `cannot_read` still answers, from the prompt alone; `remedy` is then for that.
    """

    confined: bool
    path: str | None = None
    version: str | None = None
    login: Login = "unknown"
    billing: str = ""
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
    found, connection = Probe(is_confined(seat)), Connection(seat.url, harness.billing)
    with tempfile.TemporaryDirectory(prefix="panel-probe-", ignore_cleanup_errors=True) as name:
        call = Call(seat, "", Path(name), Path(name), {**env, "PWD": name}, PROBE_SECONDS, threading.Event())
        try:
            found.path = harness.locate(call)
            found.version = harness.version(call)
            connection = harness.describe(call)
            found.login = harness.diagnose(call)
            if blind := harness.cannot_read(call):
                found.cannot_read, found.remedy = blind.detail, blind.remedy
        except Failure as failure:
            if failure.cause == "logged_out":
                found.login = "no"
            found.problem = masked(failure.detail or CAUSES[failure.cause].detail, secrets_in(env, seat))
            found.remedy = failure.remedy or harness.remedy(seat, failure.cause)
    found.billing, found.note = connection.billing, connection.note
    if seat.auth == "api_key":
        found.billing = f"API key ({' or '.join(key_names(seat)) or 'none named'})"
    if connection.only_exported and not seat.url:
        found.note = ONLY_EXPORTED
    if connection.endpoint:
        found.endpoint = shown_url(connection.endpoint)
    return found
