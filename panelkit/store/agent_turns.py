"""What the Stop hook remembers of an agent's session, under agents/."""

import time
from contextlib import AbstractContextManager

from panelkit.git.repo import Repo
from panelkit.model.record import Record
from panelkit.store.files import Store, digest
from panelkit.store.recent import worktree_key

RETRY_SECONDS = 0.1


class Turn(Record, kw_only=True):
    """An agent's work, from its user's prompt until it is allowed to stop."""

    start: str = ""  # the work tree's fingerprint before the agent touched it
    is_open: bool = False
    times_sent_back: int = 0
    last_block: str = ""  # a digest of the change that it was last sent back with, and why


class SavedTurn:
    def __init__(self, repo: Repo, session_id: str) -> None:
        self._store = Store.of(repo)
        self._name = f"agents/{digest(worktree_key(repo), session_id)}"

    def lock(self) -> AbstractContextManager[bool]:
        return self._store.lock(f"{self._name}.lock", wait=lambda: time.sleep(RETRY_SECONDS))

    def load(self) -> Turn:
        return self._store.load(f"{self._name}.json", Turn) or Turn()

    def save(self, turn: Turn) -> None:
        self._store.save(f"{self._name}.json", turn)
