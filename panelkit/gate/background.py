"""The review that a commit starts, so that the push finds its answer. There is no daemon.

Each commit writes a ticket. A worker goes on only while its ticket is the newest, or while the newest asks for the
very change that it is reviewing.
"""

import os
import threading
import time
from contextlib import suppress

from panelkit.config.boards import choose_board
from panelkit.config.load import load_config
from panelkit.gate.context import Options, ReviewContext
from panelkit.gate.pipeline import review
from panelkit.git.pushes import change_for_next_push
from panelkit.git.repo import Repo
from panelkit.model.change import printable
from panelkit.model.decision import ChangeSummary, Decision, Obstacle
from panelkit.model.errors import PanelError
from panelkit.model.rows import Reviewed, Version
from panelkit.report import render
from panelkit.report.progress import Progress
from panelkit.store.files import Store, digest
from panelkit.store.recent import worktree_key
from panelkit.store.record import Record
from panelkit.store.runs import Run

QUIET_SECONDS = 2.0  # commits closer together than this are one burst
PATIENCE_SECONDS = 3600  # for a rebase that waits on its user
POLL_SECONDS = 0.1
SEQUENCES = ("rebase-merge", "rebase-apply", "sequencer")


def review_in_background(repo: Repo) -> None:
    with suppress(PermissionError):  # we already lead a group
        os.setsid()
    os.environ.pop("GIT_INDEX_FILE", None)
    store, folder = Store.of(repo), f"background/{worktree_key(repo)}"
    if not _last_of_burst(repo, store, f"{folder}/ticket"):
        return
    try:
        _review(Repo.discover(), store, f"{folder}/wanted")
    except Exception as error:  # nobody is watching, so every failure goes to the log
        log_failure(
            store, error, ChangeSummary(id="", base="", head="", files=[], kind="push", label="background review")
        )


def _last_of_burst(repo: Repo, store: Store, name: str) -> bool:
    ticket = os.urandom(8)
    store.write(name, ticket)
    began = quiet_since = time.monotonic()
    while store.read(name) == ticket and time.monotonic() - began < PATIENCE_SECONDS:
        if any((repo.git_dir / folder).exists() for folder in SEQUENCES):
            quiet_since = time.monotonic()
        elif time.monotonic() - quiet_since >= QUIET_SECONDS:
            return True
        time.sleep(POLL_SECONDS)
    return False


def _review(repo: Repo, store: Store, wanted: str) -> None:
    config = load_config(repo)
    change = change_for_next_push(config.branch_rules)
    store.write(wanted, change.id)
    if not change.entries:
        return
    context = ReviewContext(config, choose_board(config), Progress(quiet=True), Options(background=True))

    def watch() -> None:
        while store.read(wanted) == change.id.encode():
            time.sleep(POLL_SECONDS)
        context.stop.set()

    threading.Thread(target=watch, daemon=True).start()
    # The review that this one supersedes first puts its refusals on record, for this one to carry.
    with suppress(KeyboardInterrupt), store.lock(f"{wanted}.lock", lambda: time.sleep(POLL_SECONDS)):
        context.stop_if_asked()
        review(context, change)


def log_failure(store: Store, error: Exception, change: ChangeSummary) -> None:
    """Save a run for an error that nobody was there to see."""
    run, text = Run(store), printable(str(error) or repr(error))
    decision = Decision(
        run=run.id,
        outcome="incomplete",
        reason="fault",
        next=error.hint if isinstance(error, PanelError) else "Run `git panel review` to see it in full.",
        change=change,
        criteria=[],
        legs=[],
        findings=[],
        artifacts=printable(str(run.folder)),
        summary=text,
        obstacles=[Obstacle(reason="fault", key=f"fault:{digest(text)}", text=text)],
        time=run.time,
        background=True,
    )
    if change.id:  # so that `status` can tell of it
        version = Version(run=run.id, change=change.id, base=change.base, head=change.head)
        ended = Reviewed(version=version, kind=change.kind, reason="fault", passed=False, rules="", criteria={}, span=0)
        Record.of(store).add([ended])
    run.finish(decision, render(decision, "markdown"))
