import pytest

from tests.findings.world import World


@pytest.fixture
def world(sealed, repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    repo.git("switch", "-q", "-c", "feature")
    return World(repo)
