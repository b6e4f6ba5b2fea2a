import json

import pytest

from tests.support.fakes import token
from tests.support.in_process import in_process
from tests.support.traces import holding
from tests.teams.team import Team, receipts

WITH_CRITERION = "Add a\n\nAcceptance: a is 1"


@pytest.fixture
def work(box, repo):
    box.board("ann")
    repo.git("switch", "-c", "feature")
    return in_process(repo)


def notes(repo, *args):
    return json.loads(repo.panel("notes", "--format", "json", *args, expect=0).stdout)


def in_force(repo, *args):
    return [(criterion["text"], criterion["earlier"]) for criterion in notes(repo, *args)["criteria"]]


def test_criteria_of_pushed_commits_stay_until_they_reach_a_protected_branch(work):
    work.commit({"a.py": "a = 1\n", "ACCEPTANCE.md": "- It adds up\n"}, WITH_CRITERION)
    work.git("push", "origin", "feature")
    assert in_force(work) == [("It adds up", False), ("a is 1", True)]

    work.stage({"b.py": "b = 2\n"})
    assert in_force(work) == [("It adds up", False), ("a is 1", True)]
    work.git("commit", "-m", "Add b\n\nAcceptance: b is 2")
    expected = [("It adds up", False), ("b is 2", False), ("a is 1", True)]
    assert in_force(work) == in_force(work, "origin/feature..HEAD") == expected
    assert "already pushed" in work.panel("notes").stdout
    own, earlier = work.panel("review", "--dry-run").stdout.split("These are from an earlier push")
    assert "A2: b is 2" in own and "A3: a is 1" in earlier

    work.git("push", "origin", "HEAD~1:main")
    assert in_force(work) == [("b is 2", False)]


def test_a_commit_that_is_not_pushed_yet_does_not_count_as_earlier(work):
    work.commit({"a.py": "a = 1\n"}, WITH_CRITERION)
    work.stage({"b.py": "b = 2\n"})
    assert in_force(work) == [("a is 1", False)]


@pytest.mark.slow
def test_earlier_criteria_cost_no_second_call(box, gated):
    box.board("ann")
    gated.commit({"a.py": "a = 1\n"}, WITH_CRITERION)
    gated.push(expect=0)
    gated.commit({"b.py": "b = 2\n"})
    in_process(gated).review(expect=0)
    assert box.calls() == 2 and "A1: a is 1" in box.prompts("ann")[1]
    gated.push(expect=0)
    gated.push("origin", "HEAD:main", expect=0)
    assert box.calls() == 2


@pytest.mark.slow
def test_pushes_under_earlier_criteria_earn_receipts_that_verify(box):
    team = Team(box, {"shared.txt": "shared\n"}, attest=True)
    team.work.panel("install", expect=0)
    team.work.commit({"a.py": "a = 1\n"}, WITH_CRITERION)
    team.work.push(expect=0)
    team.work.commit({"b.py": "b = 2\n"})
    team.work.push(expect=0)
    assert [criterion["earlier"] for criterion in team.work.last()["criteria"]] == [True]
    assert len(receipts(team.origin)) == 2
    assert "2 commits covered by 2 receipts" in team.verify("main..feature", expect=0)


@pytest.mark.slow
def test_a_secret_in_an_earlier_criterion_is_masked_and_does_not_block(box, work):
    work.commit({"a.py": "a = 1\n"}, f"Add a\n\nAcceptance: it logs in with {token(1)}")
    work.git("push", "origin", "feature")
    work.commit({"b.py": "b = 2\n"})
    work.review(expect=0)
    assert "it logs in with" in box.prompts("ann")[0]
    assert holding(token(1), work.store, box.seats) == []


@pytest.mark.parametrize("has_commits", [True, False])
def test_a_description_is_in_force_before_the_first_commit(box, work, has_commits):
    if not has_commits:
        work.git("switch", "--orphan", "new")
    work.git("config", f"branch.{work.git('branch', '--show-current')}.description", "- Totals are exact")
    assert in_force(work) == [("Totals are exact", False)]
    assert [criterion["text"] for criterion in work.review(expect=0)["criteria"]] == ["Totals are exact"]
    assert "A1  Totals are exact" in work.panel("review", expect=0).stdout
    assert box.calls() == 0


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("issue.md", "Search is slow.\n\n### Acceptance criteria\n\n_No response_\n", "List them under"),
        ("a.feature", "Feature: Search is slow.\nScenario: A\n  Given b\n  Thne c\n", "Line 4 is not valid Gherkin"),
    ],
)
def test_a_file_without_criteria_is_named_and_sent_as_context(box, work, name, text, advice):
    work.commit({"a.py": "a = 1\n"})
    path = box.root / name
    path.write_text(text)
    (notice,) = notes(work, "--notes", str(path))["notices"]
    assert name in notice and advice in notice
    assert notice in work.panel("notes", "--notes", str(path)).stdout
    run = work.review("--notes", str(path), expect=0)
    assert run["criteria"] == [] and "Search is slow." in box.prompts("ann")[0]
    assert notice in run["notices"]


@pytest.mark.slow
def test_parsed_notes_are_kept_for_one_version_only(work, monkeypatch):
    work.commit({"ACCEPTANCE.md": "- It adds up\n"})
    change = work.review(expect=0)["change"]["id"]
    stored = work.path / f".git/panel/notes/{change}.json"
    stored.write_text(stored.read_text().replace("It adds up", "From the cache"))
    assert work.review()["criteria"][0]["text"] == "From the cache"

    (key,) = json.loads(stored.read_text())["parsed"]
    stored.write_text(json.dumps({"format": 1, "texts": {key: [["From an older parser"], ""]}}))
    assert work.review()["criteria"][0]["text"] == "It adds up"

    stored.write_text(stored.read_text().replace("It adds up", "From the cache"))
    monkeypatch.setattr("panelkit.notes.sources.__version__", "99")
    assert work.review()["criteria"][0]["text"] == "It adds up"


def test_a_private_notes_file_is_named_and_not_sent(box, work):
    box.board("ann", notes=["*/plan.md"], private=["inner/"])
    work.commit({"inner/plan.md": "- We buy them in May\n", "open/plan.md": "- It adds up\n"})
    prompt = work.panel("review", "--dry-run", expect=0).stdout
    assert "A1: It adds up" in prompt and "in May" not in prompt
    assert notes(work)["notices"] == ["Reviewers do not get these notes: inner/plan.md is `private`."]
