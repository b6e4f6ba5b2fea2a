"""What is kept of a leg's tries: each reply made safe to store, and the sum of them."""

from dataclasses import replace
from typing import TypeVar

from .causes import CAUSES, reset_time
from .environment import masked
from .harnesses.base import Reply
from .prompt import Handback
from .reasoning import split_reasoning
from .seats import Seat
from .verdict import holds_refusal

N = TypeVar("N", int, float)

REPLY_LIMIT = 2**20
LOG_LIMIT = 32 * 2**10
DETAIL_LIMIT = 400
_LAST_WORDS = 1000  # characters; further up, a log may repeat the prompt


def faulted(reply: Reply, error: Exception) -> Reply:
    """The reply, failed by an error on our side."""
    return replace(reply, cause="crashed", detail=f"{type(error).__name__}: {error}")


def without_reasoning(reply: Reply) -> Reply:
    """Move the model's reasoning from the text to the log. Where the reasoning never ends, the reply was cut off."""
    if reply.cause or len(reply.text) > REPLY_LIMIT:
        return reply
    answer, reasoning, finished = split_reasoning(reply.text)
    if reasoning:
        reply = replace(reply, text=answer, log=f"{reply.log}\n--- reasoning\n{reasoning}")
    if not finished:
        return replace(reply, cause="cut_off", detail="the reply was cut off: its reasoning never ends")
    return reply


def made_safe(reply: Reply, seat: Seat, env: dict[str, str]) -> Reply:
    """Bound what a reviewer sent, and make it safe to store: no key of ours, no lone surrogate."""

    def clean(text: str) -> str:
        return masked(text, seat, env).encode(errors="replace").decode()

    if len(reply.text) > REPLY_LIMIT:
        detail = f"the reply is over {REPLY_LIMIT:,} characters"
        reply = replace(reply, text=reply.text[-LOG_LIMIT:], cause="flooded", detail=detail)
    detail = " ".join(clean(reply.detail[: 4 * DETAIL_LIMIT]).split())[:DETAIL_LIMIT]
    if reply.cause == "out_of_quota":
        # The time may stand past the limit above, or on another line of the program's last words.
        reset = reset_time(clean(reply.detail)) or reset_time(clean(reply.log[-2 * LOG_LIMIT :])[-_LAST_WORDS:])
        if reset and reset not in detail:
            detail = f"{detail or detail_of(reply)}; {reset}"
    return replace(
        reply,
        text=clean(reply.text),
        detail=detail,
        log=clean(reply.log[-2 * LOG_LIMIT :])[-LOG_LIMIT:],
        model=reply.model and clean(reply.model)[:DETAIL_LIMIT],
    )


def reply_to_keep(owed: Handback | None, text: str) -> str:
    """Of two replies that do not conform keep the first, unless only the second objects."""
    return text if owed is None or (holds_refusal(text) and not holds_refusal(owed.text)) else owed.text


def still_owed(owed: Handback, last: Reply) -> Reply:
    """However restating failed, the leg stays non-conforming: an outage would let an objection slip away."""
    if last.cause in ("nonconforming", "budget"):
        return replace(last, text=owed.text, cause="nonconforming")
    detail = f"{owed.why}; asked to restate it: {detail_of(last)}"
    return replace(last, text=reply_to_keep(owed, last.text), cause="nonconforming", detail=detail)


def detail_of(reply: Reply) -> str:
    """The harness's words for it, else those of its cause."""
    return reply.detail or (CAUSES[reply.cause].detail if reply.cause else "")


def joined_log(tries: list[Reply]) -> str:
    """The logs of all tries, with the text of those that were not accepted."""
    if len(tries) == 1:
        return tries[0].log
    return "\n".join(
        f"--- try {number}: {detail_of(reply) or 'OK'}\n{reply.log}\n{reply.text[-LOG_LIMIT:] if reply.cause else ''}"
        for number, reply in enumerate(tries, 1)
    )


def total(values: list[N | None]) -> N | None:
    """The sum, or None where nothing was reported."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None
