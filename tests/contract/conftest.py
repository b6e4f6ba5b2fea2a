import pytest

from tests.support.model_server import ModelServer
from tests.support.vendors import SEATS


@pytest.fixture
def server():
    """A scripted model that approves, until it is given another script."""
    with ModelServer() as running:
        yield running


@pytest.fixture(params=SEATS)
def harness(request):
    """Each harness that drives a maker's CLI."""
    return request.param


@pytest.fixture
def change(repo):
    """A clone with a staged change to app.py."""
    repo.stage({"app.py": "def total(prices):\n    return sum(prices) + 1\n"})
    return repo
