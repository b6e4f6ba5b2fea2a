"""`[[rules]]`, `paths` on checks and generated files: a change pays for what it touches, and cannot choose that."""

import json

import pytest

from tests.support.in_process import in_process
from tests.support.sandbox import toml_file
from tests.support.traces import edits
from tests.teams.team import Team, configure, earn

DOCS = {"paths": ["docs/**", "*.md"], "board": "cheap"}
BUG = "BUG = 1\n"


def boards(box, cheap=None):
    return {"test": {"seats": [box.seat("ann"), box.seat("bob")]}, "cheap": {"seats": [cheap or box.seat("cy")]}}


def with_rules(repo, *rules, **settings):
    repo.box.board(**{"boards": boards(repo.box), "min_vendors": 2, "rules": rules or [DOCS], **settings})
    repo.git("switch", "-q", "-c", "feature")
    return in_process(repo)


def asked(decision):
    return [leg["seat"] for leg in decision["legs"] if not leg["reused"]]


@pytest.mark.parametrize(
    ("files", "seats"),
    [
        (["docs/a.txt", "deep/b.md"], ["cy"]),
        (["a.py"], ["ann", "bob"]),
        (["a.md", "a.py"], ["ann", "bob", "cy"]),
        (["docs/conf.py"], ["ann", "bob"]),
    ],
)
def test_a_change_is_read_by_the_boards_of_its_files(repo, files, seats):
    with_rules(repo, DOCS, {"paths": ["docs/*.py"]}).commit(dict.fromkeys(files, "fine\n"))
    assert asked(repo.review(expect=0)) == seats


def test_a_rename_counts_under_both_paths(repo):
    with_rules(repo).git("mv", "app.py", "app.md")
    assert asked(repo.review(expect=0)) == ["ann", "bob", "cy"]


def test_a_board_that_gains_a_file_is_sent_all_of_it(box, repo):
    with_rules(repo).commit({"docs/pay.py": BUG, "docs/a.txt": "Some words.\n"})
    repo.push(expect=0)
    repo.git("mv", "docs/pay.py", "pay.py")
    repo.git("mv", "docs/a.txt", "docs/b.txt")
    repo.review(expect=1)
    assert sorted(edits(box.prompts("ann")[0])) == ["+BUG = 1", "-BUG = 1"]


def test_the_highest_min_vendors_counts(box, repo):
    with_rules(repo, boards=boards(box) | {"test": {"seats": [box.seat("ann"), box.seat("bob", optional=True)]}})
    repo.commit({"a.py": "fine\n"})
    box.script("bob", "sys.exit('You have hit your usage limit')")
    assert repo.review(expect=3)["reason"] == "vendors"


def test_a_change_can_neither_route_nor_mark_its_own_files(box, repo):
    with_rules(repo)
    own = toml_file({"rules": [{"paths": ["*"], "board": "cheap"}], "extend_exclude": ["a.py"]})
    repo.commit({".panel.toml": own, ".gitattributes": "a.py linguist-generated\n", "a.py": BUG})
    (repo.path / ".git/info/attributes").write_text("* linguist-generated\n")
    assert asked(repo.review(expect=1)) == ["ann", "bob"]


def test_generated_and_excluded_files_are_listed_and_not_shown(box, repo):
    marks = {".gitattributes": "gen/** linguist-generated=true\r\n", "gen/.gitattributes": "own.py -linguist-generated"}
    repo.commit(marks)
    repo.push(expect=0)
    with_rules(repo, extend_exclude=["*_pb2.py"])
    repo.commit({"gen/ü api.py": BUG, "gen/own.py": "fine\n", "x_pb2.py": BUG, "uv.lock": BUG})
    why = {file["path"]: file["why"] for file in repo.review(expect=0)["change"]["files"]}
    assert why == {"gen/ü api.py": "generated", "gen/own.py": None, "x_pb2.py": "excluded", "uv.lock": "excluded"}
    assert edits(*box.prompts("ann")) == ["+fine"]

    repo.git("switch", "-q", "main")
    repo.commit({".gitattributes": ""})
    repo.push(expect=0)
    repo.git("switch", "-q", "feature")
    repo.review(expect=1)


def test_a_check_runs_only_where_its_paths_are_touched(repo):
    with_rules(repo, checks=[{"name": "web", "run": ["false"], "paths": ["web/**"]}])
    repo.commit({"a.md": "fine\n"})
    assert repo.review(expect=0)["checks"] == []
    repo.commit({"web/a.js": "fine\n"})
    assert repo.review(expect=1)["reason"] == "check"


