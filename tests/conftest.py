import os

import pytest
from hypothesis import settings

from tests.support.sandbox import Sandbox

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _environment_is_put_back():
    before = dict(os.environ)
    yield
    changed = {name for name, _ in before.items() ^ os.environ.items()}
    assert changed <= {"PYTEST_CURRENT_TEST"}


@pytest.fixture
def box(tmp_path):
    """A machine of its own: HOME, git config and PATH."""
    return Sandbox(tmp_path)


@pytest.fixture
def sealed(box, monkeypatch):
    """The same machine for code that runs inside the test process."""
    monkeypatch.setattr("tempfile.tempdir", box.env["TMPDIR"])
    for name in list(os.environ):  # through monkeypatch, so that a test's own changes are undone in the right order
        monkeypatch.delenv(name)
    for name, value in box.env.items():
        monkeypatch.setenv(name, value)
    return box


@pytest.fixture
def repo(box):
    """A clone with one commit on main, pushed to a bare origin. No hooks yet."""
    return box.project()


@pytest.fixture
def gated(box, repo):
    """That clone on the branch `feature`, with the hooks and a board of two scripted seats, `ann` and `bob`."""
    box.board("ann", "bob")
    repo.panel("install", expect=0)
    repo.git("switch", "-c", "feature")
    return repo
