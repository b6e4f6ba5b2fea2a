"""The author's reply to a finding. It is put on record here, and a review of that change then passes it on."""

from panelkit.config.change_seats import routed_boards, seats_of
from panelkit.findings import events
from panelkit.gate.context import ReviewContext
from panelkit.gate.selection import Selection
from panelkit.git.changes import change_between
from panelkit.git.history import commit_with_tree, new_commits
from panelkit.git.repo import Repo
from panelkit.model.change import Change, printable
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.ledger import Ledger, TrackedFinding
from panelkit.model.review import Remark
from panelkit.model.texts import check_size
from panelkit.model.words import listed
from panelkit.store.ledgers import ledger_key_of_run
from panelkit.store.pauses import active_pauses
from panelkit.store.runs import all_runs


class RunIsGone(UsageError):
    """A run cannot be repeated. On a server that is the rule, as git drops a refused push."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "Run `git panel review` or push, then try again.")


def open_finding(selection: Selection, ledger: Ledger, name: str) -> TrackedFinding:
    [tracked] = selection.find(ledger, [name])
    if tracked.state != "open":
        message = f"{tracked.finding.id} is already {tracked.state}"
        raise UsageError(message, "`git panel findings` lists the open ones.")
    return tracked


def run_to_repeat(selection: Selection, tracked: TrackedFinding) -> Decision:
    """The latest run on this ledger, or else on the one that it inherits from, which reported the finding."""
    if selection.run:
        return selection.run
    inherited = None
    for decision in all_runs(selection.config.store):
        if decision.outcome == "pass" and not decision.legs:  # to repeat it would ask nobody
            continue
        is_here = ledger_key_of_run(decision) == selection.key
        is_reported = decision.run == tracked.run or any(found.key in tracked.keys for found in decision.findings)
        if is_reported and is_here:
            return decision
        if is_reported and inherited is None:
            inherited = decision
    if inherited is None:
        raise RunIsGone(f"the run that raised {tracked.finding.id} was cut short, or is no longer kept")
    return inherited


def change_of_run(repo: Repo, decision: Decision) -> Change:
    was = decision.change
    if not all(map(repo.objects.info, filter(None, [was.base, was.head, was.commit, *was.builds_on]))):
        raise RunIsGone(f"git no longer has the change of run {decision.run}")
    builds_on = was.builds_on
    if was.commit and not decision.ledger:  # an older release did not note where its commits start
        if not (start := commit_with_tree(repo, was.base, [was.commit])):
            raise RunIsGone(f"run {decision.run} is from an older release")
        builds_on = [start]
    commits = new_commits(repo, was.commit, builds_on) if was.commit else ()
    tip = was.commit if was.kind in ("push", "range") else next(iter(builds_on), None)
    return change_between(
        repo,
        was.base,
        was.head,
        kind=was.kind,
        label=was.label,
        commits=commits,
        tip=tip,
        branch=was.branch,
        outgoing=(),
    )


def record_reply(selection: Selection, context: ReviewContext, name: str, text: str) -> None:
    """To say the same again asks nobody again."""
    text = printable(text.strip())
    if not text.strip("."):
        raise UsageError("the reply is empty", "Say why the finding is wrong, or what the reviewer has missed.")
    check_size(len(text.encode()), "the reply")
    if hits := context.scanner.text(text).hits:
        raise UsageError(
            f"the reply holds a secret ({hits[0].rule}), so it was not sent", "Take it out and reply again."
        )
    remark = Remark(printable(context.repo.user), text)
    boards = routed_boards(context.config).values() if context.choice.follows_rules else [context.choice]
    names = {seat.name for seat in seats_of(boards)}
    paused = {pause.seat for pause in active_pauses(context.store)}

    def events_for(ledger: Ledger) -> list[events.Event]:
        tracked = open_finding(selection, ledger, name)
        if names.isdisjoint(tracked.holders):
            message = f"{tracked.finding.id} was raised by {listed(tracked.holders)}, which this board lacks"
            raise UsageError(message, "Name its board with --board, or settle it with `git panel dismiss`.")
        if paused.issuperset(tracked.holders):
            message = f"{tracked.finding.id} was raised by {listed(tracked.holders)}, which is paused"
            raise UsageError(message, "Run `git panel pause --end` first, or settle it with `git panel dismiss`.")
        replies = [earlier.text for earlier in tracked.finding.remarks if not earlier.from_seat]
        return [] if replies[-1:] == [text] else [events.Remarked([tracked.key], remark)]

    selection.update(events_for)
