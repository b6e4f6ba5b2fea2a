"""The verdict rule. It is generous in reading a refusal and strict in reading an approval."""

import re
from collections.abc import Iterable
from typing import Literal

Verdict = Literal["AGREE", "PARTIALLY AGREE", "DISAGREE"]

_UNSEEN = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u2060"))
_EMPHASIS = dict.fromkeys(map(ord, "*_`"))
_MARKERS = r"(?:[\s>]|[-+*•]\s|\d+[.)]\s)*+"
_DASH = r"(?:[\u2013\u2014]|(?<=\s)-++|-++(?=\s)|--++)"
_LABEL = rf"(?:(?:(?:my|final|overall)\s++)*+verdict\s*+(?::|{_DASH}))?"

_REFUSAL = rf"(?i)(?:\W|\d+[.)])*+{_LABEL}\W*+disagree[ds]?\b"
_APPROVAL = (
    rf"(?ia){_MARKERS}#*+{_MARKERS}{_LABEL}\s*+(?P<partly>partially\s++)?agree"
    rf"(?:[.!]?[\s#]*+|\s*+(?::|{_DASH})(?P<reason>.*))"
)
_FENCE = rf"(?P<markers>{_MARKERS})(?P<fence>`{{3,}}+(?!.*`)|~{{3,}}+)(?P<info>.*)"


def terminal_verdict(text: str) -> Verdict | None:
    """The verdict on a reply's last non-empty line, or None where the reply does not conform."""
    *earlier, last = _lines(text) or [""]
    if _refuses(last):
        return "DISAGREE"
    approval = _approval(last)
    if approval and not any(map(_refuses, earlier)) and not _leaves_fence_open(earlier):
        return approval
    return None


def holds_refusal(text: str) -> bool:
    """Whether any line of the text would be a refusal, had it come last."""
    return any(map(_refuses, _lines(text)))


def _lines(text: str) -> list[str]:
    lines = re.split(r"[\r\n]+", text.translate(_UNSEEN).replace("\xa0", " "))
    return [line.rstrip() for line in lines if line.strip()]


def _refuses(line: str) -> bool:
    return "disagree" in line.lower() and re.match(_REFUSAL, re.sub(r"[*_`]", " ", line)) is not None


def _approval(line: str) -> Verdict | None:
    match = re.fullmatch(_APPROVAL, line.translate(_EMPHASIS))
    if not match:
        return None
    reason = match["reason"] or ""
    # "I agree with the approach" is a fair reason for PARTIALLY AGREE; in capitals the word names a verdict.
    other = r"(?<!PARTIALLY )\b(?-i:AGREE)\b" if match["partly"] else r"partially[\s-]*+agree"
    if re.search(rf"disagree|{other}|^\W*+(?:no|not|false)\W*+$", reason, re.IGNORECASE):
        return None
    return "PARTIALLY AGREE" if match["partly"] else "AGREE"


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
