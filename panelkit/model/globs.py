"""File patterns that start at the root and ignore letter case. As in gitignore, only `**` spans folders."""

import re
from collections.abc import Iterable

WILDCARD = re.compile(r"\*+|\?|\[[!^]?[^\]/]+\]")


def compile_globs(patterns: Iterable[str]) -> re.Pattern[str]:
    """Use `fullmatch` on the result. With no patterns it matches no path."""
    return re.compile("|".join(map(_translate, patterns)), re.IGNORECASE | re.DOTALL)


def normalize(pattern: str) -> str:
    """A pattern that ends in a slash means all that is in that folder."""
    pattern = pattern.removeprefix("./").lstrip("/")
    return f"{pattern}**" if pattern.endswith("/") else pattern


def has_wildcard(pattern: str) -> bool:
    return bool(WILDCARD.search(pattern))


def _translate(pattern: str) -> str:
    *folders, name = normalize(pattern).split("/")
    expression = ""
    for folder in folders:
        expression += "(?:.*/)?" if folder == "**" else f"{_translate_name(folder)}/"
    return expression + (".+" if name == "**" else _translate_name(name))


def _translate_name(name: str) -> str:
    expression, done = "", 0
    for wildcard in WILDCARD.finditer(name):
        expression += re.escape(name[done : wildcard.start()]) + _translate_wildcard(wildcard[0])
        done = wildcard.end()
    expression += re.escape(name[done:])
    return f"(?:{expression}|{re.escape(name)})" if "[" in name else expression  # a folder may be called [id]


def _translate_wildcard(wildcard: str) -> str:
    if wildcard.startswith("*"):
        return "[^/]*"
    if wildcard == "?":
        return "[^/]"
    members = wildcard[1:-1]
    negated = len(members) > 1 and members[0] in "!^"
    characters = ""
    for first, last in re.findall(r"(.)(?:-(.))?", members[1:] if negated else members, re.DOTALL):
        characters += re.escape(first) + (f"-{re.escape(last)}" if last > first else "")
    return f"[^/{characters}]" if negated else f"(?!/)[{characters}]"
