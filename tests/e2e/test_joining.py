"""What a member's clone is told: about its key, about boards that it never uses, and about its release."""

import pytest

from panelkit import __version__
from tests.support.in_process import in_process
from tests.support.sandbox import toml_file
from tests.teams.team import Team, configure


def test_doctor_says_when_no_receipt_of_this_clone_would_count(box):
    team = Team(box, attest=True)
    work = in_process(team.work)

    def said():
        return " ".join(work.panel("doctor").stdout.split())

    assert "no receipt" not in said()
    configure(work, board="own", boards={"own": {"seats": [box.seat("ann")]}})
    assert "it lacks the seat bob" in said()
    team.sign_as(work, "joe")
    assert ".panel-signers on origin/main does not list its key" in said()


@pytest.mark.slow
def test_install_without_a_terminal_only_says_what_is_missing(box):
    clone = box.clone(Team(box, attest=True).origin.path, "joiner")
    assert "Run `git panel install` in a terminal" in clone.panel("install", expect=0).stdout
    assert clone.git("status", "--porcelain") == "" and not (box.home / ".ssh").exists()


def test_a_board_needs_trust_only_once_it_is_chosen(box):
    team = Team(box)
    work, boards = in_process(team.work), {**team.policy["boards"], "ci": {"seats": [box.seat("cy")]}}
    team.on_main({".panel.toml": toml_file({**team.policy, "boards": boards})})
    work.commit({"a.py": "one = 1\n"})
    work.panel("review", expect=0)
    assert "has not accepted" in work.panel("review", "--board", "CI", expect=2).stderr
    configure(work, rules=[{"paths": ["*.py"], "board": "ci"}])
    assert "has not accepted" in work.panel("review", expect=2).stderr
    assert box.prompts("cy") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"requires": f">={__version__}"}, None),
        ({"of_the_future": True, "requires": ">= 10.2"}, "requires 10.2 or later, so upgrade git panel"),
        ({"of_the_future": True}, "from a newer release, upgrade"),
        ({"requires": "soon"}, "must be like"),
    ],
)
def test_a_policy_for_a_newer_release_says_to_upgrade(box, keys, said):
    team = Team(box)
    team.on_main({".panel.toml": toml_file({**keys, **team.policy})})
    team.work.commit({"a.py": "one = 1\n"})
    done = team.work.panel("review", expect=2 if said else 0)
    assert said is None or said in done.stderr
