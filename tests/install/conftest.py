import pytest

from tests.support.hooked import Hooked


@pytest.fixture
def hooked(sealed, repo, monkeypatch):
    return Hooked(repo, monkeypatch)
