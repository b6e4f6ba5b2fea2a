"""The one place where errors become messages and exit codes. No error ends in exit 0."""

import sys
from collections.abc import Callable
from contextlib import suppress

from panelkit.model.errors import PanelError
from panelkit.report.escape import plain_lines

INTERRUPTED = 130
PIPE_CLOSED = 141  # as if ended by SIGPIPE


def exit_code_of(action: Callable[[], object]) -> int:
    """Run a command. It returns its exit code, or nothing for success."""
    try:
        code = action()
        sys.stdout.flush()
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        tell("interrupted", "Answers that were complete are kept.")
        return INTERRUPTED
    except PanelError as error:
        return report(error)
    except OSError as error:
        return report(PanelError(str(error), "Mend that, then try again."))
    except Exception as error:
        return report(PanelError(f"a fault of our own, so nothing was approved: {error!r}", _keep_trace()))
    return code if isinstance(code, int) else 0


def report(error: PanelError) -> int:
    from panelkit.gate.program import program

    tell(error.message, error.hint.replace("`git panel ", f"`{program()} "))
    return error.exit_code


def tell(message: str, hint: str = "") -> None:
    lines = [*plain_lines(f"panel: {message}"), *(f"  {line}" for line in plain_lines(hint) if line)]
    with suppress(OSError):  # the terminal may be gone
        print("\n".join(lines), file=sys.stderr, flush=True)


def _keep_trace() -> str:
    import tempfile
    import traceback

    with suppress(OSError), tempfile.NamedTemporaryFile("w", prefix="git-panel-", suffix=".log", delete=False) as log:
        traceback.print_exc(file=log)
        return f"Run `git panel doctor`. If that does not explain it, please report it with {log.name}."
    return "Run `git panel doctor`."
