"""Each branch's ledger of findings, under ledgers/."""

import time
from collections.abc import Callable

from panelkit.model.change import printable
from panelkit.model.decision import Decision
from panelkit.model.ledger import Ledger
from panelkit.store.files import Store, digest

LOCK_POLL = 0.01


def ledger_key(branch: str | None, base: str = "") -> str:
    """Work without a branch is told apart by the tree that it builds on."""
    return digest(printable(branch)) if branch else digest(None, base)


def ledger_key_of_run(decision: Decision) -> str:
    return decision.ledger or ledger_key(decision.change.branch, decision.change.base)


def load_ledger(store: Store, key: str) -> Ledger:
    return store.load(f"ledgers/{key}.json", Ledger) or Ledger(key=key)


def all_ledgers(store: Store) -> list[Ledger]:
    return store.load_all("ledgers", Ledger)


def update_ledger(store: Store, key: str, change: Callable[[Ledger], Ledger]) -> Ledger:
    """Change a ledger while no other process can. Where `change` raises, nothing is written."""
    with store.lock("ledgers.lock", lambda: time.sleep(LOCK_POLL)):
        old = load_ledger(store, key)
        new = change(old)
        if new.findings and new != old:
            store.save(f"ledgers/{key}.json", new)
        return new
