"""Findings with scripts, through the gate."""

import json
import sys

import pytest

from tests.support.bubblewrap import add_bubblewrap
from tests.support.in_process import in_process
from tests.support.sandbox import toml_file

SCRIPT = """\
. ./rate.sh || exit 2
[ "$rate" = 20 ] || { echo "DEFECT: expected a rate of 20, got $rate"; exit 1; }
"""
ASKED, SHOWN = "a script that shows it", "have been run, after the change and before it"
# Raises one finding unless the rate is 20 or the author has replied, and gives its script when it is asked for one.
SEAT = """
found = dict(severity=severity, path="rate.sh", line=1, title="The rate is wrong")
verdict = "DISAGREE" if severity == "blocking" else "PARTIALLY AGREE"
if SHOWN in prompt and withdraws or "The author replied" in prompt or "rate=20" in open("tree/rate.sh").read():
    reply("AGREE", findings=[], resolved=["F1"])
elif ASKED in prompt or SHOWN in prompt:
    reply(verdict, findings=[dict(found, id="F1", script=corrected if SHOWN in prompt else script)])
else:
    reply(verdict, findings=[dict(found, script=script if unasked else "")])
"""
slow = pytest.mark.slow


def ann(box, severity="blocking", script=SCRIPT, withdraws=False, unasked=False, corrected=""):
    values = dict(locals(), ASKED=ASKED, SHOWN=SHOWN)
    del values["box"]
    box.script("ann", f"globals().update({values!r})\n{SEAT}")


@pytest.fixture
def wrong_rate(box, repo):
    """A branch that changes a rate from 20 to 21, with scripts turned on. Only `ann` objects."""
    repo.commit({"rate.sh": "rate=20\n"})
    repo.push(expect=0)
    box.board("ann", "bob", repro={"enabled": True, "hint": "Source rate.sh."})
    repo.panel("install", expect=0)
    repo.git("switch", "-c", "feature")
    repo.commit({"rate.sh": "rate=21\n"})
    ann(box)
    return in_process(repo)


@pytest.fixture
def shop(box, wrong_rate):
    add_bubblewrap(box)
    return wrong_rate


def first_finding(repo):
    return json.loads(repo.panel("findings", "--all", "--format", "json", expect=0).stdout)[0]


def calls(box):
    return len(box.prompts("ann")), len(box.prompts("bob"))


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS always has its sandbox")
def test_without_a_sandbox_no_script_is_asked_for_or_run_and_the_run_says_so(box, wrong_rate):
    assert "no sandbox works here: bubblewrap is not installed" in wrong_rate.panel("review", expect=1).stdout
    assert calls(box) == (1, 1)
    assert "Install the package `bubblewrap`" in wrong_rate.panel("repro", expect=3).stderr
    ann(box, script=f"touch {box.root}/ran", unasked=True)
    run = wrong_rate.review("--fresh")
    assert "No script was run" in run["notices"][0] and len(run["legs"]) == 2
    assert wrong_rate.panel("repro", "F1", "--print", expect=0).stdout == f"touch {box.root}/ran\n"
    assert first_finding(wrong_rate)["repro"] is None and not (box.root / "ran").exists()


@slow
def test_a_block_reads_like_a_failing_test_and_stands_with_no_call_until_the_script_passes(box, shop):
    said = shop.push(expect=1).stderr
    assert "F1 blocking, reproduced  rate.sh:1" in said and "DEFECT: expected a rate of 20, got 21" in said
    assert calls(box) == (2, 1)
    assert "Source rate.sh." in box.prompts("ann")[1].partition("# What is asked of you now")[2]
    assert shop.panel("repro", "--print", expect=0).stdout == SCRIPT
    assert "before the change, exit 0" in shop.panel("show", expect=0).stdout
    shop.push(expect=1)

    shop.commit({"rate.sh": "rate=22\n"})
    for _ in range(2):
        said = shop.push(expect=1).stderr
        assert "got 22" in said and "Push blocked: a script reproduces F1." in said
    assert calls(box) == (2, 1)

    shop.commit({"rate.sh": "rate=20 # as it was\n"})
    shop.push(expect=0)
    assert calls(box) == (3, 2) and first_finding(shop)["state"] == "fixed"


