"""What a release without ledgers left in its store still counts. The fixture is never regenerated.

That release wrote it with the board and the branches that `prepare` makes. It pushed each commit, and was refused, but
for the end of `fixed`. The refusal of `accepted` was then overridden.
"""

import json
import operator
import shlex
import shutil

import pytest

from tests.support.hooked import script
from tests.support.in_process import in_process
from tests.support.sandbox import FIXTURES

BRANCHES = {
    "rounds": [{"a.py": "BUG = 1\n", "b.py": "BUG = 2\n"}, {"a.py": "import os\nBUG = 1\n"}],
    "prose": [{"long.py": "x = 1\n"}],  # refused in 6,000 characters of prose
    "mild": [{"mild.py": "x = 1\n"}],  # refused with only a warning
    "accepted": [{"c.py": "BUG = 3\n"}],
    "fixed": [{"d.py": "BUG = 4\n"}, {"d.py": "x = 4\n"}],
}
BY_PATH = operator.itemgetter("path")
pytestmark = pytest.mark.slow


def prepare(box):
    """A project whose seat and commit ids are the same on every machine."""
    box.env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "1700000000 +0000")
    seat = box.seat("ann", proof=True)
    script(box.bin / "ann", f"exec {shlex.join(seat['command'])}")
    box.board(seat | {"command": ["ann"]})
    repo = box.project()
    for branch, commits in BRANCHES.items():
        repo.git("switch", "-c", branch, "main")
        for files in commits:
            repo.commit(files)
    return repo


@pytest.fixture
def old(box):
    repo = prepare(box)
    shutil.copytree(FIXTURES / "store/rounds", repo.store)
    return in_process(repo)


def findings(repo):
    listed = json.loads(repo.panel("findings", "--all", "--format", "json", expect=0).stdout)
    return [(each["id"], each["severity"], each["path"], each["state"]) for each in sorted(listed, key=BY_PATH)]


@pytest.mark.parametrize(("branch", "paths"), [("rounds", ["a.py", "b.py"]), ("prose", [None]), ("mild", ["mild.py"])])
def test_a_refusal_blocks_with_the_same_findings_until_they_are_dismissed(box, old, branch, paths):
    old.git("switch", branch)
    expected = findings(old)
    assert [finding[1:] for finding in expected] == [("blocking", path, "open") for path in paths]
    assert (old.review()["reason"], findings(old), box.calls()) == ("disagree", expected, 0)

    old.panel("dismiss", *(finding[0] for finding in expected), "--reason", "Meant", expect=0)
    assert old.review()["reason"] == "overridden"


def test_open_findings_are_asked_about_under_their_ids(box, old):
    old.git("switch", "rounds")
    old.commit({"a.py": "x = 1\n", "b.py": "x = 2\n"})
    assert old.review()["reason"] == "approved"
    assert f"{findings(old)[0][0]} at a.py" in box.prompts("ann")[0] and "F2 at b.py" in box.prompts("ann")[0]
    assert [finding[3] for finding in findings(old)] == ["fixed", "fixed"]


@pytest.mark.parametrize("branch", ["accepted", "rounds", "prose", "mild"])
def test_an_override_from_before_or_after_the_upgrade_costs_no_call(box, old, branch):
    old.git("switch", branch)
    if branch != "accepted":
        runs = json.loads(old.panel("log", "--format", "json").stdout)
        run = next(each["run"] for each in runs if each["change"]["branch"] == branch)
        old.panel("override", run, "--reason", "Urgent", expect=0)
    assert (old.review()["reason"], box.calls()) == ("overridden", 0)


def test_a_refused_tree_is_not_known_because_the_remote_has_its_commit(box, old):
    old.git("push", "origin", "fixed")
    old.run("git", "panel", "install", expect=0)
    old.git("tag", "v1", "fixed~1")
    assert "A defect in d.py" in old.push("origin", "v1", expect=1).stderr
    assert box.calls() == 0


def test_a_finding_can_be_replied_to_at_once(box, old):
    old.git("switch", "rounds")
    name = findings(old)[0][0]
    box.script("ann", f"reply('DISAGREE', resolved=['{name}'], findings=[b for b in bugs() if b['path'] == 'b.py'])")
    old.panel("reply", name, "It is tested", expect=1)
    assert "It is tested" in box.prompts("ann")[0]
    assert sorted((finding[0] == name, finding[3]) for finding in findings(old)) == [
        (False, "open"),
        (True, "withdrawn"),
    ]
