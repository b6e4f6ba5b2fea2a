"""Which folders a script is shown."""

import pytest

from panelkit.config.schema import ReproTable
from panelkit.model.errors import ConfigError
from panelkit.repro.access import Seatbelt, access_for, borrowed_folders, tool_folders


@pytest.fixture
def git(without_sandbox):
    return without_sandbox.git


def test_a_symlink_that_a_branch_committed_is_never_followed(git, repo, box):
    (box.home / "papers/modules").mkdir(parents=True)
    for name in (".venv", "web"):
        (repo.path / name).symlink_to(box.home / "papers")
    repo.commit({})
    repo.write({"build/out": ""})
    table = ReproTable(link=(".venv", "web/modules", "./build/", "missing"))
    assert borrowed_folders(git, table) == {"build": repo.path / "build"}


def test_the_home_folder_cannot_be_linked_or_be_a_tool(git, repo, box):
    (repo.path / "env").symlink_to(box.home)
    with pytest.raises(ConfigError, match=r"repro\.link"):
        borrowed_folders(git, ReproTable(link=("env",)))
    for name in ("~/", str(box.root), str(repo.path)):
        with pytest.raises(ConfigError, match=r"repro\.tools"):
            tool_folders(git, ReproTable(tools=(name,)))


def test_nothing_is_mounted_over_or_through_what_the_checkout_holds(git, repo, box):
    checkout = box.root / "checkout"
    (checkout / "held").mkdir(parents=True)
    (checkout / "web").symlink_to(box.home)
    borrowed = {name: repo.path / name for name in ("held", "web/modules", "free/modules")}
    assert list(access_for(git, borrowed, [], checkout, box.root / "tmp").links) == ["free/modules"]


def test_seatbelt_gets_paths_as_parameters_and_imports_from_the_checkout(git, repo, box):
    repo.write({".venv/lib/python3.12/site-packages/shop.pth": f"{repo.path}/src\n/elsewhere\nimport hook\n"})
    checkout = box.root / 'check"out'
    checkout.mkdir()
    access = access_for(git, {".venv": repo.path / ".venv"}, [], checkout, box.root / "tmp")
    words, environment = Seatbelt().command(access)
    assert environment["PYTHONPATH"] == str(checkout / "src")
    assert (checkout / ".venv").resolve() == repo.path / ".venv"
    assert str(box.root) not in words[-1] and any(word.endswith(f"={checkout}") for word in words)
