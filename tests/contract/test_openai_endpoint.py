"""The `openai` harness through `git panel review`. tests/spawn has the whole scenario table without the gate."""

import json

import pytest

from tests.contract.scenarios import SCENARIOS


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
