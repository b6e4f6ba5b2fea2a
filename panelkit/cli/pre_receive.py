"""The pre-receive hook. What it writes to stderr, git shows to the pusher."""

import sys
from collections.abc import Callable, Sequence
from functools import partial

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
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError
from panelkit.report.progress import Progress
from panelkit.store.activity import begin_command, remember
from panelkit.store.files import Store
from panelkit.teams import messages, server
from panelkit.teams.messages import for_the_pusher
from panelkit.teams.verify import Verifier, verifier


def receive(repo: Repo, board: str | None, seats: Sequence[str]) -> int:
    if sys.stdin.isatty():
        raise UsageError("pre-receive needs git's stdin", "To review now, run `git panel review A..B`.")
    updates = server.read_arrivals(sys.stdin.buffer.read())
    receipts, others = server.split_receipts(updates)
    bare = without_work_tree(repo)
    tip = server.policy_commit(bare)

    def judge_refs() -> int:
        begin_command(Store.of(repo), repo)
        config = server.server_config(bare, tip, board_given=bool(board or seats))
        return Reception(server.config_for_push(config, others), board, seats).receive(others, receipts)

    def changes(config: Config) -> list[Change]:
        return server.received(config, others)

    codes = [_judge(partial(server.admit_receipt, bare), update) for update in receipts]  # in warn mode too
    return worst([*codes, run_gate(bare, judge_refs, changes, at=tip)])


def _judge(action: Callable[[Update], None], update: Update) -> int:
    try:
        action(update)
    except UsageError:
        raise
    except PanelError as error:
        return report(error)
    return 0


class Reception:
    """One push. Every ref is judged, whatever became of the one before; git takes all of them or none."""

    def __init__(self, config: Config, board: str | None, seats: Sequence[str]) -> None:
        self.config = config
        self.board, self.seats = board, seats
        self.decisions: list[Decision] = []

    def receive(self, others: Sequence[Update], receipts: Sequence[Update]) -> int:
        config = self.config
        if not others:
            return 0
        if config.settings.server == "review":
            context = ReviewContext(config, choose_board(config, self.board, self.seats), Progress())
            decisions = review_push(context, server.received(config, others))
            for decision in worth_printing(decisions):
                emit(for_the_pusher(decision), "text", sys.stderr)
            return worst(decision.exit_code for decision in decisions)
        with verifier(config.policy, [update.new for update in receipts if update.new]) as judge:
            codes = [_judge(partial(self._verify, judge), update) for update in others]
        if self.decisions:
            remember(config.store, config.repo, self.decisions)
        return worst([*codes, *(decision.exit_code for decision in self.decisions)])

    def _verify(self, judge: Verifier, update: Update) -> None:
        [change] = server.received(self.config, [update])
        server.require_working_policy(self.config, judge, change)
        verification = server.check_receipts(self.config, judge, update, change)
        if verification.uncovered:
            self._tell(server.record_refusal(self.config, change, verification))
            return
        for line in messages.findings(verification):
            tell(line)
        tell(f"Push verified: {messages.conclusion(verification)} ({change.label}).")

    def _tell(self, decision: Decision) -> None:
        self.decisions.append(decision)
        emit(decision, "text", sys.stderr)
