import io
import json
from collections import Counter

import pytest
from msgspec.structs import replace

from panelkit.findings.afterwards import is_lifted, states_by_seat, with_later_decisions
from panelkit.findings.standing import cases_of
from panelkit.model.decision import CheckResult, Obstacle, Secret
from panelkit.model.rows import Raised, Resolved, Settled, Version
from panelkit.report import render
from panelkit.report.agent import message_to_agent
from panelkit.report.sarif import annotations
from panelkit.report.stats import compute, print_stats
from panelkit.report.terminal import print_decision, print_log
from panelkit.store.files import Store
from panelkit.store.record import Record
from panelkit.store.runs import all_runs
from tests.report.samples import SETTLED, blocked, finding, leg, passed
from tests.support.sandbox import FIXTURES

FORMATS = ["text", "markdown", "html", "sarif", "annotations"]


def shown(decision, format, full=True):
    if format == "annotations":
        return annotations(decision)
    if format != "text":
        return render(decision, format)
    stream = io.StringIO()
    print_decision(decision, stream, full=full)
    return stream.getvalue()


@pytest.mark.parametrize("format", FORMATS)
def test_state_reason_who_and_remarks(sealed, format):
    text = shown(SETTLED, format)
    for words in (
        "dismissed by Ann, through claude-code",
        "The caller checks it",
        "deferred by Bob",
        "Goes with the new parser",
        "fixed, according to codex",
        "withdrawn by agy",
        "Ann replied: It is locked",
        "agy says: So it is",
    ):
        assert words in text
    assert "overridden:" not in text


def test_a_settled_finding_is_no_error():
    results = json.loads(render(SETTLED, "sarif"))["runs"][0]["results"]
    assert [(each["properties"]["state"], each["level"]) for each in results] == [
        ("dismissed", "note"),
        ("deferred", "note"),
    ]
    assert "The caller checks it" in results[0]["suppressions"][0]["justification"]
    assert [line.split()[0] for line in annotations(SETTLED).splitlines()] == ["::notice"] * 4
    assert "finding bad" not in render(SETTLED, "html")
    assert "\n### F" not in render(SETTLED, "markdown")


def test_an_overridden_refusal_in_prose_is_no_error_annotation():
    accepted = Obstacle(reason="disagree", key="k", text="codex disagrees", seat="codex", override="known")
    [line] = annotations(blocked(outcome="pass", reason="overridden", findings=[], obstacles=[accepted])).splitlines()
    assert line.startswith("::notice") and "known" in line


def test_a_pass_names_each_dismissal(sealed):
    assert shown(SETTLED, "text", full=False).splitlines()[1:3] == [
        'panel: F1 dismissed by Ann, through claude-code: "The caller checks it"',
        'panel: F2 deferred by Bob: "Goes with the new parser"',
    ]
    stream = io.StringIO()
    print_log([SETTLED], [], stream)
    assert 'F2 deferred by Bob: "Goes with the new parser"' in stream.getvalue()


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_findings_on_one_line_share_an_excerpt(sealed, format):
    elsewhere = finding(id="F2", line=90, excerpt=[])
    same_line = finding(id="F3", severity="warning", seats=["agy"], title="No rounding", scenario="A cent is lost.")
    text = shown(blocked(findings=[finding(), elsewhere, same_line]), format, full=False)
    assert text.count("remaining = charge.amount") == 1
    assert text.index("F1 blocking") < text.index("F3 warning") < text.index("A cent is") < text.index("F2 blocking")


def test_inline_code_is_code_on_the_page():
    page = render(blocked(findings=[finding(title="`a<b` is wrong", scenario="Call `f()`, not ``` or `")]), "html")
    assert "<code>a&lt;b</code> is wrong" in page
    assert "Call <code>f()</code>, not ``` or `</p>" in page


