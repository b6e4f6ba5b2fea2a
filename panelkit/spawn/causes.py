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
    "server_error": Meaning("ERROR", "its server failed", "try again in a moment"),
    "flooded": Meaning("ERROR", "it printed too much", "read the leg's log, and make the reviewer print less"),
    "crashed": Meaning("ERROR", "it failed", "read the leg's log, and try again"),
    "cancelled": Meaning("ERROR", "cancelled", "try again"),
    "budget": Meaning("ERROR", "the token budget is spent", "raise the token budget"),
}

_HTTP = r"(?:status|code|error|http(?:/[\d.]+)?)\W{1,4}"  # a bare number may be a line of a traceback

# The first match wins, so the causes that are no outage come first.
_SIGNS: dict[Cause, str] = {
    "context_too_long": r"context.(?:length|window|size)|(?:prompt|input) is too long|exceeds the maximum "
    r"(?:length|number of tokens)",
    "unknown_model": r"model.?not.?found|(?:unknown|invalid|unsupported) model|issue with the selected model"
    r"|\bmodels?\b[^\n]{0,80}(?:not found|does not exist|not supported)",
    "out_of_quota": rf"hit your [^\n]{{0,30}}limit|(?:usage|rate).?limit|(?<!disk )quota|too many requests"
    rf"|resource.exhausted|credit balance|{_HTTP}429\b",
    "logged_out": rf"not (?:logged|signed) in|logged out|(?:please|run) /?(?:log|sign) ?in|unauthori[sz]ed\b"
    rf"|unauthenticated|authentication.(?:error|failed|required)|(?:invalid|incorrect|missing).(?:x-)?api.key"
    rf"|api key (?:not valid|is missing)|token (?:has )?expired|{_HTTP}401\b",
    "server_error": rf"internal server error|overloaded|high demand|bad gateway|service unavailable|{_HTTP}5\d\d\b",
    "no_network": r"\b(?:ENOTFOUND|ECONNREFUSED|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH)\b|connection.?refused"
    r"|network is unreachable|could not resolve|name resolution|failed to lookup|unable to connect"
    r"|error sending request|fetch failed",
    "cut_off": r"stream.(?:disconnected|closed|ended|truncated)|incomplete response|not produce a final response",
}


def classify(words: str) -> Cause:
    """Label a failure by its error message. Never call this on a reply: words do not make a leg fail."""
    return next((cause for cause, sign in _SIGNS.items() if re.search(sign, words, re.IGNORECASE)), "crashed")
