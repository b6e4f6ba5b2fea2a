"""A change's notes as they were parsed, so that a push which asks nobody need not load the parsers."""

from msgspec import Struct

from panelkit.model.record import Record
from panelkit.store.files import Store


class ParsedText(Struct, frozen=True):
    criteria: list[str]
    context: str = ""
    invalid_line: int | None = None  # where a `.feature` file stops being Gherkin


Parsed = dict[str, ParsedText]  # by a digest of the package's version, the text and its format


class ParsedNotes(Record, kw_only=True):
    parsed: Parsed = {}  # older files hold another parser's results, as `texts`, which is never read


def load_parsed(store: Store, change: str) -> Parsed:
    found = store.load(f"changes/{change}/notes.json", ParsedNotes)
    return found.parsed if found else {}


def save_parsed(store: Store, change: str, parsed: Parsed) -> None:
    if parsed and parsed != load_parsed(store, change):
        store.save(f"changes/{change}/notes.json", ParsedNotes(parsed=parsed))
