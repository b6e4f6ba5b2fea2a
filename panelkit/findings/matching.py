"""Check findings against the snapshot, and make one list of what several seats found."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from panelkit.model.review import CodeLine, Finding

_RANK = {"blocking": 0, "warning": 1, "nit": 2}
_EXCERPT_LINES = 6
_EXCERPT_COLUMNS = 200
_NEAR = 3  # lines
_FILLER = re.compile(r"a|an|the|is|are|be|can|may|of|to|in|on|for|and|or|it|its|that|when|with|by|not|no|does|than")


def locate(finding: Finding, read: Callable[[str], str | None]) -> Finding:
    """The finding with its true path and its code, or marked as being at a place that does not exist."""
    if not finding.path:
        return replace(finding, located=finding.line is None, excerpt=[])
    for path in _spellings(finding.path):
        if (text := read(path)) is not None:
            return _with_excerpt(replace(finding, path=path), text)
    return replace(finding, located=False, excerpt=[])


def _spellings(written: str) -> Iterator[str]:
    """The paths inside the tree that a reviewer may have meant, the most literal first."""
    paths = [written, written.replace("\\", "/")]
    paths += [
        written[found.end() :] for found in re.finditer("/tree(?=/)", written) if written.startswith(("/", "file:"))
    ]
    for index, path in enumerate(paths):
        path = path.removeprefix("/") if index > 1 else path
        while True:
            if not {"", ".", ".."} & set(path.split("/")):
                yield path
            if not (prefix := re.match(r"(?:a|b|tree|\.)/", path)):
                break
            path = path[prefix.end() :]


def _with_excerpt(finding: Finding, text: str) -> Finding:
    if finding.line is None:
        return replace(finding, located=True, excerpt=[])
    lines = text.removesuffix("\n").split("\n")
    if not 1 <= finding.line <= len(lines):
        return replace(finding, located=False, excerpt=[])
    end = finding.end_line and min(finding.end_line, len(lines))
    first = finding.line - (finding.line > 1 and bool(lines[finding.line - 2].strip()))
    numbers = range(first, max(end or 0, finding.line) + 1)[:_EXCERPT_LINES]
    excerpt = [CodeLine(number, _clip(lines[number - 1].removesuffix("\r"))) for number in numbers]
    return replace(finding, located=True, end_line=end if end and end > finding.line else None, excerpt=excerpt)


def _clip(line: str) -> str:
    return line if len(line) <= _EXCERPT_COLUMNS else line[: _EXCERPT_COLUMNS - 1] + "…"


def merge_findings(found: list[Finding], carried: list[Finding], first_number: int) -> list[Finding]:
    """One finding for each defect, worst first. A defect from an earlier round keeps its id.

    In doubt two findings stay apart: a defect shown twice costs a glance, and one hidden in another costs a round.
    """
    known = {old.id: old for old in carried}
    groups: list[list[Finding]] = []
    for finding in found:
        if finding.id and not (finding.id in known and _may_repeat(finding, known[finding.id])):
            finding = replace(finding, id="")
        group = max(groups, key=lambda group: _fit(finding, group), default=None)
        if group and _fit(finding, group):
            group.append(finding)
        else:
            groups.append([finding])
    merged = sorted(map(_merge, groups), key=lambda f: (_RANK[f.severity], f.path or "", f.line or 0, f.title))
    _inherit_ids(merged, known)
    for number, finding in enumerate((finding for finding in merged if not finding.id), first_number):
        finding.id = f"F{number}"
    return sorted(merged, key=lambda finding: (_RANK[finding.severity], len(finding.id), finding.id))


def _may_repeat(finding: Finding, old: Finding) -> bool:
    """Models also number new findings F1, F2, ... unasked, so an id on something wholly different is not believed."""
    return not (finding.path and old.path) or finding.path == old.path or _overlap(finding.title, old.title) > 0


def _fit(finding: Finding, group: list[Finding]) -> float:
    """How surely a finding is the defect that a group describes; 0 where it is not."""
    ids = {member.id for member in group if member.id}
    if any(set(finding.seats) & set(member.seats) and not _is_copy(finding, member) for member in group):
        return 0
    if finding.id and ids:
        return 2 if finding.id in ids else 0
    return min(_likeness(finding, member) for member in group)


def _is_copy(one: Finding, other: Finding) -> bool:
    """A seat that reads a change in parts may say the very same thing about each."""
    return replace(one, excerpt=[]) == replace(other, excerpt=[])


def _likeness(one: Finding, other: Finding) -> float:
    """The nearer two findings are, the fewer words they need to share."""
    if one.path != other.path:
        return 0
    titles = _overlap(one.title, other.title)
    if one.line is None or other.line is None:
        return titles if titles >= 0.8 else 0
    gap = max(one.line - (other.end_line or other.line), other.line - (one.end_line or one.line))
    if gap <= 0:
        words = max(titles, _overlap(f"{one.title} {one.scenario}", f"{other.title} {other.scenario}"))
        return words if words > 0.5 else 0
    return titles / 2 if gap <= _NEAR and titles >= 0.8 else 0


def _overlap(one: str, other: str) -> float:
    """The share of their words that two texts have in common."""
    first, second = _stems(one), _stems(other)
    return 1.0 if one == other else 2 * len(first & second) / (len(first) + len(second) or 1)


@lru_cache(maxsize=4096)
def _stems(text: str) -> frozenset[str]:
    words = (word for word in re.findall(r"\w+", text.lower()) if not _FILLER.fullmatch(word))
    return frozenset(re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word) for word in words)


def _merge(group: list[Finding]) -> Finding:
    best = min(group, key=lambda finding: (_RANK[finding.severity], not finding.located, not finding.scenario))
    return replace(
        best,
        id=next((finding.id for finding in group if finding.id), ""),
        scenario=best.scenario or next((finding.scenario for finding in group if finding.scenario), ""),
        seats=list(dict.fromkeys(seat for finding in group for seat in finding.seats)),
        criteria=list(dict.fromkeys(name for finding in group for name in finding.criteria)),
    )


def _inherit_ids(merged: list[Finding], known: dict[str, Finding]) -> None:
    """Give each old id to one finding at most: the first that names it, else the likeliest by place and title."""
    free = dict(known)
    for finding in merged:
        if not free.pop(finding.id, None):
            finding.id = ""
    pairs = [(_sameness(new, old), new, old.id) for new in merged if not new.id for old in free.values()]
    for score, new, name in sorted(pairs, key=lambda pair: -pair[0]):
        if score and not new.id and name in free:
            del free[name]
            new.id = name


def _sameness(new: Finding, old: Finding) -> float:
    """Lines move between rounds, so the same title anywhere in the file is enough."""
    return _likeness(new, old) + _likeness(replace(new, line=None), old)
