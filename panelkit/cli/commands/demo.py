"""git panel demo"""

import shutil

import click

from panelkit.model.errors import PanelError


@click.command("demo")
@click.option("--board", metavar="NAME", help="Ask this board of your own, such as auto. It spends tokens.")
def command(board: str | None) -> None:
    """Watch a push get blocked, and pass once one finding is dismissed and one fixed.

    It works in a scratch folder and changes nothing of yours. Its reviewers are two small scripts, not models, so
    it needs no login.

    \b
    Examples:
      git panel demo
      git panel demo --board auto
    """
    if not shutil.which("git"):  # GitPython does not load without it
        raise PanelError("cannot run git", "Put git 2.39 or later on PATH.")
    from panelkit.install.demo import run_demo

    run_demo(board)
