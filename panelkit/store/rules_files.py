"""Which rules files the policy commit has, so that a push need not search a large tree again."""

from contextlib import suppress

from panelkit.model.errors import PanelError
from panelkit.model.guidelines import RulesFile
from panelkit.model.record import Record
from panelkit.store.files import Store

NAME = "rules-files.json"


class RulesIndex(Record, kw_only=True):
    key: str
    files: list[RulesFile]


def load_rules_files(store: Store, key: str) -> list[RulesFile] | None:
    index = store.load(NAME, RulesIndex)
    return index.files if index and index.key == key else None


def save_rules_files(store: Store, key: str, files: list[RulesFile]) -> None:
    with suppress(PanelError):  # it only saves time
        store.save(NAME, RulesIndex(key=key, files=files))
