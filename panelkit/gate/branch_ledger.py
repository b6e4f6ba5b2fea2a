"""The ledger that a review reads and writes: the branch's own, or a copy that is thrown away."""

import threading
from collections.abc import Callable, Sequence

from panelkit.findings.events import Event
from panelkit.findings.ledger import apply, numbered
from panelkit.model.ledger import Ledger
from panelkit.store.files import Store
from panelkit.store.ledgers import load_ledger, update_ledger


class SavedLedger:
    def __init__(self, store: Store, key: str) -> None:
        self._store = store
        self._key = key

    def load(self) -> Ledger:
        return load_ledger(self._store, self._key)

    def update(self, change: Callable[[Ledger], Ledger]) -> Ledger:
        return update_ledger(self._store, self._key, change)


class TrialLedger:
    """It lives in memory, for as many reviews as are given it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._lock = threading.Lock()

    def load(self) -> Ledger:
        return self._ledger

    def update(self, change: Callable[[Ledger], Ledger]) -> Ledger:
        with self._lock:
            self._ledger = change(self._ledger)
            return self._ledger


class ReviewLedger:
    """A ledger as one change finds it.

    `opening` brings it up to that change. Another run on the same branch may write in between, so those events are
    applied again before each of ours.
    """

    def __init__(self, storage: SavedLedger | TrialLedger, opening: Sequence[Event]) -> None:
        self._storage = storage
        self._opening = opening
        self.at_start = numbered(apply(storage.load(), opening))

    def keep_in_memory(self) -> None:
        """From now on, nothing that is recorded is saved."""
        self._storage = TrialLedger(self._storage.load())

    def record(self, *happened: Event) -> Ledger:
        return self._storage.update(lambda ledger: numbered(apply(self._opened(ledger), happened)))

    def record_early(self, *happened: Event) -> None:
        """While other seats still work. New findings get their ids later, together with those seats' findings."""
        self._storage.update(lambda ledger: apply(self._opened(ledger), happened))

    def _opened(self, ledger: Ledger) -> Ledger:
        """Findings that this run's prompts name keep the ids that they have there."""
        unnamed = not self.at_start.by_key().keys() <= ledger.by_key().keys()
        unnamed = unnamed or ledger.next_number < self.at_start.next_number
        opened = apply(ledger, self._opening)
        return numbered(opened) if unnamed else opened
