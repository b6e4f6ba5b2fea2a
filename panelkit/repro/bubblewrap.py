"""The sandbox on Linux. bubblewrap gives a script its own mounts, processes and network."""

import os
import subprocess
from pathlib import Path

from panelkit.repro.access import Access, is_inside
from panelkit.repro.syscalls import syscall_filter

SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /opt /nix/store /home/linuxbrew/.linuxbrew".split()
# The rest of /etc is left out: it holds registry tokens and, for root, the machine's keys.
ETC = (
    "alternatives fonts group hosts java* ld.so.* localtime mime.types nsswitch.conf os-release passwd perl php "
    "protocols python3* services ssl/certs ssl/openssl.cnf"
).split()
TEMP = Path("/tmp")
NO_WORK_TREE = TEMP / "checkout"


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, program: str) -> None:
        self._program = program
        self.stdin = syscall_filter()  # `--seccomp 0` reads it
        usage = subprocess.run([program, "--help"], capture_output=True, env={}, check=False).stdout
        self._newer_options = ["--disable-userns"] if b"--disable-userns" in usage else []

    def command(self, access: Access) -> tuple[list[str], dict[str, str]]:
        """The words to put before a command, and its environment.

        The checkout is mounted at the work tree's own path. An editable install, or any other path into the work
        tree that a linked folder holds, therefore leads to the checkout.
        """
        root = access.work_tree or NO_WORK_TREE
        system = _system_paths()
        hidden = sorted({path for path in access.hidden if is_inside(path, system) and path != root and path.exists()})
        hidden = [path for path in hidden if not is_inside(path, hidden)]
        shared_memory = access.temp / ".shm"
        shared_memory.mkdir()

        words: list[str | Path] = [self._program, "--unshare-all", "--unshare-user", *self._newer_options]
        words += ["--cap-drop", "ALL", "--seccomp", "0", "--new-session", "--die-with-parent"]
        words += ["--proc", "/proc", "--dev", "/dev", "--bind", shared_memory, "/dev/shm", "--bind", access.temp, TEMP]
        for path in system:
            words += _read_only(path)
        for path in hidden:
            words += ["--tmpfs", path]
        readable = sorted(set(access.readable))
        for path in readable:
            is_visible = (path in system or is_inside(path, system)) and not is_inside(path, hidden)
            if not is_visible and not is_inside(path, readable):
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
    return [path for path in paths if path.exists()]


def _read_only(path: Path) -> list[str | Path]:
    """A symlink to a program stays one, as programs find their libraries by following it."""
    if path.is_symlink() and path.is_file() and os.access(path, os.X_OK):
        return ["--symlink", os.readlink(path), path]
    return ["--ro-bind", path, path]
