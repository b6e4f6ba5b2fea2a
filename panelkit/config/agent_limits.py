"""What is kept for people, unless `agent_overrides` is true."""

from pathlib import Path

from panelkit.config.layers import readable_keys
from panelkit.config.load import load_config
from panelkit.git.repo import Repo
from panelkit.model.agent import current_agent
from panelkit.model.errors import UsageError


def is_restricted_agent(repo: Repo, config_file: Path | None = None) -> bool:
    """No file lifts the policy's own `false`. One that is given with --config can only add the restriction."""
    if current_agent() is None:
        return False
    for file in {None, config_file}:
        config = load_config(repo, file=file)
        policy_says = readable_keys(config.policy.first_bytes()).get("agent_overrides")
        if policy_says is False or not config.settings.agent_overrides:
            return True
    return False


def refuse_agent(repo: Repo, action: str, config_file: Path | None = None) -> None:
    """End with exit 2 where an agent may not do this. `action` is a verb phrase, such as "pause a seat"."""
    if is_restricted_agent(repo, config_file):
        raise UsageError(
            f"a coding agent ({current_agent()}) may not {action} here, as `agent_overrides` is false",
            "Stop, and tell your user what you wanted and why. They can do it in a terminal of their own.",
        )
