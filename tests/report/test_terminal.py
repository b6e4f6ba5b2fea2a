import io
import re
import subprocess
import sys

import pytest

from panelkit.model.change import FileChange
from panelkit.model.decision import CheckResult, Obstacle, Secret, Step
from panelkit.model.review import Criterion
from panelkit.report.escape import UNSAFE
from panelkit.report.terminal import print_decision
from tests.report.samples import HOSTILE, blocked, change, everything, finding, leg, passed
from tests.support.sandbox import ROOT

pytestmark = pytest.mark.usefixtures("sealed")


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(decision, stream=None, **options):
    stream = stream or io.StringIO()
    print_decision(decision, stream, **options)
    return stream.getvalue()


def test_a_block_reads_like_a_compiler_error():
    assert shown(blocked()).splitlines() == [
        "panel: 2 commits to origin/feature, 1 file (+2 -1), 2 criteria",
        "",
        "  codex    DISAGREE   48s",
        "  claude   AGREE      reused",
        "  agy      AGREE      31s",
        "",
        "      codex  claude",
        "  A1  met    met      Each refund is logged",
        "  A2  unmet  unclear  Refunds never exceed the charge",
        "",
        "F1 blocking  shop/refund.py:27  A refund can exceed the charge  (codex, A2)",
        "   26 |     remaining = charge.amount",
        "   27 |     if amount <= remaining:",
        "   Two refunds of 60 against a charge of 100 both succeed.",
        "",
        "Push blocked: codex disagrees.",
        "  fix it and push again, or read more:  git panel show",
        '  accept the risk, on record:           git panel override --reason "..."',
    ]


def test_a_pass_is_one_line():
    scope = "2 commits to origin/feature, 1 file (+2 -1), 2 criteria"
    assert shown(passed()) == f"panel: Push passed: approved by codex and claude ({scope}).\n"


def test_a_pass_still_names_what_was_not_reviewed():
    images = [FileChange(path=f"{n}.png", reviewed=False, why="binary") for n in range(7)]
    _, aside = shown(passed(change=change(*images), findings=[finding(severity="nit")])).splitlines()
    assert aside.startswith("panel: not reviewed: 0.png (binary), 1.png (binary), ")
    assert aside.endswith("4.png (binary) and 2 more; 1 finding to read: git panel show")


@pytest.mark.parametrize("make", [passed, blocked])
def test_a_board_that_did_not_sit_as_it_was_set_up_is_reported(make):
    legs = [
        leg("codex", fallback="opencode:x"),
        leg("claude", model="opus", answered_model="haiku", model_mismatch=True),
        leg("house", None, status="DEGRADED", optional=True, outage=True, detail="logged out", remedy="log in"),
    ]
    accepted = Obstacle(reason="check", key="k", text="the check lint failed", override="flaky")
    text = shown(make(legs=legs, notices=["Your edit is not in force."], obstacles=[accepted]))
    for words in ("fallback opencode:x", "asked for opus, answered by haiku", "logged out", "log in", "not in force"):
        assert words in text
    assert 'overridden: the check lint failed (reason: "flaky")' in text


def test_a_failure_is_told_by_its_cause_and_not_by_its_status():
    spent = leg("codex", None, status="DEGRADED", cause="out_of_quota", outage=True, optional=True, detail="resets 3pm")
    for make in (passed, blocked):
        text = shown(make(legs=[spent]))
        assert ("out of quota" in text, "resets 3pm" in text, "DEGRADED" in text) == (True, True, False)


def test_a_failed_seat_says_what_went_wrong_what_to_do_and_where_its_log_is():
    failed = leg("agy", None, status="ERROR", cause="crashed", detail="exit code 2", remedy="read its log")
    assert shown(blocked(legs=[failed], unasked=["claude"])).splitlines()[2:7] == [
        "  agy   it failed   31s",
        "        exit code 2",
        "        to do: read its log",
        "        reply and log: /nowhere/runs/20260301-093000-7f3a/legs/agy",
        "  not asked: claude",
    ]


def test_prose_is_shown_only_for_a_refusal_without_findings():
    assert "I traced it." not in shown(blocked())
    assert "codex says:\n   I traced it." in shown(blocked(findings=[]))
    assert "codex says:\n   I traced it." in shown(blocked(), full=True)


def test_an_approval_that_counts_as_a_refusal_says_why():
    assert "counts as a refusal: A2 unmet" in shown(blocked(legs=[leg("agy", refuses=True, criteria={"A2": "unmet"})]))


