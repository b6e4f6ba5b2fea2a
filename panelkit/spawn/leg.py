"""One seat's way to an answer: the login probe, the two retries, the fallback."""

import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from .causes import CAUSES, Cause
from .environment import child_environment
from .harnesses.base import Call, Failure, Harness, Reply
from .prompt import Handback, build_prompt, write_review_files
from .results import Event, LegResult
from .seats import Seat, vendor_of
from .traits import HARNESSES
from .tries import detail_of, faulted, joined_log, made_safe, reply_to_keep, still_owed, total, without_reasoning
from .verdict import terminal_verdict
from .waiting import Cancel

ADVICE_LENGTH = 40


@dataclass(frozen=True, kw_only=True)
class Job:
    """What all legs of a board share: the arguments of `invoke_board`."""

    text: str
    mode: str
    instructions: str
    write: bool
    prompts: Mapping[str, str]
    handback: Mapping[str, str]
    harness: Callable[[str], Harness]
    workspace: Callable[[Seat], Path] | None
    check: Callable[[Seat, str], str | None] | None
    may_retry: Callable[[int], bool] | None
    cancel: Cancel
    emit: Callable[[Event], None]


def time_limit(seat: Seat, bundle: str) -> float:
    """The seconds that one try may take."""
    return seat.timeout or min(1800, 600 + 12 * len(bundle.encode(errors="replace")) / 1024)


