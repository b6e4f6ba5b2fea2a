"""git panel completion"""

import click

from panelkit.install.shims import shipped


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(shell: str) -> None:
    """Print a shell's completion script.

    \b
    Examples:
      eval "$(git panel completion bash)"    # in ~/.bashrc
      eval "$(git panel completion zsh)"     # in ~/.zshrc, after compinit
      git panel completion fish > ~/.config/fish/completions/git-panel.fish
    """
    click.echo(shipped(f"completions/git-panel.{shell}").read_text("utf-8"), nl=False)
