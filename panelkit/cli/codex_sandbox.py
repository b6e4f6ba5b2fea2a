"""Inside Codex's sandbox .git is read-only and there is no network, so no review can work."""

import errno
import os
from pathlib import Path

from panelkit.model.agent import current_agent, in_codex_sandbox
from panelkit.model.errors import PanelError, UsageError

MESSAGE = "this is Codex's sandbox, where .git is read-only and there is no network to reach the reviewers"
HINT = (
    "Ask your user to approve running this command outside the sandbox.\n"
    "Or finish your turn: the Stop hook of `git panel agents install` runs outside it, and reviews your work."
)


def require_outside_sandbox(git_dir: Path) -> None:
    if in_codex_sandbox() or (current_agent() == "codex" and not os.access(git_dir, os.W_OK)):
        raise UsageError(MESSAGE, HINT)


def with_sandbox_explained(error: PanelError, cause: BaseException | None) -> PanelError:
    """The error to report, where a verb has run into the sandbox on its way."""
    is_read_only = isinstance(cause, OSError) and cause.errno in (errno.EROFS, errno.EPERM)
    is_sandboxed = in_codex_sandbox() or (is_read_only and current_agent() == "codex")
    if is_sandboxed and not isinstance(error, UsageError):
        return UsageError(f"{MESSAGE} ({error.message})", HINT)
    return error
