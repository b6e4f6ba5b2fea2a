"""The command line. Every push waits for this start-up, so it loads as little as it can."""

import atexit
import io
import os
import sys
from gc import set_threshold

# This file must load on any Python 3.8 or later and on any system, to be able to say these.
WINDOWS = """panel: git panel does not run on Windows itself, as it needs POSIX signals and file locks.
  Install it, and run git, inside WSL: `wsl --install` sets that up."""
OLD_PYTHON = f"""panel: git panel needs Python 3.11 or later, and this is Python {sys.version.split()[0]}.
  In its folder run `uv tool install --python 3.12 .` or `pipx install --python python3.12 .`"""


def main() -> int:
    _put_pythonpath_last()
    import signal
    from contextlib import suppress

    has_signals = hasattr(signal, "SIGHUP")
    if not has_signals or tuple(sys.version_info) < (3, 11):
        print(OLD_PYTHON if has_signals else WINDOWS, file=sys.stderr)
        return 2
    set_threshold(100_000)  # imports make many objects and no garbage
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # not under nohup
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    from panelkit.cli.errors import exit_code_of
    from panelkit.model.agent import drop_editors_marker

    drop_editors_marker()
    code = exit_code_of(lambda: _run(sys.argv[1:]))
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    atexit.register(os._exit, code)  # once our threads have ended; Python need not free each object first
    return code


def _put_pythonpath_last() -> None:
    """Or a project's `queue.py` runs in place of Python's own. The variable stays as it is, for checks and hooks."""
    if not os.environ.get("PYTHONPATH"):
        return
    for folder in map(os.path.abspath, os.environ["PYTHONPATH"].split(os.pathsep)):
        if folder in sys.path:
            sys.path.remove(folder)
            sys.path.append(folder)


def _run(args: "list[str]") -> object:
    """A shim's call has no options, so it needs no parser."""
    if len(args) > 1 and args[0] == "hook" and not any(arg.startswith("-") for arg in args):
        from panelkit.cli.hook_impl import HOOKS, run_hook

        if args[1] in HOOKS:
            return run_hook(args[1], args[2:])
    from panelkit.cli.app import dispatch

    return dispatch(args)
