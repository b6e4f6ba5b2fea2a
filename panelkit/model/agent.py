"""Which coding agent, if any, runs this command. Each marks the environment of its shell."""

import os
import re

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
