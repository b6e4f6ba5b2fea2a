"""git panel findings"""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import click

from panelkit.cli import options
from panelkit.cli.detach import outlive_agent
from panelkit.cli.errors import report
from panelkit.cli.output import emit, print_json
from panelkit.cli.reviewing import worst
from panelkit.config.agent_limits import refuse_agent
from panelkit.config.boards import SEATS_BOARD
from panelkit.config.load import load_config
from panelkit.findings.standing import Standing
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.remember_rule import remember_rule
from panelkit.gate.selection import FINDING_ID, RunIsGone, Selection, change_of_run, select
from panelkit.gate.settle import Choice, checked_reason, record_reply, settle
from panelkit.git.repo import Repo
from panelkit.model.agent import require_outside_sandbox
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.review import Finding, worst_first
from panelkit.model.words import first_few, listed
from panelkit.report.escape import plain, plain_lines
from panelkit.report.terminal import print_findings
from panelkit.secrets.scanner import Scanner
from panelkit.store.activity import remember
from panelkit.store.runs import load_run


@click.command("findings")
@click.option("--all", "everything", is_flag=True, help="Add the nits and the settled ones.")
@options.run
@options.formats("json")
def findings_command(everything: bool, run: str | None, format: str) -> None:
    """List the open and deferred findings that stand against HEAD or your uncommitted work.

    \b
    Examples:
      git panel findings
      git panel findings --all --format json
    """
    with select(load_config(Repo.discover()), run) as selection:
        known = selection.findings()
        listed = [standing for standing in known if everything or _is_current(standing)]
        findings = worst_first(selection.as_it_is_now(listed))
    if format == "json":
        print_json(findings)
    elif findings:
        print_findings(findings, sys.stdout)
    else:
        more = "; --all lists the nits and the settled ones" if known else ""
        click.echo(f"panel: there are no open findings{more}.", err=True)


def _is_current(standing: Standing) -> bool:
    return standing.state == "deferred" or (standing.state == "open" and standing.severity != "nit")


# git panel reply


@click.command("reply")
@click.argument("words", metavar="ID... TEXT", nargs=-1, required=True)
@options.run
@options.reviewers
@options.formats()
def reply_command(words: tuple[str, ...], run: str | None, reviewers: options.Reviewers, format: str) -> int:
    """Tell a finding's reviewer why it is wrong.

    Only the seats that raised it are asked. They withdraw it, or say why not. A reply counts as a round, and exits
    as a review does.

    \b
    Examples:
      git panel reply F2 "The caller holds the lock: see shop/api.py:40"
    """
    repo = Repo.discover()
    require_outside_sandbox(repo.common_dir)
    outlive_agent()
    ids = [words[0], *takewhile(FINDING_ID.fullmatch, words[1:])]
    with select(reviewers.load_config(repo), run) as selection:
        save_reply(selection, ids, " ".join(words[len(ids) :]), reviewers)
        decisions = send_replies(selection, ids, reviewers)
    code = worst(decision.exit_code for decision in decisions)
    if format != "text":  # which holds only one
        decisions = [next(decision for decision in decisions if decision.exit_code == code)]
    for decision in decisions:
        emit(decision, format, sys.stdout)
    return code


def save_reply(selection: Selection, ids: Sequence[str], text: str, reviewers: options.Reviewers) -> None:
    findings = selection.find_open(ids)
    try:
        context, _ = repeat_review(selection, run_to_repeat(selection, findings), reviewers)
    except RunIsGone:
        context = reviewers.context(selection.config, manual=True)
    record_reply(context, findings, text)


def send_replies(selection: Selection, ids: Sequence[str], reviewers: options.Reviewers) -> list[Decision]:
    """Repeat the run that last raised these findings. That is one round, unless some belong to other work."""
    decisions: dict[str, Decision] = {}  # by the run that was repeated
    waiting = selection.find(ids)
    while waiting:
        try:
            run = run_to_repeat(selection, waiting)
            context, change = repeat_review(selection, run, reviewers)
        except RunIsGone as gone:
            message = f"the reply is on record, but nobody was asked yet: {gone.message}"
            raise PanelError(message, "Push or review that work again, and its reviewer gets the reply.") from None
        if run.run in decisions:
            break
        with context.progress:
            decisions[run.run] = decision = review(context, change)
        reached = {finding.key for finding in (*decision.findings, *decision.settled)}
        others = [each.case.id for each in waiting if each.key not in reached and each.latest.version.run != run.run]
        waiting = [standing for standing in selection.find(others) if standing.unanswered_by]
    remember(selection.config.store, selection.config.repo, list(decisions.values()))
    return list(decisions.values())


