"""Any program as a reviewer: the prompt on stdin, the reply on stdout, exit code 0 for a clean finish."""

from collections.abc import Mapping
from typing import ClassVar

from ..causes import Cause
from ..process import Finished
from .base import Call, Login, Reply
from .cli import CliHarness


class Command(CliHarness):
    """We know nothing of the program, so we never run it but to review."""

    billing = "its own"
    remedies: ClassVar[Mapping[Cause, str]] = {"not_installed": "install the program, or correct the seat's command"}

    def arguments(self, call: Call) -> list[str]:
        return [*call.seat.command[1:], *call.seat.args]

    def environment(self, call: Call) -> dict[str, str]:
        seat = call.seat
        told = {"PANEL_SEAT": seat.name, "PANEL_MODEL": seat.model or "", "PANEL_EFFORT": seat.effort}
        return {**told, **call.env, **({"PANEL_WRITE": "1"} if call.write else {})}

    def read(self, call: Call, done: Finished) -> Reply:
        return Reply(done.stdout)

    def transcript(self, done: Finished) -> str:
        return done.stderr

    def version(self, call: Call) -> None:
        return None

    def preflight(self, call: Call) -> Login:
        self.locate(call)
        return "unknown"
