"""Working out a script's access from `link` and `tools`."""

import os
from pathlib import Path

from panelkit.config.schema import ReproTable
from panelkit.git.repo import Repo
from panelkit.git.worktree import lender_of
from panelkit.model.errors import ConfigError
from panelkit.repro.access import Access

PYTHON_FOLDERS = ("bin", "lib", "lib64", "include", "Python", "Resources")  # the last two in a macOS framework


def borrowed_folders(repo: Repo, table: ReproTable) -> dict[str, Path]:
    """The entries of `link` that the work tree or the main one has, and where each really is.

    What git tracks is never borrowed: a branch could have committed `.venv` as a symlink to any folder.
    """
    borrowed: dict[str, Path] = {}
    if repo.root is None:
        return borrowed
    for name in map(os.path.normpath, table.link):
        path = (lender_of(repo, name) or repo.root) / name
        is_usable = path.exists() and path.parent.resolve() == path.parent
        if is_usable and not repo.run("--literal-pathspecs", "ls-files", "--", name):
            borrowed[name] = _checked(repo, path, "link")
    return borrowed


def tool_folders(repo: Repo, table: ReproTable) -> list[Path]:
    folders = [Path(name).expanduser() for name in table.tools]
    return [_checked(repo, folder, "tools") for folder in folders if folder.exists()]


def _checked(repo: Repo, path: Path, key: str) -> Path:
    real = path.resolve()
    if any(folder.is_relative_to(real) for folder in _own_folders(repo)):
        message = f"`repro.{key}` names {path}, which would show scripts your home folder or your repository"
        raise ConfigError(message, "Name only the folder that the scripts need.")
    return real


def _own_folders(repo: Repo) -> list[Path]:
    main = repo.common_dir.parent if repo.common_dir.name == ".git" else repo.common_dir
    return [folder.resolve() for folder in (Path.home(), main, repo.cwd)]


def access_for(repo: Repo, borrowed: dict[str, Path], tools: list[Path], checkout: Path, temp: Path) -> Access:
    """Where the checkout holds something at a borrowed path, or a symlink above it, the checkout wins."""
    links = {name: source for name, source in borrowed.items() if _is_free(checkout, name)}
    needed = list(tools)
    for source in links.values():
        needed += [source, *python_installation(source)]
    lenders = {lender_of(repo, name) for name in borrowed} - {None}
    root = lenders.pop() if len(lenders) == 1 else repo.root  # where their editable installs lead
    readable = []
    for path in needed:
        if root is None or not path.is_relative_to(root):
            readable.append(path)
        elif _is_free(checkout, name := str(path.relative_to(root))):
            links[name] = path
    programs = [tool / "bin" for tool in tools]
    return Access(checkout, temp, root, links, readable, programs, hidden=_own_folders(repo))


def _is_free(checkout: Path, name: str) -> bool:
    path = checkout / name
    for parent in path.parents:
        if parent.is_relative_to(checkout) and (parent.is_symlink() or parent.is_file()):
            return False
    return not os.path.lexists(path)


def python_installation(venv: Path) -> list[Path]:
    """The Python that a virtual environment was made from. pyenv, uv and conda keep it in the home folder."""
    config = venv / "pyvenv.cfg"
    if not config.is_file():
        return []
    program = venv / "bin/python"
    paths = []
    while program.exists() and program.is_symlink():
        program = Path(os.path.normpath(program.parent / os.readlink(program)))
        if not program.is_relative_to(venv):
            paths += python_folders(program.parent.parent) or [program]
    for line in config.read_text(errors="replace").splitlines():
        key, _, value = line.partition("=")
        if key.strip() == "home":
            paths += python_folders(Path(value.strip()).parent)
    return paths


def python_folders(prefix: Path) -> list[Path]:
    """The programs and libraries of the Python installed at `prefix`, if there is one. Its settings are left out."""
    if not any(prefix.glob("lib*/python3*/os.py")):
        return []
    folders = []
    for place in dict.fromkeys([prefix, prefix.resolve()]):
        folders += [place / name for name in PYTHON_FOLDERS if (place / name).exists()]
    return folders
