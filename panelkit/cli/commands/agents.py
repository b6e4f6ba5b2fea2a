"""git panel agents"""

import shutil
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import click

from panelkit.config.agent_limits import refuse_agent
from panelkit.git.repo import Repo
from panelkit.install import agent_hosts
from panelkit.install.agent_hosts import HOSTS, Places, PlannedWrite
from panelkit.model.agent import current_agent
from panelkit.model.errors import UsageError
from panelkit.report.escape import plain

HOST = click.Choice(list(HOSTS), case_sensitive=False)
hosts = click.argument("names", metavar="[claude] [codex]", nargs=-1, type=HOST)
user = click.option("--user", is_flag=True, help="In your own settings, for every repository that has the git hooks.")


@click.group("agents")
def command() -> None:
    """Have Claude Code and Codex get their work reviewed.

    `agents install [claude] [codex] [--user]` places a skill, a Stop hook that reviews the agent's work and sends it
    back with the blocking findings, and a hook that turns back commands such as `git push --no-verify`.
    `agents uninstall` takes them out. Both keep all else that is in those files.

    \b
    Examples:
      git panel agents install
      git panel agents install claude --user
      git panel agents uninstall
    """


@command.command("install")
@hosts
@user
def install(names: tuple[str, ...], user: bool) -> None:
    """Place the skill and the hooks, for both agents unless you name one."""
    root = _project_root(user)
    chosen = _places(names, root)
    _apply({where: agent_hosts.edits_to_install(name, where) for name, where in chosen.items()}, root)
    click.echo("The skill and the hooks are in place.")
    if root:
        click.echo("You can commit these files: they do nothing for a colleague without git-panel.")
    else:
        click.echo("They act in each repository where you have run `git panel install`.")
    if "codex" in chosen:
        click.echo("Codex silently skips hooks until you approve them: start it, and approve ours under /hooks.")
    if not shutil.which("git-panel"):
        click.echo("git-panel is not on your PATH, and the hooks do nothing until it is.")


@command.command("uninstall")
@hosts
@user
def uninstall(names: tuple[str, ...], user: bool) -> None:
    """Take the skill and the hooks out, for both agents unless you name one."""
    if current_agent():  # a person may run this outside any repository
        refuse_agent(Repo.discover(), "take out its own hooks")
    root = _project_root(user)
    edits = {where: agent_hosts.edits_to_uninstall(where) for where in _places(names, root).values()}
    _apply(edits, root)
    if not any(edits.values()):
        click.echo("There was nothing to take out.")


@command.command("on-prompt", hidden=True)
@click.argument("host", type=HOST)
def on_prompt(host: str) -> None:
    """The UserPromptSubmit hook."""
    from panelkit.cli.agent_hooks import begin_turn, run_agent_hook

    run_agent_hook(host, begin_turn)


@command.command("on-command", hidden=True)
@click.argument("host", type=HOST)
def on_command(host: str) -> None:
    """The PreToolUse hook."""
    from panelkit.cli.agent_hooks import check_command, run_agent_hook

    run_agent_hook(host, check_command)


@command.command("on-stop", hidden=True)
@click.argument("host", type=HOST)
def on_stop(host: str) -> None:
    """The Stop hook."""
    from panelkit.cli.agent_hooks import end_turn, run_agent_hook

    run_agent_hook(host, end_turn)


def _project_root(user: bool) -> Path | None:
    if user:
        return None
    root = Repo.discover().root
    if root is None:
        raise UsageError("there is no work tree to write into", "Run this in a clone, or add --user.")
    return root


def _places(names: Sequence[str], root: Path | None) -> dict[str, Places]:
    return {name: agent_hosts.places(name, root) for name in names or HOSTS}


def _apply(edits: dict[Places, list[PlannedWrite]], root: Path | None) -> None:
    """Every file has been read and checked before the first is written."""
    if root:
        for edit in chain.from_iterable(edits.values()):
            agent_hosts.require_inside(root, edit)
    for where, own_edits in edits.items():
        for edit in own_edits:
            agent_hosts.apply(edit, where.top)
            click.echo(f"{'Removed' if edit.text is None else 'Wrote'} {_shown(edit.path, root)}")
        if agent_hosts.has_edited_skill(where):
            click.echo(f"Left {_shown(where.skill, root)} as it is, as somebody has edited it.")


def _shown(path: Path, root: Path | None) -> str:
    return plain(str(path.relative_to(root) if root else path))
