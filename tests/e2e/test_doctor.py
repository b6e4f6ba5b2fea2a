import json

import pytest

from tests.support.hooked import script, stand_in_cli
from tests.support.model_server import ModelServer
from tests.support.sandbox import FOUND, toml_file
from tests.support.vendors import KEY, vendor_seat


def diagnosis(repo, *flags, expect):
    found = json.loads(repo.panel("doctor", "--format", "json", *flags, expect=expect).stdout)
    assert found["ok"] == (expect == 0) == (not found["problems"])
    assert all(problem["remedy"] for problem in found["problems"])
    return found


def seats(found):
    return {seat["name"]: seat for seat in found["board"]["seats"]}


def test_a_healthy_clone_is_described_without_asking_anybody(box, gated):
    stand_in_cli(box, "codex")
    box.board("ann", {"harness": "codex"})
    found = diagnosis(gated, expect=0)
    assert found["git"]["version"] in gated.git("version")
    assert [hook["fires"] for hook in found["hooks"]] == [True] * 3
    assert found["config"]["policy"] == "origin/main"
    assert found["config"]["sources"] == [str(box.home / ".config/git-panel/config.toml")]
    facts = [seats(found)["codex"][key] for key in ("path", "version", "login", "billing", "confined")]
    assert facts == [str(box.bin / "codex"), "1.2.3", "yes", "ChatGPT subscription", True]
    assert "ann cannot be held to reading" in gated.panel("doctor", expect=0).stdout
    assert box.calls() == 0
    assert not (box.root / "asked").exists()


def test_every_problem_is_told_at_once_with_its_remedy(box, repo):
    stand_in_cli(box, "codex", logged_in=False)
    box.board({"harness": "codex"}, {"harness": "claude"})
    (box.bin / "git").unlink()
    script(box.bin / "git", f'[ "$1" != version ] || {{ echo git version 2.30.1; exit; }}\nexec {FOUND["git"]} "$@"')
    said = repo.run("git-panel", "doctor", expect=1).stdout
    for remedy in "git 2.39", "git panel install", "codex login", "npm install -g @anthropic-ai/claude-code":
        assert remedy in said
    assert "6 problems" in said


def test_an_outage_that_the_board_can_bear_is_no_problem(box, gated):
    stand_in_cli(box, "codex")
    board = [{"harness": "claude", "fallback": "codex"}, {"harness": "gemini", "optional": True}]
    box.board(*board)
    assert seats(diagnosis(gated, expect=0))["claude fallback"]["fallback_of"] == "claude"
    box.board(*board, min_vendors=2)
    assert diagnosis(gated, expect=1)["problems"][0]["text"] == "1 vendor ready, of 2 needed"


def test_an_optional_seat_that_is_broken_rather_than_away_is_a_problem(box, gated):
    box.script("bob", "print('Looks fine to me')")
    box.board("ann", box.seat("bob", optional=True))
    assert diagnosis(gated, "--live", expect=1)["problems"][0]["text"].startswith("bob: ")


def test_a_broken_config_is_a_problem_and_the_hooks_are_still_checked(box, gated):
    box.board("ann", stricct=True)
    found = diagnosis(gated, expect=2)
    assert "stricct" in found["problems"][0]["text"]
    assert found["hooks"][0]["fires"]


def test_an_untrusted_program_is_not_run_even_live(box, repo):
    repo.commit({".panel.toml": toml_file({"board": "team", "boards": {"team": {"seats": [box.seat("ann")]}}})})
    repo.push(expect=0)
    assert "git panel trust" in diagnosis(repo, "--live", expect=2)["config"]["problems"][0]["remedy"]
    assert box.calls() == 0


def test_live_takes_either_verdict_and_catches_an_approval_without_reading(box, gated):
    box.script("bob", "reply('DISAGREE')")
    box.script("cy", "print('AGREE')")
    box.board(box.seat("ann", proof=True), "bob", box.seat("cy", proof=True))
    found = diagnosis(gated, "--live", expect=1)
    assert [seat["live"].split()[0] for seat in seats(found).values()] == ["AGREE", "DISAGREE", "DEGRADED"]
    assert [problem["text"][:3] for problem in found["problems"]] == ["cy:"]
    assert not (gated.store / "runs").exists()


@pytest.mark.slow
def test_the_real_clis_are_probed_and_answer_live(box, gated):
    with ModelServer() as server:
        box.board(vendor_seat(box, "codex", server), vendor_seat(box, "claude", server))
        found = diagnosis(gated, "--live", expect=0)
        assert KEY not in json.dumps(found)
        assert all(seat["live"].startswith("AGREE") and seat["version"] for seat in seats(found).values())
        box.board(*({"harness": name, "env": server.fence} for name in ("codex", "claude")))
        assert [seat["login"] for seat in seats(diagnosis(gated, expect=1)).values()] == ["no", "no"]


@pytest.mark.slow
def test_the_boards_of_rules_are_checked_too(box, gated):
    boards = {"test": {"seats": [box.seat("ann")]}, "docs": {"seats": [{"harness": "codex"}]}}
    box.board(boards=boards, rules=[{"paths": ["*.md"], "board": "docs"}])
    found = diagnosis(gated, expect=1)
    assert [(board["name"], board["seats"][0]["name"]) for board in found["rule_boards"]] == [("docs", "codex")]
    assert "Board: docs" in gated.panel("doctor", expect=1).stdout
    diagnosis(gated, "--board", "test", expect=0)
