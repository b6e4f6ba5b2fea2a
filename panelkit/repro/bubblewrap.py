"""The sandbox on Linux. bubblewrap gives a script its own mounts, processes and network."""

import errno
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from panelkit.repro.access import Access, is_inside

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
