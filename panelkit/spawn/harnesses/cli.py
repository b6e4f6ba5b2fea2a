"""The harnesses that run a program: what they share, what the makers' CLIs share, and `command`."""

import errno
import os
import re
import shutil
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from ..causes import Cause, classify
from ..process import OUTPUT_LIMIT, TAIL_BYTES, Finished, run_process
from ..seats import HARNESSES, ROUTED_ONLY, Seat
from . import PROBE_SECONDS, STALL_SECONDS, Call, Failure, Harness, Login, Reply, required_key
from .user_config import seat_variables

_REJECTED_OPTION = re.compile(
    r"(?:unknown|unexpected|unrecognized) (?:option|argument|flag|feature)|flag provided", re.I
)


class CliHarness(Harness):
    """A subclass says how to call its program and how to read what that printed."""

    @abstractmethod
    def arguments(self, call: Call) -> list[str]:
        """All that follows the program's name, the seat's own `args` included."""

    @abstractmethod
    def read(self, call: Call, done: Finished) -> Reply:
        """Take the output apart, even that of a program that was ended. `ask` deals with how it ended."""

    def environment(self, call: Call) -> dict[str, str]:
        """The program's whole environment."""
        return {**call.env, **self.connection(call).env, **seat_variables(call)}

    def stdin(self, call: Call) -> str:
        """The prompt, in the form that the program reads."""
        return call.prompt

    def login(self, call: Call) -> Login:
        """Ask the program, with `query`, whether it is logged in. Not called for a seat with an API key."""
        return "unknown"

    def stall_limit(self, call: Call) -> float | None:
        """How long it may print nothing. None for a program that does not print as it works."""
        return STALL_SECONDS

    def hopeless(self, stdout_tail: bytes, stderr_tail: bytes) -> bool:
        """Whether its output shows that it will only go on retrying. It is then ended, and `read` says why."""
        return False

    def program(self, call: Call) -> str:
        """The name or path of the program."""
        return HARNESSES[call.seat.harness].program or call.seat.command[0]

    def locate(self, call: Call) -> str:
        name = self.program(call)
        if path := shutil.which(name, path=call.env.get("PATH")):
            return os.path.abspath(path)
        if os.sep not in name:
            raise Failure("not_installed", f"{name} is not on PATH")
        if os.path.exists(name):
            raise Failure("crashed", f"{name} cannot be run", "make it an executable file, with chmod +x")
        raise Failure("not_installed", f"{name} does not exist")

    def version(self, call: Call) -> str | None:
        done = self.query(call, "--version")
        found = re.search(r"\d+(?:\.\d+)+", done.stdout)
        return found[0] if found and done.ok else None

    def preflight(self, call: Call) -> Login:
        self.locate(call)
        is_routed = self.connection(call).is_routed or call.seat.url
        if not is_routed and call.seat.harness in os.environ.get(ROUTED_ONLY, "").split():
            detail = "the variables that sent it to a gateway or cloud at `git panel install` are not set here"
            raise Failure("crashed", detail, "put them into the CLI's own settings, or run `git panel install` again")
        login = "yes" if required_key(call.seat) else self.login(call)
        if login == "no":
            raise Failure("logged_out", f"{self.program(call)} is logged out")
        return login

    def query(self, call: Call, *arguments: str) -> Finished:
        """Run one of the program's quick commands, which spend no tokens."""
        return self._run(call, arguments, timeout=min(call.timeout, PROBE_SECONDS))

    def login_by(self, call: Call, *arguments: str, logged_out: str) -> Login:
        """By a quick command that succeeds with a login, and says these words without one."""
        done = self.query(call, *arguments)
        if done.ok:
            return "yes"
        return "no" if logged_out in done.stderr else "unknown"

    def launch(self, call: Call) -> Finished:
        """Run the review."""
        limits = {"timeout": call.timeout, "stall": self.stall_limit(call), "until": self.hopeless}
        return self._run(call, self.arguments(call), stdin=self.stdin(call).encode(), **limits)

    def ask(self, call: Call) -> Reply:
        done = self.launch(call)
        reply = self.read(call, done)
        reply = replace(reply, log=reply.log or self.transcript(done))
        if done.ended not in ("exit", "abandoned"):
            return _ended_by_us(reply, done, call)
        if not (done.ok or reply.cause):
            reply = failed(done, reply)
        if reply.cause == "crashed" and not (reply.earlier or reply.text) and _REJECTED_OPTION.search(done.stderr):
            if call.seat.args or call.seat.command:  # the option may be one of the user's
                return replace(reply, remedy="check the seat's arguments, or update its program")
            return replace(reply, cause="too_old", detail=f"{self.program(call)} is too old: {reply.detail}")
        return reply

    def transcript(self, done: Finished) -> str:
        """What goes into the leg's log."""
        return "\n".join(filter(None, (done.stdout[-TAIL_BYTES:], done.stderr)))

    def _run(self, call: Call, arguments: Sequence[str], **options: Any) -> Finished:
        argv = [self.locate(call), *arguments]
        try:
            return run_process(argv, cwd=call.folder, env=self.environment(call), cancel=call.cancel, **options)
        except OSError as error:
            if error.errno == errno.ENOEXEC and not call.seat.command:  # npm 12 leaves a stub, unless told otherwise
                raise Failure("not_installed", f"{argv[0]} is only a stub: its install script did not run") from error
            remedy = "check the program and its #! line, and that the temporary folder has room"
            raise Failure("crashed", f"{argv[0]} could not be run: {error.strerror}", remedy) from error


