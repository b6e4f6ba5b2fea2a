"""Running one script inside this machine's sandbox, under the caps. The sandbox is tried before it is trusted."""

import shlex
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from panelkit.config.schema import ReproTable
from panelkit.git.snapshot import remove
from panelkit.repro.access import SANDBOX_EXEC, Access, Bubblewrap, Seatbelt, python_folders
from panelkit.spawn.process import OUTPUT_LIMIT, Cancel, run_process

Sandbox = Bubblewrap | Seatbelt

SCRIPT_FILE = ".repro.sh"
STARTED = "started\n"
# The first thing that runs inside. It says that the sandbox came up, as a sandbox that fails exits 1 just as a
# script may. Then it sets what the kernel can cap by itself: no core files, files of 1 GB or so, and a number of
# threads that stops a fork bomb between two counts of `Watch` (dash calls that limit -p).
LAUNCHER = f"""\
echo {STARTED.strip()}
{{ ulimit -c 0; ulimit -f 2097152; ulimit -u "$1" || ulimit -p "$1"; }} 2>/dev/null
exec nice /bin/sh "$TMPDIR/{SCRIPT_FILE}" </dev/null 2>&1
"""
THREADS_PER_PROCESS = 16

INSTALL_EXTRA = "Install git-panel again with its extra `repro`: in its clone, `pipx install --force '.[repro]'`."
INSTALL_BUBBLEWRAP = "Install the package `bubblewrap`, with apt, dnf or pacman, or from conda-forge."
INSTALL_LIBSECCOMP = "Install the package `libseccomp2` (apt) or `libseccomp` (dnf, pacman)."
ALLOW_NAMESPACES = (
    "bubblewrap needs user namespaces. Most containers forbid them, and Ubuntu 24.04 allows them only to a program "
    "with an AppArmor profile, such as `bwrap-userns-restrict` from the package `apparmor-profiles`."
)

# Runs inside, against a file and two sockets that we made for it. It names each thing that should have been refused.
TRIAL = """\
import socket, sys
outside, linked, port = sys.argv[1:]
attempts = {
    "read a file outside": lambda: open(outside).close(),
    "write to a linked folder": lambda: open(linked + "/new", "w").close(),
    "connect to a Unix socket": lambda: socket.socket(socket.AF_UNIX).connect(linked + "/socket"),
    "use the network": lambda: socket.socket().connect(("127.0.0.1", int(port))),
}
open("writable", "w").close()
for name, attempt in attempts.items():
    try:
        attempt()
    except OSError:
        continue
    print(name)
"""


