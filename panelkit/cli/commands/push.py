"""git panel push"""

import os
import subprocess
import sys

import click
from msgspec.structs import replace

from panelkit.cli.detach import become_worker, release_caller
from panelkit.cli.errors import tell
from panelkit.cli.options import Reviewers
from panelkit.cli.reviewing import print_refusal, review_push, worst
from panelkit.config.agent_limits import refuse_agent
from panelkit.config.load import load_config
from panelkit.gate.background import QueuedPush, review_and_announce, unattended
from panelkit.gate.command_name import program
from panelkit.gate.context import ReviewContext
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
from panelkit.store.activity import begin_command, find_run
from panelkit.store.files import Store

BLOCKED = 1
LACK_OF_ANSWERS = (PUSHED_NOW.reason, "no_board", "leg", "vendors")  # none of which stops --now


# With an option -h, click would find it in a word such as -omerge_request.target=hotfix.
@click.command("push", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("args", metavar="[ARGS]", nargs=-1, type=click.UNPROCESSED)
@click.option("--now", is_flag=True, help="Push at once, as an override. The review follows.")
@click.option("--reason", metavar="TEXT", help="Why it cannot wait. It goes on record.")
@click.option("--review-run", hidden=True)  # how --now starts the review that follows
def push_command(args: tuple[str, ...], now: bool, reason: str | None, review_run: str | None) -> int:
    """Review in the background, then push.

    It returns at once, and pushes only the commits that are there now. ARGS are those of `git push`. You are told how
    it ends. A second one for the same branch replaces the first.

    \b
    Examples:
      git panel push -u origin HEAD
      git panel push --now --reason "Checkout is down"
    """
    if "-h" in args:
        click.echo(click.get_current_context().get_help())
        return 0
    if now and reason is None:
        raise UsageError("--now needs a reason", 'Add --reason "..."; your team can read it later.')
    if reason is not None and not now:
        raise UsageError("--reason goes only with --now", "Add --now, or leave it out.")
    repo = Repo.discover()
    require_outside_sandbox(repo.common_dir)
    if not now:
        become_worker()
        os.environ["GIT_TERMINAL_PROMPT"] = repo.env["GIT_TERMINAL_PROMPT"] = "0"
    if now or review_run:
        refuse_agent(repo, "use push --now")
    if review_run and not now:
        _review_afterwards(repo, find_run(Store.of(repo), repo, review_run))
        return 0

    request = read_request(repo, args)
    if not request.updates:
        tell("there is nothing to push.")
        return 0
    config = load_config(repo, remote=remote_named(repo, request.destination))
    context = Reviewers().context(config, quiet=True, background=not now, holds_git=True)
    if reason is not None:
        return _push_now(QueuedPush(context, request), checked_reason(context.scanner, reason))
    _push_later(QueuedPush(context, request))
    return 0


def _push_later(push: QueuedPush) -> None:
    context = push.context
    begin_command(context.store, context.repo)
    layers = push.layers(is_preview=True)
    for layer in layers:
        if layer.entries:
            context.config.require_trust(layer)
    push.take_over()
    with unattended(context, layers):
        names = listed(update.name for update in push.request.updates if update.ref not in push.request.followed)
        tell(f"{names} will be pushed once the review has passed. To see how it goes: {program()}")
        release_caller()
        push.review_and_push(layers)


def _push_now(push: QueuedPush, reason: str) -> int:
    context, repo = push.context, push.context.repo
    begin_command(context.store, repo)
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
        if run_attached(*push.request.git_arguments()):
            return BLOCKED
        push.request.set_upstreams()
        return 0
    finally:  # the override stays on record even if git fails, so the review is owed in any case
        for run in unread:  # in a new process, as this one has had threads and cannot fork
            subprocess.run([sys.executable, "-P", "-m", "panelkit", "push", "--review-run", run])


def _marked_if_unread(context: ReviewContext, layer: Change) -> Change:
    status = status_of(context, layer)
    has_passed = isinstance(status, Decision) and status.outcome == "pass" and not is_unread(status)
    if has_passed or not layer.entries:
        return layer
    return replace(layer, goes_unread=True)


def _stops_it_even_now(decision: Decision) -> bool:
    others = [each for each in decision.unaccepted if each.reason not in LACK_OF_ANSWERS]
    return decision.exit_code != 0 and bool(others or decision.blocking_findings)


def _review_afterwards(repo: Repo, pushed: Decision) -> None:
    """It is a fresh one, as any other would find the change accepted and ask nobody."""
    config, change = load_config(repo), change_of_run(repo, pushed)
    criteria = tuple(pushed.criteria)
    context = Reviewers().context(config, quiet=True, fresh=True, background=True, manual=True, criteria=criteria)
    if not any(PUSHED_NOW in override.accepted for override in context.record.overrides(change.id)):
        raise UsageError(f"run {pushed.run} was not pushed with --now", "Use `git panel review`.")
    if isinstance(obstacle := estimate_review(context, change), Decision):
        tell(f"no review follows: {obstacle.summary}.")
        return
    begin_command(context.store, repo)
    with unattended(context, [change]):
        tell("the review follows in the background.")
        release_caller()
        review_and_announce(context, change, "After --now: ")
