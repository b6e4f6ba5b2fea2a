"""show, log and stats over a real history: a refusal, its repeat, an override, and a clean change on another branch."""

import json
import sys

import jsonschema
import pytest

from tests.support.sandbox import ROOT, Sandbox

OBJECTION = r"""
found = {"severity": "High", "path": "b/shop/refund.py", "line": "2-2", "title": "Too \x1b[2Jmuch <script>"}
if "BUG" in prompt:
    reply("DISAGREE", findings=[found], criteria={"A1": "not met"})
else:
    reply("AGREE")
"""


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("reports"))
    repo = box.project()
    box.board("ann", "bob")
    box.script("ann", OBJECTION)
    box.script("bob", "reply('AGREE', criteria={'A1': 'met'})")
    repo.panel("install", expect=0)
    repo.git("switch", "-c", "feature")
    repo.commit({"shop/refund.py": "def refund():\n    return BUG\n"}, "Refund\n\nAcceptance: Never too much")
    repo.refused = repo.push(expect=1)
    repo.push(expect=1)
    repo.panel("override", "--reason", "known", expect=0)
    repo.push(expect=0)
    repo.git("switch", "-c", "other", "main")
    repo.commit({"other.py": "x = 1\n"})
    repo.approved = repo.panel("review", expect=0)
    repo.runs = [decision["run"] for decision in log(repo)][::-1]
    return repo


def log(repo, *args):
    return json.loads(repo.panel("log", "--format", "json", *args, expect=0).stdout)


def test_a_blocked_push_shows_the_finding_with_its_code(history):
    lines = history.refused.stderr.splitlines()
    assert "  A1  unmet  met  Never too much" in lines
    assert r"F1 blocking  shop/refund.py:2  Too \x1b[2Jmuch <script>  (ann)" in lines
    assert "   2 |     return BUG" in lines
    assert "Push blocked: ann disagrees." in lines


def test_a_pass_is_one_line_of_progress_and_one_of_result(history):
    assert history.approved.stderr == "panel: asking ann, bob\n"
    [line] = history.approved.stdout.splitlines()
    assert "passed: approved by ann and bob" in line


def test_real_decisions_fit_the_published_schema(history):
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/decision.schema.json").read_bytes()))
    decisions = log(history)
    assert [decision["outcome"] for decision in decisions] == ["pass", "pass", "blocked", "blocked"]
    for decision in decisions:
        validator.validate(decision)


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("text", "ann says:\n   I read the change."),
        ("json", '"path": "shop/refund.py"'),
        ("markdown", "## Push blocked: ann disagrees."),
        ("sarif", '"startLine": 2'),
        ("html", "+    return BUG"),
    ],
)
def test_show_prints_a_reused_run_in_every_format(history, format, expected):
    text = history.panel("show", history.runs[1][-11:], "--format", format, expect=0).stdout
    assert expected in text
    assert "\x1b" not in text


def test_open_hands_the_page_to_the_browser(history):
    browser = history.box.bin / "browser"
    browser.write_text(f"#!{sys.executable}\nimport sys\nopen(__file__ + '.url', 'w').write(sys.argv[1])\n")
    browser.chmod(0o755)
    page = history.store / "runs" / history.runs[-1] / "report.html"
    assert history.panel("show", "--open", env={"BROWSER": "browser"}, expect=0).stdout == f"{page}\n"
    assert (history.box.bin / "browser.url").read_text() == page.as_uri()
    assert "+x = 1" in page.read_text()
    assert "found no browser" in history.panel("show", "--open", expect=0).stderr


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["-n", "1"], [3]),
        (["--outcome", "blocked", "--since", "2h"], [1, 0]),
        (["--since", "2999-01-01"], []),
        (["--branch", "oth*", "--seat", "bob"], [3]),
        (["--path", "shop", "--kind", "push", "--blocked-by", "ann"], [2, 1, 0]),
        (["--blocked-by", "bob"], []),
        (["--overridden"], [2, 1]),
    ],
)
def test_log_filters(history, args, expected):
    assert [decision["run"] for decision in log(history, *args)] == [history.runs[n] for n in expected]


def test_the_log_names_the_override(history):
    lines = history.panel("log", expect=0).stdout.splitlines()
    assert lines[2] == f"{history.runs[1]}  blocked  1 commit to origin/feature: ann disagrees"
    assert lines[3].strip() == "overridden by Test <test@example.invalid>: known"


def test_stats_find_the_seat_that_cried_wolf(history):
    stats = json.loads(history.panel("stats", "--format", "json", expect=0).stdout)
    assert (stats["runs"], stats["calls"], stats["calls_saved"]) == (4, history.box.calls(), 4)
    figures = [
        [seat[key] for key in ("seat", "asked", "blocked", "blocked_alone", "overridden")] for seat in stats["seats"]
    ]
    assert figures == [["ann", 2, 1, 1, 1], ["bob", 2, 0, 0, 0]]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["show", "nothing"], "git panel log"),
        (["show", "--open", "--format", "json"], "Leave out"),
        (["stats", "--since", "01/02/2026"], "2026-03-01"),
    ],
)
def test_wrong_usage_says_what_to_do(history, args, words):
    assert words in history.panel(*args, expect=2).stderr


def test_before_any_run(repo):
    assert "no runs yet" in repo.panel("show", expect=2).stderr
    assert "no runs yet" in repo.panel("log", expect=0).stderr
    assert repo.panel("stats", expect=0).stdout == "0 runs\n"


def test_json_is_utf8_whatever_the_locale(repo):
    done = repo.panel("notes", "--accept", "Café 辉", "--format", "json", env={"PYTHONIOENCODING": "ascii"}, expect=0)
    assert json.loads(done.stdout)["criteria"][0]["text"] == "Café 辉"
