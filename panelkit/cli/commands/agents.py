"""git panel agents"""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from panelkit.cli.agent_hooks import run_agent_hook
from panelkit.config.agent_limits import refuse_agent
from panelkit.git.repo import Repo
from panelkit.install.agent_hosts import EVENTS, HOSTS, Edits, Host
from panelkit.model.agent import current_agent
from panelkit.model.errors import UsageError
from panelkit.report.escape import plain

HOST = click.Choice(list(HOSTS), case_sensitive=False)
host_names = click.argument("names", metavar="[claude] [codex]", nargs=-1, type=HOST)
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
@host_names
@user
def install(names: tuple[str, ...], user: bool) -> None:
    """Place the skill and the hooks, for both agents unless you name one."""
    root = _project_root(user)
    names = names or tuple(HOSTS)
    _apply(names, root, Host.edits_to_install)
    click.echo("The skill and the hooks are in place.")
    if root:
        click.echo("You can commit these files: they do nothing for a colleague without git-panel.")
    else:
        click.echo("They act in each repository where you have run `git panel install`.")
    if "codex" in names:
        click.echo("Codex silently skips hooks until you approve them: start it, and approve ours under /hooks.")
    if not shutil.which("git-panel"):
        click.echo("git-panel is not on your PATH, and the hooks do nothing until it is.")


@command.command("uninstall")
@host_names
@user
def uninstall(names: tuple[str, ...], user: bool) -> None:
    """Take the skill and the hooks out, for both agents unless you name one."""
    if current_agent():  # a person may run this outside any repository
        refuse_agent(Repo.discover(), "take out its own hooks")
    if not _apply(names or tuple(HOSTS), _project_root(user), Host.edits_to_uninstall):
        click.echo("There was nothing to take out.")


@click.command(hidden=True)
@click.argument("host", type=HOST)
@click.pass_context
def hook(context: click.Context, host: str) -> None:
    """One of the hooks that `agents install` places."""
    run_agent_hook(str(context.info_name), host)


for event in EVENTS.values():
    command.add_command(hook, event.verb)


def _project_root(user: bool) -> Path | None:
    if user:
        return None
    root = Repo.discover().root
    if root is None:
        raise UsageError("there is no work tree to write into", "Run this in a clone, or add --user.")
    return root


def _apply(names: Sequence[str], root: Path | None, plan: Callable[[Host], Edits]) -> bool:
    """Every file is read and checked before the first is written. Says whether there was any to write."""
    plans = {}
    for name in dict.fromkeys(names):
        host = Host(name, root)
        plans[host] = plan(host)
    for host, edits in plans.items():
        for path, text in edits.items():
            host.apply(path, text)
            click.echo(f"{'Removed' if text is None else 'Wrote'} {_shown(path, root)}")
        if host.has_edited_skill():
            click.echo(f"Left {_shown(host.skill, root)} as it is, as somebody has edited it.")
    return any(plans.values())


def _shown(path: Path, root: Path | None) -> str:
    return plain(str(path.relative_to(root) if root else path))
