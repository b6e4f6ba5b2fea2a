"""Tell a model's answer from the reasoning that some models print in `<think>` tags."""

import re
from typing import NamedTuple

_COLOUR = re.compile(r"\x1b\[[0-9;:?]*+[A-Za-z]|\x1b\(B")

# A tag in a code fence, in quotes or in the middle of a sentence is a quotation from the change.
_FENCE_OR_TAG = re.compile(
    r"^[ \t]*+(?:(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+).*?(?:^[ \t]*+(?P=fence)|\Z)"
    r"|(?P<start><think(?:ing)?>)|</think(?:ing)?>[ \t\r]*+$)",
    re.I | re.M | re.S,
)
_END = re.compile(r"""</think(?:ing)?>(?!["'`]\W)\s*+""", re.I)
_REFUSAL = re.compile(r"\bDISAGREE\b|^\W{0,9}(?i:(?:\w+ )?verdict\W{1,9})?(?i:disagree)", re.M)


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
        elif not tag["fence"] and not reasoning and not _REFUSAL.search(before):
            # Some chat templates put the opening tag into the prompt. That is a guess, so it never drops a refusal.
            reasoning = before or "\n"
            rest, position = rest[position:].lstrip(), 0
    return SplitReply(answer + rest, reasoning, finished=True)
