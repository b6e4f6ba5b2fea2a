"""A bare repository with the pre-receive hook, and pushers who have no hooks."""

import re

import pytest

from tests.support.fakes import token
from tests.support.sandbox import toml_file
from tests.teams.team import ALL_RECEIPTS, RECEIPTS, Team, configure, earn, receipts


def serving(box, files=None, **policy):
    team = Team(box, files, **policy)
    team.origin.panel("install", expect=0)
    return team


@pytest.fixture
def verifying(box):
    return serving(box, server="verify")


def branches(repo):
    return repo.git("branch", "--format=%(refname:short)").split()


def override(server, refusal):
    """Do what the refusal tells an administrator to do."""
    run = re.search(r"on the server: +git panel override (\S+) --reason", refusal)[1]
    server.panel("override", run, "--reason", "Agreed in the meeting", expect=0)


@pytest.mark.slow
def test_the_server_reviews_every_ref_under_its_own_policy_and_an_administrator_can_override(box):
    team = serving(box, checks=[{"name": "present", "run": ["ls", "a.py"]}])
    work, server = team.work, team.origin
    good = work.commit({"a.py": "one = 1\n"})
    work.commit({"b.py": "BUG\n", ".panel.toml": 'mode = "warn"\n'})
    refs = (f"{good}:refs/heads/good", "HEAD:refs/heads/bad")

    stderr = work.push("origin", *refs, expect=1).stderr
    assert "A defect in b.py" in stderr and "git panel show" not in stderr
    assert branches(server) == ["main"]
    assert server.last()["outcome"] == "blocked" and not (work.store / "runs").exists()

    override(server, stderr)
    assert "Agreed in the meeting" in work.push("origin", *refs, expect=0).stderr
    work.push("origin", f"{good}:main", ":good", expect=0)
    assert (branches(server), box.calls()) == (["bad", "main"], 4)


@pytest.mark.slow
def test_a_seats_program_comes_from_the_default_branch_and_never_from_the_push(box):
    says = "#!/bin/sh\ncat >/dev/null\necho called >>{}\necho {}\n".format
    log = box.root / "calls"
    seat = {"harness": "command", "command": ["sh", "./tools/review"]}
    team = serving(box, {"tools/review": says(log, "DISAGREE")}, boards=Team.boards(seat))
    work = team.work
    work.commit({"tools/review": says(log, "AGREE")})
    stderr = work.push("origin", "HEAD:main", expect=1).stderr
    assert "command disagrees" in stderr

    override(team.origin, stderr)
    work.push("origin", "HEAD:main", expect=0)
    work.commit({"a.py": "one = 1\n"})
    work.push(expect=0)
    team.on_main({"b.py": "two = 2\n"})
    work.git("rebase", "-q", "origin/main")
    work.push("origin", "HEAD:main", expect=0)
    assert log.read_text().count("called") == 3  # the last push reuses its answer, though main has moved


@pytest.mark.slow
def test_an_empty_server_reviews_its_first_push_and_takes_no_policy_from_it(box):
    server, work = box.init("server.git", "--bare"), box.init("work")
    configure(server, board="team", boards=Team.boards(box.seat("ann")))
    server.panel("install", expect=0)
    work.commit({"a.py": "BUG\n", ".panel.toml": 'mode = "warn"\n'})
    assert "A defect in a.py" in work.push(server.path, "main", expect=1).stderr

    configure(server, server="verify")
    stderr = work.push(server.path, "main", expect=1).stderr
    assert "its first push needs an override" in stderr
    override(server, stderr)
    work.push(server.path, "main", expect=0)


@pytest.mark.slow
def test_a_policy_that_cannot_be_read_is_kept_off_the_default_branch_and_new_programs_wait_for_trust(box):
    team = serving(box)
    work = team.work
    work.commit({".panel.toml": "strikt = true\n"})
    assert "unknown key `strikt`" in work.push("origin", "HEAD:main", expect=1).stderr
    assert box.calls() == 0

    work.commit({".panel.toml": toml_file({**team.policy, "boards": team.boards(box.seat("new"))})})
    work.push("origin", "HEAD:main", expect=0)
    work.commit({"a.py": "one = 1\n"})
    assert "An administrator must read them" in work.push(expect=1).stderr


@pytest.mark.slow
def test_a_program_that_waits_for_trust_can_be_taken_back_and_never_runs(box):
    team = serving(box)
    work, ran = team.work, box.root / "ran"
    trusted = work.git("show", "HEAD:.panel.toml") + "\n"

    def with_check(name):
        return f'{trusted}[[checks]]\nname = "{name}"\nrun = ["touch", "{ran}"]\n'

    work.commit({".panel.toml": with_check("unwanted")})
    work.push("origin", "HEAD:main", expect=0)
    work.commit({".panel.toml": with_check("renamed")})
    assert "only a push that takes them out" in work.push("origin", "HEAD:main", expect=1).stderr

    calls = box.calls()
    work.commit({".panel.toml": trusted})
    work.push("origin", "HEAD:main", expect=0)
    assert box.calls() > calls and not ran.exists()


