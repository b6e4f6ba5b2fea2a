"""The caller's own function in place of a real launch: the `spawn` argument."""

from collections.abc import Callable
from concurrent.futures import CancelledError

from ..causes import CAUSES, Cause, classify
from ..waiting import within
from .base import Call, Failure, Harness, Reply

Spawn = Callable[[str, str], tuple[str, str]]

_USUAL_CAUSE: dict[str, Cause] = {
    "EMPTY": "empty",
    "TIMEOUT": "timeout",
    "ERROR": "crashed",
    "DEGRADED": "cut_off",
    "UNAVAILABLE": "not_installed",
}


class Injected(Harness):
    """Calls `spawn(seat name, prompt)` for a status and a text. The verdict rule and the retries still apply."""

    def __init__(self, spawn: Spawn) -> None:
        self.spawn = spawn

    def ask(self, call: Call) -> Reply:
        try:
            status, text = within(lambda: self.spawn(call.seat.name, call.prompt), call.timeout, call.cancel)
        except TimeoutError:
            raise Failure("timeout") from None
        except CancelledError:
            raise Failure("cancelled") from None
        if not isinstance(text, str) or status not in ("OK", *_USUAL_CAUSE):
            raise Failure("crashed", f"spawn must return a known status and a text, not {(status, text)!r}")
        if status == "OK":
            return Reply(text)
        cause = classify(text)
        return Reply(text, cause if CAUSES[cause].status == status else _USUAL_CAUSE[status])