@slow
def test_a_clean_review_costs_no_extra_call_and_a_script_that_was_given_is_not_asked_for(box, shop):
    ann(box, unasked=True)
    assert shop.review()["findings"][0]["repro"]["status"] == "reproduced"
    assert calls(box) == (1, 1)
    shop.git("switch", "-c", "other", "main")
    shop.commit({"notes.txt": "fine\n"})
    shop.panel("review", expect=0)
    assert calls(box) == (2, 2)


@slow
def test_a_defect_line_in_terminal_colours_counts(box, shop):
    ann(box, script=SCRIPT.replace('echo "DEFECT:', 'printf "\\033[31mDEFECT:\\033[0m'), unasked=True)
    repro = shop.review()["findings"][0]["repro"]
    assert (repro["status"], repro["defect"]) == ("reproduced", "DEFECT: expected a rate of 20, got 21")


@slow
def test_a_reproduced_warning_blocks_until_a_person_settles_it(box, shop):
    ann(box, "warning")
    said = shop.push(expect=1).stderr
    assert "F1 blocking, reproduced" in said and "Push blocked: a script reproduces F1." in said
    box.board("ann", "bob")
    shop.push(expect=1)
    shop.panel("dismiss", "F1", "--reason", "The rate went up", expect=0)
    shop.push(expect=0)
    assert (shop.last()["reason"], calls(box)) == ("overridden", (2, 1))


@slow
@pytest.mark.parametrize(
    ("script", "status"), [("echo all is well", "not_reproduced"), ("echo DEFECT: all is well; exit 1", "preexisting")]
)
@pytest.mark.parametrize("withdraws", [False, True])
def test_a_script_that_proves_nothing_is_shown_once_and_only_the_seat_lifts_the_finding(
    box, shop, script, status, withdraws
):
    ann(box, script=script, withdraws=withdraws)
    for _ in range(2):
        shop.panel("review", expect=0 if withdraws else 1)
    found = first_finding(shop)
    assert (found["repro"]["status"], found["state"]) == (status, "withdrawn" if withdraws else "open")
    assert calls(box) == (3, 1) and "all is well\n```" in box.prompts("ann")[2]


@slow
def test_a_corrected_script_is_run_with_no_further_call(box, shop):
    ann(box, "warning", script="true", corrected=SCRIPT)
    for _ in range(2):
        assert shop.review()["findings"][0]["repro"]["status"] == "reproduced"
    assert (shop.last()["outcome"], calls(box)) == ("blocked", (3, 1))


@slow
@pytest.mark.parametrize("script", ["", "exit 1", "echo DEFECT: no; exit 2"])
@pytest.mark.parametrize(("severity", "code"), [("blocking", 1), ("warning", 0)])
def test_a_crash_or_no_script_changes_nothing(box, shop, script, severity, code):
    ann(box, severity, script)
    for _ in range(2):
        shop.panel("review", expect=code)
    assert (first_finding(shop)["repro"]["status"], calls(box)) == ("inconclusive", (2, 1))


@slow
@pytest.mark.parametrize("answer", ["reply('AGREE')", "sys.exit(1)"])
def test_an_approval_or_a_failure_in_place_of_scripts_lifts_nothing(box, shop, answer):
    found = "dict(severity='blocking', path='rate.sh', line=1, title='Wrong')"
    box.script("ann", f"{answer} if {ASKED!r} in prompt else reply('DISAGREE', findings=[{found}])")
    shop.panel("review", expect=1)
    assert first_finding(shop)["state"] == "open"


@slow
def test_a_script_that_comes_with_only_an_id_leaves_its_finding_as_it_was(box, shop):
    first = [{"severity": "blocking", "title": "No test"}, {"severity": "warning", "path": "rate.sh", "title": "Odd"}]
    scripts = [{"id": "F2", "script": "exit 2"}]
    box.script("ann", f"reply('DISAGREE', findings={scripts} if {ASKED!r} in prompt else {first})")
    _, odd = shop.review()["findings"]
    assert (odd["severity"], odd["script"], odd["remarks"]) == ("warning", "exit 2", [])


