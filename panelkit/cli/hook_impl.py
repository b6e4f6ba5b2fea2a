"""What each git hook, and each hook id of the pre-commit framework, does."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct

from panelkit.cli.detach import caller_has_left, outlive_agent
from panelkit.cli.errors import tell
from panelkit.cli.output import emit
from panelkit.cli.reviewing import print_refusal, review_and_report, review_push, worst
from panelkit.cli.warn_mode import run_gate
from panelkit.config.boards import choose_board
from panelkit.config.load import Config, load_config
from panelkit.gate.context import Options, ReviewContext
from panelkit.git import lfs, merges, pushes
from panelkit.git.branches import BranchRules, remote_named
from panelkit.git.receiver import Receiver
from panelkit.git.repo import Repo
from panelkit.model.agent import require_outside_sandbox
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError
from panelkit.report.progress import Progress
from panelkit.secrets.detect import adds_no_secret
from panelkit.store.activity import begin_command
from panelkit.store.files import Store

LAST_PUSH = "last-push"  # an empty file in the store, whose time tells the framework's id that `pre_push` has run
NO_NEED_TO_WAIT = "you need not wait: `git panel push` reviews in the background, and then pushes."


class HookCall(Struct, frozen=True):
    """One call of a hook."""

    repo: Repo
    args: Sequence[str]
    board: str | None
    seats: Sequence[str]

    def context(self, remote: str | None = None, hint: str = "") -> ReviewContext:
        require_outside_sandbox(self.repo.common_dir)
        begin_command(Store.of(self.repo), self.repo)
        config = load_config(self.repo, remote=remote, board_given=bool(self.board or self.seats))
        board = choose_board(config, self.board, self.seats)
        return ReviewContext(config, board, Progress(hint=hint), Options(holds_git=True))


def pre_push(call: HookCall) -> int:
    """Git's arguments are the remote's name, or a URL, and its URL."""
    if not call.args or sys.stdin.isatty():
        raise UsageError("pre-push needs git's arguments and stdin", "To review now, run `git panel review`.")
    updates = pushes.read_updates(os.fsdecode(sys.stdin.buffer.read()))
    if not updates:
        return 0
    with suppress(PanelError):  # the review will say so
        Store.of(call.repo).write(LAST_PUSH, "")
    push = _Push(call, updates)
    if code := run_gate(call.repo, push.review, push.layers, remote=push.remote):
        return code
    if lfs.is_used(call.repo) and not caller_has_left():
        push.upload_lfs_files()
    for decision in push.passes:
        emit(decision, "text", sys.stderr)
    return 0


class _Push:
    def __init__(self, call: HookCall, updates: Sequence[pushes.Update]) -> None:
        self.call, self.updates = call, updates
        self.remote = remote_named(call.repo, call.args[0])
        self.url = call.args[-1] if call.args[-1] != self.remote else None
        self.passes: Sequence[Decision] = []  # to be printed once nothing of ours can fail the push

    def layers(self, config: Config) -> list[Change]:
        return self._layers_for(Receiver(config.branch_rules, self.remote, self.url))

    def _layers_for(self, receiver: Receiver) -> list[Change]:
        return pushes.layers_of(self.call.repo, [pushes.pushed_ref(receiver, update) for update in self.updates])

    def review(self) -> int:
        context = self.call.context(self.remote, NO_NEED_TO_WAIT)
        is_clean = partial(adds_no_secret, context.config, context.scanner)
        receiver = Receiver(context.config.branch_rules, self.remote, self.url, is_clean=is_clean)
        layers = self._layers_for(receiver)
        if receiver.did_not_answer:
            tell("the remote did not list its branches, so work that it already has may count as new.")
        decisions = review_push(context, layers)
        if code := worst(decision.exit_code for decision in decisions):
            print_refusal(decisions, refs=len(self.updates))
            return code

        self.passes, passed = decisions, []
        for layer, decision in zip(layers, decisions, strict=True):
            if layer.entries and decision.outcome == "pass":
                passed.append(layer)
        if not passed or not context.settings.attest or caller_has_left():
            return 0
        from panelkit.cli.commands.attest import attest_at_push

        return attest_at_push(context, passed, self.call.args[0])

    def upload_lfs_files(self) -> None:
        """We do that in place of Git LFS's own hook, so that they go only once the push has passed."""
        repo, args = self.call.repo, self.call.args
        if lfs.is_installed(repo):
            if not lfs.run_pre_push(repo, args, b"".join(update.as_line() for update in self.updates)):
                hint = "Fix what Git LFS reports above, then push again. No reviewer is asked twice."
                raise PanelError("push stopped: it passed, but Git LFS did not upload its files", hint)
            return
        tips = [update.new for update in self.updates if update.new]
        if tips and lfs.holds_pointers(repo, tips, known=list(repo.branches(args[0]).values())):
            message = "push stopped: it holds Git LFS files, and git-lfs is not on PATH to upload them"
            raise PanelError(message, "Install git-lfs or put it on PATH, then push again.")


def pre_commit(call: HookCall, resolve: Callable[[BranchRules], Change] = merges.change_for_index) -> int:
    def review_index() -> int:
        context = call.context()
        return review_and_report(context, resolve(context.config.branch_rules), sys.stderr).exit_code

    return run_gate(call.repo, review_index, lambda config: [resolve(config.branch_rules)])


def pre_receive(call: HookCall) -> int:
    from panelkit.cli.pre_receive import receive

    return receive(call.repo, call.board, call.seats)


def post_commit(call: HookCall) -> int:
    from panelkit.gate.background import review_in_background

    review_in_background(call.repo)
    return 0


def framework_push(call: HookCall) -> int:
    """It is shown only one ref. So it passes a push only if our own hook, which sees them all, has judged that."""
    from panelkit.install.hooks import Hooks

    if not os.environ.get("PRE_COMMIT_REMOTE_BRANCH"):
        raise UsageError("the panel-push hook was run outside a push", "To review now, run `git panel review`.")
    arguments = [f"--seat={seat}" for seat in call.seats]
    if call.board:
        arguments.append(f"--board={call.board}")
    Hooks(call.repo).require_own_push_hook(shlex.join(arguments), Store.of(call.repo).path(LAST_PUSH))
    return 0


def framework_commit(call: HookCall, *, merges_only: bool = False) -> int:
    """The framework calls `panel-merge` for ordinary commits too."""
    from panelkit.install.hooks import Hooks

    with suppress(PanelError):  # the push will say so
        Hooks(call.repo).prepare_for_framework()
    if not merges_only:
        return pre_commit(call)
    if merges.under_way(call.repo) or merges.incoming(call.repo):
        return pre_commit(call, merges.change_for_merge_commit)
    return 0


HOOKS: dict[str, Callable[[HookCall], int]] = {
    "pre-push": pre_push,
    "pre-receive": pre_receive,
    "pre-merge-commit": partial(pre_commit, resolve=merges.change_for_merge_commit),
    "pre-commit": pre_commit,
    "post-commit": post_commit,
    "panel-push": framework_push,
    "panel-merge": partial(framework_commit, merges_only=True),
    "panel-commit": framework_commit,
}


def run_hook(name: str, args: Sequence[str], board: str | None = None, seats: Sequence[str] = ()) -> int:
    if name not in ("pre-receive", "post-commit"):  # the one is a server's, the other already in the background
        outlive_agent()
    return HOOKS[name](HookCall(Repo.discover(), args, board, seats))
