"""git panel push"""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

import click
from msgspec.structs import replace

from panelkit.cli.detach import become_worker, release_caller
from panelkit.cli.errors import tell
from panelkit.cli.reviewing import print_refusal, review_push, worst
from panelkit.config.agent_limits import refuse_agent
from panelkit.config.boards import choose_board
from panelkit.config.load import load_config
from panelkit.gate.background import QueuedPush, announce, unattended
from panelkit.gate.command_name import program
from panelkit.gate.context import Options, ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.reasons import PUSHED_NOW, is_unread
from panelkit.gate.selection import change_of_run
from panelkit.gate.settle import accept_run, checked_reason
from panelkit.gate.status import estimate_review, status_of
from panelkit.git.branches import remote_named
from panelkit.git.push_request import read_request
from panelkit.git.repo import Repo
from panelkit.git.runner import run_attached
from panelkit.model.agent import current_agent, require_outside_sandbox
from panelkit.model.change import Change, printable
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.words import listed
from panelkit.report import phrases
from panelkit.report.progress import Progress
from panelkit.secrets.scanner import Scanner
from panelkit.store.activity import begin_command, find_run
from panelkit.store.files import Store

BLOCKED = 1
LACK_OF_ANSWERS = (PUSHED_NOW.reason, "no_board", "leg", "vendors")  # none of which stops --now


@click.command("push", context_settings={"ignore_unknown_options": True})
@click.argument("args", metavar="[ARGS]", nargs=-1, type=click.UNPROCESSED)
@click.option("--now", is_flag=True, help="Push at once, as an override. The review follows.")
@click.option("--reason", metavar="TEXT", help="Why it cannot wait. It goes on record.")
@click.option("--review-run", hidden=True)  # how --now starts the review that follows
def command(args: tuple[str, ...], now: bool, reason: str | None, review_run: str | None) -> int:
    """Review in the background, then push.

    It returns at once, and pushes only the commits that are there now. ARGS are those of `git push`. You are told how
    it ends. A second one for the same branch replaces the first.

    \b
    Examples:
      git panel push -u origin HEAD
      git panel push --now --reason "Checkout is down"
    """
    if now and reason is None:
        raise UsageError("--now needs a reason", 'Add --reason "..."; your team can read it later.')
    if reason is not None and not now:
        raise UsageError("--reason goes only with --now", "Add --now, or leave it out.")
    repo = Repo.discover()
    require_outside_sandbox(repo.common_dir)
    if reason is not None:
        refuse_agent(repo, "use push --now")
        return _push_now(repo, args, checked_reason(Scanner(repo, Store.of(repo)), reason))
    become_worker()
    if review_run:
        _review_afterwards(repo, find_run(Store.of(repo), repo, review_run))
    else:
        _push_later(repo, args)
    return 0


def _queue(repo: Repo, args: Sequence[str], options: Options) -> QueuedPush | None:
    request = read_request(repo, args)
    if not request.updates:
        tell("there is nothing to push.")
        return None
    config = load_config(repo, remote=remote_named(repo, request.destination))
    begin_command(config.store, repo)
    return QueuedPush(ReviewContext(config, choose_board(config), Progress(quiet=True), options), request)


def _push_later(repo: Repo, args: Sequence[str]) -> None:
    os.environ["GIT_TERMINAL_PROMPT"] = repo.env["GIT_TERMINAL_PROMPT"] = "0"
    push = _queue(repo, args, Options(background=True, holds_git=True))
    if push is None:
        return
    layers = push.layers(is_preview=True)
    for layer in layers:
        if layer.entries:
            push.context.config.require_trust(layer)
    push.take_over()
    with suppress(KeyboardInterrupt), unattended(push.context, layers):  # a later push interrupts it
        names = listed(update.name for update in push.request.updates)
        tell(f"{names} will be pushed once the review has passed. To see how it goes: {program()}")
        release_caller()
        push.review_and_push()


def _push_now(repo: Repo, args: Sequence[str], reason: str) -> int:
    push = _queue(repo, args, Options(holds_git=True))
    if push is None:
        return 0
    context = push.context
    push.request = push.request.without_known_tags(repo)
    layers = [_marked_if_unread(context, layer) for layer in push.layers()]
    decisions = review_push(context, layers)
    if stopping := [decision for decision in decisions if _stops_it_even_now(decision)]:
        print_refusal(stopping, refs=len(push.request.updates))
        if ids := [finding.id for finding in stopping[0].blocking_findings]:
            tell(f"--now does not pass {listed(ids)}, which already blocked this work.")
            return BLOCKED
        return worst(decision.exit_code for decision in stopping)

    push.take_over()
    unread = []
    for layer, decision in zip(layers, decisions, strict=True):
        if PUSHED_NOW in decision.obstacles:
            only_that = replace(decision, obstacles=[PUSHED_NOW], findings=[])
            accept_run(context.record, only_that, reason, printable(repo.user), current_agent())
        if layer.goes_unread and layer.entries and not layer.is_first_push:
            unread.append(decision.run)
    try:
        code = run_attached(*push.request.arguments(repo))
    finally:  # the override stays on record even if git fails, so the review is owed in any case
        for run in unread:  # in a new process, as this one has had threads and cannot fork
            subprocess.run([sys.executable, "-P", "-m", "panelkit", "push", "--review-run", run])
    if code:
        return BLOCKED
    push.request.set_upstreams(repo)
    return 0


def _marked_if_unread(context: ReviewContext, layer: Change) -> Change:
    status = status_of(context, layer)
    needs_no_review = isinstance(status, Decision) and status.outcome == "pass" and not is_unread(status)
    return layer if needs_no_review or not layer.entries else replace(layer, goes_unread=True)


def _stops_it_even_now(decision: Decision) -> bool:
    others = [each for each in decision.obstacles if not each.override and each.reason not in LACK_OF_ANSWERS]
    return decision.exit_code != 0 and bool(others or decision.blocking_findings)


def _review_afterwards(repo: Repo, pushed: Decision) -> None:
    """It is a fresh one, as any other would find the change accepted and ask nobody."""
    config = load_config(repo)
    options = Options(fresh=True, background=True, manual=True, criteria=tuple(pushed.criteria))
    context = ReviewContext(config, choose_board(config), Progress(quiet=True), options)
    change = change_of_run(repo, pushed)
    if not any(PUSHED_NOW in override.accepted for override in context.record.overrides(change.id)):
        raise UsageError(f"run {pushed.run} was not pushed with --now", "Use `git panel review`.")
    if isinstance(obstacle := estimate_review(context, change), Decision):
        tell(f"no review follows: {obstacle.summary}.")
        return
    with unattended(context, [change]):
        tell("the review follows in the background.")
        release_caller()
        decision = review(context, change)
        announce(repo, config, decision, f"After --now: {phrases.conclusion(decision)}")
