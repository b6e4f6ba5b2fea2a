"""What goes on in a clone, apart from the record.

recent/    the last command in a worktree on a branch, which a bare `show` or `override` refers to
news/      how background work has ended, until the person has been told
running/   the reviews under way. Each holds a lock, so one that was killed does not count
pauses/    the seats that this clone goes without
"""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from panelkit.git.repo import Repo
from panelkit.model.change import Change, decode, printable
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.versioned import Pause, Versioned
from panelkit.store.files import Store, digest
from panelkit.store.runs import all_runs, load_run, now

RETRY_SECONDS = 0.01


class Recent(Versioned, kw_only=True):
    """The runs of a command. There are none until it has a result."""

    latest: str = ""
    failed: list[str] = []
    process: int = 0  # that of the command, while it is under way


def worktree_key(repo: Repo) -> str:
    return digest(os.fsencode(os.path.relpath(repo.git_dir, repo.common_dir)))


def _name(repo: Repo, branch: str | None) -> str:
    return f"recent/{digest(worktree_key(repo), branch and printable(branch))}.json"


def recent(store: Store, repo: Repo) -> Recent | None:
    return store.load(_name(repo, repo.branch), Recent)


def failed_last(store: Store, repo: Repo) -> list[Decision]:
    """The runs of the last command that did not pass."""
    last = recent(store, repo) or Recent()
    return [run for name in last.failed if (run := load_run(store, name))]


def begin_command(store: Store, repo: Repo) -> None:
    """If this command ends without a result, an older run must not be taken for it."""
    store.save(_name(repo, repo.branch), Recent(process=os.getpid()))


def remember_unless_overtaken(store: Store, repo: Repo, decisions: Sequence[Decision]) -> None:
    """For the background. A person who has typed another command since means that one."""
    if recent(store, repo) == Recent(process=os.getpid()):
        remember(store, repo, decisions)


def remember(store: Store, repo: Repo, decisions: Sequence[Decision]) -> None:
    """Note the runs of one command, for the branch that is checked out and for each branch that they are about."""
    if decisions[-1].change.kind == "question":  # advice is no gate, so there is nothing in it to override
        earlier = recent(store, repo) or Recent()
        store.save(_name(repo, repo.branch), Recent(latest=decisions[-1].run, failed=earlier.failed))
        return
    by_branch: dict[str | None, list[Decision]] = {}
    for decision in decisions:
        if decision.change.branch:
            by_branch.setdefault(decision.change.branch, []).append(decision)
    by_branch[repo.branch] = list(decisions)
    for branch, own in by_branch.items():
        failed = [decision.run for decision in own if decision.outcome != "pass"]
        store.save(_name(repo, branch), Recent(latest=failed[0] if failed else own[-1].run, failed=failed))


def find_run(store: Store, repo: Repo, wanted: str | None) -> Decision:
    """The run with this id, or the only one whose id starts or ends so; for None, that of the last command."""
    if wanted is None:
        return _latest_run(store, repo)
    if not wanted:  # it would match every run
        raise UsageError("the run's id is empty", "`git panel log` lists the runs.")
    matches = [run for run in store.names("runs") if run.startswith(wanted) or run.endswith(wanted)]
    if len(matches) > 1:
        raise UsageError(f"{wanted} matches several runs", "`git panel log` lists them.")
    if matches and (decision := load_run(store, matches[0])):
        return decision
    raise UsageError(f"{wanted} is no finished run", "`git panel log` lists them.")


def _latest_run(store: Store, repo: Repo) -> Decision:
    name_one = "To see another, name it; `git panel log` lists them."
    if last := recent(store, repo):
        if last.latest and (decision := load_run(store, last.latest)):
            return decision
        why = "was pruned" if last.latest else "is still under way, or ended without a result"
        raise UsageError(f"the last push, merge or review on this branch {why}", name_one)
    for run in all_runs(store):  # of a hook elsewhere
        if run.change.branch in (None, printable(repo.branch or "")):
            return run
    if store.names("runs"):
        raise UsageError("there are no runs on this branch yet", name_one)
    raise UsageError("there are no runs yet", "Run `git panel review`, or push.")


def leave_news(store: Store, line: str) -> None:
    """A line for the next commit or command. The pre-commit shim reads these too."""
    store.write(f"news/{time.time_ns()}-{os.getpid()}.txt", f"{line}\n")


def take_news(store: Store) -> str:
    news = b""
    for name in store.names("news"):
        news += store.read(f"news/{name}") or b""
        store.delete(f"news/{name}")
    return decode(news)


@contextmanager
def marked_as_running(store: Store, change: str) -> Iterator[None]:
    name = f"running/{change}-{os.getpid()}-{os.urandom(4).hex()}"
    with store.lock(name, wait=lambda: time.sleep(RETRY_SECONDS)):
        try:
            yield
        finally:
            store.delete(name)


def running_reviews(store: Store, change: Change) -> list[int]:
    """The ids of the processes that are reviewing a change, or pushing its head."""
    return sorted(running_since(store, change))


def running_since(store: Store, change: Change) -> dict[int, float]:
    """When each of them began."""
    began = {}
    for name in store.names("running"):
        if not name.startswith((f"{change.id}-", f"{change.head}-")):
            continue
        with suppress(FileNotFoundError), open(store.open(f"running/{name}", os.O_RDONLY), "rb") as mark:
            try:  # a shared lock, so that two who look do not take each other for a review
                fcntl.flock(mark, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                began[int(name.split("-")[1])] = os.fstat(mark.fileno()).st_mtime
    return began


def active_pauses(store: Store) -> list[Pause]:
    return [pause for pause in store.load_all("pauses", Pause) if now() < pause.until]


def save_pause(store: Store, pause: Pause) -> None:
    """It replaces an earlier pause of that seat."""
    store.save(f"pauses/{digest(pause.seat)}.json", pause)


def end_pause(store: Store, pause: Pause) -> None:
    store.delete(f"pauses/{digest(pause.seat)}.json")
