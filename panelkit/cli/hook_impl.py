"""What each git hook, and each hook id of the pre-commit framework, does."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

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
from panelkit.model.errors import UsageError
from panelkit.report.progress import Progress
from panelkit.secrets.detect import adds_no_secret
from panelkit.store.activity import begin_command
from panelkit.store.files import Store

NO_NEED_TO_WAIT = "you need not wait: `git panel push` reviews in the background, and then pushes."


class HookCall(NamedTuple):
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
    if not call.args or sys.stdin.isatty():
        raise UsageError("pre-push needs git's arguments and stdin", "To review now, run `git panel review`.")
    updates = pushes.read_updates(os.fsdecode(sys.stdin.buffer.read()))
    return _push(call, call.args, updates) if updates else 0


def framework_push(call: HookCall) -> int:
    destination = os.environ.get("PRE_COMMIT_REMOTE_NAME", "")
    update = pushes.framework_update(call.repo, remote_named(call.repo, destination), os.environ)
    tell("pre-commit shows this hook only the first ref of a push; the native hook sees them all.")
    return _push(call, [destination, os.environ.get("PRE_COMMIT_REMOTE_URL", destination)], [update])


def _push(call: HookCall, args: Sequence[str], updates: Sequence[pushes.Update]) -> int:
    """`args` are those of pre-push: the remote's name, and its URL."""
    remote = remote_named(call.repo, args[0])
    url = args[-1] if args[-1] != remote else None

    def changes(config: Config) -> list[Change]:
        receiver = Receiver(config.branch_rules, remote, url)
        return pushes.layers_of(call.repo, [pushes.pushed_ref(receiver, update) for update in updates])

    passes: list[Decision] = []
    code = run_gate(call.repo, partial(_review_push, call, args[0], url, updates, passes), changes, remote=remote)
    if code == 0 and lfs.is_used(call.repo) and not caller_has_left():
        from panelkit.install.lfs import upload_lfs_files

        upload_lfs_files(call.repo, args, updates)
    for decision in passes if code == 0 else ():
        emit(decision, "text", sys.stderr)
    return code


def _review_push(
    call: HookCall, destination: str, url: str | None, updates: Sequence[pushes.Update], passes: list[Decision]
) -> int:
    """`destination` is a remote or a URL. The `passes` are to be printed once nothing of ours can fail the push."""
    remote = remote_named(call.repo, destination)
    context = call.context(remote, NO_NEED_TO_WAIT)
    is_clean = partial(adds_no_secret, context.config, context.scanner)
    receiver = Receiver(context.config.branch_rules, remote, url, is_clean=is_clean)
    layers = pushes.layers_of(call.repo, [pushes.pushed_ref(receiver, update) for update in updates])
    if receiver.did_not_answer:
        tell("the remote did not list its branches, so work that it already has may count as new.")
    decisions = review_push(context, layers)
    if code := worst(decision.exit_code for decision in decisions):
        print_refusal(decisions, refs=len(updates))
        return code

    passes += decisions
    passed = [layer for layer, decision in zip(layers, decisions, strict=True) if decision.outcome == "pass"]
    passed = [layer for layer in passed if layer.entries]
    if not passed or not context.settings.attest or caller_has_left():
        return 0
    from panelkit.cli.commands.attest import attest_at_push

    return attest_at_push(context, passed, destination)


def pre_receive(call: HookCall) -> int:
    from panelkit.cli.pre_receive import receive

    return receive(call.repo, call.board, call.seats)


def _index(call: HookCall, resolve: Callable[[BranchRules], Change]) -> int:
    def review_index() -> int:
        context = call.context()
        return review_and_report(context, resolve(context.config.branch_rules), sys.stderr).exit_code

    return run_gate(call.repo, review_index, lambda config: [resolve(config.branch_rules)])


def framework_merge(call: HookCall) -> int:
    """The framework calls this for ordinary commits too."""
    return (
        _index(call, merges.change_for_merge_commit) if merges.under_way(call.repo) or merges.incoming(call.repo) else 0
    )


def post_commit(call: HookCall) -> int:
    from panelkit.gate.background import review_in_background

    review_in_background(call.repo)
    return 0


HOOKS: dict[str, Callable[[HookCall], int]] = {
    "pre-push": pre_push,
    "pre-receive": pre_receive,
    "pre-merge-commit": lambda call: _index(call, merges.change_for_merge_commit),
    "pre-commit": lambda call: _index(call, merges.change_for_index),
    "post-commit": post_commit,
    "panel-push": framework_push,
    "panel-merge": framework_merge,
    "panel-commit": lambda call: _index(call, merges.change_for_index),
}


def run_hook(
    name: str, args: Sequence[str], board: str | None = None, seats: Sequence[str] = (), repo: Repo | None = None
) -> int:
    if name not in ("pre-receive", "post-commit"):  # the one is a server's, the other already in the background
        outlive_agent()
    return HOOKS[name](HookCall(repo or Repo.discover(), args, board, seats))
