"""The verdict rule. It is generous in reading a refusal and strict in reading an approval."""

import re
from collections.abc import Iterable
from typing import Literal

from .reasoning import split_reasoning, without_colours

Verdict = Literal["AGREE", "PARTIALLY AGREE", "DISAGREE"]

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u2060\ufe0f"))
_EMOJI = re.compile(
    r"(?![❌❎✖✗✘☐☒❓❔🚫⛔🛑👎🔴🟥])[\u2600-\u27bf\u2b50\U0001f300-\U0001faff]"
)  # but none that says no
_EMPHASIS = dict.fromkeys(map(ord, "*_`"))
_MARKERS = r"(?:[\s>]|[-+*•]\s|\d+[.)]\s)*+"
_DASH = r"(?:[\u2013\u2014]|(?<=\s)-++|-++(?=\s)|--++)"
_LABEL = rf"(?:(?:(?:my|final|overall)\s++)*+verdict\s*+(?::|{_DASH}))?"

_REFUSAL = rf"(?i)(?:\W|\d+[.)])*+{_LABEL}\W*+disagree[ds]?\b"
_APPROVAL = (
    rf"(?ia){_MARKERS}#*+{_MARKERS}{_LABEL}\s*+(?P<partly>partially\s++)?agree"
    rf"(?:[.!]?[\s#]*+|\s*+(?::|{_DASH})(?P<reason>.*))"
)
_UP_TO_REASON = re.compile(r"^(?>.*?agree[ds]?)(?:\W*+$|[*_` ]*+(?:$|[-:.,!\u2013\u2014][-*_ ]*+))", re.I)
_FENCE = rf"(?P<markers>{_MARKERS})(?P<fence>`{{3,}}+(?!.*`)|~{{3,}}+)(?P<info>.*)"


def terminal_verdict(text: str) -> Verdict | None:
    """The verdict on the last non-empty line of a reply's answer, or None where the reply does not conform."""
    answer, _, finished = split_reasoning(text)
    if not finished:
        return None
    *earlier, last = _lines(answer) or [""]
    if _refusal(last):
        return "DISAGREE"
    approval = _approval(last)
    if not approval or any(map(_refusal, earlier)) or _leaves_fence_open(earlier):
        return None
    return "PARTIALLY AGREE" if approval["partly"] else "AGREE"


def holds_refusal(text: str) -> bool:
    """Whether any line of the text would be a refusal, had it come last."""
    return any(map(_refusal, _lines(without_colours(text))))


def without_verdict(text: str) -> str:
    """A reply's answer in plain text, less its verdict. A reason on the verdict's line is kept."""
    answer = split_reasoning(text).answer
    above, _, last = re.sub(r"\r\n?", "\n", answer).rstrip().rpartition("\n")
    last = "".join(_lines(last))
    if _refusal(last) or _approval(last):
        # In "Disagree with the lock order" the word is part of a sentence, which stays whole.
        last = _UP_TO_REASON.sub("", last)
    return f"{above}\n{last}"


def _lines(text: str) -> list[str]:
    lines = re.split(r"[\r\n]+", text.translate(_INVISIBLE).replace("\xa0", " "))
    return [line.rstrip() for line in lines if line.strip()]


def _refusal(line: str) -> re.Match[str] | None:
    if "disagree" not in line.lower():
        return None
    return re.match(_REFUSAL, re.sub(r"[*_`]", " ", line))


def _approval(line: str) -> re.Match[str] | None:
    match = re.fullmatch(_APPROVAL, _EMOJI.sub(" ", line.translate(_EMPHASIS)))
    if not match:
        return None
    reason = match["reason"] or ""
    # "I agree with the approach" is a fair reason for PARTIALLY AGREE; in capitals the word names a verdict.
    other = r"(?<!PARTIALLY )\b(?-i:AGREE)\b" if match["partly"] else r"partially[\s-]*+agree"
    if re.search(rf"disagree|{other}|^\W*+(?:no|not|false)\W*+$", reason, re.IGNORECASE):
        return None
    return match


def _leaves_fence_open(lines: Iterable[str]) -> bool:
    opening = None
    for match in filter(None, (re.match(_FENCE, line) for line in lines if "```" in line or "~~~" in line)):
        if opening is None:
            opening = match
        elif _closes(match, opening):
            opening = None
    return opening is not None


def _closes(match: re.Match[str], opening: re.Match[str]) -> bool:
    """A fence that a quoted diff adds or removes (`+ ```) closes nothing."""
    quotes = ">" * opening["markers"].count(">")
    bare = not match["info"] and "".join(match["markers"].split()) == quotes
    return bare and match["fence"].startswith(opening["fence"])