@slow
def test_a_script_that_passes_does_not_lift_its_finding(box, shop):
    shop.panel("review", expect=1)
    shop.commit({"rate.sh": "rate=$((10 + 10))\n"})
    shop.panel("review", expect=1)
    assert (first_finding(shop)["state"], first_finding(shop)["repro"]["status"]) == ("open", "not_reproduced")


@slow
@pytest.mark.parametrize(
    "answer", [("reply", "F1", "It went up"), ("dismiss", "F1", "--reason", "Meant"), ("override", "--reason", "Meant")]
)
def test_a_block_with_no_call_can_be_answered(box, shop, answer):
    shop.push(expect=1)
    shop.commit({"notes.txt": "More.\n"})
    shop.push(expect=1)
    shop.panel(*answer, expect=0)
    shop.push(expect=0)


@slow
def test_on_demand_it_runs_where_reviews_do_not_and_then_on_the_newer_code(box, shop):
    box.board("ann", "bob")
    ann(box, "warning")
    shop.panel("review", expect=0)
    assert "no script for F1" in shop.panel("repro", "F1", "--print", expect=2).stderr
    for _ in range(2):
        assert "F1 reproduced: DEFECT: expected a rate of 20, got 21" in shop.panel("repro", "f1", expect=1).stdout
    shop.push(expect=1)
    run = shop.last()["run"]
    shop.stage({"rate.sh": "rate=22\n"})
    assert "got 22" in shop.panel("repro", expect=1).stdout
    shop.stage({"rate.sh": "rate=20\n"})
    assert "F1 passes its script" in shop.panel("repro", expect=0).stdout
    assert "got 21" in shop.panel("repro", "--run", run, expect=1).stdout
    assert (first_finding(shop)["state"], calls(box)) == ("open", (2, 1))


@slow
def test_fix_gets_the_script_and_an_attempt_that_fails_it_reaches_no_reviewer(box, shop):
    box.script("mender", "open('tree/rate.sh', 'w').write('rate=22\\n' if call == 1 else 'rate=20 #\\n'); print('OK')")
    boards = {"test": {"seats": [box.seat("ann"), box.seat("bob")]}, "fixers": {"seats": [box.seat("mender")]}}
    box.board(boards=boards, repro={"enabled": True})
    fixed = json.loads(shop.panel("fix", "--with", "fixers", "--format", "json", expect=0).stdout)
    assert [attempt["outcome"] for attempt in fixed["attempts"]] == ["blocked", "pass"]
    first, second = box.prompts("mender")
    assert SCRIPT in first and "got 21" in first and "got 22" in second
    assert calls(box) == (3, 2)


@slow
def test_a_server_runs_scripts_only_where_its_own_configuration_says_so(box, shop):
    shop.panel("uninstall", expect=0)
    box.board("ann", "bob")
    shop.git("switch", "main")
    shop.commit({".panel.toml": toml_file({"repro": {"enabled": True}})})
    shop.push(expect=0)
    shop.origin.panel("install", expect=0)
    ann(box, unasked=True)
    assert "DEFECT:" not in shop.push("origin", "feature", expect=1).stderr
    run = shop.origin.last()["run"]
    assert "do not run on a server" in shop.origin.panel("repro", "--run", run, expect=2).stderr
    shop.origin.write({"panel/config.toml": "[repro]\nenabled = true\n"})
    shop.origin.panel("trust", expect=0)
    assert "DEFECT: expected a rate of 20, got 21" in shop.push("origin", "feature", expect=1).stderr


@slow
def test_ci_runs_scripts_only_where_its_own_configuration_says_so(box, shop):
    shop.git("switch", "main")
    shop.commit({".panel.toml": toml_file({"repro": {"enabled": True}})})
    shop.git("switch", "feature")
    shop.git("rebase", "main")
    ann(box, unasked=True)
    for own, status in [({}, None), ({"enabled": True}, "reproduced")]:
        box.board("ann", "bob", repro=own)
        found = json.loads(shop.panel("ci", "main..feature", "--format", "json", expect=1).stdout)["findings"][0]
        assert (found["repro"] and found["repro"]["status"]) == status
