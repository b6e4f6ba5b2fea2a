"""In warn mode only a secret stops a push, whatever else goes wrong."""

import pytest

from tests.support.fakes import token
from tests.support.traces import gate

slow = pytest.mark.slow


def own_config(repo, text):
    (repo.store / "config.toml").write_text(text)


def policy(repo, text):
    repo.commit({".panel.toml": text})
    repo.push("--no-verify", expect=0)


def unwritable_store(repo):
    (repo.store / "runs").write_text("a file where a folder belongs")
    (repo.store / "scans").symlink_to("/nowhere")


FAULTS = [
    pytest.param(lambda repo: repo.commit({"ACCEPTANCE.md": "- works\n" * 50_000}), id="huge notes"),
    pytest.param(lambda repo: own_config(repo, "strict = "), id="own file is not TOML", marks=slow),
    pytest.param(lambda repo: own_config(repo, 'board = "tema"'), id="no such board", marks=slow),
    pytest.param(lambda repo: policy(repo, 'mode = "warn"\nstrikt = true'), id="broken policy", marks=slow),
    pytest.param(lambda repo: policy(repo, 'checks = [{name = "t", run = ["true"]}]'), id="no trust", marks=slow),
    pytest.param(unwritable_store, id="store", marks=slow),
]


@pytest.mark.parametrize("fault", FAULTS)
def test_an_error_does_not_stop_a_push_but_a_secret_beside_it_does(repo, fault):
    fault(gate(repo, mode="warn"))
    clean = repo.commit({"a.py": "x = 1\n"})
    repo.commit({"key.py": token()})
    stopped = repo.push("origin", f"{clean}:refs/heads/clean", "main", expect=1).stderr
    assert "a new secret in key.py:1" in stopped
    assert token() not in stopped

    repo.git("reset", "--hard", clean)
    assert 'goes ahead without a full review, as mode is "warn"' in repo.push(expect=0).stderr


@slow
def test_a_broken_file_that_asks_for_block_mode_stops_the_push(repo):
    own_config(gate(repo, mode="warn"), 'mode = "block"\nstrict = ')
    repo.commit({"a.py": "x = 1\n"})
    assert "not valid TOML" in repo.push(expect=1).stderr


@slow
def test_an_error_does_not_stop_a_merge(repo):
    own_config(gate(repo, mode="warn"), 'board = "tema"')
    repo.git("switch", "-c", "side")
    repo.commit({"a.py": "x = 1\n"})
    repo.git("switch", "main")
    assert "goes ahead" in repo.run("git", "merge", "--no-ff", "side", expect=0).stderr


@slow
def test_a_push_that_cannot_be_scanned_for_secrets_stops(box, repo):
    gate(repo, mode="warn").commit({"key.py": token()})
    broken = box.root / "broken"
    broken.mkdir()
    (broken / "sitecustomize.py").write_text("import sys; sys.modules['kingfisher_sdk'] = None  # its import fails")
    stopped = repo.push(expect=1, env={"PYTHONPATH": str(broken)}).stderr
    assert "could not be scanned for secrets" in stopped
