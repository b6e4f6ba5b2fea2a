"""git panel demo"""

import click

from panelkit.install.demo import run_demo


@click.command("demo")
@click.option("--board", metavar="NAME", help="Ask this board of your own, such as auto. It spends tokens.")
def command(board: str | None) -> None:
    """Watch a push get blocked, mended and passed.

    It works in a scratch folder and changes nothing of yours. Its reviewers are two small scripts, not models, so
    it needs no login.

    \b
    Examples:
      git panel demo
      git panel demo --board auto
    """
    run_demo(board)
