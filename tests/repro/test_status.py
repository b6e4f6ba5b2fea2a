import pytest

from panelkit.repro.runner import status_of
from panelkit.store.caches import ScriptRun


def run(exit_code, defect=""):
    return ScriptRun(exit_code=exit_code, ending="", defect=defect, output="")


PASS, CRASH, TIME_OUT, DEFECT = run(0), run(1), run(None), run(1, "DEFECT: x")


@pytest.mark.parametrize(
    ("head", "base", "status"),
    [
        (DEFECT, PASS, "reproduced"),
        (DEFECT, CRASH, "reproduced"),
        (DEFECT, DEFECT, "preexisting"),
        (DEFECT, run(2, "DEFECT: x"), "preexisting"),
        (PASS, PASS, "not_reproduced"),
        (PASS, DEFECT, "not_reproduced"),
        (CRASH, PASS, "inconclusive"),
        (TIME_OUT, PASS, "inconclusive"),
        (run(None, "DEFECT: x"), PASS, "inconclusive"),
        (run(0, "DEFECT: x"), PASS, "inconclusive"),
    ],
)
def test_the_status_of_two_runs(head, base, status):
    assert status_of(head, base) == status
