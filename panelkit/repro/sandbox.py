"""Running one script inside a sandbox, under the caps."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from panelkit.config.schema import ReproTable
from panelkit.git.snapshot import remove
from panelkit.repro.access import Access
from panelkit.spawn.process import OUTPUT_LIMIT, run_process
from panelkit.spawn.waiting import Cancel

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


class Sandbox(Protocol):
    name: str
    stdin: bytes

    def command(self, access: Access) -> tuple[list[str], dict[str, str]]:
        """The words to put before a command, and its environment."""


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
