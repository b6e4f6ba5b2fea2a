"""Where each branch and worktree stands, by the very functions that `status` asks."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from panelkit.config.load import load_config
from panelkit.findings.standing import Standing
from panelkit.findings.work import Work, protected_tips
from panelkit.gate.command_name import program
from panelkit.gate.context import ReviewContext
from panelkit.gate.status import WorkStatus, status_here, status_of_work
from panelkit.git.branches import push_remote
from panelkit.git.history import commit_ids, survey_commits
from panelkit.git.pushes import unpushed_work
from panelkit.git.receiver import Receiver
from panelkit.git.repo import Repo
from panelkit.git.scratch import scratch
from panelkit.git.versions import survey_reflogs
from panelkit.git.worktree import work_trees
from panelkit.model.change import printable
from panelkit.model.errors import PanelError
from panelkit.model.versioned import BranchState, State
from panelkit.model.words import count
from panelkit.report.phrases import duration
from panelkit.store.activity import running_since

STATES: dict[str, State] = {
    "pass": "passed",
    "blocked": "blocked",
    "incomplete": "blocked",
    "running": "running",
    "none": "unreviewed",
}
ORDER = ("blocked", "running", "unreviewed", "passed")
REASONS = {"leg": "a seat failed", "vendors": "too few vendors", "check": "a check failed", "fault": "an error"}


def overview(context: ReviewContext) -> list[BranchState]:
    """Only work that no protected branch has, and the default branch if findings stand there."""
    config, repo, rules = context.config, context.repo, context.config.branch_rules
    if config.policy.tip:
        survey_commits(repo, config.policy.tip.oid)
    if context.record.last_statement():
        survey_reflogs(repo)
    receiver_of = cache(partial(Receiver, rules, is_preview=True))
    landed = protected_tips(config)

    rows, elsewhere = [], dict(repo.branches())
    for there in _worktree_contexts(context):
        with suppress(PanelError):  # such as conflicts; its branch is then taken by itself
            rows.append(_row(there, status_here(there), landed, there.repo.root, current=there is context))
            elsewhere.pop(there.repo.branch or "", None)
    changes = []
    for branch, tip in elsewhere.items():
        if rules.protects(push_remote(repo, branch), branch) or commit_ids(repo, tip, landed):
            changes.append(unpushed_work(receiver_of, repo, branch, tip))
    with context.record.locked():  # which keeps it open
        rows += [_row(context, status_of_work(context, change), landed) for change in changes]
    return sorted(filter(None, rows), key=lambda row: (not row.current, ORDER.index(row.state), row.branch or ""))


def _worktree_contexts(context: ReviewContext) -> Iterator[ReviewContext]:
    for folder in work_trees(context.repo):
        if folder == context.repo.root:
            yield context
        else:
            with suppress(PanelError):
                yield replace(context, config=load_config(Repo.discover(folder)))


def _row(
    context: ReviewContext, work: WorkStatus, landed: Sequence[str], worktree: Path | None = None, current: bool = False
) -> BranchState | None:
    repo, change = context.repo, work.change
    is_protected = context.config.branch_rules.protects(push_remote(repo, change.branch), change.branch or "")
    if is_protected:
        with scratch(repo) as git:
            findings = Work(context.config, git, change).findings(context.record, everything=True)
    else:
        findings = [standing for standing in work.findings if not standing.is_landed]
    open_ones = [standing for standing in findings if standing.state == "open" and standing.severity != "nit"]
    deferred = sum(standing.state == "deferred" for standing in findings)

    has_work = change.entries or (change.tip and commit_ids(repo, change.tip, landed))
    needs_attention = open_ones or deferred or work.outcome != "pass"
    if not has_work and not (is_protected and needs_attention):
        return None
    branch = change.branch and printable(change.branch)
    row = BranchState(branch=branch, state=STATES[work.outcome], open=len(open_ones), deferred=deferred)
    if worktree:
        row.worktree, row.current = printable(str(worktree)), current
    row.detail = ", ".join(_details(context, work, row))
    if words := _next_words(context, work, row, open_ones):
        row.next = printable(f"{program()} {shlex.join(words)}")
    return row


def _details(context: ReviewContext, work: WorkStatus, row: BranchState) -> Iterator[str]:
    if row.state == "running":
        yield from work.owed
        yield duration(time.time() - min(running_since(context.store, work.change).values(), default=time.time()))
    if row.state == "unreviewed" and work.change.commits:
        yield count(len(work.change.commits), "commit")
    if row.state == "unreviewed" and work.change.kind in ("commit", "merge"):
        yield "edits"
    if row.state == "blocked" and work.reason != "disagree":
        yield REASONS.get(work.reason, work.reason.replace("_", " "))
    if row.open:
        yield f"{row.open:,} open"
    if row.deferred:
        yield f"{row.deferred:,} deferred"


def _next_words(context: ReviewContext, work: WorkStatus, row: BranchState, findings: Sequence[Standing]) -> list[str]:
    """They work from the worktree in which the overview is shown."""
    change, default = work.change, context.config.policy.tip
    remote = push_remote(context.repo, change.branch)
    is_unpushed = change.kind == "push" and bool(change.commits)
    if row.state == "passed" and is_unpushed and remote and change.branch:
        return ["push", remote, change.branch]
    if findings and row.state in ("blocked", "passed"):
        first = min(findings, key=lambda standing: not standing.blocks)
        return ["triage"] if row.current else ["show", first.case.id]
    if row.state in ("running", "passed"):
        return []
    if work.run:
        return ["show", work.run]
    if row.current and not work.span:
        return ["review", "--worktree"] if change.from_worktree else ["review"]
    if default and change.tip and change.commits:
        return ["review", f"{default.name}..{change.branch or change.tip[:12]}"]
    return []