class LegRunner:
    """Runs once, and keeps count of every try on the way."""

    def __init__(self, job: Job, seat: Seat) -> None:
        self.job = job
        self.seat = seat
        self.tries: list[Reply] = []
        self.calls = 0
        self.notes: list[str] = []
        self.probed: list[Seat] = []
        self.folders: dict[Seat, Path] = {}
        self.with_tree: set[Path] = set()
        self.started = time.monotonic()

    def run(self) -> LegResult:
        """Ask the seat and, for as long as there are outages, its fallbacks."""
        seat, fallback_spec = self.seat, None
        while True:
            seat = self._routed(seat)
            result = self._result(seat, self._ask_with_retries(seat), fallback_spec)
            if not (result.outage and seat.fallback) or self.job.cancel.is_set():
                return result
            if not self._affordable():
                return replace(result, detail=f"{result.detail}; no token budget was left for the fallback")
            fallback_spec = seat.fallback.spec
            self.notes = [f"{seat.spec}: {result.detail}; asked {fallback_spec} instead"]
            self.job.emit(Event("seat_fallback", seat.name, self.notes[0]))
            seat = replace(seat.fallback, name=seat.name, lens=seat.fallback.lens or seat.lens)

    def _routed(self, seat: Seat) -> Seat:
        routed = self.job.harness(seat.harness).route(seat)
        if routed is not seat:
            self.notes.append(f"ran as {routed.spec} on this machine, inside its vendor's own agent")
        return routed

    def _ask_with_retries(self, seat: Seat) -> Reply:
        """The seat's last word. A reply that did not conform stands until one that conforms replaces it."""
        earlier = self.job.handback.get(seat.name, "")
        owed = Handback(earlier, "it did not conform") if earlier.strip() else None
        retries: tuple[Cause, ...] = ("empty", "nonconforming")
        while True:
            reply = self._try(seat, owed)
            if reply.cause == "nonconforming":
                owed = Handback(reply_to_keep(owed, reply.text), reply.detail)
            if reply.cause not in retries or self.job.cancel.is_set():
                break
            if not self._affordable():
                detail = f"{detail_of(reply)}; no token budget was left to retry"
                reply = replace(reply, cause="budget", detail=detail, remedy=CAUSES["budget"].remedy)
                break
            retries = ("nonconforming",) if reply.cause == "empty" else ()
            self.job.emit(Event("seat_retry", seat.name, detail_of(reply)))
        return still_owed(owed, reply) if owed and reply.cause else reply

    def _try(self, seat: Seat, owed: Handback | None) -> Reply:
        harness = self.job.harness(seat.harness)
        env = child_environment(seat, harness.inherits)
        reply = Reply()
        try:
            reply = self._ask(harness, seat, env, owed)
            reply = self._judged(seat, made_safe(without_reasoning(reply), seat, env))
        except Exception as error:  # one leg's fault, even a fault of ours, never reaches another
            fault = error.reply if isinstance(error, Failure) else faulted(reply, error)
            reply = made_safe(fault, seat, env)
        if reply.cause:
            reply = replace(reply, remedy=reply.remedy or harness.remedy(seat, reply.cause))
        self.tries.append(reply)
        return reply

    def _ask(self, harness: Harness, seat: Seat, env: dict[str, str], owed: Handback | None) -> Reply:
        job = self.job
        if job.cancel.is_set():
            raise Failure("cancelled")
        bundle = job.prompts.get(seat.name, job.text)
        prompt = build_prompt(job.instructions, seat.lens, owed, bundle).encode(errors="replace").decode()
        with tempfile.TemporaryDirectory(prefix="panel-leg-", ignore_cleanup_errors=True) as temporary:
            scratch = Path(temporary, "scratch").resolve()
            scratch.mkdir()
            folder = self._folder(seat, scratch.with_name("work"))
            env = {**env, "PWD": str(folder)}
            call = Call(seat, prompt, folder, scratch, env, time_limit(seat, bundle), job.cancel, job.write)
            if seat not in self.probed:
                self.probed.append(seat)
                harness.preflight(call)
            self.calls += 1
            return harness.ask(call)

    def _folder(self, seat: Seat, fresh: Path) -> Path:
        if self.job.workspace is None:
            (fresh / "tree").mkdir(parents=True)
            write_review_files(fresh, self.job.instructions, self.job.text)
            return fresh
        folder = self.folders.get(seat)
        if folder is None or (
            folder in self.with_tree and not (folder / "tree").is_dir()
        ):  # deleted since the last try
            folder = self.folders[seat] = Path(self.job.workspace(seat)).resolve()
        if (folder / "tree").is_dir():
            self.with_tree.add(folder)
        write_review_files(folder, self.job.instructions, self.job.text)
        return folder

    def _judged(self, seat: Seat, reply: Reply) -> Reply:
        if reply.cause or self.job.write:
            return reply
        if not reply.text.strip():
            return replace(reply, cause="empty")
        why = self._why_not(seat, reply.text)
        return replace(reply, cause="nonconforming", detail=why) if why else reply

    def _why_not(self, seat: Seat, text: str) -> str | None:
        if self.job.mode == "advisory":
            return f"the reply has under {ADVICE_LENGTH} characters" if len(text.strip()) < ADVICE_LENGTH else None
        if terminal_verdict(text) is None:
            return "the reply does not end in one clear verdict (AGREE, PARTIALLY AGREE or DISAGREE)"
        return self.job.check(seat, text) if self.job.check else None

    def _affordable(self) -> bool:
        used = sum((reply.input_tokens or 0) + (reply.output_tokens or 0) for reply in self.tries)
        return self.job.may_retry is None or self.job.may_retry(used)

    def _result(self, seat: Seat, reply: Reply, fallback_spec: str | None) -> LegResult:
        has_verdict = not reply.cause and self.job.mode == "review" and not self.job.write
        answered = replace(seat, model=reply.model)  # where the program chose the model, its vendor is known only now
        return LegResult(
            seat=seat.name,
            vendor=vendor_of(seat if seat.model or HARNESSES[seat.harness].vendor else answered),
            harness=seat.harness,
            status=CAUSES[reply.cause].status if reply.cause else "OK",
            verdict=terminal_verdict(reply.text) if has_verdict else None,
            text=reply.text,
            detail="; ".join(filter(None, [*self.notes, detail_of(reply)])) or None,
            cause="server_error" if reply.cause == "overloaded" else reply.cause,
            overloaded=reply.cause == "overloaded",
            remedy=reply.remedy or None,
            log=joined_log(self.tries),
            seconds=time.monotonic() - self.started,
            input_tokens=total([one.input_tokens for one in self.tries]),
            output_tokens=total([one.output_tokens for one in self.tries]),
            cost_usd=total([one.cost_usd for one in self.tries]),
            model=seat.model,
            answered_model=reply.model,
            fallback=fallback_spec,
            calls=self.calls,
        )
