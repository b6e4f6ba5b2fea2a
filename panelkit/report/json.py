"""JSON for programs, which is also safe to print."""

import msgspec

from panelkit.report.escape import UNSAFE


def render(value: object) -> str:
    """Indented JSON. What could drive a terminal is written as an escape, which changes no value."""
    text = msgspec.json.format(msgspec.json.encode(value).decode(), indent=2)
    return UNSAFE.sub(lambda found: found[0] if found[0] == "\n" else _escape(found[0]), text) + "\n"


def _escape(character: str) -> str:
    units = character.encode("utf-16-be").hex()
    return "".join(f"\\u{units[at : at + 4]}" for at in range(0, len(units), 4))
