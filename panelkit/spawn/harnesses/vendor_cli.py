"""A maker's CLI. They change monthly, so one is judged too old by the options that it lacks, not by a number."""

from dataclasses import replace
from typing import ClassVar

from .base import Call, Failure, Login, Reply
from .cli import CliHarness


class VendorCli(CliHarness):
    """Its help is read only by `probe` and after an unexplained failure: a review that works pays nothing for it."""

    help_arguments: ClassVar[tuple[str, ...]] = ("--help",)

    def diagnose(self, call: Call) -> Login:
        if lack := self._lack(call):
            raise Failure("too_old", lack)
        return super().diagnose(call)

    def ask(self, call: Call) -> Reply:
        reply = super().ask(call)
        if reply.cause in ("crashed", "too_old") and not reply.text and (lack := self._lack(call)):
            return replace(reply, cause="too_old", detail=lack, remedy="")
        return reply

    def _lack(self, call: Call) -> str | None:
        """Says which of our own options its help does not list. The seat's `args` are the user's business."""
        done = self.query(call, *self.help_arguments)
        listed = (done.stdout + done.stderr).replace(",", " ").split()
        ours = self.arguments(replace(call, seat=replace(call.seat, args=())))
        options = dict.fromkeys(word.partition("=")[0] for word in ours if word.startswith("--"))
        missing = [option for option in options if option not in listed]
        if done.ok and "--help" in listed and missing:
            return f"{self.program(call)} is too old: it has no {', '.join(missing)}"
        return None
