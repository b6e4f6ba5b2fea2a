"""The one place where errors become messages and exit codes. No error ends in exit 0."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress

from panelkit.gate.command_name import program
from panelkit.model.agent import with_sandbox_explained
from panelkit.model.errors import PanelError, UsageError
from panelkit.report.escape import plain_lines

INTERRUPTED = 130
PIPE_CLOSED = 141  # as if ended by SIGPIPE


class JsonErrors:
    """With --format json, an error is also the last line of stderr, as JSON. stdout is for results alone."""

    wanted = False

    @classmethod
    def print(cls, message: str, hint: str, exit_code: int) -> None:
        if not cls.wanted:
            return
        import json

        error = {"format": 1, "outcome": "error", "error": message, "next": hint, "exit_code": exit_code}
        with suppress(OSError):
            print(json.dumps(error), file=sys.stderr, flush=True)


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
        return report(PanelError(str(error), "Fix that, then try again."), cause=error)
    except Exception as error:
        return report(PanelError(f"a fault of our own, so nothing was approved: {error!r}", _keep_trace()))
    return code if isinstance(code, int) else 0


def report(error: PanelError, cause: BaseException | None = None) -> int:
    error = with_sandbox_explained(error, cause or error.__context__)
    hint = error.hint.replace("`git panel ", f"`{program()} ")
    tell(error.message, hint)
    JsonErrors.print(error.message, hint, error.exit_code)
    return error.exit_code


def tell(message: str, hint: str = "") -> None:
    lines = [*plain_lines(f"panel: {message}"), *(f"  {line}" for line in plain_lines(hint) if line)]
    with suppress(OSError):  # the terminal may be gone
        print("\n".join(lines), file=sys.stderr, flush=True)


def refuse_together(given: Mapping[str, object]) -> None:
    """At most one of these arguments, by their names for the user, may have a value."""
    names = [name for name, value in given.items() if value]
    if len(names) > 1:
        raise UsageError(f"{names[0]} and {names[1]} do not go together", "Give one or the other.")


def _keep_trace() -> str:
    import tempfile
    import traceback

    with suppress(OSError), tempfile.NamedTemporaryFile("w", prefix="git-panel-", suffix=".log", delete=False) as log:
        traceback.print_exc(file=log)
        return f"Run `git panel doctor`. If that does not explain it, please report it with {log.name}."
    return "Run `git panel doctor`."
