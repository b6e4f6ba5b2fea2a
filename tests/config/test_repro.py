"""The `[repro]` table: its keys, its trust, and who may turn it on."""

import pytest

from panelkit.config import trust
from panelkit.config.layers import merge, parse_layer
from panelkit.config.load import load_config
from panelkit.git.branches import policy_tip
from panelkit.git.changes import without_work_tree
from panelkit.git.repo import Repo
from panelkit.model.errors import ConfigError


@pytest.fixture
def with_policy(sealed, repo, monkeypatch):
    def publish(text):
        repo.commit({".panel.toml": text})
        repo.push(expect=0)
        monkeypatch.chdir(repo.path)
        return Repo.discover()

    return publish


def test_it_is_off_by_default_and_layers_set_its_keys_one_by_one():
    assert not merge([]).repro.enabled
    team = parse_layer('[Repro]\nLink = [".venv/"]\ntimeout = 5', "team")
    repro = merge([team, {"repro": {"enabled": True, "timeout": 9}}]).repro
    assert (repro.enabled, repro.link, repro.timeout) == (True, (".venv/",), 9)


@pytest.mark.parametrize("name", ["/usr", "~/env", "../env", "a/../..", ".", "./", "", ".git", "sub/.Git/objects"])
def test_a_link_must_be_inside_the_work_tree(name):
    with pytest.raises(ConfigError, match="cannot link"):
        parse_layer(f'[repro]\nlink = ["{name}"]', "team")


def test_an_unknown_key_names_the_nearest():
    with pytest.raises(ConfigError, match=r"`repro.enable`; the nearest known key is `enabled`"):
        parse_layer("[repro]\nenable = true", "team")


@pytest.mark.parametrize("line", ["enabled = true", 'link = [".venv"]', 'tools = ["~/go"]'])
def test_the_policy_needs_trust_to_run_scripts_or_show_them_folders(with_policy, line):
    git = with_policy(f"[repro]\n{line}\n")
    config = load_config(git)
    with pytest.raises(ConfigError, match="repro: " + line.split()[0]):
        config.require_trust()
    trust.accept(config.store, config.policy, config.own)
    assert load_config(git).untrusted == []


def test_a_hint_needs_no_trust(with_policy):
    assert load_config(with_policy('[repro]\nenabled = false\nhint = "Use make."\n')).untrusted == []


def test_on_a_server_and_in_ci_only_the_machine_turns_it_on(with_policy, sealed):
    git = without_work_tree(with_policy('[repro]\nenabled = true\nhint = "Use make."\n'))
    for at in (policy_tip(git), None):
        config = load_config(git, at=at)
        assert (config.settings.repro.enabled, config.untrusted) == (False, [])
    sealed.board("ann", repro={"enabled": True})
    repro = load_config(git, at=policy_tip(git)).settings.repro
    assert (repro.enabled, repro.hint) == (True, "Use make.")