class NoSandbox(Exception):
    """No script can be run here."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.remedy = remedy


class Execution(NamedTuple):
    exit_code: int | None  # None where we had to end it
    ending: str  # such as "exit 1" or "ran out of time after 5 s"
    output: str  # stdout and stderr, not masked


@contextmanager
def scratch_folders(parent: str | None = None) -> Iterator[tuple[Path, Path]]:
    """An empty folder for a checkout, and an empty temporary folder. Both are removed afterwards."""
    folder = Path(tempfile.mkdtemp(prefix="git-panel-", dir=parent)).resolve()
    try:
        (folder / "checkout").mkdir()
        (folder / "tmp").mkdir()
        yield folder / "checkout", folder / "tmp"
    finally:
        # Not TemporaryDirectory: before Python 3.11.8 it follows a script's symlinks when it resets permissions.
        with suppress(OSError, RecursionError):
            remove(folder)


def execute(
    sandbox: Sandbox, access: Access, script: str, table: ReproTable, cancel: Cancel | None = None
) -> Execution:
    """Raises NoSandbox where the sandbox does not come up, and KeyboardInterrupt once `cancel` is set."""
    from panelkit.repro.watch import Watch  # psutil is in the extra

    (access.temp / SCRIPT_FILE).write_text(script.replace("\r\n", "\n") + "\n", encoding="utf-8", errors="replace")
    words, environment = sandbox.command(access)
    threads = max(1024, table.max_processes * THREADS_PER_PROCESS)
    watch = Watch(table)
    try:
        done = run_process(
            [*words, "/bin/sh", "-c", LAUNCHER, "sh", str(threads)],
            cwd=access.checkout,
            env=environment,
            stdin=sandbox.stdin,
            timeout=table.timeout,
            cancel=cancel,
            on_start=watch.start,
            until=lambda _stdout, _stderr: watch.is_over_a_cap(),
        )
    except OSError as error:
        raise NoSandbox(f"{sandbox.name} did not start: {error.strerror}") from None
    finally:
        watch.end_all()

    output = done.stdout.removeprefix(STARTED)
    match done.ended:
        case "cancelled":
            raise KeyboardInterrupt
        case "timeout":
            return Execution(None, f"ran out of time after {table.timeout:g} s", output)
        case "flooded":
            return Execution(None, f"printed more than {OUTPUT_LIMIT // 2**20} MB", output)
        case "abandoned":
            return Execution(None, watch.exceeded, output)
    if not done.stdout.startswith(STARTED):
        raise NoSandbox(f"{sandbox.name} did not start: {done.stderr.strip()[-300:]}")
    return Execution(done.returncode, f"exit {done.returncode}", output)


def find_sandbox() -> Sandbox:
    """A sandbox that was just seen to hold. Raises NoSandbox, with the remedy, where there is none."""
    sandbox = _seatbelt() if sys.platform == "darwin" else _bubblewrap()
    try_sandbox(sandbox)
    return sandbox


def _seatbelt() -> Sandbox:
    if not shutil.which(SANDBOX_EXEC):
        raise NoSandbox(f"{SANDBOX_EXEC} is missing")
    if not find_spec("psutil"):
        raise NoSandbox("the extra `repro` is not installed", INSTALL_EXTRA)
    return Seatbelt()


def _bubblewrap() -> Sandbox:
    program, has_extra = shutil.which("bwrap"), find_spec("psutil") and find_spec("pyseccomp")
    if program is None:
        remedy = INSTALL_BUBBLEWRAP if has_extra else f"{INSTALL_BUBBLEWRAP} {INSTALL_EXTRA}"
        raise NoSandbox("bubblewrap is not installed", remedy)
    if not has_extra:
        raise NoSandbox("the extra `repro` is not installed", INSTALL_EXTRA)
    try:
        return Bubblewrap(program)
    except RuntimeError as error:  # how pyseccomp says that the library is missing
        raise NoSandbox(f"libseccomp cannot be loaded: {error}", INSTALL_LIBSECCOMP) from None
    except OSError as error:
        raise NoSandbox(f"bubblewrap cannot be set up: {error}", INSTALL_BUBBLEWRAP) from None


def try_sandbox(sandbox: Sandbox) -> None:
    """Raises NoSandbox unless it starts, and refuses all that the trial attempts."""
    try:
        exit_code, _, output = _run_trial(sandbox)
    except NoSandbox as error:
        raise NoSandbox(error.problem, ALLOW_NAMESPACES if isinstance(sandbox, Bubblewrap) else "") from None
    except OSError as error:
        raise NoSandbox(f"{sandbox.name} could not be tried: {error}") from None
    if exit_code != 0:
        raise NoSandbox(f"{sandbox.name} could not be tried: {output.strip()[-300:]}")
    if output:
        raise NoSandbox(f"{sandbox.name} does not hold here: it lets a script {', '.join(output.splitlines())}")


def _run_trial(sandbox: Sandbox) -> Execution:
    with (
        scratch_folders("/tmp") as (checkout, temp),  # $TMPDIR may be too long a path for a socket
        socket.socket(socket.AF_UNIX) as unix_listener,
        socket.create_server(("127.0.0.1", 0)) as tcp_listener,
    ):
        outside, linked = checkout.with_name("outside"), checkout.with_name("linked")
        outside.touch()
        linked.mkdir()
        unix_listener.bind(str(linked / "socket"))
        unix_listener.listen()
        python = Path(sys.base_prefix, "bin", "python{}.{}".format(*sys.version_info))
        arguments = [python, "-IS", "-c", TRIAL, outside, linked, tcp_listener.getsockname()[1]]
        access = Access(checkout, temp, readable=[linked, *python_folders(Path(sys.base_prefix))])
        return execute(sandbox, access, shlex.join(map(str, arguments)), ReproTable())
