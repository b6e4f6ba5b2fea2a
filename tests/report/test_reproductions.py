"""A finding's script and its result, in each format."""

import io
import json

import pytest

from panelkit.model.review import Repro
from panelkit.report import render
from panelkit.report.terminal import print_decision
from tests.report.samples import blocked, finding

pytestmark = pytest.mark.usefixtures("sealed")

DEFECT = "DEFECT: expected the second refund to fail; it succeeded"


def with_script(status):
    repro = Repro(status=status, defect=DEFECT, head_output="paid twice", base_output="paid once")
    return blocked(findings=[finding(script="python3 refund_twice.py", repro=repro)])


def text(decision, full=False):
    stream = io.StringIO()
    print_decision(decision, stream, full=full)
    return stream.getvalue()


def test_a_block_has_the_defect_line_and_leaves_the_script_to_show():
    said = text(with_script("reproduced"))
    assert "F1 blocking, reproduced  shop/refund.py:27" in said
    assert f"both succeed.\n   {DEFECT}\n" in said
    assert "refund_twice" not in said


def test_a_script_that_crashed_proves_nothing():
    said = text(with_script("inconclusive"))
    assert "F1 blocking  shop" in said and DEFECT not in said


@pytest.mark.parametrize("format", ["text", "markdown", "html", "json"])
def test_full_reports_have_the_script_and_both_outputs(format):
    decision = with_script("reproduced")
    said = text(decision, full=True) if format == "text" else render(decision, format)
    wanted = ["reproduced", DEFECT, "python3 refund_twice.py", "paid twice", "paid once"]
    assert [words for words in wanted if words not in said] == []


def test_sarif_has_the_status_and_the_defect_line():
    (result,) = json.loads(render(with_script("reproduced"), "sarif"))["runs"][0]["results"]
    assert result["properties"]["repro"] == "reproduced" and DEFECT in result["message"]["text"]
