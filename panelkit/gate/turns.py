"""The review of a coding agent's turn: what it wrote, wherever in the clone, as opposed to what others did."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, chdir, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.config.boards import choose_board
from panelkit.config.load import load_config
from panelkit.gate.context import Options, ReviewContext
from panelkit.gate.pipeline import review
from panelkit.git.repo import Repo
from panelkit.git.worktree import work_trees
from panelkit.git.written import (
    State,
    Written,
    changes_of,
    commits_under,
    repo_at,
    state_of,
    stray_commits,
    written_between,
)
from panelkit.model.change import Commit, decode, printable
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError
from panelkit.model.rows import Reviewed
from panelkit.model.versioned import Versioned
from panelkit.model.words import first_few, listed
from panelkit.report.progress import Progress
from panelkit.store.activity import failed_last
from panelkit.store.files import Store, digest

FILES_NAMED = 3
RETRY_SECONDS = 0.1
ABANDONED_SECONDS = 3600  # a session that is killed never ends its turn


class Turn(Versioned, kw_only=True):
    """An agent's work, from its user's prompt until it is allowed to stop."""

    session: str = ""
    is_open: bool = False
    is_planning: bool = False
    began: float = 0.0
    saved: float = 0.0
    home: str = ""  # the work tree in which it began
    states: dict[str, State] = {}  # of each work tree, before the agent touched it
    transcript_size: int = 0
    times_sent_back: int = 0
    last_block: str = ""  # a digest of the changes that it was last sent back with, and why
    sent_back_for: list[str] = []  # the keys of those findings, secrets and checks
    has_reported: bool = False  # it was sent back to tell its user what is open


class Turns:
    """Those of one clone."""

    def __init__(self, repo: Repo) -> None:
        self._store = Store.of(repo)

    def lock(self) -> AbstractContextManager[bool]:
        return self._store.lock("agents/lock", wait=lambda: time.sleep(RETRY_SECONDS))

    def load(self, session: str) -> Turn | None:
        return self._store.load(f"agents/{digest(session)}.json", Turn)

    def save(self, turn: Turn) -> None:
        self._store.save(f"agents/{digest(turn.session)}.json", replace(turn, saved=time.time()))

    def beside(self, own: Turn) -> list[Turn]:
        """The turns of other sessions that may have written something while this one went on."""
        others = []
        for turn in self._store.load_all("agents", Turn):
            until = turn.saved + ABANDONED_SECONDS if turn.is_open else turn.saved
            if until >= own.began and turn.session != own.session and not turn.is_planning:
                others.append(turn)
        return others


class Failure(NamedTuple):
    """A review of the agent's work that did not pass."""

    decision: Decision
    folder: str  # its work tree
    own: set[str]  # the keys of what is in the way, less what lies in files that the agent did not write
    max_rounds: int


def is_a_block(decision: Decision) -> bool:
    """In warn mode a decision can be `blocked` and stop nothing."""
    return decision.outcome == "blocked" and decision.exit_code != 0


def new_turn(repo: Repo, session: str, transcript: str | None) -> Turn:
    turn = Turn(session=session, began=time.time(), home=_name(repo))
    folders = work_trees(repo)
    turn.states[turn.home] = state_of(repo, folders)
    for folder in folders:
        with suppress(PanelError):  # a work tree that git cannot read must not stop the review of this one
            if folder != repo.root:
                other = repo_at(folder)
                turn.states[_name(other)] = state_of(other, folders)
    with suppress(OSError):
        turn.transcript_size = os.path.getsize(transcript or os.devnull)
    return turn


def _name(repo: Repo) -> str:
    return printable(str(repo.cwd))


