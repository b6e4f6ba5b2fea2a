"""Telling whether two findings are the same defect.

In doubt they are not: a defect that is listed twice costs a glance, and one that hides behind a dismissal ships.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from panelkit.findings.events import Answered
from panelkit.model.ledger import Ledger, TrackedFinding
from panelkit.model.review import Finding

NEAR = 3  # lines
CANDIDATES = 50  # at one line; this keeps the time linear where thousands of findings name the same place
TITLE_SHARE = 0.75
SCENARIO_SHARE = 0.3
FILLER = frozenset(
    "a an the is are be was can could may might will of to in on for and or it its this that when with by does do "
    "than here still again possible possibly potential potentially".split()
)
NEGATIONS = frozenset(("not", "no", "never", "cannot", "without"))


@lru_cache(maxsize=16_384)
def stems(text: str) -> frozenset[str]:
    """The words that carry a text's meaning, less their endings."""
    words = re.findall(r"\w+", re.sub(r"n['\u2019]t\b", " not", text.lower()))
    meaningful = ("not" if word in NEGATIONS else word for word in words if word not in FILLER)
    return frozenset(re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word) for word in meaningful)


def _share(one: frozenset[str], other: frozenset[str]) -> float:
    return 1.0 if one == other else 2 * len(one & other) / (len(one) + len(other))


def same_words(old: Finding, new: Finding) -> bool:
    """A title may gain or lose a word. Where one word stands in place of another, it names another defect."""
    first, second = stems(old.title), stems(new.title)
    if not (first <= second or second <= first) or len(second - first) > 1 or "not" in first ^ second:
        return False
    if _share(first, second) < TITLE_SHARE:
        return False
    if not (old.scenario and new.scenario):
        return True
    if old.path is None:  # its prose is all that tells it from another
        return stems(new.scenario) <= stems(old.scenario)
    return _share(stems(old.scenario), stems(new.scenario)) >= SCENARIO_SHARE


def _lines(finding: Finding) -> tuple[int, int]:
    return finding.line or 0, finding.end_line or finding.line or 0


def _gap(one: Finding, other: Finding) -> int:
    """The distance between two places in a file; 0 or less where they overlap."""
    (start, end), (other_start, other_end) = _lines(one), _lines(other)
    return max(start - other_end, other_start - end)


def overlaps(one: Finding, other: Finding) -> bool:
    return one.path == other.path and (one.line is None or other.line is None or _gap(one, other) <= 0)


def is_near(one: Finding, other: Finding) -> bool:
    return one.path == other.path and (one.line is None or other.line is None or _gap(one, other) <= NEAR)


def may_repeat(old: TrackedFinding, new: Finding) -> bool:
    """Whether to believe the id that a seat gives. Models also number new findings F1, F2, ... unasked."""
    if not (old.finding.path and new.path) or is_near(old.finding, new):
        return True
    shares_a_word = bool(stems(old.finding.title) & stems(new.title))
    return new.path == old.finding.path and (shares_a_word or old.edited == "lines")


def is_about_the_settled_lines(old: TrackedFinding, new: Finding, tree: str) -> bool:
    """Whether a finding is about the very lines that a person saw, and those have not changed since."""
    if old.tree != tree or old.edited == "lines" or not new.located:
        return False
    if old.finding.line is None or new.line is None:
        return old.edited == "nothing" and old.finding.line == new.line
    (start, end), (new_start, new_end) = _lines(old.finding), _lines(new)
    return _gap(old.finding, new) <= 0 if old.edited == "nothing" else start <= new_start and new_end <= end


def match_findings(ledger: Ledger, answer: Answered) -> dict[str, str]:
    """For each finding of an answer that the ledger already has: its key, and the key that it has in the ledger."""
    known = ledger.by_key()
    matches = {new.key: known[new.key].key for new in answer.findings if new.key in known}
    if len(matches) == len(answer.findings):
        return matches

    candidates = _Candidates(ledger, answer, taken=set(matches.values()))
    for search in (candidates.at_the_lines_of, candidates.near, candidates.anywhere_in_the_file_of):
        for new in answer.findings:
            if new.key not in matches and (old := search(new)):
                matches[new.key] = old.key
                candidates.taken.add(old.key)
    return matches


class _Candidates:
    """The findings of a ledger that an answer may repeat without their ids, indexed by place and by title."""

    def __init__(self, ledger: Ledger, answer: Answered, taken: set[str]) -> None:
        self.taken = taken  # an answer's own findings are different defects, so each matches another one
        self._answer = answer
        self._by_line: dict[tuple[str | None, int], list[TrackedFinding]] = defaultdict(list)
        self._by_title: dict[tuple[str | None, frozenset[str]], list[TrackedFinding]] = defaultdict(list)
        self._resolved = set(answer.resolved)
        for old in ledger.findings:
            if old.holders:
                self._by_line[old.finding.path, old.finding.line or 0].append(old)
                self._by_title[old.finding.path, stems(old.finding.title)].append(old)

    def at_the_lines_of(self, new: Finding) -> TrackedFinding | None:
        return next((old for old in self._alike(new) if overlaps(old.finding, new)), None)

    def near(self, new: Finding) -> TrackedFinding | None:
        """A seat that resolves its finding, and says the same of a nearby line, means another defect."""
        return next((old for old in self._alike(new) if self._resolved.isdisjoint(old.keys)), None)

    def _alike(self, new: Finding) -> Iterator[TrackedFinding]:
        """The nearest first."""
        line = new.line or 0
        lines = sorted(range(line - NEAR, line + NEAR + 1), key=lambda other: abs(other - line))
        groups = [self._by_line.get((new.path, other), []) for other in lines]
        for group in (*groups, self._by_title.get((new.path, stems(new.title)), [])):
            for old in islice(group, CANDIDATES):
                if old.key not in self.taken and self._is_same(old, new):
                    yield old

    def _is_same(self, old: TrackedFinding, new: Finding) -> bool:
        if old.is_settled_for_good:
            return is_about_the_settled_lines(old, new, self._answer.head) and same_words(old.finding, new)
        is_accepted_here = old.settlement_for(self._answer.change) is not None
        if is_accepted_here and (self._answer.seat not in old.raised_by or _gap(old.finding, new) > 0):
            return False  # an override covers what it printed, and no more
        return is_near(old.finding, new) and same_words(old.finding, new)

    def anywhere_in_the_file_of(self, new: Finding) -> TrackedFinding | None:
        """A seat that has not resolved its open finding, and says the same of another line, means that finding."""
        for old in islice(self._by_title.get((new.path, stems(new.title)), []), CANDIDATES):
            is_its_own = old.state == "open" and self._answer.seat in old.holders and old.change != self._answer.change
            is_free = old.key not in self.taken and self._resolved.isdisjoint(old.keys)
            if is_its_own and is_free and same_words(old.finding, new):
                return old
        return None
