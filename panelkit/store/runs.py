"""Runs and their artifacts, under runs/<run>/."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from panelkit.git.repo import Repo
from panelkit.model.change import FileDiff, decode
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.record import Record
from panelkit.store.files import Store, digest

PROMPT_FILES = ("bundle.md", "instructions.md", "diff.json")
LEG_FILES = ("reply.md", "log.txt")


class Diff(Record, kw_only=True):
    files: list[FileDiff]


class Recent(Record, kw_only=True):
    """A worktree's latest run, and the failed runs of its last command that had any."""

    latest: str
    failed: list[str]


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

    def write(self, name: str, data: bytes | str) -> None:
        self.store.write(f"runs/{self.id}/{name}", data)

    def write_prompt(self, instructions: str, bundle: str, diffs: Sequence[FileDiff] = ()) -> None:
        self.write("instructions.md", instructions)
        self.write("bundle.md", bundle)
        self.write("diff.json", msgspec.json.encode(Diff(files=list(diffs))))

    def write_leg(self, seat: str, reply: str, log: str) -> None:
        for name, text in zip(LEG_FILES, (reply, log), strict=True):
            self.write(f"legs/{seat}/{name}", text)

    def event(self, kind: str, **fields: object) -> None:
        line = msgspec.json.encode({"format": 1, "time": now(), "event": kind, **fields}) + b"\n"
        with open(self.store.open(f"runs/{self.id}/events.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND), "ab") as log:
            log.write(line)

    def borrow(self, origin: str, seat: str) -> None:
        """Link the evidence of a reused answer from the run that asked, unless that run was pruned."""
        for name in (*PROMPT_FILES, *(f"legs/{seat}/{name}" for name in LEG_FILES)):
            with suppress(OSError):
                source = self.store.path(f"runs/{origin}/{name}")
                os.link(source, self.store.path(f"runs/{self.id}/{name}", create=True))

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


def find_run(store: Store, repo: Repo, wanted: str | None) -> Decision:
    """The run with this id, or the only one whose id starts or ends so; for None, this worktree's latest."""
    if wanted is None:
        last = recent(store, repo)
        if decision := (last and load_run(store, last.latest)) or next(all_runs(store), None):
            return decision
        raise UsageError("there are no runs yet", "Run `git panel review`, or push.")
    matches = [run for run in store.names("runs") if run.startswith(wanted) or run.endswith(wanted)]
    if len(matches) == 1 and (decision := load_run(store, matches[0])):
        return decision
    problem = "matches several runs" if len(matches) > 1 else "is no finished run"
    raise UsageError(f"{wanted} {problem}", "`git panel log` lists them.")


def worktree_key(repo: Repo) -> str:
    return digest(os.fsencode(os.path.relpath(repo.git_dir, repo.common_dir)))


def _recent_name(repo: Repo) -> str:
    return f"recent/{worktree_key(repo)}.json"


def recent(store: Store, repo: Repo) -> Recent | None:
    return store.load(_recent_name(repo), Recent)


def remember(store: Store, repo: Repo, decisions: Sequence[Decision]) -> None:
    """Note the runs of one command, for `show` and `override`."""
    failed = [decision.run for decision in decisions if decision.outcome != "pass"]
    if decisions[-1].change.kind == "question":  # advice is no gate, so there is nothing in it to override
        failed = []
    latest = failed[-1] if failed else decisions[-1].run
    if not failed and (earlier := recent(store, repo)):
        failed = earlier.failed
    store.save(_recent_name(repo), Recent(latest=latest, failed=failed))


def read_diff(decision: Decision) -> list[FileDiff]:
    diff = Store(Path(decision.artifacts)).load("diff.json", Diff)
    return diff.files if diff else []


def read_reply(decision: Decision, seat: str) -> str:
    return decode(Store(Path(decision.artifacts)).read(f"legs/{seat}/reply.md") or b"")
