"""What verifies without a receipt of its own: a squash of covered pushes, and a commit with nothing to review."""

import json
import re
import shlex

import pytest

from tests.support.in_process import in_process
from tests.teams.team import RECEIPTS, Team, configure, earn, receipts, said

LINES = "".join(f"line {number}\n" for number in range(20))
IMAGE = bytes(range(256)) * 4


@pytest.fixture
def team(box):
    team = Team(box, {"shared.txt": LINES})
    in_process(team.work)
    return team


def push(team, files):
    team.work.commit(files)
    earn(team.work)
    team.work.push("origin", "HEAD", f"{RECEIPTS}*", expect=0)


def squash(team, message, extra=None):
    """Squash `feature` onto main as a forge does, delete it, and return a new clone that never had it."""
    work = team.work
    work.git("switch", "-q", "--detach", "origin/main")
    work.git("merge", "-q", "--squash", "feature")
    work.commit(extra or {}, message)
    work.push("origin", "HEAD:main", ":feature", expect=0)
    return in_process(team.box.clone(team.origin.path.as_uri(), "fresh"))


def follow(repo, advice):
    """Run the commands that some advice names."""
    commands = re.findall(r"git panel ((?:review|attest)[^`\n]*)", advice)
    assert commands, advice
    return [repo.panel(*shlex.split(command)) for command in commands]


def test_a_squash_of_covered_pushes_verifies_after_the_branch_is_gone(team):
    push(team, {"a.py": "one = 1\n", "draft.py": "draft = 1\n"})
    team.work.commit({"uv.lock": "pinned\n"})
    team.work.push(expect=0)
    push(team, {"a.py": "one = 2\n", "draft.py": None, "caf\udce9 b.py": "two = 2\n"})
    team.on_main({"other.py": "other = 1\n"})
    printed = team.verify("HEAD~1..HEAD", "--fetch", repo=squash(team, "Squash"), expect=0)
    assert "1 commit covered by 2 receipts" in printed and "nothing to review in uv.lock (excluded)" in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    "flaw", ["an edit in the squash", "a new host", "a push without a receipt", "a push by an unlisted key"]
)
def test_a_squash_that_holds_anything_else_does_not(team, flaw):
    push(team, {"a.py": "one = 1\n"})
    if flaw == "a push by an unlisted key":
        team.sign_as(team.work, "mallory")
    if flaw == "a push without a receipt":
        team.work.commit({"a.py": "one = 2\n"})
        team.work.push(expect=0)
    push(team, {"b.py": "two = 2\n"})
    team.origin.git("update-ref", "refs/pull/7/head", "feature")
    edits = {"an edit in the squash": {"b.py": "BUG\n"}, "a new host": {"uv.lock": "https://other.example/x.whl\n"}}
    fresh = squash(team, "Squash (#7)", edits.get(flaw))
    assert "not covered" in team.verify("HEAD~1..HEAD", "--fetch", repo=fresh, expect=1)


@pytest.mark.slow
def test_a_squash_over_other_work_in_the_same_file_verifies_through_its_pull_request(team):
    push(team, {"shared.txt": LINES.replace("line 1\n", "mine\n")})
    push(team, {"b.py": "two = 2\n"})
    team.on_main({"shared.txt": LINES.replace("line 18\n", "theirs\n")})
    tip = team.origin.git("rev-parse", "feature")
    fresh = squash(team, "Squash (#7)")
    team.verify("HEAD~1..HEAD", "--fetch", repo=fresh, expect=1)
    team.origin.git("update-ref", "refs/pull/7/head", tip)
    assert "covered by 2 receipts" in team.verify("HEAD~1..HEAD", "--fetch", repo=fresh, expect=0)


@pytest.mark.slow
def test_receipts_that_list_no_files_add_up_while_their_trees_are_here(team):
    work = team.work
    push(team, {"a.py": "one = 1\n"})
    push(team, {"a.py": "one = 2\n"})
    for ref in receipts(work):
        older = {key: value for key, value in said(work, ref).items() if key != "files"}
        text = f"git panel receipt\n\n{json.dumps(older)}\n"
        work.git("update-ref", ref, work.git("commit-tree", "-S", f"{ref}^{{tree}}", input=text))
    squash(team, "Squash")
    assert "covered by 2 receipts" in team.verify("HEAD~1..HEAD", expect=0)


def test_a_commit_with_nothing_to_review_needs_no_receipt_and_is_listed(team):
    work = team.work
    bump = work.commit({"uv.lock": "pinned\n", "logo.png": IMAGE}, "Bump")
    printed = team.verify(expect=0)
    assert f"not reviewed {bump[:12]}  Bump: nothing to review in logo.png (binary) and uv.lock (excluded)" in printed
    [listed] = json.loads(team.verify("origin/main..HEAD", "--format", "json", expect=0))["nothing_to_review"]
    assert listed == {"commit": bump, "subject": "Bump", "files": {"logo.png": "binary", "uv.lock": "excluded"}}

    others = [
        work.commit({"uv.lock": "newer\n", "a.py": "one = 1\n"}),
        work.commit({"uv.lock": 'url = "https://other.example/x.whl"\n'}),
        work.commit({"run.py": IMAGE}),
        work.commit({".panel.toml": 'exclude = ["*"]\n'}),
        work.commit({"notes": "text\n"}),
        work.commit({".panel-signers": IMAGE}),
    ]
    assert list(team.uncovered()) == others


@pytest.mark.slow
@pytest.mark.parametrize("state", ["pushed", "on main", "runs pruned", "policy tightened"])
def test_the_advice_ends_in_a_receipt(team, state):
    work = team.work
    for text in ("one = 1\n", "one = 2\n"):
        work.commit({"a.py": text})
        if state in ("runs pruned", "policy tightened"):
            configure(work, **({"guidelines": []} if state == "policy tightened" else {}))
            work.panel("review", expect=0)
        work.push(expect=0)
    start = work.git("rev-parse", "origin/main")
    if state == "on main":
        work.push("origin", "HEAD:main", expect=0)
        work.commit({"later.py": "BUG\n"})
    if state == "runs pruned":
        work.panel("gc", "--days", "0", expect=0)
    if state == "policy tightened":
        assert "Use the policy's settings" in work.panel("attest", expect=0).stdout
        configure(work)

    span = f"{start}..origin/feature"
    *_, attest = follow(work, team.verify(span, expect=1))
    if attest.returncode:
        assert state == "runs pruned"
        follow(work, attest.stderr)
    team.verify(f"{start}..feature", repo=team.origin, expect=0)


@pytest.mark.slow
def test_the_advice_of_attest_works_after_the_push(team):
    work = team.work
    work.commit({"a.py": "one = 1\n"})
    work.push(expect=0)
    follow(work, work.panel("attest", expect=1).stderr)
    team.verify("main..feature", repo=team.origin, expect=0)


@pytest.mark.slow
def test_attest_names_the_refusal_of_a_branchs_last_push(team):
    push(team, {"a.py": "one = 1\n"})
    team.work.commit({"b.py": "BUG\n"})
    run = team.work.review(expect=1)["run"]
    assert f"git panel override {run} --reason" in team.work.panel("attest", expect=1).stderr
