"""Telling whether two findings are one defect: they are close in place, and in words."""

import re
from functools import lru_cache

from panelkit.model.review import Finding

NEAR = 3  # lines
# Two reviews of one defect shared at least 40% of their stems, and different defects at one place at most 29%.
SHARE = 0.35
FILLER = frozenset(
    "a an the is are be was can could may might will of to in on for and or it its this that when with by does do "
    "than here still again possible possibly potential potentially".split()
)
NEGATIONS = frozenset(("not", "no", "never", "cannot", "without"))
# Thai, Lao, Burmese, Khmer, kana, Chinese characters and Hangul, where spaces do not end the words
UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2,}"
IDENTIFIER = r"`(\w+)`|(\w+)\(|\b(\w*(?:[a-z][A-Z]|\w_\w)\w*)"


@lru_cache(maxsize=16_384)
def stems(text: str) -> frozenset[str]:
    """The words that carry a text's meaning, less their endings. Unspaced text counts in pairs of characters."""
    found: set[str] = set()
    for run in re.findall(UNSPACED, text):
        found.update(run[start : start + 2] for start in range(len(run) - 1))
    spaced = re.sub(r"n['\u2019]t\b", " not", re.sub(UNSPACED, " ", text).lower())
    for word in re.findall(r"\w+", spaced):
        if word in NEGATIONS:
            found.add("not")
        elif word not in FILLER:
            found.add(re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word))
    return frozenset(found)


def text_of(finding: Finding) -> str:
    return f"{finding.title}\n{finding.scenario}"


def likeness(one: Finding, other: Finding) -> float:
    """The share of their stems that two findings have in common, title and scenario taken together."""
    first, second = stems(text_of(one)), stems(text_of(other))
    if first == second:  # also where neither has any
        return 1.0
    return 2 * len(first & second) / (len(first) + len(second))


def same_words(old: Finding, new: Finding) -> bool:
    if old.path is None:  # its prose is all that tells it from another
        return stems(text_of(new)) <= stems(text_of(old))
    return likeness(old, new) >= SHARE


def gap(one: Finding, other: Finding) -> int:
    """The distance between two places in a file; 0 where they overlap, or one is the whole file."""
    if one.line is None or other.line is None:
        return 0
    return max(0, one.line - (other.end_line or other.line), other.line - (one.end_line or one.line))


def is_near(one: Finding, other: Finding) -> bool:
    return one.path == other.path and gap(one, other) <= NEAR


def may_repeat(old: Finding, new: Finding) -> bool:
    """Whether to believe the id that a seat gives. Models also number new findings F1, F2, ... unasked."""
    if not (old.path and new.path) or is_near(old, new) or same_words(old, new):
        return True
    return new.path == old.path and bool(stems(old.title) & stems(new.title))


def identifiers(text: str) -> set[str]:
    """The words that are written as code: in backticks, as a call, in camelCase or in snake_case."""
    return {"".join(groups) for groups in re.findall(IDENTIFIER, text)}
