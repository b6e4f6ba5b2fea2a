"""git panel findings, reply, dismiss and triage"""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from textwrap import indent

import click

from panelkit.assist.documents import as_document
from panelkit.cli import options
from panelkit.cli.detach import outlive_agent
from panelkit.cli.errors import refuse_together, report, tell
from panelkit.cli.output import emit, print_json
from panelkit.cli.reviewing import worst
from panelkit.config.agent_limits import refuse_agent
from panelkit.config.boards import SEATS_BOARD
from panelkit.config.guidelines import remember_rule
from panelkit.config.load import load_config
from panelkit.findings.standing import Standing, keys_of
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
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
from panelkit.store.activity import failed_last, remember
from panelkit.store.runs import load_run

IDS_NAMED = 10
ACTIONS = """\
  e - edit: open the file at this line
  r - reply: tell its reviewer why it is wrong
  d - dismiss: it is wrong, or intended
  l - later: it is true, and will be fixed later
  s - skip: leave it open
  q - quit: leave it and the rest open"""
# How an editor is told the line. All others take `+LINE FILE`, as vi, emacs and nano do.
LINE_ARGUMENTS = {
    **dict.fromkeys(("code", "code-insiders", "codium", "cursor", "windsurf"), "--goto {file}:{line}"),
    **dict.fromkeys(("subl", "zed", "hx"), "{file}:{line}"),
    **dict.fromkeys(("idea", "pycharm", "goland", "webstorm"), "--line {line} {file}"),
}


@click.command("findings")
@click.option("--all", "everything", is_flag=True, help="Add the nits and the settled ones.")
@options.run
@options.formats("json")
def findings_command(everything: bool, run: str | None, format: str) -> None:
    """List the open and deferred findings.

    They are those that stand against HEAD or your uncommitted work.

    \b
    Examples:
      git panel findings
      git panel findings --all --format json
    """
    with select(load_config(Repo.discover()), run) as selection:
        known = selection.findings()
        wanted = [standing for standing in known if everything or _is_open(standing) or standing.state == "deferred"]
        findings = worst_first(selection.as_it_is_now(wanted))
    if format == "json":
        print_json(findings)
    elif findings:
        print_findings(findings, sys.stdout)
    elif known:
        tell("there are no open findings; --all lists the nits and the settled ones.")
    else:
        tell("there are no open findings.")


def _is_open(standing: Standing) -> bool:
    return standing.state == "open" and standing.severity != "nit"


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
    if format != "text":  # the other formats hold only one
        decisions = [decision for decision in decisions if decision.exit_code == code][:1]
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
    """The run that these have just blocked, or else the one that last raised them."""
    if selection.run:
        return selection.run
    for run in failed_last(selection.config.store, selection.config.repo):
        if keys_of(findings) & keys_of(run.blocking_findings):
            return run
    latest = max(findings, key=lambda standing: standing.latest.version.run)
    if raised_in := load_run(selection.config.store, latest.latest.version.run):
        return raised_in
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
        context, change = as_document(context, context.repo.cwd / run.change.label)
        if change.id != run.change.id:
            raise UsageError(f"{run.change.label} has changed since that run", "Review it again, then reply.")
    else:
        change = change_of_run(config.repo, run)
    config.require_trust(change)
    return context, change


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
    refuse_together({"--undo": undo, "--later": later})
    refuse_together({"--undo": undo, "--remember": remember})
    if reason is None and not undo:
        raise UsageError("a dismissal needs a reason", 'Add --reason "..."; reviewers and your team can read it later.')
    state: Choice = "dismissed"
    if undo:
        state = "open"
    elif later:
        state = "deferred"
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
    return f"Still blocking: {listed(first_few([finding.id for finding in blocking], IDS_NAMED))}."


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
        to_do = worst_first(standing.as_finding() for standing in selection.findings() if _is_open(standing))
    if not to_do:
        click.echo("There are no open findings.")
        return
    replied, advice = [], ""
    for number, each in enumerate(to_do, 1):
        with select(config, run) as selection:  # anew, as the last answer may have been an edit
            [finding] = selection.as_it_is_now(selection.find([each.id]))
            click.echo()
            print_findings([finding], sys.stdout)
            letter = _ask_about(selection, finding, f"({number}/{len(to_do)})")
        if letter == "q":
            break
        if letter == "r":
            replied.append(finding.id)
        elif letter == "e":
            advice = " Commit your edits and push again."
    with select(config, run) as selection:
        if replied:
            _send_and_show(selection, replied)
        click.echo(f"\n{what_is_left(selection)}{advice}")


def _ask_about(selection: Selection, finding: Finding, position: str) -> str:
    """Ask until the finding is dealt with, and return the letter that did it."""
    question = f"{position} {finding.id}: [e]dit, [r]eply, [d]ismiss, [l]ater, [s]kip, [q]uit, ?"
    while True:
        letter = _read(question, at_end_of_input="q")[:1].lower()
        try:
            if letter == "e":
                _open_editor(selection.config.repo, finding)
            elif letter == "d":
                dismiss(selection, [finding.id], "dismissed", _read("Reason"))
            elif letter == "l":
                dismiss(selection, [finding.id], "deferred", _read("Reason"))
            elif letter == "r":
                save_reply(selection, [finding.id], _read("Your reply"), options.Reviewers())
                click.echo("It is sent with the others, at the end.")
            elif letter not in ("s", "q"):
                click.echo(ACTIONS)
                continue
            return letter
        except PanelError as error:
            report(error)


def _read(question: str, at_end_of_input: str = "") -> str:
    click.echo(f"{question} > ", nl=False)
    line = sys.stdin.readline()
    return line.strip() if line else at_end_of_input


def _send_and_show(selection: Selection, ids: list[str]) -> None:
    click.echo()
    decisions = send_replies(selection, ids, options.Reviewers())
    findings = selection.find(ids)
    for standing in findings:
        click.echo(f"{standing.case.id} is {'still open' if standing.state == 'open' else standing.state}.")
        answers = takewhile(lambda remark: remark.from_seat, reversed(standing.case.remarks))
        for remark in reversed(list(answers)):
            click.echo(indent("\n".join(plain_lines(f"{remark.who}: {remark.text}")), "   "))
    if any(standing.unanswered_by for standing in findings):
        for decision in decisions:
            for why in [*decision.notices, *(obstacle.text for obstacle in decision.obstacles if not obstacle.seat)]:
                click.echo(plain(why))


def _open_editor(repo: Repo, finding: Finding) -> None:
    """The editor is git's: $GIT_EDITOR, `core.editor`, $VISUAL or $EDITOR. As in git, that is a shell command."""
    if not (finding.path and finding.located and repo.root):
        raise UsageError(f"{finding.id} names no file of this work tree", "Choose something else.")
    editor = repo.text("var", "GIT_EDITOR", ok=(0, 1, 128))
    if not editor:
        raise UsageError("no editor is set", "Set $EDITOR, or `git config --global core.editor`.")
    template = "+{line} {file}"
    for word in editor.split():
        template = LINE_ARGUMENTS.get(os.path.basename(word.strip("'\"")), template)
    arguments = template.format(file=shlex.quote(str(repo.root / finding.path)), line=finding.line or 1)
    if code := subprocess.run(["sh", "-c", f"{editor} {arguments}"]).returncode:
        raise UsageError(f"the editor `{editor}` ended with exit code {code}", "Check $EDITOR and `core.editor`.")
