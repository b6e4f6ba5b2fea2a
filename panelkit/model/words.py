"""Small pieces of English for messages."""

from collections.abc import Iterable


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[str]) -> str:
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def first_few(items: list[str], limit: int) -> list[str]:
    """The first items, and one more entry that counts the rest: "F1", "F2", "3 more"."""
    if len(items) <= limit:
        return items
    return [*items[:limit], f"{len(items) - limit:,} more"]


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def size(number: int) -> str:
    if number >= 1e6:
        return f"{number / 1e6:.1f} MB"
    return f"{number / 1e3:.0f} KB" if number >= 1e3 else f"{number} B"