def test_a_seat_with_an_open_finding_is_not_routed_away(box, repo):
    with_rules(repo).commit({"a.md": BUG, "a.py": "fine\n"})
    box.script("cy", "reply('AGREE')")
    box.script("bob", "reply('AGREE')")
    repo.review(expect=1)
    repo.commit({"a.py": None})
    assert asked(repo.review(expect=1)) == ["cy", "ann"]
    repo.commit({"a.md": "fine\n"})
    assert [found["state"] for found in repo.review(expect=0)["settled"]] == ["fixed"]


@pytest.mark.slow
def test_a_seat_that_a_rule_leaves_out_keeps_its_findings(box, repo):
    with_rules(repo).commit({"a.py": BUG})
    repo.run("git", "panel", "install", expect=0)
    repo.push(expect=1)
    repo.git("switch", "-q", "-c", "docs", "main")
    repo.commit({"a.md": "fine\n"})
    repo.push(expect=0)
    assert asked(repo.last()) == ["cy"]
    repo.git("switch", "-q", "feature")
    [found] = json.loads(repo.panel("findings", "--format", "json").stdout)
    assert (found["state"], found["seats"]) == ("open", ["ann", "bob"])


def test_stretches_cover_their_sum_only_where_each_passed_its_own_board(box, repo):
    with_rules(repo).commit({"a.md": "fine\n"})
    repo.review(expect=0)
    repo.commit({"a.py": "fine\n"})
    repo.review("HEAD~1..HEAD", expect=0)
    assert repo.review(expect=0)["reason"] == "covered"
    repo.commit({"b.py": "fine\n"})
    repo.review("HEAD~1..HEAD", "--board", "cheap", "--config", one_vendor(box), expect=0)
    assert asked(repo.review(expect=0)) == ["ann", "bob"]


def one_vendor(box):
    (box.root / "one.toml").write_text("min_vendors = 1\n")
    return box.root / "one.toml"


def test_a_reply_reaches_the_seat_of_a_rule(box, repo):
    with_rules(repo).commit({"a.md": BUG, "a.py": "fine\n"})
    for seat in ("ann", "bob"):
        box.script(seat, "reply('AGREE')")
    repo.review(expect=1)
    box.script("cy", "reply('AGREE', resolved=['F1'])")
    repo.panel("reply", "F1", "It is an example", expect=0)
    assert box.calls() == 4


def test_boards_names_the_paths_and_numbers_a_namesake(box, repo):
    with_rules(repo, boards=boards(box, box.seat("ann", effort="low"))).commit({"a.md": "fine\n"})
    cheap = json.loads(repo.panel("boards", "--format", "json").stdout)["boards"][1]
    assert (cheap["paths"], [seat["name"] for seat in cheap["seats"]]) == (DOCS["paths"], ["ann-2"])
    assert "reads docs/**, *.md" in repo.panel("boards").stdout
    assert asked(repo.review(expect=0)) == ["ann-2"]


@pytest.mark.parametrize("rule", [{"board": "missing"}, {"board": "solo", "min_vendors": 2}])
def test_a_rule_that_cannot_work_is_refused(repo, rule):
    with_rules(repo).commit({".panel.toml": toml_file({"rules": [{"paths": ["x/"], **rule}]})})
    decision = repo.review(expect=1)
    assert (decision["reason"], "the rule for x/" in decision["summary"]) == ("policy", True)


@pytest.fixture
def team(box):
    policy = {"board": "test", "boards": boards(box), "rules": [DOCS]}
    checks = [{"name": "web", "run": ["true"], "paths": ["web/**"]}]
    team = Team(box, {".gitattributes": "gen/** linguist-generated\n"}, checks=checks, **policy)
    in_process(team.work)
    return team


@pytest.mark.slow
def test_verify_asks_of_each_receipt_what_the_policy_asks_of_its_files(team):
    work = team.work
    for files in ({"a.md": "fine\n"}, {"web/a.js": "fine\n", "b.md": "fine\n", "gen/a.py": BUG}):
        work.commit(files)
        earn(work, "HEAD~1..HEAD")
    work.commit({"gen/b.py": BUG})
    assert "gen/b.py (generated)" in team.verify(expect=0)

    configure(work, rules=[{"paths": ["*"], "board": "cheap"}])
    code = work.commit({"a.py": "fine\n"})
    work.panel("review", "HEAD~1..HEAD", expect=0)
    work.panel("attest", "HEAD~1..HEAD")
    [(commit, why)] = team.uncovered().items()
    assert (commit, "it lacks the seat ann" in why) == (code, True)


@pytest.mark.slow
def test_a_receipt_does_not_count_once_the_policy_shows_what_it_hid_as_generated(team):
    team.work.commit({"gen/a.py": BUG, "a.py": "fine\n"})
    earn(team.work)
    team.on_main({".gitattributes": "gen/** linguist-generated\n*.sh text\n"})
    team.verify(expect=0)
    team.on_main({".gitattributes": ""})
    assert "gen/a.py kept from the reviewers" in " ".join(team.verify(expect=1).split())
