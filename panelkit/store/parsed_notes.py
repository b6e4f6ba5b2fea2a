"""A change's notes as they were parsed, so that a push which asks nobody need not load the Markdown parser."""

from panelkit.model.record import Record
from panelkit.store.files import Store

Parsed = dict[str, tuple[list[str], str]]  # by a digest of the parser and the text: its criteria and its context


class ParsedNotes(Record, kw_only=True):
    texts: Parsed


def load_parsed(store: Store, change: str) -> Parsed:
    found = store.load(f"changes/{change}/notes.json", ParsedNotes)
    return found.texts if found else {}


def save_parsed(store: Store, change: str, parsed: Parsed) -> None:
    if parsed and parsed != load_parsed(store, change):
        store.save(f"changes/{change}/notes.json", ParsedNotes(texts=parsed))
