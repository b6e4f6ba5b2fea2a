"""Runs and their artifacts, under runs/<run>/."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

import msgspec

from panelkit.model.change import FileDiff, decode
from panelkit.model.decision import Decision
from panelkit.model.versioned import Versioned
from panelkit.store.files import Store

PROMPT_FILES = ("bundle.md", "instructions.md", "diff.json")
LEG_FILES = ("reply.md", "log.txt")


class Diff(Versioned, kw_only=True):
    files: list[FileDiff]


def now() -> str:
    """ISO 8601 in UTC, fine enough to put the runs of one second in order."""
    seconds, micros = divmod(time.time_ns() // 1000, 1_000_000)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{micros:06}Z", time.gmtime(seconds))


class Run:
    """The folder of a run under way."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.time = now()
        self.id = f"{self.time[:19].replace('-', '').replace(':', '').replace('T', '-')}-{os.urandom(2).hex()}"
        self.folder = store.root / "runs" / self.id

    def stand_for(self, run: str) -> None:
        """Take the id and the folder of an earlier run. Write nothing to one that has finished."""
        self.id, self.folder = run, self.store.root / "runs" / run

    def write(self, name: str, data: bytes | str) -> None:
        self.store.write(f"runs/{self.id}/{name}", data)

    def write_prompt(self, instructions: str, bundle: str, diffs: Sequence[FileDiff] = ()) -> None:
        self.write("instructions.md", instructions)
        self.write("bundle.md", bundle)
        self.write("diff.json", msgspec.json.encode(Diff(files=list(diffs))))

    def add_to_leg(self, seat: str, reply: str, log: str) -> None:
        """A seat that is called several times has all its replies in one file, and all its logs in another."""
        for name, text in zip(LEG_FILES, (reply, log), strict=True):
            earlier = self.store.read(f"runs/{self.id}/legs/{seat}/{name}")
            self.write(f"legs/{seat}/{name}", text if earlier is None else f"{decode(earlier)}\n\n---\n\n{text}")

    def event(self, kind: str, **fields: object) -> None:
        line = msgspec.json.encode({"format": 1, "time": now(), "event": kind, **fields}) + b"\n"
        with open(self.store.open(f"runs/{self.id}/events.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND), "ab") as log:
            log.write(line)

    def borrow(self, origin: str, seat: str) -> None:
        """Link the evidence of a reused answer from the run that asked, unless that run was pruned."""
        for name in (*PROMPT_FILES, *(f"legs/{seat}/{name}" for name in LEG_FILES)):
            with suppress(OSError):
                self.store.link(f"runs/{origin}/{name}", f"runs/{self.id}/{name}")

    def finish(self, decision: Decision, report: str) -> None:
        self.event("decided", outcome=decision.outcome, reason=decision.reason)
        self.write("report.md", report)
        self.write("decision.json", msgspec.json.format(msgspec.json.encode(decision)) + b"\n")


def load_run(store: Store, run: str) -> Decision | None:
    decision = store.load(f"runs/{run}/decision.json", Decision)
    if decision:
        decision.artifacts = str(store.root / "runs" / run)  # the repository may have moved
    return decision


def all_runs(store: Store) -> Iterator[Decision]:
    """Finished runs, newest first, read as they are needed."""
    by_second: dict[str, list[str]] = {}
    for run in reversed(store.names("runs")):
        by_second.setdefault(run[:15], []).append(run)
    for runs in by_second.values():
        found = [decision for run in runs if (decision := load_run(store, run))]
        yield from sorted(found, key=lambda decision: decision.time, reverse=True)


def runs_since(store: Store, since: datetime | None) -> Iterator[Decision]:
    """Newest first; older runs are not even read."""
    start = since.astimezone(UTC).isoformat()[:19] if since else ""
    return takewhile(lambda decision: decision.time >= start, all_runs(store))


def read_diff(decision: Decision) -> list[FileDiff]:
    diff = Store(Path(decision.artifacts)).load("diff.json", Diff)
    return diff.files if diff else []


def read_reply(decision: Decision, seat: str) -> str:
    return decode(Store(Path(decision.artifacts)).read(f"legs/{seat}/reply.md") or b"")