def test_secrets_checks_and_places_that_do_not_exist():
    text = shown(
        blocked(
            findings=[finding(located=False, excerpt=[])],
            secrets=[Secret(rule="AWS key", fingerprint="f", masked="AK…YZ", where="a.py", line=3, commit="1" * 40)],
            checks=[CheckResult(name="tests", passed=False, detail="exit 1", output="1 failed\n", seconds=75)],
        )
    )
    assert "shop/refund.py:27 (no such place)" in text
    assert "secret  a.py:3 in commit 1111111111  AWS key  AK…YZ" in text
    assert "check tests failed (exit 1, 1m15s)\n   | 1 failed\n" in text


def test_what_is_long_is_cut_short_and_show_has_the_rest():
    criteria = [Criterion(f"A{n}", f"Rule {n}.") for n in range(1, 31)]
    decision = blocked(
        criteria=criteria,
        legs=[leg("codex", "DISAGREE", criteria={c.id: "met" for c in criteria} | {"A7": "unmet"})],
        checks=[CheckResult(name="tests", passed=False, output="".join(f"line {n}.\n" for n in range(100)))],
    )
    brief, full = shown(decision), shown(decision, full=True)
    assert all(words in brief for words in ("Rule 7.", "29 criteria met", "80 earlier lines", "line 99."))
    assert all(words not in brief and words in full for words in ("Rule 8.", "line 0."))


@pytest.mark.parametrize(("make", "override"), [(blocked, None), (blocked, "test keys"), (passed, "test keys")])
def test_ten_thousand_secrets_fit_on_a_screen(make, override):
    secrets = [Secret(rule="aws", fingerprint=f"{n}", masked="*", where=f"{n}.py", line=1) for n in range(10_000)]
    obstacles = [
        Obstacle(reason="secret", key=s.fingerprint, text=f"a new secret in {s.where}", override=override)
        for s in secrets
    ]
    text = shown(make(secrets=secrets, obstacles=obstacles))
    assert len(text) < 2000
    assert re.search(r"9,9\d\d more", text)


def test_show_names_all_that_an_override_accepted():
    obstacles = [Obstacle(reason="check", key=f"{n}", text=f"check {n} failed", override="flaky") for n in range(30)]
    assert "check 29 failed" in shown(passed(obstacles=obstacles), full=True)


@pytest.mark.parametrize(
    ("fields", "conclusion"),
    [
        ({"change": change(kind="merge")}, "Merge blocked: codex disagrees."),
        ({"outcome": "incomplete", "summary": "agy timed out"}, "Push blocked, review incomplete: agy timed out."),
        ({"mode": "warn"}, 'Push would be blocked: codex disagrees. It goes ahead, as mode is "warn".'),
        ({"mode": "warn", "reason": "secret", "summary": "a new secret"}, "Push blocked: a new secret."),
    ],
)
def test_conclusions(fields, conclusion):
    assert conclusion in shown(blocked(**fields)).splitlines()


@pytest.mark.parametrize("columns", [40, 80])
def test_a_terminal_gets_wrapped_prose_and_whole_commands(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("NO_COLOR", "1")
    command = "/a/long/way/to/the/program/" * 4 + "git-panel show"
    decision = blocked(
        findings=[finding(title="wide 辉加 " * 12, scenario="word " * 60)], steps=[Step("read", command)]
    )
    text = shown(decision, Terminal())
    assert [line.strip() for line in text.splitlines() if len(line) + line.count("辉") * 2 > columns] == [command]
    assert (text.count("word"), text.count("辉加"), text.count("\x1b")) == (60, 12, 0)


def test_a_terminal_gets_colour():
    assert "\x1b[1;31mDISAGREE" in shown(blocked(), Terminal())


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("outcome", ["pass", "blocked"])
def test_untrusted_text_stays_text(outcome, full):
    decision = everything(HOSTILE)
    decision.outcome = outcome
    text = shown(decision, full=full)
    assert set(UNSAFE.findall(text)) == {"\n"}
    assert r"\x1b[2J" in text and "[bold red]x[/] :smile:" in text
    assert "\n# big" not in text


def test_a_pass_and_its_saved_reports_load_nothing_heavy():
    code = (
        "import sys; from tests.report.samples import passed; from panelkit.report import render, progress, terminal\n"
        "with progress.Progress() as p: p.say('x'); terminal.print_decision(passed(), sys.stderr)\n"
        "render(passed(), 'markdown'); render(passed(), 'json')\n"
        "print({'rich', 'pydantic', 'markdown_it'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"
