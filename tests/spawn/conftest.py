import pytest


@pytest.fixture(autouse=True)
def _own_machine(sealed):
    """No test here may find a real CLI, login or key."""
