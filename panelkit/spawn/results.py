"""What an answer comes to: its verdict, and the results and events of a board.

The verdict rule is generous in reading a refusal and strict in reading an approval. It reads a model's answer, and
not the reasoning that some models print in tags such as `<think>`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .causes import CAUSES, Cause, Status
from .seats import is_other_model

Verdict = Literal["AGREE", "PARTIALLY AGREE", "DISAGREE"]
EventKind = Literal[
    "board_started", "seat_queued", "seat_started", "seat_retry", "seat_fallback", "seat_finished", "board_finished"
]

_PREAMBLE = 200  # characters; what an agent says before it starts, or a CLI's own error message, is shorter

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u2060\ufe0f"))
_SAYS_NO = "❌❎✖✗✘☐☒❓❔🚫⛔🛑👎🔴🟥"
_EMOJI = re.compile(rf"(?![{_SAYS_NO}])[\u2600-\u27bf\u2b50\U0001f300-\U0001faff]")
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

_COLOUR = re.compile(r"\x1b\[[0-9;:?]*+[A-Za-z]|\x1b\(B")

_TAG = "(?:think|thinking|thought|reasoning|seed:think)"
_OPEN, _CLOSE = rf"(?:<{_TAG}>|\[think\]|◁think▷)", rf"(?:</{_TAG}>|\[/think\]|◁/think▷)"
_FENCED = r"^[ \t]*+(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+).*?(?:^[ \t]*+(?P=fence)|\Z)"
_QUOTED = rf"""`[^`\n]*+`|(?P<quote>["']){_OPEN}(?P=quote)"""
# A tag in the middle of a line may be a quotation from the change, so only one at its start hides any text.
_FENCE_OR_TAG = re.compile(rf"{_FENCED}|^[ \t]*+(?:(?P<start>{_OPEN})|{_CLOSE}[ \t\r]*+$)", re.I | re.M | re.S)
_QUOTATION_OR_TAG = re.compile(rf"{_FENCED}|{_QUOTED}|(?P<start>{_OPEN})|(?P<end>{_CLOSE})", re.I | re.M | re.S)
_END = re.compile(rf"""{_CLOSE}(?!["'`]\W)\s*+""", re.I)
_ANY_REFUSAL = re.compile(r"\bDISAGREE\b|^\W{0,9}(?i:(?:\w+ )?verdict\W{1,9})?(?i:disagree)", re.M)


@dataclass(frozen=True)
class LegResult:
    """One seat's answer. `vendor` made the model that answered. With `fallback`, harness and model are its own."""

    seat: str
    vendor: str
    harness: str
    status: Status
    verdict: Verdict | None = None
    text: str = ""
    detail: str | None = None
    cause: Cause | None = None
    remedy: str | None = None
    log: str = ""
    seconds: float = 0.0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
    answered_model: str | None = None
    fallback: str | None = None
    calls: int = 0  # how often a prompt was sent, with retries and fallbacks
    overloaded: bool = False  # whether a `server_error` is the vendor's word that the model has no capacity

    @property
    def usable(self) -> bool:
        """Whether it finished cleanly with a conforming reply, which may be a refusal."""
        return self.status == "OK"

    @property
    def outage(self) -> bool:
        """Whether the reviewer could not be had. One that has begun to answer may have begun to object."""
        if self.cause is None or not (CAUSES[self.cause].outage or self.overloaded):
            return False
        said = self.text.strip()
        if self.cause == "timeout":
            return not said
        return len(said) <= _PREAMBLE and not holds_refusal(said) and not terminal_verdict(said)

    @property
    def model_mismatch(self) -> bool:
        """Whether another model answered than the one asked for."""
        return is_other_model(self.model, self.answered_model)


@dataclass(frozen=True)
class BoardResult:
    """The legs, in seat order."""

    legs: tuple[LegResult, ...]

    @property
    def usable_legs(self) -> tuple[LegResult, ...]:
        """Those that are OK."""
        return tuple(leg for leg in self.legs if leg.usable)


@dataclass(frozen=True)
class Event:
    """Something that happened to a board or to one of its seats. `leg` comes with `seat_finished`."""

    kind: EventKind
    seat: str | None = None
    detail: str | None = None
    leg: LegResult | None = None


def terminal_verdict(text: str) -> Verdict | None:
    """The verdict on the last non-empty line of a reply's answer, or None where the reply does not conform."""
    answer, _, finished = split_reasoning(text)
    if not finished:
        return None
    *earlier, last = _lines(answer) or [""]
    if _refusal(last):
        return "DISAGREE"
    approval = _approval(last)
    if not approval or holds_refusal(answer) or _leaves_fence_open(earlier) or leaves_thought_open(answer):
        return None
    return "PARTIALLY AGREE" if approval["partly"] else "AGREE"


def leaves_thought_open(answer: str) -> bool:
    """Whether reasoning starts anywhere outside quotes and never ends. An approval below it may be a mere thought."""
    is_open = False
    for found in _QUOTATION_OR_TAG.finditer(answer):
        if found["start"] or found["end"]:
            is_open = bool(found["start"])
    return is_open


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
    for line in lines:
        match = re.match(_FENCE, line)
        if match and opening is None:
            opening = match
        elif match and opening and _closes(match, opening):
            opening = None
    return opening is not None


def _closes(match: re.Match[str], opening: re.Match[str]) -> bool:
    """A fence that a quoted diff adds or removes (`+ ```) closes nothing."""
    quotes = ">" * opening["markers"].count(">")
    bare = not match["info"] and "".join(match["markers"].split()) == quotes
    return bare and match["fence"].startswith(opening["fence"])


class SplitReply(NamedTuple):
    """Reasoning that never ends stays in `answer`, as it may hold the start of an objection."""

    answer: str
    reasoning: str
    finished: bool


def without_colours(text: str) -> str:
    """The text less its terminal colours."""
    return _COLOUR.sub("", text)


def split_reasoning(text: str) -> SplitReply:
    """Take the reasoning out of a reply, and any terminal colours, which may surround its tags."""
    answer, reasoning = "", ""
    rest, position = without_colours(text).lstrip("\ufeff"), 0
    while tag := _FENCE_OR_TAG.search(rest, position):
        position = tag.end()
        before = rest[: tag.start()]
        if tag["start"]:
            end = _END.search(rest, position)
            if end is None:
                return SplitReply(answer + rest, reasoning, finished=False)
            answer += before
            reasoning += rest[position : end.start()]
            rest, position = rest[end.end() :], 0
        elif not tag["fence"] and not reasoning and not _ANY_REFUSAL.search(before):
            # Some chat templates put the opening tag into the prompt. That is a guess, so it never drops a refusal.
            reasoning = before or "\n"
            rest, position = rest[position:].lstrip(), 0
    return SplitReply(answer + rest, reasoning, finished=True)
