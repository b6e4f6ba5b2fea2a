"""The root command. A verb's module is imported only when it is called."""

from contextlib import suppress
from difflib import get_close_matches
from importlib import import_module
from itertools import chain, pairwise

import click

from panelkit.cli.errors import PIPE_CLOSED, JsonErrors
from panelkit.git.repo import Repo
from panelkit.model.errors import PanelError
from panelkit.store.activity import take_news
from panelkit.store.files import Store

VERBS = {
    "Every day": ("push", "review", "status", "show", "triage", "fix"),
    "Answer a block": ("findings", "reply", "dismiss", "repro", "override", "pause"),
    "Now and then": ("merge", "notes", "ask", "plan", "log", "stats", "calibrate", "gc"),
    "Teams": ("attest", "verify", "ci"),
    "Set-up": ("demo", "install", "uninstall", "agents", "init", "trust", "boards", "doctor", "completion"),
}
# The modules of `commands` that hold several verbs. Any other verb has a module of its own name.
SHARED_MODULES = {
    "advice": ("ask", "plan"),
    "findings": ("reply", "dismiss", "triage"),
    "install": ("uninstall",),
    "override": ("pause",),
    "review": ("status", "merge"),
    "runs": ("show", "log", "stats", "gc"),
}
WITHOUT_NEWS = ("hook", "agents", "completion", "ci", "demo")  # no person reads their output, or not in this clone


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(chain(*VERBS.values()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in (*self.list_commands(ctx), "hook"):
            return _command(cmd_name)
        if not ctx.resilient_parsing:
            near = get_close_matches(cmd_name, self.list_commands(ctx), n=1)
            ctx.fail(f"No such command {cmd_name!r}." + "".join(f" Did you mean {verb!r}?" for verb in near))
        return None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit 1, which here means "blocked"
            return PIPE_CLOSED

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, verbs in VERBS.items():
            with formatter.section(title):
                formatter.write_dl([(verb, _command(verb).get_short_help_str(100)) for verb in verbs])


def _command(verb: str) -> click.Command:
    module = verb
    for name, verbs in SHARED_MODULES.items():
        if verb in verbs:
            module = name
    found = vars(import_module(f"panelkit.cli.commands.{module}")).values()
    return next(value for value in found if isinstance(value, click.Command) and value.name == verb)


@click.group(
    cls=Verbs,
    invoke_without_command=True,
    subcommand_metavar="[COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="git-panel", message="git-panel %(version)s")
@click.pass_context
def root(context: click.Context) -> object:
    """Stop a push or a merge until a board of AI reviewers has read it and none objects.

    With no command, it shows where each branch stands.

    \b
    Examples:
      git panel demo       see it work, with no login
      git panel install    gate this repository
      git panel push       review in the background, then push
      git panel review -h  help for one command
    """
    if context.invoked_subcommand in WITHOUT_NEWS:
        return None
    try:
        repo = Repo.discover()
    except PanelError:  # a verb that needs a repository says so itself
        if not context.invoked_subcommand:
            click.echo(context.get_help())
        return None
    with suppress(PanelError, OSError):
        click.echo(take_news(Store.of(repo)), err=True, nl=False)
    if context.invoked_subcommand:
        return None
    from panelkit.cli.commands.review import show_overview

    return show_overview(repo)


def dispatch(args: list[str]) -> object:
    """Run the verb that the arguments name, and return what it returns."""
    words = [arg.lower() for arg in args]  # read without the parser, as its own errors must be JSON too
    JsonErrors.wanted = "--format=json" in words or ("--format", "json") in pairwise(words)
    try:
        return root(args, prog_name="git panel", complete_var="_GIT_PANEL_COMPLETE", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        JsonErrors.print(error.format_message(), "See `git panel -h`.", error.exit_code)
        return error.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None
