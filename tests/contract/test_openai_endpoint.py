"""The `openai` harness through `git panel review`. tests/spawn has the whole scenario table without the gate."""

import json

import pytest

from tests.contract.scenarios import SCENARIOS
from tests.support.model_server import Say, agree


@pytest.mark.parametrize("name", ["approval", "refusal", "cut-off"])
def test_scenario(box, change, server, name):
    scenario = SCENARIOS[name]
    server.script = scenario.script
    box.board(
        {"harness": "openai", "model": "qwen3:8b", "url": f"{server.url}/v1", "auth": "api_key", "key_env": "MINE"}
    )

    done = change.panel("review", "--format", "json", env={"MINE": "invented"}, expect=scenario.exit_code)

    (leg,), (request,) = json.loads(done.stdout)["legs"], server.requests
    assert (leg["status"], leg["cause"], leg["verdict"]) == (scenario.status, scenario.cause, scenario.verdict)
    assert (leg["vendor"], leg["input_tokens"], request.key) == ("alibaba", 1200, "invented")
    assert "+    return sum(prices) + 1" in request.text


def chat(server, model, **keys):
    return {"harness": "openai", "model": model, "url": f"{server.url}/v1", **keys}


def test_seats_that_one_model_answers_are_one_vendor_whatever_they_say(box, change, server):
    server.script = lambda request: Say(agree(request).text, model="house-7b")
    box.board(chat(server, "large", vendor="acme"), chat(server, "deep", vendor="zenith"), min_vendors=2)

    assert change.review(expect=3)["reason"] == "vendors"


def test_a_part_that_another_vendors_model_read_counts_for_that_vendor(box, repo, server):
    def script(request):
        is_last_part = "+y = 1" in request.text
        return Say(agree(request).text, model="gpt-5.5-mini" if is_last_part else None)

    server.script = script
    box.board(chat(server, "claude-opus-5"), chat(server, "gpt-5.5"), min_vendors=2, part_bytes=10_000)
    repo.stage({"a.py": "x = 1\n" * 1000, "b.py": "y = 1\n" * 1000})

    assert repo.review(expect=3)["reason"] == "vendors"
    assert len(server.requests) == 4
