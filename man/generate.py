"""Write man/git-panel.1 from the commands' own help. Run it after any change to a verb: python man/generate.py"""

import inspect
from collections.abc import Iterator
from pathlib import Path

import click

from panelkit.cli.app import root

PAGE = Path(__file__).with_name("git-panel.1")
REFERENCE = {
    "EXIT STATUS": {
        "0": "Passed: approved, overridden, or nothing to review.",
        "1": "Blocked: a DISAGREE, a failed check, a secret or the round limit.",
        "2": "Wrong usage, or bad or untrusted configuration.",
        "3": "Incomplete: no trustworthy review could be had.",
        "4": "For status: there is no answer yet.",
        "130": "Interrupted.",
    },
    "FILES": {
        "$XDG_CONFIG_HOME/git-panel/config.toml": "Your settings. Each later file wins over the ones before it.",
        ".panel.toml": "The repository's policy, as it stands on the default branch.",
        ".git/panel/config.toml": "This clone's settings.",
        ".git/panel/runs/": "The prompts, replies and decision of each run.",
    },
    "ENVIRONMENT": {
        "PANEL_CONFIG": "A settings file that wins over the others.",
        "AI_AGENT": "The name of the coding agent that runs the command, where that is not Claude Code or Codex.",
        "PANEL_DEBUG": "Set it to 1 to log git calls, cache hits and misses, and launches on stderr.",
        "NO_COLOR": "Switches colour off.",
    },
}


def roff(text: str) -> str:
    """One line of text, which can start no request and whose punctuation can be copied into a shell."""
    escapes = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}
    return ("\\&" if text.startswith(".") else "") + text.translate(str.maketrans(escapes))


def paragraphs(text: str | None) -> Iterator[str]:
    for paragraph in filter(None, inspect.cleandoc(text or "").partition("\f")[0].split("\n\n")):
        yield ".PP"
        if paragraph.startswith("\b"):
            yield from (".nf", *map(roff, paragraph.split("\n")[1:]), ".fi")
        else:
            yield roff(" ".join(paragraph.split()))


def term(name: str, meaning: str) -> Iterator[str]:
    yield from (".TP", rf"\fB{roff(name)}\fR", roff(" ".join(meaning.split())))


def describe(context: click.Context) -> Iterator[str]:
    yield from paragraphs(context.command.help)
    for parameter in context.command.params:
        if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
            yield from term(*record)
    yield from paragraphs(context.command.epilog)


def lines() -> Iterator[str]:
    top = click.Context(root, info_name="git panel")
    yield r".\" Written by man/generate.py from the help of the commands."
    yield from ('.TH GIT-PANEL 1 "" git-panel "Git Panel Manual"', ".nh", ".ad l", ".SH NAME")
    yield r"git\-panel \- block a push or merge until a board of AI reviewers agrees"
    yield from (".SH SYNOPSIS", r"\fBgit panel\fR \fICOMMAND\fR [\fIARGS\fR]", ".SH DESCRIPTION", *describe(top))
    yield ".SH COMMANDS"
    for name in root.list_commands(top):
        command = root.get_command(top, name)
        if command and not command.hidden:
            context = click.Context(command, parent=top, info_name=name)
            yield f'.SS "{roff(" ".join([context.command_path, *command.collect_usage_pieces(context)]))}"'
            yield from describe(context)
    for section, entries in REFERENCE.items():
        yield f".SH {section}"
        for name, meaning in entries.items():
            yield from term(name, meaning)
    yield from (".SH SEE ALSO", r"\fBgit\fR(1), \fBgithooks\fR(5)")


def page() -> str:
    return "".join(f"{line}\n" for line in lines())


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
