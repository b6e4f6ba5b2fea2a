"""Writes panelkit/secrets/clues.json from the installed kingfisher's rules: `python -m tests.secrets.make_clues`.

Each function here errs on one side only: it may miss something that a pattern requires, but never invents a need.
"""

import itertools
import json
import re
import warnings
from re import _parser

import kingfisher_sdk

from panelkit.secrets.engine import CLUES_FILE, RUN

REPEATS = ("MAX_REPEAT", "MIN_REPEAT")
NESTED = ("IN", "BRANCH", *REPEATS)
MOST_SPELLINGS = 40
WHITE_SPACE = b" \t\n\r\v\f"


def parse(pattern):
    """The pattern is in Rust's syntax. Flags that are left out change only letter case, or what `.` and `$` match."""
    pattern = re.sub(r"\(\?-?[ims]\)", "", pattern).replace(r"\z", r"\Z").replace("[:alnum:]", "a-zA-Z0-9")
    assert "[:" not in pattern.replace("[:=]", "").replace("[:]", ""), pattern
    with warnings.catch_warnings(action="error"):  # Python warns of nested sets, which it reads otherwise than Rust
        return _parser.parse(pattern)


def flatten(parsed):
    """The pattern's steps, with plain groups opened."""
    for kind, value in parsed:
        if str(kind) == "SUBPATTERN":
            yield from flatten(value[3])
        else:
            yield str(kind), value


def spellings(kind, value):
    """All the texts that one step can match, in lower case; None unless it is a choice of a few fixed texts."""
    if kind == "LITERAL":
        return {chr(value).lower()}
    if kind == "IN" and all(member.name == "LITERAL" for member, _ in value):
        return {chr(code).lower() for _, code in value}
    return None


def required_pieces(parsed):
    """Sets of pieces. Every match holds a piece of each set."""
    needs, pieces = [], {""}
    for kind, value in flatten(parsed):
        endings = spellings(kind, value)
        if endings and len(pieces) * len(endings) <= MOST_SPELLINGS:
            pieces = {piece + ending for piece in pieces for ending in endings}
            continue
        needs.append(pieces)
        pieces = {""}
        if kind in REPEATS and value[0] > 0:
            needs += required_pieces(value[2])
        elif kind == "BRANCH":
            branches = [required_pieces(branch) for branch in value[1]]
            if all(branches):
                needs.append(set().union(*(max(branch, key=shortest) for branch in branches)))
    return [pieces for pieces in [*needs, pieces] if "" not in pieces]


def shortest(pieces):
    return min(map(len, pieces))


def stays_in_run(kind, value):
    """Whether a step can match nothing but characters of a run."""
    if kind == "LITERAL":
        return bool(RUN.fullmatch(chr(value)))
    if kind == "RANGE":
        return all(RUN.fullmatch(chr(code)) for code in range(value[0], value[1] + 1))
    if kind == "CATEGORY":
        return value.name in ("CATEGORY_DIGIT", "CATEGORY_WORD")
    return kind in NESTED and all(stays_in_run(*step) for step in inner_steps(kind, value))


def required_run(parsed):
    """A length such that every match holds a run which is at least as long."""
    longest = length = 0
    for kind, value in flatten(parsed):
        inner = 1
        if kind in REPEATS:
            times, _, repeated = value
            inner = required_run(repeated) * (times if stays_in_run(kind, value) else min(times, 1))
        elif kind == "BRANCH":
            inner = min(map(required_run, value[1]))
        elif not stays_in_run(kind, value):
            inner = 0
        length = length + inner if stays_in_run(kind, value) else 0
        longest = max(longest, length, inner)
    return longest


def stays_in_word(kind, value):
    """Whether a step can match no white space."""
    if kind == "AT":
        return True
    if kind == "LITERAL":
        return value not in WHITE_SPACE
    if kind == "RANGE":
        return not any(value[0] <= code <= value[1] for code in WHITE_SPACE)
    if kind == "CATEGORY":
        return value.name in ("CATEGORY_DIGIT", "CATEGORY_WORD", "CATEGORY_NOT_SPACE")
    if kind == "IN" and value[0][0].name == "NEGATE":
        return (_parser.CATEGORY, _parser.CATEGORY_SPACE) in value
    return kind in NESTED and all(stays_in_word(*step) for step in inner_steps(kind, value))


def inner_steps(kind, value):
    branches = [value] if kind == "IN" else value[1] if kind == "BRANCH" else [value[2]]
    return [step for branch in branches for step in flatten(branch)]


def clues_of(pattern):
    """A clue for each stretch of the pattern that has no white space, the most telling first."""
    clues = []
    for is_word, group in itertools.groupby(flatten(parse(pattern)), key=lambda step: stays_in_word(*step)):
        steps = list(group)
        choices = {tuple(sorted(pieces)) for pieces in required_pieces(steps)}
        if is_word:
            clues.append([required_run(steps), sorted(choices, key=lambda pieces: (-shortest(pieces), pieces))])
        else:  # each piece is still in some word
            clues += [[0, [pieces]] for pieces in sorted(choices) if not re.search(r"\s", "".join(pieces))]
    return sorted((clue for clue in clues if any(clue)), key=lambda clue: -clue[0])


def clues_text(rules):
    """One line for each rule that can report a secret."""
    visible = [rules.detail(rule["id"]) for rule in rules.metadata() if rule["visible"]]
    lines = [f"{json.dumps(rule['id'])}: {json.dumps(clues_of(rule['pattern']))}" for rule in visible]
    return "{\n" + ",\n".join(sorted(lines)) + "\n}\n"


if __name__ == "__main__":
    CLUES_FILE.write_text(clues_text(kingfisher_sdk.Rules()))
