"""Going without a seat: on record, and never a way round its findings."""

import json
import shlex

import pytest

from tests.support.in_process import in_process
from tests.teams.team import Team

OUT_OF_QUOTA = "sys.exit('You have hit your usage limit. Try again at 5:30 PM')"


@pytest.fixture
def repo(box, repo):
    box.board("ann", "bob", min_vendors=2)
    repo.git("switch", "-q", "-c", "feature")
    return in_process(repo)


def pause(repo, seat="ann", duration="3h", expect=0):
    return repo.panel("pause", seat, "--for", duration, "--reason", "No quota", expect=expect)


def test_the_step_after_an_exhausted_quota_works_and_is_on_record(box, repo):
    box.script("ann", OUT_OF_QUOTA)
    repo.commit({"a.py": "fine\n"})
    wait, go_without, *_ = repo.review(expect=3)["steps"]
    assert "5:30 PM" in wait["text"]
    repo.panel(*shlex.split(go_without["command"].replace("...", "No quota"))[2:], expect=0)
    for _ in range(2):
        decision = repo.review(expect=0)
        assert [(each["seat"], each["reason"]) for each in decision["paused"]] == [("ann", "No quota")]
        assert any("ann is paused until" in notice for notice in decision["notices"])
    assert box.calls() == 2
    repo.panel("pause", "--end", expect=0)
    assert repo.review(expect=3)["paused"] == []


def test_a_pause_runs_out(repo):
    pause(repo, "ANN", "1h30m")
    [path] = repo.store.glob("pauses/*")
    assert "ann is paused" in repo.panel("pause").stdout
    path.write_text(json.dumps(json.loads(path.read_text()) | {"until": "2001-01-01T00:00:00.000000Z"}))
    assert repo.panel("pause").stdout == "No seat is paused.\n"


def test_a_pause_lifts_no_finding(box, repo):
    box.script("bob", "reply('AGREE')")
    repo.commit({"a.py": "BUG = 1\n"})
    repo.review(expect=1)
    pause(repo)
    assert repo.review(expect=1)["reason"] == "disagree"
    assert "pause --end" in repo.panel("reply", "F1", "It is fine", expect=2).stderr
    for files in ({"b.py": "fine\n"}, {"a.py": "BUG = 2\n"}):
        repo.commit(files)
        decision = repo.review(expect=1)
        assert (decision["reason"], [found["id"] for found in decision["findings"]]) == ("paused", ["F1"])
    assert box.calls() == 2
    repo.panel("dismiss", "F1", "--reason", "Intended", expect=0)
    repo.review(expect=0)


def test_with_every_seat_paused_nothing_passes(box, repo):
    pause(repo)
    assert "no seat left" in pause(repo, "bob").stderr
    repo.commit({"a.py": "fine\n"})
    decision = repo.review(expect=3)
    assert (decision["steps"][0]["command"], box.calls()) == ("git panel pause --end", 0)


def test_the_top_board_stands_in_for_a_paused_one(box, repo):
    boards = {"test": {"seats": [box.seat("ann"), box.seat("bob")]}, "cheap": {"seats": [box.seat("ann")]}}
    box.board(boards=boards, rules=[{"paths": ["*.md"], "board": "cheap"}])
    pause(repo)
    repo.commit({"a.md": "fine\n"})
    assert [leg["seat"] for leg in repo.review(expect=0)["legs"]] == ["bob"]


@pytest.mark.parametrize(("seat", "duration"), [("nobody", "3h"), *(("ann", bad) for bad in ("3", "0h", "-1h", "9w"))])
def test_bad_terms_pause_nobody(repo, seat, duration):
    pause(repo, seat, duration, expect=2)
    assert not list(repo.store.glob("pauses/*"))


def test_a_restricted_agent_cannot_pause(box, repo):
    box.board("ann", "bob", agent_overrides=False)
    box.env["CLAUDECODE"] = "1"
    assert "may not pause a seat" in pause(repo, expect=2).stderr


@pytest.mark.slow
def test_verify_lists_a_pause_as_an_override_even_after_it_has_ended(box):
    team = Team(box, min_vendors=2)
    work = in_process(team.work)
    pause(work)
    work.commit({"a.py": "fine\n"})
    work.review(expect=0)
    work.panel("pause", "--end", expect=0)
    work.panel("attest", expect=0)
    assert 'ann was paused: "No quota"' in team.verify(expect=0)
