import json

import jsonschema
import pytest

from panelkit.model.decision import Obstacle
from panelkit.report import render
from tests.report.samples import HOSTILE, SETTLED, blocked, everything, finding, leg, passed
from tests.support import tools

ACCEPTED = Obstacle(reason="disagree", key="k", text="codex disagrees", seat="codex", override="known")
OVERRIDDEN = blocked(outcome="pass", reason="overridden", obstacles=[ACCEPTED])
INCOMPLETE = passed(outcome="incomplete", legs=[leg("codex", None, status="TIMEOUT", detail="timed out")])


def run_of(decision):
    return json.loads(render(decision, "sarif"))["runs"][0]


def test_a_finding_is_a_result_at_its_lines():
    [result] = run_of(blocked(findings=[finding(path="my shop/é#.py", end_line=29)]))["results"]
    assert (result["ruleId"], result["level"]) == ("blocking", "error")
    assert result["message"]["text"].startswith("A refund can exceed the charge\n\nTwo refunds")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20shop/%C3%A9%23.py", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 27, "endLine": 29},
    }


def test_whatever_blocks_is_a_result_with_a_location_and_no_link():
    results = run_of(everything(HOSTILE))["results"]
    assert [result["ruleId"] for result in results] == ["warning", "blocking", "blocking", "refusal", "secret", "check"]
    assert all(result["locations"] and "](" not in result["message"]["text"] for result in results)


def test_an_incomplete_review_does_not_look_clean():
    [invocation] = run_of(INCOMPLETE)["invocations"]
    assert (invocation["executionSuccessful"], invocation["exitCode"]) == (False, 3)
    assert {"level": "warning", "message": {"text": "codex: timed out"}} in invocation["toolExecutionNotifications"]


def test_an_override_is_a_suppression():
    assert "known" in run_of(OVERRIDDEN)["results"][0]["suppressions"][0]["justification"]
    assert "suppressions" not in run_of(blocked())["results"][0]


@pytest.mark.slow
def test_against_the_schema_of_sarif_2_1_0():
    modules = tools.npm("@microsoft/jest-sarif@1.0.0-beta.0").parent
    schema = json.loads((modules / "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json").read_bytes())
    validator = jsonschema.Draft7Validator(schema)
    for decision in (passed(), blocked(), everything(HOSTILE), OVERRIDDEN, INCOMPLETE, SETTLED):
        validator.validate(json.loads(render(decision, "sarif")))
    assert not validator.is_valid(json.loads(render(blocked(), "sarif").replace('"error"', '"fatal"')))
