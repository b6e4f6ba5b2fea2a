"""Which coding agent, if any, runs this command. Each marks the environment of its shell."""

import errno
import os
import re
from pathlib import Path

from panelkit.model.errors import PanelError, UsageError

MARKERS = {
    "claude": ("CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SESSION_ID"),
    "codex": ("CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_CI", "CODEX_SANDBOX_NETWORK_DISABLED"),
}
GENERAL_MARKER = "AI_AGENT"  # holds the agent's name; any agent or script may set it
NAME_LIMIT = 40


def current_agent() -> str | None:
    """The agent's name, or None for a person."""
    for name, variables in MARKERS.items():
        if any(_is_set(variable) for variable in variables):
            return name
    if not _is_set(GENERAL_MARKER):
        return None
    return re.sub(r"[^A-Za-z0-9._-]", "-", os.environ[GENERAL_MARKER])[:NAME_LIMIT]


def drop_editors_marker() -> None:
    """Claude's editor extensions set CLAUDECODE in a person's terminal too. Its own shell has more markers.

    The variable is removed, so that what goes on in the background, with no terminal, is still that person's.
    """
    if any(os.isatty(descriptor) for descriptor in (0, 1, 2)):
        os.environ.pop("CLAUDECODE", None)


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false")


def in_codex_sandbox() -> bool:
    """Codex marks only a sandbox that has no network, which is its default."""
    return _is_set("CODEX_SANDBOX_NETWORK_DISABLED")


# Inside Codex's sandbox .git is read-only and there is no network, so no review can work.


SANDBOX_MESSAGE = "this is Codex's sandbox, where .git is read-only and there is no network to reach the reviewers"
SANDBOX_HINT = (
    "Ask your user to approve running this command outside the sandbox.\n"
    "Or finish your turn: the Stop hook of `git panel agents install` runs outside it, and reviews your work."
)


def require_outside_sandbox(git_dir: Path) -> None:
    if in_codex_sandbox() or (current_agent() == "codex" and not os.access(git_dir, os.W_OK)):
        raise UsageError(SANDBOX_MESSAGE, SANDBOX_HINT)


def with_sandbox_explained(error: PanelError, cause: BaseException | None) -> PanelError:
    """The error to report, where a verb has run into the sandbox on its way."""
    is_read_only = isinstance(cause, OSError) and cause.errno in (errno.EROFS, errno.EPERM)
    is_sandboxed = in_codex_sandbox() or (is_read_only and current_agent() == "codex")
    if is_sandboxed and not isinstance(error, UsageError):
        return UsageError(f"{SANDBOX_MESSAGE} ({error.message})", SANDBOX_HINT)
    return error
