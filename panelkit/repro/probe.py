"""Finding this machine's sandbox, and trying it before any script is trusted to it."""

import shlex
import shutil
import socket
import sys
from importlib.util import find_spec
from pathlib import Path

from panelkit.config.schema import ReproTable
from panelkit.repro import seatbelt
from panelkit.repro.access import Access
from panelkit.repro.bubblewrap import Bubblewrap
from panelkit.repro.links import python_folders
from panelkit.repro.sandbox import NoSandbox, Sandbox, execute, scratch_folders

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


def find_sandbox() -> Sandbox:
    """A sandbox that was just seen to hold. Raises NoSandbox, with the remedy, where there is none."""
    sandbox = _installed_sandbox()
    try_sandbox(sandbox)
    return sandbox


def _installed_sandbox() -> Sandbox:
    is_mac = sys.platform == "darwin"
    modules = ["psutil"] if is_mac else ["psutil", "pyseccomp"]
    has_extra = all(find_spec(module) for module in modules)
    program = shutil.which(seatbelt.PROGRAM if is_mac else "bwrap")
    if program is None and is_mac:
        raise NoSandbox(f"{seatbelt.PROGRAM} is missing")
    if program is None:
        remedy = INSTALL_BUBBLEWRAP if has_extra else f"{INSTALL_BUBBLEWRAP} {INSTALL_EXTRA}"
        raise NoSandbox("bubblewrap is not installed", remedy)
    if not has_extra:
        raise NoSandbox("the extra `repro` is not installed", INSTALL_EXTRA)
    if is_mac:
        return seatbelt.Seatbelt()
    try:
        return Bubblewrap(program)
    except RuntimeError as error:  # how pyseccomp says that the library is missing
        raise NoSandbox(f"libseccomp cannot be loaded: {error}", INSTALL_LIBSECCOMP) from None
    except OSError as error:
        raise NoSandbox(f"bubblewrap cannot be set up: {error}", INSTALL_BUBBLEWRAP) from None


def try_sandbox(sandbox: Sandbox) -> None:
    """Raises NoSandbox unless it starts, and refuses all that the trial attempts."""
    try:
        exit_code, output = _run_trial(sandbox)
    except NoSandbox as error:
        raise NoSandbox(error.problem, ALLOW_NAMESPACES if isinstance(sandbox, Bubblewrap) else "") from None
    except OSError as error:
        raise NoSandbox(f"{sandbox.name} could not be tried: {error}") from None
    if exit_code != 0:
        raise NoSandbox(f"{sandbox.name} could not be tried: {output.strip()[-300:]}")
    if output:
        raise NoSandbox(f"{sandbox.name} does not hold here: it lets a script {', '.join(output.splitlines())}")


def _run_trial(sandbox: Sandbox) -> tuple[int | None, str]:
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
        done = execute(sandbox, access, shlex.join(map(str, arguments)), ReproTable())
    return done.exit_code, done.output
