"""Opening the record."""

from panelkit.git.repo import Repo
from panelkit.store.files import Store
from panelkit.store.record import Record


def open_record(repo: Repo, store: Store | None = None) -> Record:
    return Record.of(store or Store.of(repo))