@pytest.mark.slow
def test_a_verifying_server_wants_receipts_and_calls_no_model(box, verifying):
    work = verifying.work
    commit = work.commit({"a.py": "one = 1\n"})
    stderr = work.push(expect=1).stderr
    assert f"not covered  {commit[:12]}" in stderr and "git panel attest --push" in stderr
    assert box.calls() == 0

    earn(work)
    assert "1 commit covered by 1 receipt" in work.push("origin", "HEAD", ALL_RECEIPTS, expect=0).stderr

    configure(work, attest=True)
    work.panel("install", expect=0)
    work.commit({"b.py": "two = 2\n"})
    work.push(expect=0)
    assert "2 commits covered by 2 receipts" in work.push("--no-verify", "origin", "HEAD:main", expect=0).stderr
    assert box.calls() == 4

    rewind = ("--no-verify", "-f", "origin", f"{commit}:main")
    assert "forced push to main: no receipt" in work.push(*rewind, expect=1).stderr
    work.push(*rewind[1:], expect=0)


@pytest.mark.slow
def test_work_that_was_parked_on_a_side_branch_needs_receipts_when_it_lands(box):
    team = Team(box, server="verify")
    parked = team.work.commit({"a.py": "BUG\n"})
    team.work.push(expect=0)
    team.origin.panel("install", expect=0)
    team.work.commit({"b.py": "two = 2\n"})
    earn(team.work)
    team.work.push("origin", "HEAD", ALL_RECEIPTS, expect=0)
    assert f"not covered  {parked[:12]}" in team.work.push("origin", "HEAD:main", expect=1).stderr

    configure(team.origin, mode="warn")
    assert "would be blocked" in team.work.push("origin", "HEAD:main", expect=0).stderr


@pytest.mark.slow
def test_receipts_on_a_server_only_ever_get_more(verifying):
    work, server = verifying.work, verifying.origin
    work.commit({"a.py": "one = 1\n"})
    earn(work)
    work.panel("attest", "--push", expect=0)
    [ref] = receipts(server)
    stderr = work.push("origin", f":{ref}", f"HEAD:{RECEIPTS}code", f"{ref}:{RECEIPTS}moved", expect=1).stderr
    assert "a receipt cannot be deleted" in stderr and stderr.count("is not a receipt under its own name") == 2
    assert "a receipt cannot be replaced" in work.push("origin", f"+HEAD:{ref}", expect=1).stderr
    assert receipts(server) == [ref]


@pytest.mark.slow
def test_in_warn_mode_a_server_takes_a_push_despite_an_error_but_not_with_a_secret(box):
    team = serving(box)
    configure(team.origin, mode="warn", board="tema")
    team.work.commit({"a.py": "one = 1\n"})
    assert "goes ahead without a full review" in team.work.push(expect=0).stderr
    team.work.commit({"key.py": token()})
    assert "a new secret in key.py" in team.work.push(expect=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["review", "verify"])
def test_a_server_with_a_misspelt_board_takes_the_repair_and_nothing_else(box, mode):
    team = Team(box, server=mode)
    work, good = team.work, toml_file(team.policy)
    work.commit({".panel.toml": toml_file({**team.policy, "board": "tema"})})
    work.push("origin", "HEAD:main", expect=0)
    team.origin.panel("install", expect=0)

    work.commit({"a.py": "one = 1\n"})
    assert "no board called 'tema'" in work.push("origin", "HEAD:main", expect=1).stderr
    work.commit({".panel.toml": good, "b.py": "BUG\n"})
    refused = work.push("origin", "HEAD:main", expect=1).stderr
    assert {"review": "A defect in b.py", "verify": "not covered"}[mode] in refused
    work.panel("ci", "origin/main..HEAD", expect=1)

    work.commit({"b.py": None})
    work.panel("ci", "origin/main..HEAD", expect=0)
    work.panel("ci", "origin/main..HEAD~2", expect=2)
    earn(work, "origin/main..HEAD")
    team.verify(expect=0)
    team.verify("origin/main..HEAD~2", expect=2)
    work.push("origin", "HEAD:main", ALL_RECEIPTS, expect=0)


@pytest.mark.slow
def test_a_dismissal_on_the_server_holds_for_the_amended_push_until_its_lines_change(box):
    team = serving(box)
    work, server = team.work, team.origin
    work.commit({"a.py": "BUG = 1\n", "b.py": "BUG = 2\n"})
    refusal = work.push("origin", "HEAD:refs/heads/work", expect=1).stderr
    command = re.search(r"git panel (dismiss --run \S+ F1) --reason", refusal)[1]
    server.panel(*command.split(), "F2", "--reason", "Meant", expect=0)

    work.stage({"a.py": "import os\nBUG = 1\n", "b.py": "BUG = 3\n"})
    work.git("commit", "--amend", "-m", "Amended")
    work.push("origin", "HEAD:refs/heads/work", expect=1)

    found = [(each["id"], each["path"], each["line"], each["state"]) for each in server.last()["findings"]]
    assert [each for each in found if each[0] != "F2"] == [("F1", "a.py", 2, "dismissed"), ("F3", "b.py", 1, "open")]


@pytest.mark.slow
def test_a_reply_on_the_server_is_passed_on_at_the_next_push(box):
    team = serving(box)
    work, server = team.work, team.origin
    work.commit({"a.py": "BUG = 1\n"})
    work.push("origin", "HEAD:refs/heads/work", expect=1)
    assert "on record" in server.panel("reply", "--run", server.last()["run"], "F1", "It is tested", expect=3).stderr

    for seat in box.seats.iterdir():
        box.script(seat.name, "reply('AGREE', resolved=['F1']) if 'It is tested' in prompt else judge()")
    work.push("origin", "HEAD:refs/heads/work", expect=0)
