"""What `agent_overrides = false` keeps for people."""

from pathlib import Path

from panelkit.config.load import load_config
from panelkit.git.repo import Repo
from panelkit.model.agent import current_agent
from panelkit.model.errors import UsageError


def is_restricted_agent(repo: Repo, config_file: Path | None = None) -> bool:
    """A file that is given with --config can add the restriction, but cannot lift it."""
    if current_agent() is None:
        return False
    configs = [load_config(repo, file=file) for file in {None, config_file}]
    return not all(config.settings.agent_overrides for config in configs)


def refuse_agent(repo: Repo, action: str, config_file: Path | None = None) -> None:
    """End with exit 2 where an agent may not do this. `action` is a verb phrase, such as "pause a seat"."""
    if is_restricted_agent(repo, config_file):
        raise UsageError(
            f"a coding agent ({current_agent()}) may not {action} here, as `agent_overrides` is false",
            "Stop, and tell your user what you wanted and why. They can do it in a terminal of their own.",
        )
