"""What the agents' hooks remember of each session, under agents/."""

import time
from contextlib import AbstractContextManager

from msgspec.structs import replace

from panelkit.git.repo import Repo
from panelkit.git.written import State
from panelkit.model.versioned import Versioned
from panelkit.store.files import Store, digest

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