class TurnReview:
    """`repo` is the work tree in which the agent is now. A turn with no `states` is one whose start nobody saw."""

    def __init__(self, repo: Repo, turn: Turn, transcript: str | None) -> None:
        self._repo, self._turn, self._transcript = repo, turn, transcript
        self._shared = {other.home for other in Turns(repo).beside(turn)}
        self.next_turn = new_turn(repo, turn.session, transcript)
        self.unreviewed: list[str] = []  # a sentence on each piece of work that has got past the board
        self.own_work: dict[str, Written] = {}  # by work tree
        if not turn.states:
            self._claim(written_between(repo, None, self.next_turn.states[_name(repo)]))
            return
        for name, now in self.next_turn.states.items():
            start = turn.states.get(name, State())
            if now != start:
                self._claim(written_between(repo_at(Path(name)), start, now))
        self._claim_strays(stray_commits(repo, since=turn.began))

    def _claim(self, written: Written) -> None:
        name = _name(written.repo)
        if written.repositories:
            self._name_unreviewed(written.repositories, name, "a submodule or nested repository has its own reviews")
        if own := self._own_paths(written):
            self.own_work[name] = written._replace(paths=own)
        elif written.paths and (name == self._turn.home or name not in self._shared):
            self._name_unreviewed(written.paths, name, "that may be somebody else's work")

    def _claim_strays(self, strays: Written) -> None:
        """Their work tree has gone, so they are reviewed in this one."""
        own = strays.paths
        if self._said or self._shared:
            own = self._named_in_transcript(strays.paths)
        if own:
            here = self.own_work.get(_name(self._repo), Written(self._repo, set(), [], set(), set()))
            both = here._replace(commits=strays.commits + here.commits, paths=own | here.paths)
            self.own_work[_name(self._repo)] = both
        elif strays.paths:
            self._name_unreviewed(strays.paths, "a worktree that has gone", "that may be somebody else's work")

    def _own_paths(self, written: Written) -> set[str]:
        """Where somebody else may be at work, the agent's own files are those that its transcript names."""
        name, folder, said = _name(written.repo), written.repo.cwd.name, self._said
        is_shared = name in self._shared
        if name == self._turn.home and is_shared and said:
            return self._named_in_transcript(written.paths)
        if name == self._turn.home or any(f"{folder}/{path}" in said for path in written.paths):
            return written.paths
        has_made_it = name not in self._turn.states and folder in said
        is_likely = has_made_it or name == _name(self._repo) or not said
        return written.paths if is_likely and not is_shared else set()

    def _named_in_transcript(self, paths: set[str]) -> set[str]:
        return {path for path in paths if os.path.basename(path) in self._said}

    @cached_property
    def _said(self) -> str:
        """The host's transcript of this turn. It is only searched for names, as each host has a format of its own."""
        with suppress(OSError), open(self._transcript or os.devnull, "rb") as log:
            log.seek(self._turn.transcript_size)
            return decode(log.read())
        return ""

    def _name_unreviewed(self, paths: Collection[str], folder: str, why: str) -> None:
        self.unreviewed.append(
            f"What changed in {listed(first_few(sorted(paths), FILES_NAMED))} ({folder}) was not reviewed: {why}."
        )

    def failures(self) -> list[Failure]:
        """Have the board read the agent's work. That is not what a bare `override` means: no person ran it."""
        failures: list[Failure] = []
        for written in self.own_work.values():
            try:
                with chdir(written.repo.cwd):
                    failures += self._review(written)
            except PanelError as error:
                self._name_unreviewed(written.paths, _name(written.repo), f"{error.message}. {error.hint}".rstrip(". "))
        return failures

    def _review(self, written: Written) -> Iterator[Failure]:
        config = load_config(written.repo)
        context = ReviewContext(config, choose_board(config), Progress(quiet=True), Options(manual=True))

        def has_passed(commit: Commit) -> bool:
            return any(row.passed for row in context.record.find(Reviewed, [commit.tree]))

        for change in changes_of(written, config.branch_rules, has_passed):
            decision = review(context, change)
            if decision.outcome != "pass":
                own = _own_obstacles(decision, written)
                yield Failure(decision, _name(written.repo), own, config.settings.max_rounds)
        pushed = commits_under(written, "--remotes")
        if pushed and not has_passed(pushed[-1]):  # a fix that is only here leaves it there
            self.unreviewed.append(f"The agent's commit {pushed[-1].oid[:12]} is on a remote, and has not passed.")

    def refused_commands(self, failures: Sequence[Failure]) -> list[Decision]:
        """The agent's last push or merge, if it was blocked in this turn and the agent has not mended that since."""
        if _name(self._repo) in self._shared:
            return []
        refused, is_mended = [], bool(self.own_work) and not failures
        for run in failed_last(Store.of(self._repo), self._repo):
            is_own = run.agent and not run.manual and datetime.fromisoformat(run.time).timestamp() >= self._turn.began
            is_news = run.reason == "needs_person" or not is_mended
            if is_own and is_news and is_a_block(run):
                refused.append(run)
        return refused


def _own_obstacles(decision: Decision, written: Written) -> set[str]:
    """A finding about a file that nobody changed counts too: the agent may have broken a caller."""
    of_others = {file.path for file in decision.change.files} - written.paths
    own = {finding.key for finding in decision.blocking_findings if finding.path not in of_others}
    not_own = {secret.key for secret in decision.secrets if secret.where in of_others}
    for obstacle in decision.obstacles:
        is_about_findings = obstacle.reason in ("disagree", "paused", "rounds")
        if not (obstacle.override or is_about_findings or obstacle.key in not_own):
            own.add(f"{_name(written.repo)} {obstacle.key}")
    return own
