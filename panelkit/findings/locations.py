"""Checking a finding's place against the snapshot, and quoting its code."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from panelkit.model.review import CodeLine, Finding
from panelkit.model.words import shortened

EXCERPT_LINES = 6
EXCERPT_COLUMNS = 200

ReadLines = Callable[[str], Sequence[str] | None]  # a file's lines by its path; None where there is no such file


def locate(finding: Finding, read: ReadLines) -> Finding:
    """The finding with its true path and its code, or marked as being at a place that does not exist."""
    if not finding.path:
        return replace(finding, located=finding.line is None, excerpt=[])
    for path in _spellings(finding.path):
        if (lines := read(path)) is not None:
            return _with_excerpt(replace(finding, path=path), lines)
    return replace(finding, located=False, excerpt=[])


def _spellings(written: str) -> Iterator[str]:
    """The paths inside the tree that a reviewer may have meant, the most literal first."""
    paths = [written, written.replace("\\", "/")]
    if written.startswith(("/", "file:")):
        paths += [written[found.end() + 1 :] for found in re.finditer("/tree(?=/)", written)]
    for path in paths:
        while True:
            if not {"", ".", ".."} & set(path.split("/")):
                yield path
            if not (prefix := re.match(r"(?:a|b|tree|\.)/", path)):
                break
            path = path[prefix.end() :]


def _with_excerpt(finding: Finding, lines: Sequence[str]) -> Finding:
    if finding.line is None:
        return replace(finding, located=True, excerpt=[])
    if not 1 <= finding.line <= len(lines):
        return replace(finding, located=False, excerpt=[])
    last = max(finding.line, min(finding.end_line or 0, len(lines)))
    has_line_above = finding.line > 1 and lines[finding.line - 2].strip()
    first = finding.line - 1 if has_line_above else finding.line
    excerpt = [CodeLine(number, _clip(lines[number - 1])) for number in range(first, last + 1)[:EXCERPT_LINES]]
    return replace(finding, located=True, end_line=last if last > finding.line else None, excerpt=excerpt)


def _clip(line: str) -> str:
    return shortened(line.removesuffix("\r"), EXCERPT_COLUMNS)
