"""The last candidate of `fix` that nobody refused, so that a second call neither pays again nor gives another patch."""

from panelkit.model.record import Record
from panelkit.store.files import Store


class KeptFix(Record, kw_only=True):
    terms: str  # a digest of the tree that it was made for, and of what it was not allowed to touch
    tree: str
    seat: str


def save_fix(store: Store, change: str, kept: KeptFix) -> None:
    store.save(f"changes/{change}/fix.json", kept)


def load_fix(store: Store, change: str, terms: str) -> KeptFix | None:
    kept = store.load(f"changes/{change}/fix.json", KeptFix)
    return kept if kept and kept.terms == terms else None


def drop_fix(store: Store, change: str) -> None:
    store.delete(f"changes/{change}/fix.json")
