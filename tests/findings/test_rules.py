"""What a finding stands against, rule by rule."""

import pytest

from tests.findings.world import BUG, PAD, REFUSED, found

GUARD = {"guard.py": "refund_only_once()\n"}
FIXED = {"a.py": REFUSED["a.py"].replace(BUG, "refund(once)\n")}
EDITED = {"a.py": REFUSED["a.py"].replace(BUG, "refund(two_times)\n")}
slow = pytest.mark.slow


@pytest.fixture
def refused(world):
    world.refused = world.commit(REFUSED)
    world.say(found())
    return world


def start_other_work(world):
    world.git("switch", "-q", "-c", "other", "origin/main")


@pytest.mark.parametrize(
    ("files", "stands"),
    [
        ({"a.py": "    refund( twice )\r\n"}, True),
        ({"a.py": "refund(\n    twice\n)\n"}, True),
        ({"deep/moved.py": "import os\n" + BUG}, True),
        ({"a.py": PAD}, False),
        ({"a.py": "no_refund(twice)\n"}, False),
    ],
)
def test_it_stands_against_other_work_that_holds_its_lines(refused, files, stands):
    start_other_work(refused)
    refused.commit(files)
    assert refused.blocking() == ["F1"] * stands


def test_a_line_that_the_project_had_before_is_known_only_in_its_own_file(world):
    world.commit({"a.py": "def other():\n    return sum(prices)\n"})
    world.say(found(line=2))
    assert world.blocking() == ["F1"]
    start_other_work(world)
    world.commit({"b.py": "    return sum(prices)\n"})
    assert world.findings() == []


def test_a_change_of_indentation_is_code(world):
    world.commit({"app.py": "def total(prices):\nreturn sum(prices)\n"})
    world.say(found(path="app.py", line=2))
    start_other_work(world)
    assert world.findings() == []
    world.git("cherry-pick", "-x", "feature")
    assert world.blocking() == ["F1"]


@pytest.mark.parametrize("place", [{"path": None, "line": None}, {"path": "app.py", "line": 1}])
def test_without_a_changed_line_its_code_is_any_hunk_of_the_work(world, place):
    first = world.commit({"a.py": BUG})
    world.commit({"b.py": "fine = 1\n"})
    world.say(found(**place))
    world.git("switch", "-q", "-c", "split", first)
    assert world.blocking() == ["F1"]


@pytest.mark.parametrize("detached", [False, True])
def test_it_follows_an_amend_but_neither_a_reset_nor_a_reused_name(refused, detached):
    if detached:
        refused.git("switch", "-q", "--detach")
    refused.repo.stage(EDITED)
    refused.git("commit", "-q", "--amend", "-m", "Again")
    assert refused.blocking() == ["F1"]
    refused.git("reset", "-q", "--hard", "origin/main")
    assert refused.findings() == []
    refused.git("switch", "-q", "--detach", "origin/main")
    refused.git("branch", "-q", "-D", "feature")
    refused.git("switch", "-q", "-c", "feature")
    refused.commit(EDITED, "Other work")
    assert refused.findings() == []


@slow
def test_a_rebase_that_drops_the_work_does_not_put_the_finding_on_main(refused):
    start_other_work(refused)
    refused.commit({"b.py": "fine = 1\n"})
    refused.land()
    refused.git("rebase", "-q", "--onto", "origin/main", "feature", "feature")
    assert refused.findings() == []


def test_a_finding_on_uncommitted_work_follows_what_is_committed_there_next(world):
    world.repo.stage(REFUSED)
    world.say(found())
    world.git("reset", "-q", "--hard")
    assert world.findings() == []
    world.git("branch", "-m", "renamed")
    world.commit(EDITED)
    assert world.blocking() == ["F1"]
    start_other_work(world)
    world.commit(EDITED | GUARD)
    assert world.findings() == []


@pytest.mark.parametrize("fix", [FIXED, GUARD])
def test_a_resolution_holds_where_the_fix_is_and_nowhere_else(refused, fix):
    refused.commit(fix)
    refused.say(resolved=["F1"])
    refused.commit({"b.py": "fine = 1\n"})
    assert refused.blocking() == []
    refused.git("revert", "--no-edit", "HEAD~1")
    assert refused.blocking() == ["F1"]
    refused.git("switch", "-q", "-c", "sibling", refused.refused)
    refused.commit(EDITED)
    assert refused.blocking() == ["F1"]


def test_a_fix_that_was_never_committed_resolves_nothing(refused):
    refused.repo.stage(FIXED)
    refused.say(resolved=["F1"])
    refused.commit(EDITED)
    assert refused.blocking() == ["F1"]
    refused.commit(FIXED | GUARD)
    assert refused.states() == {"F1": "fixed"}


def test_a_finding_that_came_back_needs_a_new_resolution(refused):
    refused.commit(FIXED)
    refused.say(resolved=["F1"])
    refused.commit(REFUSED | GUARD)
    refused.say(found(id="F1"))
    refused.commit(EDITED)
    assert refused.blocking() == ["F1"]


def test_each_seat_resolves_its_own(refused):
    refused.say(found("The refund is paid twice over"), seat="bob")
    refused.say(resolved=["F1"], seat="cy")
    refused.say(resolved=["F1"])
    assert [(finding.id, finding.seats) for finding in refused.findings()] == [("F1", ["bob"])]
    refused.say(resolved=["F1"], seat="bob")
    assert refused.states() == {"F1": "withdrawn"}


def test_what_stands_on_main_blocks_nothing_until_a_change_adds_its_code(refused):
    refused.land()
    refused.commit(GUARD)
    refused.say(found(id="F1"))
    assert [(finding.landed, finding.blocks) for finding in refused.findings()] == [(True, False)]
    refused.commit(FIXED)
    refused.land()
    refused.commit(REFUSED)
    assert refused.blocking() == ["F1"]


def test_to_drop_a_fix_that_has_landed_is_the_changes_own_doing(refused):
    refused.commit(GUARD)
    refused.say(resolved=["F1"])
    refused.land()
    refused.git("revert", "--no-edit", "HEAD")
    refused.say(found(id="F1"))
    assert refused.blocking() == ["F1"]
