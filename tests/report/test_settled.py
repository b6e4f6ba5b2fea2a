import io
import json
from collections import Counter

import pytest
from msgspec.structs import replace
from panelkit.findings.later_decisions import is_lifted, with_later_decisions
from panelkit.findings.seat_totals import states_by_seat
from panelkit.model.ledger import Ledger, Place, Resolution, Settlement, TrackedFinding

from panelkit.model.decision import Obstacle
from panelkit.report import render
from panelkit.report.annotations import annotations
from panelkit.report.log import print_log, print_stats
from panelkit.report.stats import compute
from panelkit.report.terminal import print_decision
from panelkit.store.files import Store
from panelkit.store.runs import all_runs
from tests.report.samples import SETTLED, blocked, finding, passed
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
        in_prose = replace(run, findings=[], legs=[replace(leg, prose="It leaks") for leg in run.legs])
        assert "It leaks" in shown(in_prose, format)


def tracked(key, run="20260301-093000-7f3a", **fields):
    known = {"raised_by": {"codex": "blocking"}, "origin": Place("h"), "tree": "h", "change": "c1", "base": "b"}
    return TrackedFinding(finding=finding(), keys=tuple(key.split()), run=run, step=1, **{**known, **fields})


def decided(state, day):
    return Settlement(state=state, reason="why", who="Ann", time=f"2026-03-{day:02}T00:00:00Z", change="c1")


def test_a_stored_run_shows_what_people_have_decided_since():
    run = blocked(findings=[finding(key="k")])
    dismissed = with_later_decisions(run, {"k": tracked("k", settlements=(decided("dismissed", 2),))})
    assert (dismissed.outcome, dismissed.findings[0].state, dismissed.findings[0].who) == (
        "blocked",
        "dismissed",
        "Ann",
    )
    assert is_lifted(run, dismissed)
    undone = {"k": tracked("k", settlements=(decided("dismissed", 2), decided("open", 3)))}
    assert with_later_decisions(run, undone) == run
    assert with_later_decisions(dismissed, undone).findings == run.findings


def test_each_finding_counts_once_for_each_of_its_seats(sealed):
    both = {"codex": "blocking", "agy": "warning"}
    main = [tracked("fixed"), tracked("undone", settlements=(decided("dismissed", 2),)), tracked("twin")]
    branch = [
        tracked("fixed", resolved_by={"codex": Resolution("fixed", 2)}),
        tracked("undone", settlements=(decided("dismissed", 2), decided("open", 3))),
        tracked(
            "other twin",
            run="20260305-000000-0000",
            raised_by=both,
            resolved_by={"agy": Resolution("withdrawn", 2)},
            settlements=(decided("deferred", 6),),
        ),
    ]
    ledgers = [Ledger(key="main", findings=main), Ledger(key="branch", findings=branch)]
    states = states_by_seat(ledgers)
    assert states == {"codex": Counter(fixed=1, open=1, deferred=1), "agy": Counter(withdrawn=1)}
    assert states_by_seat(ledgers, "20260302-000000") == {"codex": Counter(deferred=1), "agy": Counter(withdrawn=1)}
    stream = io.StringIO()
    print_stats(compute([passed()], [], states), stream)
    assert stream.getvalue().splitlines()[-3:] == [
        "findings of  fixed    withdrawn  dismissed  deferred  open",
        "agy          0        1 (100%)   0          0         0",
        "codex        1 (33%)  0          0          1 (33%)   1 (33%)",
    ]
