"""The pre-receive hook. What it writes to stderr, git shows to the pusher."""

import sys
from collections.abc import Sequence

from panelkit.cli.errors import report, tell
from panelkit.cli.output import emit
from panelkit.cli.reviewing import review_push, worst, worth_printing
from panelkit.cli.warn_mode import run_gate
from panelkit.config.boards import choose_board
from panelkit.config.load import Config
from panelkit.gate.context import ReviewContext
from panelkit.git.changes import without_work_tree
from panelkit.git.pushes import Update
from panelkit.git.repo import Repo
from panelkit.model.errors import PanelError, UsageError
from panelkit.report.progress import Progress
from panelkit.store.activity import begin_command, remember
from panelkit.store.files import Store
from panelkit.teams import messages, server
from panelkit.teams.verify import verifier


def receive(repo: Repo, board: str | None, seats: Sequence[str]) -> int:
    """Every ref is judged, whatever became of the one before; git takes all of them or none."""
    if sys.stdin.isatty():
        raise UsageError("pre-receive needs git's stdin", "To review now, run `git panel review A..B`.")
    receipts, updates = server.read_arrivals(sys.stdin.buffer.read())
    bare = without_work_tree(repo)
    tip = server.policy_commit(bare)

    def judge_refs() -> int:
        begin_command(Store.of(repo), repo)
        config = server.config_for_push(bare, tip, updates, board_given=bool(board or seats))
        if not updates:
            return 0
        if config.settings.server == "verify":
            return _verify(config, updates, receipts)
        context = ReviewContext(config, choose_board(config, board, seats), Progress())
        decisions = review_push(context, server.received(config, updates))
        for decision in worth_printing(decisions):
            emit(messages.for_the_pusher(decision), "text", sys.stderr)
        return worst(decision.exit_code for decision in decisions)

    codes = []
    for receipt in receipts:  # in warn mode too
        try:
            server.admit_receipt(bare, receipt)
        except server.RefusedRef as error:
            codes.append(report(error))
    return worst([*codes, run_gate(bare, judge_refs, lambda config: server.received(config, updates), at=tip)])


def _verify(config: Config, updates: Sequence[Update], receipts: Sequence[Update]) -> int:
    codes, refusals = [0], []
    with verifier(config.policy, [receipt.new for receipt in receipts if receipt.new]) as checker:
        for update in updates:
            try:
                change, verification = server.check_receipts(config, checker, update)
            except UsageError:
                raise
            except PanelError as error:
                codes.append(report(error))
                continue
            if verification.uncovered:
                refusals.append(server.record_refusal(config, change, verification))
                emit(refusals[-1], "text", sys.stderr)
                codes.append(refusals[-1].exit_code)
                continue
            for line in messages.findings(verification):
                tell(line)
            tell(f"Push verified: {messages.conclusion(verification)} ({change.label}).")
    if refusals:
        remember(config.store, config.repo, refusals)
    return worst(codes)
