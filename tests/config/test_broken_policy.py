"""Which policies are refused when they arrive, and what stands in for one that is there already."""

import pytest

from panelkit.config.layers import readable_keys
from panelkit.config.load import load_config, problems_in
from panelkit.git.changes import change_for_range
from panelkit.git.repo import Repo
from panelkit.model.errors import ConfigError

TEAM = '[[boards.team.seats]]\nharness = "codex"\n'
BROKEN = {
    "strikt = true": "unknown key `strikt`",
    "strict = ": "not valid TOML",
    b"# caf\xe9": "not UTF-8",
    "#" * 200_001: "larger than 200 KB",
    f'board = "tema"\n{TEAM}': "no board called 'tema'",
    f'board = "team"\n{TEAM.replace("codex", "kodex")}': "unknown harness 'kodex'",
    f'board = "team"\n{TEAM}fallback = "command"': "needs `command`",
    'board = "team"\nboards.team.seats = []': "has no seats",
    f'board = "team"\nmin_vendors = 2\n{TEAM}': "has only 1 vendor",
    "budget_tokens = 10": "no review takes less",
}


@pytest.fixture
def opened(sealed, repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    return Repo.discover


def land(repo, text):
    repo.commit({".panel.toml": text})
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")


def last_commit(git):
    return change_for_range(git, "HEAD~..HEAD")


@pytest.mark.parametrize(("text", "problem"), BROKEN.items(), ids=BROKEN.values())
def test_a_broken_policy_is_refused_and_once_it_is_there_only_its_repair_is_let_in(opened, repo, text, problem):
    land(repo, "strict = true")
    repo.commit({".panel.toml": text})
    [found] = problems_in(load_config(opened()), last_commit(opened()))
    assert problem in found

    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    config = load_config(opened())
    assert config.settings.strict
    repo.commit({"a.py": "1\n"})
    with pytest.raises(ConfigError, match=problem):
        config.require_trust(last_commit(config.repo))
    repo.commit({".panel.toml": "strict = false"})
    config.require_trust(last_commit(config.repo))


def test_neither_another_fault_nor_an_old_branch_is_a_repair(opened, repo):
    land(repo, "strict = true")
    repo.git("branch", "old")
    land(repo, "strikt = true")
    repo.commit({".panel.toml": 'board = "tema"'})
    with pytest.raises(ConfigError, match="does not repair that"):
        load_config(opened()).require_trust(last_commit(opened()))
    repo.git("switch", "-q", "old")
    repo.commit({"a.py": "1\n"})
    with pytest.raises(ConfigError, match="strikt"):
        load_config(opened()).require_trust(last_commit(opened()))


def test_a_looser_policy_of_the_past_does_not_come_back(opened, repo):
    land(repo, f'mode = "warn"\nexclude = ["*"]\nrequire_notes = true\nboard = "team"\n{TEAM}')
    land(repo, 'strikt = true\nprivate = [\n  "keys/",\n]\nboard = "solo"\n[[[')
    settings = load_config(opened()).settings
    assert (settings.mode, settings.private, settings.require_notes) == ("block", ("keys/",), True)
    assert (settings.board, "*" in settings.exclude) == ("team", False)


def test_this_machine_may_define_the_board_but_not_hide_a_fault(opened, box, repo):
    box.board("ann")
    repo.commit({".panel.toml": 'board = "test"'})
    assert problems_in(load_config(opened()), last_commit(opened())) == []

    repo.store.mkdir(exist_ok=True)
    (repo.store / "config.toml").write_text('board = "test"')
    repo.commit({".panel.toml": 'board = "tema"'})
    assert "tema" in problems_in(load_config(opened()), last_commit(opened()))[0]


def test_a_policy_is_not_blamed_for_a_board_that_is_not_used_or_not_its_own(opened, box, repo):
    land(repo, 'board = "tema"')
    assert load_config(opened()).broken
    assert not load_config(opened(), board_given=True).broken
    land(repo, "strict = true")
    box.board("ann", board="tema")
    assert not load_config(opened()).broken


def test_a_verifying_server_must_keep_its_signers(opened, repo):
    repo.commit({".panel.toml": 'server = "verify"', ".panel-signers": "alice key\n"})
    assert problems_in(load_config(opened()), last_commit(opened())) == []
    repo.commit({".panel-signers": None})
    assert "no .panel-signers" in problems_in(load_config(opened()), last_commit(opened()))[0]


def test_readable_keys_are_those_above_the_first_table():
    text = b'\xef\xbb\xbfMode = "Warn" # caf\xe9\r\nnotes = [\r\nstrict = true\r\n[boards.x]\r\nattest = true'
    assert readable_keys(text) == {"mode": "warn", "strict": True}
