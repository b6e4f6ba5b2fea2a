"""git panel triage"""

import sys

import click

from panelkit.cli import options
from panelkit.cli.commands.dismiss import dismiss, what_is_left
from panelkit.cli.commands.reply import prepare_reply
from panelkit.cli.editor import open_editor
from panelkit.cli.errors import report
from panelkit.config.load import load_config
from panelkit.gate.pipeline import review
from panelkit.gate.selection import Selection, select
from panelkit.git.repo import Repo
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.review import Finding, worst_first
from panelkit.report.escape import plain, plain_lines
from panelkit.report.terminal_findings import print_findings
from panelkit.store.recent import remember

ACTIONS = {
    "e": "edit: open the file at this line",
    "r": "reply: tell its reviewer why it is wrong",
    "d": "dismiss: it is wrong, or intended",
    "l": "later: it is true, and will be fixed later",
    "s": "skip: leave it open",
    "q": "quit: leave it and the rest open",
}


@click.command("triage")
@options.run
def command(run: str | None) -> None:
    """Go through the open findings, as `git add -p` goes through hunks.

    For each you can edit the code, reply to its reviewer, dismiss it, defer it or skip it. Answers are saved at once.

    \b
    Examples:
      git panel triage
    """
    if not sys.stdin.isatty():
        hint = "Without one, use `git panel findings`, `git panel reply` and `git panel dismiss`."
        raise UsageError("triage needs a terminal", hint)
    with select(load_config(Repo.discover()), run) as selection:
        _go_through(selection)


def _go_through(selection: Selection) -> None:
    is_open = [standing for standing in selection.findings() if standing.state == "open" and standing.severity != "nit"]
    findings = worst_first(selection.as_it_is_now(is_open))
    if not findings:
        click.echo("There are no open findings.")
        return
    chosen = []
    for number, finding in enumerate(findings, 1):
        if selection.find([finding.id])[0].state == "open":  # a reply to another one may have settled it
            click.echo()
            print_findings([finding], sys.stdout)
            chosen.append(_ask_about(selection, finding, f"({number}/{len(findings)})"))
        if "q" in chosen:
            break
    click.echo(f"\n{what_is_left(selection)}" + (" Commit your edits and push again." if "e" in chosen else ""))


def _ask_about(selection: Selection, finding: Finding, position: str) -> str:
    """Ask until the finding is dealt with, and return the letter that did it."""
    question = f"{position} {finding.id}: [e]dit, [r]eply, [d]ismiss, [l]ater, [s]kip, [q]uit, ?"
    while True:
        letter = _read(question, at_end_of_input="q")[:1].lower()
        if letter not in ACTIONS:
            click.echo("\n".join(f"  {key} - {meaning}" for key, meaning in ACTIONS.items()))
            continue
        try:
            if _act(selection, finding, letter):
                return letter
        except PanelError as error:
            report(error)


def _read(question: str, at_end_of_input: str = "") -> str:
    click.echo(f"{question} > ", nl=False)
    line = sys.stdin.readline()
    return line.strip() if line else at_end_of_input


def _act(selection: Selection, finding: Finding, letter: str) -> bool:
    """Returns whether to go on to the next finding."""
    match letter:
        case "e":
            if not (finding.path and finding.located) or selection.config.repo.root is None:
                raise UsageError(f"{finding.id} names no file of this work tree", "Choose something else.")
            open_editor(selection.config.repo, finding.path, finding.line or 1)
        case "d" | "l":
            dismiss(selection, [finding.id], "dismissed" if letter == "d" else "deferred", _read("Reason"))
        case "r":
            return _reply(selection, finding, _read("Your reply"))
    return True


def _reply(selection: Selection, finding: Finding, text: str) -> bool:
    """Returns whether the finding was withdrawn."""
    context, change = prepare_reply(selection, [finding.id], text)
    with context.progress:
        decision = review(context, change)
    remember(context.store, context.repo, [decision])
    [now] = selection.find([finding.id])
    last_reply = max(index for index, remark in enumerate(now.case.remarks) if not remark.from_seat)
    for remark in now.case.remarks[last_reply + 1 :]:
        click.echo("\n".join(plain_lines(f"{remark.who}: {remark.text}")))
    if now.state == "open" and now.unanswered_by:
        for why in [*decision.notices, *(obstacle.text for obstacle in decision.obstacles if not obstacle.seat)]:
            click.echo(plain(why))
    click.echo(f"{finding.id} is {'still open' if now.state == 'open' else now.state}.")
    return now.state != "open"
