"""git panel triage"""

import os
import shlex
import subprocess
import sys

import click

from panelkit.cli import options
from panelkit.cli.commands.dismiss import dismiss, what_is_left
from panelkit.cli.commands.reply import save_reply, send_replies
from panelkit.cli.errors import report
from panelkit.config.load import load_config
from panelkit.gate.selection import Selection, select
from panelkit.git.repo import Repo
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.review import Finding, worst_first
from panelkit.report.escape import plain, plain_lines
from panelkit.report.terminal import print_findings

ACTIONS = {
    "e": "edit: open the file at this line",
    "r": "reply: tell its reviewer why it is wrong",
    "d": "dismiss: it is wrong, or intended",
    "l": "later: it is true, and will be fixed later",
    "s": "skip: leave it open",
    "q": "quit: leave it and the rest open",
}
# How an editor is told the line. All others take `+LINE FILE`, as vi, emacs and nano do.
LINE_ARGUMENTS = {
    **dict.fromkeys(("code", "code-insiders", "codium", "cursor", "windsurf"), ("--goto", "{file}:{line}")),
    **dict.fromkeys(("subl", "zed", "hx"), ("{file}:{line}",)),
    **dict.fromkeys(("idea", "pycharm", "goland", "webstorm"), ("--line", "{line}", "{file}")),
}


@click.command("triage")
@options.run
def command(run: str | None) -> None:
    """Go through the open findings, as `git add -p` goes through hunks.

    For each you can edit the code, reply to its reviewer, dismiss it, defer it or skip it. Answers are saved at once.
    Your replies are sent at the end, in one round.

    \b
    Examples:
      git panel triage
    """
    if not sys.stdin.isatty():
        hint = "Without one, use `git panel findings`, `git panel reply` and `git panel dismiss`."
        raise UsageError("triage needs a terminal", hint)
    config = load_config(Repo.discover())
    with select(config, run) as selection:
        is_open = [
            each.as_finding() for each in selection.findings() if each.state == "open" and each.severity != "nit"
        ]
    if not is_open:
        click.echo("There are no open findings.")
        return
    chosen: dict[str, str] = {}
    for number, listed in enumerate(worst_first(is_open), 1):
        with select(config, run) as selection:  # anew, as the last answer may have been an edit
            [finding] = selection.as_it_is_now(selection.find([listed.id]))
            click.echo()
            print_findings([finding], sys.stdout)
            chosen[finding.id] = _ask_about(selection, finding, f"({number}/{len(is_open)})")
        if chosen[finding.id] == "q":
            break
    with select(config, run) as selection:
        if replied := [name for name, letter in chosen.items() if letter == "r"]:
            _send(selection, replied)
        edited = " Commit your edits and push again." if "e" in chosen.values() else ""
        click.echo(f"\n{what_is_left(selection)}{edited}")


def _ask_about(selection: Selection, finding: Finding, position: str) -> str:
    """Ask until the finding is dealt with, and return the letter that did it."""
    question = f"{position} {finding.id}: [e]dit, [r]eply, [d]ismiss, [l]ater, [s]kip, [q]uit, ?"
    while True:
        letter = _read(question, at_end_of_input="q")[:1].lower()
        if letter not in ACTIONS:
            click.echo("\n".join(f"  {key} - {meaning}" for key, meaning in ACTIONS.items()))
            continue
        try:
            _act(selection, finding, letter)
            return letter
        except PanelError as error:
            report(error)


def _read(question: str, at_end_of_input: str = "") -> str:
    click.echo(f"{question} > ", nl=False)
    line = sys.stdin.readline()
    return line.strip() if line else at_end_of_input


def _act(selection: Selection, finding: Finding, letter: str) -> None:
    match letter:
        case "e":
            if not (finding.path and finding.located) or selection.config.repo.root is None:
                raise UsageError(f"{finding.id} names no file of this work tree", "Choose something else.")
            _open_editor(selection.config.repo, finding.path, finding.line or 1)
        case "d" | "l":
            dismiss(selection, [finding.id], "dismissed" if letter == "d" else "deferred", _read("Reason"))
        case "r":
            save_reply(selection, [finding.id], _read("Your reply"), options.Reviewers())
            click.echo("It is sent with the others, at the end.")


def _send(selection: Selection, ids: list[str]) -> None:
    click.echo()
    decisions = send_replies(selection, ids, options.Reviewers())
    findings = selection.find(ids)
    for standing in findings:
        remarks = standing.case.remarks
        last_reply = max(index for index, remark in enumerate(remarks) if not remark.from_seat)
        click.echo(f"{standing.case.id} is {'still open' if standing.state == 'open' else standing.state}.")
        for remark in remarks[last_reply + 1 :]:
            click.echo("\n".join(f"   {line}" for line in plain_lines(f"{remark.who}: {remark.text}")))
    if any(standing.unanswered_by for standing in findings):
        for decision in decisions:
            for why in [*decision.notices, *(obstacle.text for obstacle in decision.obstacles if not obstacle.seat)]:
                click.echo(plain(why))


def _open_editor(repo: Repo, path: str, line: int) -> None:
    """The editor is git's: $GIT_EDITOR, `core.editor`, $VISUAL or $EDITOR. As in git, that is a shell command."""
    editor = repo.text("var", "GIT_EDITOR", ok=(0, 1, 128))
    if not editor:
        raise UsageError("no editor is set", "Set $EDITOR, or `git config --global core.editor`.")
    words = editor.replace('"', " ").replace("'", " ").split()
    known = (LINE_ARGUMENTS[name] for name in map(os.path.basename, words) if name in LINE_ARGUMENTS)
    arguments = [word.format(file=repo.cwd / path, line=line) for word in next(known, ("+{line}", "{file}"))]
    if code := subprocess.run(["sh", "-c", f"{editor} {shlex.join(arguments)}"]).returncode:
        raise UsageError(f"the editor `{editor}` ended with exit code {code}", "Check $EDITOR and `core.editor`.")
