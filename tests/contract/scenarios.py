"""What a model's server may do, and how the leg must then end, whatever the harness."""

from collections.abc import Callable
from typing import NamedTuple

from tests.support.model_server import Fail, Say, agree, disagree


class Scenario(NamedTuple):
    script: Callable
    status: str
    cause: str | None = None
    verdict: str | None = None

    @property
    def exit_code(self):
        return {"AGREE": 0, "DISAGREE": 1, None: 3}[self.verdict]


def alarming(request):
    return agree(request, "An unauthorized caller gets error 401, and one past the usage limit gets status 429.")


def ending(finish):
    """A whole approval, but for the way that its stream ends."""
    return lambda request: Say(agree(request).text, finish)


def failing(kind):
    return lambda request: Fail(kind)


SCENARIOS = {
    "approval": Scenario(agree, "OK", verdict="AGREE"),
    "refusal": Scenario(disagree, "OK", verdict="DISAGREE"),
    "mentions-unauthorized": Scenario(alarming, "OK", verdict="AGREE"),
    "401": Scenario(failing("key"), "DEGRADED", "logged_out"),
    "usage-limit": Scenario(failing("limit"), "DEGRADED", "out_of_quota"),
    "500": Scenario(failing("server"), "ERROR", "server_error"),
    "unknown-model": Scenario(failing("model"), "ERROR", "unknown_model"),
    "context-too-long": Scenario(failing("context"), "ERROR", "context_too_long"),
    "dropped-stream": Scenario(ending("dropped"), "DEGRADED", "cut_off"),
    "empty": Scenario(lambda request: Say(""), "EMPTY", "empty"),
    "cut-off": Scenario(ending("length"), "DEGRADED", "cut_off"),
}