def run_to_repeat(selection: Selection, findings: Sequence[Standing]) -> Decision:
    latest = max(findings, key=lambda standing: standing.latest.version.run)
    if run := selection.run or load_run(selection.config.store, latest.latest.version.run):
        return run
    raise RunIsGone(f"the run that raised {latest.case.id} was cut short, or is no longer kept")


def repeat_review(selection: Selection, run: Decision, reviewers: options.Reviewers) -> tuple[ReviewContext, Change]:
    """The change of an earlier run, with that run's criteria and, unless another is named, its board."""
    config = selection.config
    if not reviewers.are_named and run.board == SEATS_BOARD and not run.routed:
        reviewers = reviewers._replace(seats=tuple(leg.seat for leg in run.legs))
    elif not reviewers.are_named and not run.routed:
        reviewers = reviewers._replace(board=run.board)
    context = reviewers.context(config, manual=True, criteria=tuple(run.criteria))
    if run.change.kind == "document":
        context, change = _document_of(context, run)
    else:
        change = change_of_run(config.repo, run)
    config.require_trust(change)
    return context, change


def _document_of(context: ReviewContext, run: Decision) -> tuple[ReviewContext, Change]:
    from panelkit.assist.documents import as_document

    context, change = as_document(context, context.repo.cwd / run.change.label)
    if change.id != run.change.id:
        raise UsageError(f"{run.change.label} has changed since that run", "Review it again, then reply.")
    return context, change


# git panel dismiss


NAMED = 10


@click.command("dismiss")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--reason", metavar="TEXT", help="Why it is wrong, intended or can wait. It goes on record.")
@click.option("--later", is_flag=True, help="Defer it: it is true, and will be fixed later.")
@click.option("--remember", is_flag=True, help="Also add the reason, as a rule, to the nearest REVIEW.md.")
@click.option("--undo", is_flag=True, help="Reopen it.")
@options.run
def dismiss_command(
    ids: tuple[str, ...], reason: str | None, later: bool, remember: bool, undo: bool, run: str | None
) -> None:
    """Settle single findings yourself, on record.

    Once all of a seat's blocking findings are settled, its refusal is lifted, and nobody is asked again. Reviewers
    are told the reason in later rounds.

    \b
    Examples:
      git panel dismiss F2 --reason "The caller holds the lock"
      git panel dismiss F3 F4 --later --reason "Fixed with the new parser"
      git panel dismiss --undo F2
    """
    if undo and (later or remember):
        raise UsageError("--undo goes with neither --later nor --remember", "Leave one of them out.")
    if reason is None and not undo:
        raise UsageError("a dismissal needs a reason", 'Add --reason "..."; reviewers and your team can read it later.')
    state: Choice = "open" if undo else "deferred" if later else "dismissed"
    names = " ".join(ids).replace(",", " ").split()  # a list may be typed with commas
    if not names:
        raise UsageError("the finding's id is empty", "`git panel findings` lists them.")
    with select(load_config(Repo.discover()), run) as selection:
        dismiss(selection, names, state, reason or "", remember=remember)
        click.echo(what_is_left(selection))


def dismiss(selection: Selection, ids: Sequence[str], state: Choice, reason: str, *, remember: bool = False) -> None:
    """Settle findings, and say so."""
    repo, store = selection.config.repo, selection.config.store
    refuse_agent(repo, "dismiss, defer or reopen a finding")
    rule_files: list[Path] = []

    def add_rule(chosen: list[Standing]) -> None:
        rule = checked_reason(Scanner(repo, store), reason)
        rule_files.extend(remember_rule(repo.root, selection.as_it_is_now(chosen), rule))

    for standing in settle(selection, ids, state, reason, add_rule if remember else None):
        finding = standing.as_finding()
        click.echo(plain(f"{finding.id} {'reopened' if state == 'open' else state}: {finding.title}"))
    for file in rule_files:
        name = file.relative_to(repo.cwd)
        click.echo(plain(f"The reason is now a rule in {name}. Commit it: it counts once it is on the default branch."))


def what_is_left(selection: Selection) -> str:
    blocking = worst_first(standing.as_finding() for standing in selection.findings() if standing.blocks)
    if not blocking:
        return "No open finding blocks now. Try again."
    return f"Still blocking: {listed(first_few([finding.id for finding in blocking], NAMED))}."


# git panel triage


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
def triage_command(run: str | None) -> None:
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
    for number, each in enumerate(worst_first(is_open), 1):
        with select(config, run) as selection:  # anew, as the last answer may have been an edit
            [finding] = selection.as_it_is_now(selection.find([each.id]))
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
