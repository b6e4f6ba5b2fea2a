"""git panel install and uninstall"""

import sys

import click

from panelkit.cli.commands.trust import accept
from panelkit.cli.errors import tell
from panelkit.config.agent_limits import is_restricted_agent, refuse_agent
from panelkit.config.load import load_config
from panelkit.config.trust import has_new_edit
from panelkit.git.repo import Repo
from panelkit.install import signing
from panelkit.install.doctor import print_board, print_hooks
from panelkit.install.hooks import Hooks
from panelkit.install.readiness import pin_auto_board
from panelkit.model.errors import UsageError
from panelkit.model.texts import read_text
from panelkit.model.words import listed
from panelkit.report.escape import plain


@click.command("install")
@click.option("--on-commit", is_flag=True, help="Review every commit too, not only pushes and merges.")
@click.option("--background", is_flag=True, help="Start a review after each commit, so that the push need not wait.")
@click.option("--edit-hooks", is_flag=True, help="Under husky or core.hooksPath, add our line to your hook scripts.")
@click.option("--repair", is_flag=True, help="Only put back a hook that another tool has overwritten.")
def install_command(on_commit: bool, background: bool, edit_hooks: bool, repair: bool) -> None:
    """Place the hooks in this repository, and check the reviewers.

    Hooks that are already there keep running. Run it again to change the options, to repair the hooks or to seat a
    newly installed reviewer. A bare repository gets pre-receive, and the other hooks too if it has work trees. A CLI
    that cannot tell whether it is logged in is seated only after one tiny live review.

    \b
    Examples:
      git panel install
      git panel install --background
    """
    repo = Repo.discover()
    hooks = Hooks(repo)
    if repair:
        _repair(hooks)
        return
    options = []
    if on_commit:
        options.append("--on-commit")
    if background:
        options.append("--background")
    dropped = set(hooks.options().split()) - set(options)
    _place(hooks, " ".join(options), edit_hooks)
    statuses = hooks.statuses()
    print_hooks(statuses)
    if dropped:
        click.echo(f"Switched off, as you left it out this time: {' '.join(sorted(dropped))}")
    _grant_trust(repo)
    print_board(pin_auto_board(load_config(repo)))
    _offer_to_join(repo)
    if silent := [status.name for status in statuses if not status.fires]:
        raise UsageError(f"{listed(silent)} will not fire yet", "Do what is shown above, then run `git panel doctor`.")


def _place(hooks: Hooks, options: str, edit_hooks: bool) -> None:
    edited_before = list(hooks.edited_scripts())
    hooks.install(options, edit_hooks=edit_hooks)
    if _is_at_terminal() and (scripts := list(hooks.scripts_lacking_line())):
        click.echo("Git takes its hooks from scripts of your own, and each needs a line that calls the panel:")
        for script in scripts:
            click.echo(plain(f"  {script}" if script.exists() else f"  {script} (a new file)"))
        if click.confirm("Add it? It does nothing in a clone without the panel", default=True):
            hooks.install(options, edit_hooks=True)
    for script in hooks.edited_scripts():
        if script not in edited_before:
            click.echo(plain(f"Added our line to {script}; `git panel uninstall` takes it out."))
    _print_set_aside(hooks)


def _repair(hooks: Hooks) -> None:
    """It grants no trust, asks no seat, and edits no script of the user's."""
    silent = [status.name for status in hooks.statuses() if not status.fires]
    if not silent:
        return
    hooks.install(hooks.options())
    for status in hooks.statuses():
        if not status.fires:
            tell(f"the {status.name} hook will not fire: {status.detail}", status.remedy or "")
        elif status.name in silent:
            tell(f"the {status.name} hook had been replaced, and is back ({status.detail}).")
    _print_set_aside(hooks)


def _grant_trust(repo: Repo) -> None:
    """An agent that may not grant trust can still place the hooks."""
    if not is_restricted_agent(repo):
        accept(repo)
        return
    config = load_config(repo)
    if config.untrusted or has_new_edit(config.store, config.policy):
        refuse_agent(repo, "grant trust, which the rest of `install` needs")


def _is_at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _offer_to_join(repo: Repo) -> None:
    """Where the team signs receipts. Without a terminal it only says what is missing."""
    config = load_config(repo)
    if not config.settings.attest or repo.root is None:
        return
    if not _is_at_terminal():
        for problem in signing.receipt_problems(config):
            click.echo(plain(f"Receipts: {problem.text}. {problem.remedy.splitlines()[0]}"))
        return
    if fault := signing.signing_fault(repo):
        click.echo(plain(f"Each push here signs a receipt, but {fault}."))
        if not click.confirm(f"Sign in this clone with {signing.OWN_KEY}, a key with no passphrase?", default=True):
            return
        signing.set_up_key(repo)
        config = load_config(Repo.discover())  # git's settings have changed
    if (key := signing.unlisted_key(config)) is None:
        return
    file = repo.root / key.file
    if file.is_symlink():
        raise UsageError(f"{key.file} is a symbolic link, so your key was not added", "Make it a plain file.")
    signers = read_text(file) if file.exists() else ""
    if not key.is_in(repo, signers):
        if not click.confirm(f"Add your public key to {key.file}?", default=True):
            return
        with file.open("a", encoding="utf-8") as stream:
            stream.write(f"\n{key.entry}" if signers and not signers.endswith("\n") else key.entry)
    click.echo(f"Commit {key.file} and push it. Your receipts count once the default branch has it.")


@click.command("uninstall")
def uninstall_command() -> None:
    """Remove the hooks, and put back the ones that were there before.

    The evidence under .git/panel stays. Lines that `install --edit-hooks` added are taken out; one that you added
    yourself stays, and now does nothing.
    """
    repo = Repo.discover()
    refuse_agent(repo, "remove the hooks")
    hooks = Hooks(repo)
    edited = list(hooks.edited_scripts())
    removed = hooks.uninstall()
    click.echo(f"Removed {', '.join(removed)}." if removed else "No panel hooks are installed here.")
    _print_set_aside(hooks)
    for script in edited:
        click.echo(plain(f"Took our line out of {script}."))
    if edited:
        click.echo("Any other clone that relies on those lines needs `git panel install --edit-hooks`.")


def _print_set_aside(hooks: Hooks) -> None:
    for script in hooks.scripts_set_aside():
        click.echo(plain(f"A script of yours was replaced and no longer runs. Use it or delete it: {script}"))
