import pytest

from panelkit.git.repo import Repo
from tests.support.in_process import ENGINE


@pytest.fixture
def opened(sealed, repo, monkeypatch):
    """Opens the test's clone in this process, as it is at that moment."""
    monkeypatch.chdir(repo.path)
    monkeypatch.setattr("kingfisher_sdk.Scanner", ENGINE)
    found = []
    yield lambda: found.append(Repo.discover()) or found[-1]
    for one in found:
        one.objects.close()
