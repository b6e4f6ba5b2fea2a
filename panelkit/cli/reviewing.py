"""What the verbs that review have in common: choosing the change, and printing the decisions."""

import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from msgspec.structs import replace

from panelkit.cli.errors import refuse_together, tell
from panelkit.cli.output import emit
from panelkit.config.load import Config
from panelkit.config.policy import SIGNERS
from panelkit.gate.command_name import program
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review_layers
from panelkit.git import changes, merges
from panelkit.git.repo import Repo
from panelkit.git.worktree import my_work, read_status, unpushed_under
from panelkit.model.change import Change, decode
from panelkit.model.decision import Decision
from panelkit.model.words import count, first_few, listed
from panelkit.report import phrases
from panelkit.store.activity import remember

FILES_NAMED = 3
FINDINGS_NAMED = 3


def chosen_change(config: Config, span: str | None = None, staged: bool = False, worktree: bool = False) -> Change:
    """A range; or HEAD against the index; or else my work: the unpushed commits, and what is on top of them."""
    refuse_together({"--staged": staged, "--worktree": worktree, "a range": span is not None})
    if span is not None:
        return changes.change_for_range(config.repo, span)
    if not staged:
        return my_work(config.branch_rules, worktree=worktree)
    change = merges.change_for_index(config.branch_rules)
    unpushed = unpushed_under(config.branch_rules, change)
    return replace(change, commits=unpushed.commits) if unpushed else change


def unread_edits(repo: Repo, change: Change) -> list[str]:
    """Notices of what is on disk, and is in neither the index nor the change that was chosen by default."""
    status, notices = read_status(repo), []
    paths = [decode(edit.path) for edit in status.edits if not edit.is_staged]
    if paths and not change.from_worktree:
        named = ", ".join(first_few(paths, FILES_NAMED))
        notices.append(
            f"Uncommitted edits in {count(len(paths), 'file')} ({named}) were not reviewed; "
            f"`{program()} review --worktree` reads them."
        )
    if status.repositories:
        named = listed(first_few([decode(path) for path in status.repositories], FILES_NAMED))
        notices.append(f"The files in {named} were not reviewed: a submodule or nested repository has its own reviews.")
    return notices


def take_in_receipts(context: ReviewContext, changes: Sequence[Change], *, may_fetch: bool = True) -> None:
    """What colleagues have dismissed and signed for goes on record, unless the changes have passed already."""
    if context.repo.root is None or not context.config.policy.blobs(f"{SIGNERS['SSH']}*"):
        return
    for change in changes:
        if change.entries and not any(row.passed for row in context.record.latest_reviews(change.id, 1)):
            from panelkit.teams.signed_decisions import import_colleagues_dismissals

            import_colleagues_dismissals(context, changes, fetch=may_fetch and context.settings.attest)
            return


def review_and_report(context: ReviewContext, change: Change, stream: TextIO, format: str = "text") -> Decision:
    """Review one change as a whole command, which `show` and `override` then refer to."""
    [decision] = review_push(context, [change])
    emit(decision, format, stream)
    return decision


def review_push(context: ReviewContext, layers: Sequence[Change]) -> list[Decision]:
    with context.progress:
        take_in_receipts(context, layers)
        decisions = review_layers(context, layers)
    remember(context.store, context.repo, decisions)
    return decisions


def worth_printing(decisions: Sequence[Decision]) -> list[Decision]:
    """Of a push that fails, only the layers that stop it, and not those that only wait for a lower one."""
    printed: list[Decision] = []
    known: set[str] = set()
    for decision in decisions:
        keys = {finding.key for finding in decision.blocking_findings}
        is_old_news = decision.reason == "disagree" and keys <= known and bool(printed)
        if decision.exit_code and not is_old_news:
            printed.append(decision)
            known |= keys
    return printed or list(decisions)


def print_refusal(decisions: Sequence[Decision], refs: int) -> None:
    """It ends with the blocking findings once more, as an editor shows only the last lines of a push."""
    headlines, commands = {}, []
    for decision in worth_printing(decisions):
        emit(decision, "text", sys.stderr)
        for finding in decision.blocking_findings:
            headlines[finding.id] = phrases.headline(finding, "  ")
        if decision.blocking_findings:
            commands.append(f"{program()} show {decision.run}")
    if refs > 1:
        tell(f"None of the {refs} refs is pushed.")
    if len(headlines) > FINDINGS_NAMED:
        tell(f"to read the {len(headlines):,} blocking findings: {'; '.join(commands)}")
        return
    for headline in headlines.values():
        tell(headline)


def worst(codes: Iterable[int]) -> int:
    """Where several exit codes apply, 2 comes before 1, and 1 before 3."""
    return min(codes, key=(2, 1, 3, 0).index, default=0)
