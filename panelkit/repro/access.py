"""What a script may see and write, worked out from `link` and `tools`. And that as each sandbox's own rules."""

import errno
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from panelkit.config.schema import ReproTable
from panelkit.git.repo import Repo
from panelkit.git.worktree import lender_of
from panelkit.model.errors import ConfigError

SYSTEM_PATH = "/home/linuxbrew/.linuxbrew/bin:/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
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
            "PATH": os.pathsep.join(map(str, [*path, *self.programs, SYSTEM_PATH])),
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
    folders = [Path(name).expanduser() for name in table.tools]
    return [_checked(repo, folder, "tools") for folder in folders if folder.exists()]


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


# The sandbox on Linux. bubblewrap gives a script its own mounts, processes and network.


SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /opt /nix/store /home/linuxbrew/.linuxbrew".split()
# The rest of /etc is left out: it holds registry tokens and, for root, the machine's keys.
ETC = (
    "alternatives fonts group hosts java* ld.so.* localtime mime.types nsswitch.conf os-release passwd perl php "
    "protocols python3* services ssl/certs ssl/openssl.cnf"
).split()
TEMP = Path("/tmp")
NO_WORK_TREE = TEMP / "checkout"

# A network namespace holds these. It does not hold Unix sockets, which work even on a read-only mount, or vsock.
PRIVATE_FAMILIES = (socket.AF_INET, socket.AF_INET6, 16)  # 16 is AF_NETLINK, which only Linux names
KEYRING = ("add_key", "keyctl", "request_key")
SOCKET_TYPE_BITS = 0xF


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, program: str) -> None:
        self._program = program
        self.stdin = syscall_filter()  # `--seccomp 0` reads it
        usage = subprocess.run([program, "--help"], capture_output=True, env={}, check=False).stdout
        self._namespaces = ["--unshare-all", "--unshare-user"]
        if b"--disable-userns" in usage:
            self._namespaces.append("--disable-userns")

    def command(self, access: Access) -> tuple[list[str], dict[str, str]]:
        """The words to put before a command, and its environment.

        The checkout is mounted at the work tree's own path. An editable install, or any other path into the work
        tree that a linked folder holds, therefore leads to the checkout.
        """
        root = access.work_tree or NO_WORK_TREE
        system = _system_paths()
        hidden = _outermost(path for path in access.hidden if is_inside(path, system) and path != root)
        shared_memory = access.temp / ".shm"
        shared_memory.mkdir()

        words: list[str | Path] = [self._program, *self._namespaces]
        words += ["--cap-drop", "ALL", "--seccomp", "0", "--new-session", "--die-with-parent"]
        words += ["--proc", "/proc", "--dev", "/dev", "--bind", shared_memory, "/dev/shm", "--bind", access.temp, TEMP]
        for path in system:
            words += _read_only(path)
        for path in hidden:
            words += ["--tmpfs", path]
        for path in _outermost(access.readable):
            is_in_system = path in system or is_inside(path, system)
            if is_inside(path, hidden) or not is_in_system:
                words += _read_only(path)
        words += ["--bind", access.checkout, root]
        for name, source in sorted(access.links.items()):
            words += ["--ro-bind", source, root / name]
        for folder in (*hidden, Path("/proc"), Path("/dev"), Path("/")):
            words += ["--remount-ro", folder]
        words += ["--chdir", root, "--"]
        return [str(word) for word in words], access.environment(root, TEMP)


def _system_paths() -> list[Path]:
    paths = [Path(name) for name in SYSTEM]
    for pattern in ETC:
        paths += Path("/etc").glob(pattern)
    return list(filter(Path.exists, paths))


def _outermost(paths: Iterable[Path]) -> list[Path]:
    """Those that exist, less any that lies inside another."""
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if path.exists() and not is_inside(path, kept):
            kept.append(path)
    return kept


def _read_only(path: Path) -> list[str | Path]:
    """A symlink to a program stays one, as programs find their libraries by following it."""
    if path.is_symlink() and path.is_file() and os.access(path, os.X_OK):
        return ["--symlink", os.readlink(path), path]
    return ["--ro-bind", path, path]


def syscall_filter() -> bytes:
    """A seccomp program that refuses the calls which would reach past the mounts and namespaces.

    It kills a program built for another architecture.
    """
    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    refuse = seccomp.ERRNO(errno.EPERM)
    last = max(PRIVATE_FAMILIES)
    rules.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.GT, last))
    for family in range(last):
        if family not in PRIVATE_FAMILIES:
            rules.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.EQ, family))
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):  # such a pair can still send to any address
        rules.add_rule(refuse, "socketpair", seccomp.Arg(1, seccomp.MASKED_EQ, SOCKET_TYPE_BITS, kind))
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "io_uring_setup")  # it can open sockets without `socket`
    for name in KEYRING:
        rules.add_rule(refuse, name)
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


# The sandbox on macOS. It has never been run on a Mac; where the trial finds that it does not hold, it is not used.


SANDBOX_EXEC = "/usr/bin/sandbox-exec"
# All else is refused, the network and Unix sockets included. Of two rules that match, the later one wins.
BASE_PROFILE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem)
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom")
  (subpath "/usr") (subpath "/bin") (subpath "/sbin") (subpath "/opt") (subpath "/nix/store")
  (subpath "/System/Library") (subpath "/System/Cryptexes") (subpath "/System/Volumes/Preboot/Cryptexes")
  (subpath "/Library/Apple") (subpath "/Library/Developer") (subpath "/Library/Frameworks")
  (subpath "/Applications/Xcode.app") (subpath "/private/etc/ssl") (subpath "/private/var/select")
  (subpath "/private/var/db/dyld") (subpath "/private/var/db/timezone"))
"""


class Seatbelt:
    name = "Seatbelt"
    stdin = b""

    def command(self, access: Access) -> tuple[list[str], dict[str, str]]:
        """The words to put before a command, and its environment. With no mounts, links are symlinks."""
        for name, source in sorted(access.links.items()):
            link = access.checkout / name
            if not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source)
        rules = {
            "deny file-read*": access.hidden,
            "allow file-read*": [*access.readable, *access.links.values()],
            "allow file-read* file-write*": [access.checkout, access.temp],
        }
        words, profile = [SANDBOX_EXEC], BASE_PROFILE
        for rule, paths in rules.items():
            for path in paths:
                parameter = f"PATH_{len(words)}"  # as parameters, paths need no quoting
                words += ["-D", f"{parameter}={path.resolve()}"]
                profile += f'({rule} (subpath (param "{parameter}")))\n'
        environment = access.environment(access.checkout, access.temp)
        if import_path := _editable_installs(access):
            environment["PYTHONPATH"] = os.pathsep.join(import_path)
        return [*words, "-p", profile], environment


def _editable_installs(access: Access) -> list[str]:
    """The checkout's copies of the folders that `.pth` files name in the work tree, which cannot be read."""
    folders = []
    for source in access.links.values():
        for file in sorted(source.glob("lib/python3*/site-packages/*.pth")):
            for path in map(Path, file.read_text(errors="replace").splitlines()):
                if access.work_tree and path.is_relative_to(access.work_tree):
                    folders.append(str(access.checkout / path.relative_to(access.work_tree)))
    return folders