def model_option(seat: Seat) -> list[str]:
    return [f"--model={seat.model}"] if seat.model else []


def with_status(error: Mapping[str, Any]) -> str:
    """An error's message and HTTP status, as programs written in JavaScript report them."""
    message = str(error.get("message", ""))
    return f"{message} (status {error['statusCode']})" if "statusCode" in error else message


def failed(done: Finished, reply: Reply, message: str = "") -> Reply:
    """Mark a reply as failed, labelled by the program's own error message or else by the end of its stderr."""
    if message:
        return reply.failing(classify(message), message)
    lines = list(filter(str.strip, done.stderr.splitlines()))[-20:]
    cause = classify("\n".join(lines))
    if done.ok:
        how = "its output was not understood"
    elif done.returncode < 0:
        how = f"killed by signal {-done.returncode}"
    else:
        how = f"exit code {done.returncode}"
    for line in [*filter(_REJECTED_OPTION.search, lines), *reversed(lines)]:
        if classify(line) == cause:
            return reply.failing(cause, f"{how}: {line}")
    return reply.failing(cause, how)


def _ended_by_us(reply: Reply, done: Finished, call: Call) -> Reply:
    match done.ended:
        case "timeout":
            return reply.failing("timeout", f"no answer within {call.timeout:.4g} s")
        case "stalled":
            return reply.failing("timeout", f"it stopped making progress, and was ended after {done.seconds:.0f} s")
        case "flooded":
            return reply.failing("flooded", f"it printed more than {OUTPUT_LIMIT // 2**20} MiB")
    return reply.failing("cancelled")


class VendorCli(CliHarness):
    """Its help is read only by `probe` and after an unexplained failure: a review that works pays nothing for it."""

    help_arguments: ClassVar[tuple[str, ...]] = ("--help",)
    npm_arguments: ClassVar[str]  # its package, and leave to run its install script where it needs one

    def remedy(self, seat: Seat, cause: Cause) -> str:
        verb = {"not_installed": "install", "too_old": "update"}.get(cause)
        if verb and cause not in self.remedies:
            return f"{verb} it: npm install -g {self.npm_arguments}"
        return super().remedy(seat, cause)

    def diagnose(self, call: Call) -> Login:
        if lack := self._lack(call):
            raise Failure("too_old", lack)
        return super().diagnose(call)

    def ask(self, call: Call) -> Reply:
        reply = super().ask(call)
        is_unexplained = reply.cause in ("crashed", "too_old") and not (reply.earlier or reply.text)
        if is_unexplained and (lack := self._lack(call)):
            return reply.failing("too_old", lack)
        return reply

    def _lack(self, call: Call) -> str | None:
        """Says which of our own options its help does not list. The seat's `args` are the user's business."""
        done = self.query(call, *self.help_arguments)
        listed = (done.stdout + done.stderr).replace(",", " ").split()
        missing: list[str] = []
        for word in self.arguments(replace(call, seat=replace(call.seat, args=()))):
            option = word.partition("=")[0]
            if option.startswith("--") and option not in listed + missing:
                missing.append(option)
        if done.ok and "--help" in listed and missing:
            return f"{self.program(call)} is too old: it has no {', '.join(missing)}"
        return None


class Command(CliHarness):
    """We know nothing of the program, so we never run it but to review."""

    billing = "its own"
    remedies = {"not_installed": "install the program, or correct the seat's command"}

    def arguments(self, call: Call) -> list[str]:
        return [*call.seat.command[1:], *call.seat.args]

    def environment(self, call: Call) -> dict[str, str]:
        seat = call.seat
        told = {"PANEL_MODEL": seat.model or "", "PANEL_EFFORT": seat.effort}
        if call.write:
            told["PANEL_WRITE"] = "1"
        return {**told, **call.env}

    def stall_limit(self, call: Call) -> None:
        return None

    def read(self, call: Call, done: Finished) -> Reply:
        return Reply(done.stdout)

    def transcript(self, done: Finished) -> str:
        return done.stderr

    def version(self, call: Call) -> None:
        return None

    def preflight(self, call: Call) -> Login:
        self.locate(call)
        return "unknown"
