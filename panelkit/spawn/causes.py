"""Why legs fail: each cause with its status, its words and its next step."""

import re
from typing import Literal, NamedTuple

Status = Literal["OK", "EMPTY", "TIMEOUT", "ERROR", "DEGRADED", "UNAVAILABLE"]
Cause = Literal[
    "not_installed",
    "too_old",
    "no_network",
    "no_gateway",
    "not_offered",
    "logged_out",
    "out_of_quota",
    "timeout",
    "empty",
    "nonconforming",
    "cut_off",
    "unknown_model",
    "context_too_long",
    "overloaded",
    "server_error",
    "flooded",
    "crashed",
    "cancelled",
    "budget",
]


class Meaning(NamedTuple):
    """What a cause comes to, unless the harness has better words for it."""

    status: Status
    detail: str
    remedy: str
    outage: bool = False


CAUSES: dict[Cause, Meaning] = {
    "not_installed": Meaning("UNAVAILABLE", "not installed", "install its program, or put it on PATH", True),
    "too_old": Meaning("UNAVAILABLE", "its program is too old", "update its program", True),
    "no_network": Meaning("UNAVAILABLE", "no network", "check the network and the proxy settings", True),
    "no_gateway": Meaning("UNAVAILABLE", "its server is down", "start the server, or correct the seat's url", True),
    "not_offered": Meaning("UNAVAILABLE", "no host offers its harness", "connect a host that offers it", True),
    "logged_out": Meaning("DEGRADED", "logged out", "log in again, or check the seat's key", True),
    "out_of_quota": Meaning("DEGRADED", "out of quota", "wait for the limit to reset, or set a fallback", True),
    "timeout": Meaning("TIMEOUT", "timed out", "try again, or raise the seat's timeout", True),
    "empty": Meaning("EMPTY", "the reply was empty", "try again; if it stays empty, read the leg's log"),
    "nonconforming": Meaning("DEGRADED", "the reply does not conform", "read the reply, and try again"),
    "cut_off": Meaning("DEGRADED", "the reply was cut off", "try again, or raise the model's output limit"),
    "unknown_model": Meaning("ERROR", "unknown model", "correct the seat's model"),
    "context_too_long": Meaning("ERROR", "the prompt is too long", "send smaller parts, or seat a larger model"),
    "overloaded": Meaning("ERROR", "its model is overloaded", "try again in a moment, or set a fallback", True),
    "server_error": Meaning("ERROR", "its server failed", "try again in a moment"),
    "flooded": Meaning("ERROR", "it printed too much", "read the leg's log, and make the reviewer print less"),
    "crashed": Meaning("ERROR", "it failed", "read the leg's log, and try again"),
    "cancelled": Meaning("ERROR", "cancelled", "try again"),
    "budget": Meaning("ERROR", "the token budget is spent", "raise the token budget"),
}

# For a failure of which only the status is known.
USUAL_CAUSE: dict[str, Cause] = {
    "EMPTY": "empty",
    "TIMEOUT": "timeout",
    "ERROR": "crashed",
    "DEGRADED": "cut_off",
    "UNAVAILABLE": "not_installed",
}

_HTTP = r"(?:status|code|error|http(?:/[\d.]+)?)\W{1,4}"  # a bare number may be a line of a traceback

# The first match wins. A prompt that is too long and an unknown model come first, as they must not pass for an outage.
_SIGNS: dict[Cause, tuple[str, ...]] = {
    "context_too_long": (
        r"context.(?:length|window|size)",
        r"(?:prompt|input) (?:is|as) too long|stdin input truncated",
        r"exceeds the maximum (?:length|number of tokens)",
    ),
    "unknown_model": (
        r"model.?not.?found|(?:unknown|invalid|unsupported) model|issue with the selected model",
        r"\bmodels?\b[^\n]{0,80}(?:not found|does not exist|not supported)",
        r"--model flag is not available",
    ),
    "out_of_quota": (
        r"(?:hit|reached) your [^\n]{0,30}(?:limit|cap)\b",
        r"(?:usage|rate|spend(?:ing)?|credit).?limit|spend.cap|(?:hour|daily|weekly|monthly) limit",
        r"(?<!disk )quota|exhausted your capacity|resource.exhausted",
        r"out of (?:\w+ ){0,3}(?:credits|usage)\b|credits? balance|insufficient.(?:credits|balance|funds)",
        r"upgrade to plus|usage.not.included|usage allocation has been disabled",
        rf"too many requests|{_HTTP}(?:402|429)\b",
    ),
    "logged_out": (
        r"not (?:logged|signed) in|logged out|(?:please|run) /?(?:log|sign) ?in|(?:log|sign) ?in again",
        r"unauthori[sz]ed\b|(?:un|not )authenticated|failed to authenticate|re-?authenticate",
        r"authentication.(?:error|failed|required|expired)|no authentication information",
        r"(?:invalid|incorrect|missing).(?:x-)?api.key|api key (?:not valid|is missing|expired)",
        r"(?:token|login|credentials?) (?:has |have |was |is )?(?:been )?(?:expired|revoked|already used)",
        r"token (?:could not be refreshed|is no longer valid|validation failed)|invalid_grant",
        r"organization has been disabled|no longer supported for gemini code assist|manual authorization is required",
        rf"{_HTTP}401\b",
    ),
    "overloaded": (
        r"overloaded_error|\b(?:is|are|currently|temporarily) overloaded|(?:^|error\W+|\b5\d\d\W+)overloaded\W*$",
        r"experiencing high (?:demand|load)(?!, which may cause)",  # codex words every status 500 so
        r"model is at capacity|no capacity available|capacity is unavailable",
        rf"{_HTTP}529\b",
    ),
    "server_error": (
        r"internal server error|bad gateway|service unavailable|overloaded|high (?:demand|load)",
        rf"{_HTTP}5\d\d\b",
    ),
    "no_network": (
        r"\b(?:ENOTFOUND|ECONNREFUSED|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH)\b",
        r"connection.?refused|network is unreachable|(?:unable to|could not) connect",
        r"could not resolve|name resolution|failed to lookup|error sending request|fetch failed",
        r"workspace routing discovery (?:failed|timed out)",  # codex with a ChatGPT login
    ),
    "cut_off": (
        r"stream.(?:disconnected|closed|ended|truncated)|missing finish_reason",
        r"incomplete response|not produce a final response",
    ),
}
_RESET = r"(?i)\b(?:try again|retry|resets?) (?:(?:at|in|on|after) )?(?:[a-z]{3,9} )?\d[\w :,./+()-]{0,50}"
_STATUS_WORDS = {"EMPTY": CAUSES["empty"].detail, "TIMEOUT": CAUSES["timeout"].detail, "UNAVAILABLE": "unavailable"}


def classify(words: str) -> Cause:
    """Label a failure by its error message. Never call this on a reply: words do not make a leg fail."""
    for cause, signs in _SIGNS.items():
        if re.search("|".join(signs), words, re.IGNORECASE):
            return cause
    return "crashed"


def reset_time(message: str) -> str | None:
    """The words in which an error message says when a quota is back, such as "resets 3pm (UTC)"."""
    match = re.search(_RESET, message)
    return match[0].partition(". ")[0].rstrip(" .,") if match else None


def in_words(status: str, cause: str | None) -> str:
    """A failure as people are told of it, such as "out of quota"."""
    if cause in CAUSES:
        return CAUSES[cause].detail
    return _STATUS_WORDS.get(status, CAUSES["crashed"].detail)
