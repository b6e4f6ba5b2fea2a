"""The hooks that Claude Code and Codex call: one as a turn begins, and one when the agent wants to stop.

The Stop hook is no gate; the push is. So where it has no answer it lets the agent stop, and tells the person why.
"""

import os
import sys
from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from panelkit.cli.detach import become_worker, caller_has_left
from panelkit.cli.output import print_json
from panelkit.config.boards import choose_board
from panelkit.config.load import load_config
from panelkit.gate.command_name import program
from panelkit.gate.context import Options, ReviewContext
from panelkit.gate.pipeline import review
from panelkit.git import worktree
from panelkit.git.repo import Repo
from panelkit.install.agent_hosts import project_has_hook
from panelkit.install.status import hook_statuses
from panelkit.model.agent import GENERAL_MARKER
from panelkit.model.change import printable
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.words import count
from panelkit.report.agent import is_up_to_a_person, message_to_agent
from panelkit.report.escape import plain
from panelkit.report.progress import Progress
from panelkit.spawn.environment import SEAT_MARKER
from panelkit.store.agent_turns import SavedTurn, Turn
from panelkit.store.files import digest

FINDINGS_NAMED = 5

Reply = dict[str, str]  # to the host; an empty one lets the agent go on as it meant to


class HookInput(Struct):
    """What the host writes to stdin."""

    cwd: str = "."
    session_id: str = ""
    stop_hook_active: bool = False  # whether a hook has sent the agent back in this turn


def run_agent_hook(host: str, hook: Callable[[Repo, HookInput], Reply]) -> None:
    """Always ends with exit 0: to a host, exit 2 means that the agent must go on."""
    if SEAT_MARKER in os.environ:  # this agent is one of our own reviewers or fixers
        return
    os.environ.setdefault(GENERAL_MARKER, host)  # Codex marks its shell, but not its hooks
    try:
        given = msgspec.json.decode(sys.stdin.buffer.read().strip() or b"{}", type=HookInput)
        repo = _repo_that_wants_reviews(host, given.cwd)
        reply = hook(repo, given) if repo else {}
    except PanelError as error:
        reply = _tell_person(f"the agent's work was not reviewed: {error.message}. {error.hint}")
    except (OSError, msgspec.DecodeError) as error:
        reply = _tell_person(f"the agent's work was not reviewed: {error}")
    if reply:
        print_json(reply)


def _repo_that_wants_reviews(host: str, folder: str) -> Repo | None:
    """A hook in the user's own settings fires in every folder, but only gated projects may go to reviewers."""
    os.chdir(folder)
    try:
        repo = Repo.discover()
    except UsageError:
        return None
    if repo.root is None:
        return None
    if project_has_hook(repo.root, host) or any(hook.fires for hook in hook_statuses(repo)):
        return Repo(repo.root, repo.git_dir, repo.common_dir, repo.object_format)  # with no git running, for the fork
    return None


def begin_turn(repo: Repo, given: HookInput) -> Reply:
    """Note the state of the work tree, so that the person's own edits are not taken for the agent's."""
    saved = SavedTurn(repo, given.session_id)
    if not saved.load().is_open:  # else the last turn was cut short, and its edits are still to be reviewed
        saved.save(Turn(start=worktree.fingerprint(repo), is_open=True))
    return {}


def end_turn(repo: Repo, given: HookInput) -> Reply:
    become_worker()  # if the host's time limit ends the hook, the answer is still there for the push
    saved = SavedTurn(repo, given.session_id)
    with saved.lock():
        turn, files = saved.load(), worktree.fingerprint(repo)
        times = turn.times_sent_back if given.stop_hook_active else 0
        ended = Turn(start=files, times_sent_back=times)
        if files == turn.start and not turn.last_block:
            saved.save(ended)
            return {}
        config = load_config(repo)
        context = ReviewContext(config, choose_board(config), Progress(quiet=True), Options(manual=True))
        decision = _review_work(context)
        if caller_has_left():
            return {}
        if decision is None or decision.outcome == "pass":
            saved.save(ended)
            return {}
        if why := _reason_to_allow_stopping(decision, turn.last_block, times >= config.settings.max_rounds):
            saved.save(ended)
            return _tell_person(f"{why}. {_what_is_open(decision)}")
        saved.save(replace(turn, is_open=True, times_sent_back=times + 1, last_block=_block_digest(decision)))
        return {"decision": "block", "reason": printable(message_to_agent(decision, program()))}


def _review_work(context: ReviewContext) -> Decision | None:
    """It is not what a bare `override` means: no person ran it."""
    try:
        change = worktree.my_work(context.config.branch_rules, worktree=True)
    except UsageError:
        if worktree.edits(context.repo):
            raise
        return None  # there is nothing to compare the commits with
    return review(context, change) if change.entries else None


def _reason_to_allow_stopping(decision: Decision, last_block: str, is_at_limit: bool) -> str | None:
    """Why an agent may stop although its work has not passed."""
    if decision.outcome == "incomplete":
        return "the review of the agent's work is incomplete"
    if decision.exit_code == 0:
        return 'the agent\'s work would be blocked, but mode is "warn"'
    if is_at_limit or is_up_to_a_person(decision):
        return "the agent's work is still blocked, and it has had its `max_rounds` rounds"
    if _block_digest(decision) == last_block:
        return "the agent's work is still blocked, and its last round changed nothing"
    return None


def _block_digest(decision: Decision) -> str:
    reasons = {obstacle.reason for obstacle in decision.obstacles if not obstacle.override}
    return digest(decision.change.id, sorted(reasons))


def _what_is_open(decision: Decision) -> str:
    findings = decision.blocking_findings
    named = [f"{finding.id} {finding.title}" for finding in findings[:FINDINGS_NAMED]]
    if more := findings[FINDINGS_NAMED:]:
        named.append(count(len(more), "more finding"))
    return f"In the way: {'; '.join(named) or decision.summary}. To read more: {program()} show {decision.run}"


def _tell_person(text: str) -> Reply:
    return {"systemMessage": plain(printable(f"git panel: {' '.join(text.split())}"))}
