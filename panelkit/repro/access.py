"""What a script may see and write, worked out from `link` and `tools`. Each sandbox turns this into its own rules."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from panelkit.config.schema import ReproTable
from panelkit.git.repo import Repo
from panelkit.git.worktree import lender_of
from panelkit.model.errors import ConfigError

SYSTEM_PATH = (
    "/home/linuxbrew/.linuxbrew/bin",
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/usr/bin",
    "/bin",
    "/usr/sbin",
    "/sbin",
)

PYTHON_FOLDERS = ("bin", "lib", "lib64", "include", "Python", "Resources")  # the last two in a macOS framework


@dataclass(frozen=True)
class Access:
    """All paths are as they are outside the sandbox."""

    checkout: Path  # writable
    temp: Path  # writable
    work_tree: Path | None = None  # the user's own, whose place the checkout takes
    links: dict[str, Path] = field(default_factory=dict)  # read-only, by their path in the checkout
    readable: list[Path] = field(default_factory=list)  # read-only, each at its own path
    programs: list[Path] = field(default_factory=list)  # readable folders that go on PATH
    hidden: list[Path] = field(default_factory=list)  # not readable, even where they lie in a system folder

    def environment(self, checkout: Path, temp: Path) -> dict[str, str]:
        """All the variables that a script gets, given where it sees its two folders."""
        path = []
        for name, source in self.links.items():
            for folder in ("bin", ".bin"):
                if (source / folder).is_dir():
                    path.append(checkout / name / folder)
        return {
            "PATH": os.pathsep.join(map(str, [*path, *self.programs, *SYSTEM_PATH])),
            "HOME": str(temp),
            "TMPDIR": str(temp),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "PYTHONUNBUFFERED": "1",  # keeps stdout and stderr in order, and loses nothing at a time-out
        }


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    """Whether the path lies below one of these folders, and is not just that folder."""
    return any(folder in path.parents for folder in folders)


def borrowed_folders(repo: Repo, table: ReproTable) -> dict[str, Path]:
    """The entries of `link` that the work tree or the main one has, and where each really is.

    What git tracks is never borrowed: a branch could have committed `.venv` as a symlink to any folder.
    """
    borrowed: dict[str, Path] = {}
    if repo.root is None:
        return borrowed
    for name in map(os.path.normpath, table.link):
        path = (lender_of(repo, name) or repo.root) / name
        if not path.exists() or path.parent.resolve() != path.parent:
            continue
        if not repo.run("--literal-pathspecs", "ls-files", "--", name):
            borrowed[name] = _checked(repo, path, "link")
    return borrowed


def tool_folders(repo: Repo, table: ReproTable) -> list[Path]:
    folders = []
    for name in table.tools:
        folder = Path(name).expanduser()
        if folder.exists():
            folders.append(_checked(repo, folder, "tools"))
    return folders


def _checked(repo: Repo, path: Path, key: str) -> Path:
    real = path.resolve()
    if any(folder.is_relative_to(real) for folder in _own_folders(repo)):
        message = f"`repro.{key}` names {path}, which would show scripts your home folder or your repository"
        raise ConfigError(message, "Name only the folder that the scripts need.")
    return real


def _own_folders(repo: Repo) -> list[Path]:
    main = repo.common_dir
    if main.name == ".git":
        main = main.parent
    return [Path.home().resolve(), main.resolve(), repo.cwd.resolve()]


def access_for(repo: Repo, borrowed: dict[str, Path], tools: list[Path], checkout: Path, temp: Path) -> Access:
    """Where the checkout holds something at a borrowed path, or a symlink above it, the checkout wins."""
    links, needed = {}, list(tools)
    for name, source in borrowed.items():
        if _is_free(checkout, name):
            links[name] = source
            needed += [source, *python_installation(source)]
    root, readable = _place_of_checkout(repo, borrowed), []
    for path in needed:
        if root is None or not path.is_relative_to(root):
            readable.append(path)
        elif _is_free(checkout, name := str(path.relative_to(root))):
            links[name] = path
    programs = [tool / "bin" for tool in tools]
    return Access(checkout, temp, root, links, readable, programs, hidden=_own_folders(repo))


def _place_of_checkout(repo: Repo, borrowed: Iterable[str]) -> Path | None:
    """The work tree that the borrowed folders come from, as their editable installs lead there."""
    lenders = {lender_of(repo, name) for name in borrowed} - {None}
    if len(lenders) == 1:
        return lenders.pop()
    return repo.root


def _is_free(checkout: Path, name: str) -> bool:
    for parent in Path(name).parents[:-1]:
        if (checkout / parent).is_symlink() or (checkout / parent).is_file():
            return False
    return not os.path.lexists(checkout / name)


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
        for name in PYTHON_FOLDERS:
            if (place / name).exists():
                folders.append(place / name)
    return folders