@pytest.mark.parametrize("format", FORMATS)
def test_runs_of_format_1_are_shown_whole(sealed, format):
    refused = [run for run in all_runs(Store(FIXTURES / "store/format-1")) if run.reason == "disagree"]
    assert refused
    for run in refused:
        assert run.findings and all(each.title in shown(run, format) for each in run.findings)
        in_prose = replace(run, findings=[], legs=[replace(one, prose="It leaks") for one in run.legs])
        assert "It leaks" in shown(in_prose, format)


def raised(key, seat="codex", run="20260301-093000-7f3a"):
    version = Version(run=run, change="c1", base="b", head="h")
    return Raised(finding=key, seat=seat, version=version, words=finding(), code=())


def resolved(key, seat, state):
    return Resolved(id=key, findings={key: state}, seat=seat, version=raised(key).version)


def decided(key, state, day):
    return Settled(finding=key, state=state, reason="why", who="Ann", time=f"2026-03-{day:02}T00:00:00Z")


def test_a_stored_run_shows_what_people_have_decided_since(tmp_path):
    run, record = blocked(findings=[finding(key="k")]), Record(Store(tmp_path))
    record.add([raised("k"), decided("k", "dismissed", 2)])
    dismissed = with_later_decisions(run, record)
    [shown] = dismissed.findings
    assert (dismissed.outcome, shown.state, shown.who) == ("blocked", "dismissed", "Ann")
    assert is_lifted(run, dismissed)
    record.add([decided("k", "open", 3)])
    assert with_later_decisions(run, record) == run
    assert with_later_decisions(dismissed, record).findings == run.findings


def test_each_finding_counts_once_for_each_of_its_seats(sealed):
    said = [raised("fixed"), resolved("fixed", "codex", "fixed")]
    said += [raised("undone"), decided("undone", "dismissed", 2), decided("undone", "open", 3)]
    said += [raised("twin"), raised("twin", "agy", "20260305-000000-0000"), resolved("twin", "agy", "withdrawn")]
    cases = cases_of([*said, decided("twin", "deferred", 6)]).values()
    states = states_by_seat(cases)
    assert states == {"codex": Counter(fixed=1, open=1, deferred=1), "agy": Counter(withdrawn=1)}
    assert states_by_seat(cases, "20260302-000000") == {"codex": Counter(deferred=1), "agy": Counter(withdrawn=1)}
    stream = io.StringIO()
    print_stats(compute([passed()], [], states), stream)
    assert stream.getvalue().splitlines()[-3:] == [
        "findings of  fixed    withdrawn  dismissed  deferred  open",
        "agy          0        1 (100%)   0          0         0",
        "codex        1 (33%)  0          0          1 (33%)   1 (33%)",
    ]


def test_a_finding_that_stands_on_the_protected_branch_is_no_error_and_its_seat_no_approver(sealed):
    legs = [leg("codex", "DISAGREE", refuses=False), leg("claude")]
    decision = passed(legs=legs, findings=[finding(landed=True)])
    assert [each["level"] for each in json.loads(render(decision, "sarif"))["runs"][0]["results"]] == ["warning"]
    assert annotations(decision).startswith("::warning")
    assert "finding bad" not in render(decision, "html")
    assert "Push passed: approved by claude." in shown(decision, "text")
    assert "Push passed: no objection stands against it." in shown(replace(decision, legs=legs[:1]), "text")


def test_what_a_person_has_accepted_is_no_error_while_something_else_blocks():
    secret = Secret(rule="aws", fingerprint="f", masked="*", where="keys.py", line=1)
    decision = blocked(secrets=[secret], checks=[CheckResult(name="lint", passed=False)])
    decision.obstacles += [
        Obstacle(reason="secret", key="secret:f", text="a new secret", override="a test key"),
        Obstacle(reason="check", key="check:lint", text="the check lint failed", override="flaky"),
    ]
    assert [line.split()[0] for line in annotations(decision).splitlines()[:3]] == ["::error", "::notice", "::notice"]
    message = message_to_agent(decision, "work", "git panel")
    assert ("F1" in message, "keys.py" in message, "lint" in message) == (True, False, False)
