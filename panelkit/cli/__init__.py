"""The command line: one small file per verb. Every push waits for this start-up, so it loads as little as it can."""

import io
import signal
import sys
from contextlib import suppress
from gc import freeze, set_threshold


def main() -> int:
    if problem := _unsupported_machine():
        print(f"panel: {problem}", file=sys.stderr)
        return 2
    set_threshold(100_000)  # imports make many objects and no garbage
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # not under nohup
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    from panelkit.cli.errors import exit_code_of

    code = exit_code_of(lambda: _run(sys.argv[1:]))
    with suppress(OSError):
        sys.stdout.close()  # what could not be written is not tried again at exit
    freeze()  # spares the collection at exit
    return code


def _unsupported_machine() -> str:
    """This file must load on any Python 3.8 or later and on any system, to be able to say so."""
    if sys.platform == "win32" or not hasattr(signal, "SIGHUP"):
        return (
            "git panel does not run on Windows itself, as it needs POSIX signals and file locks.\n"
            "  Install it, and run git, inside WSL: `wsl --install` sets that up."
        )
    if tuple(sys.version_info) < (3, 11):
        return (
            f"git panel needs Python 3.11 or later, and this is Python {sys.version.split()[0]}.\n"
            "  In its folder run `uv tool install --python 3.12 .` or `pipx install --python python3.12 .`"
        )
    return ""


def _run(args: "list[str]") -> object:
    """A shim's call has no options, so it needs no parser."""
    if len(args) > 1 and args[0] == "hook" and not any(arg.startswith("-") for arg in args):
        from panelkit.git.read_ahead import ReadAhead

        ahead = ReadAhead() if args[1] == "pre-push" else None
        from panelkit.cli.hook_impl import HOOKS, run_hook

        if args[1] in HOOKS:
            return run_hook(args[1], args[2:], repo=ahead.result() if ahead else None)
    from panelkit.cli.app import dispatch

    return dispatch(args)
