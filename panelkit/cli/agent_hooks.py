"""The hooks that Claude Code and Codex call: as a turn begins, before a command, and when the agent wants to stop.

None of them is a gate; the push is. So where the Stop hook has no answer it lets the agent stop, and tells the person.
"""

import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from panelkit.cli.detach import become_worker, caller_has_left
from panelkit.cli.output import print_json
from panelkit.gate.command_name import program
from panelkit.gate.turns import Failure, Turn, TurnReview, Turns, is_a_block, new_turn
from panelkit.git.repo import Repo
from panelkit.git.written import repo_at
from panelkit.install.agent_guard import skipped_hooks
from panelkit.install.agent_hosts import Host
from panelkit.install.hooks import Hooks
from panelkit.model.agent import GENERAL_MARKER
from panelkit.model.change import printable
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.words import count
from panelkit.report.agent import is_up_to_a_person, message_to_agent, request_to_report, what_is_open
from panelkit.report.escape import plain
from panelkit.spawn.seats import SEAT_MARKER
from panelkit.store.files import digest

Reply = Mapping[str, object]  # to the host; an empty one lets the agent go on as it meant to


class HookInput(Struct):
    """What the host writes to stdin."""

    session_id: str
    cwd: str = "."
    transcript_path: str | None = None
    permission_mode: str = ""
    background_tasks: list[dict[str, object]] = []
    tool_input: dict[str, object] = {}

    @property
    def is_planning(self) -> bool:
        return self.permission_mode == "plan"


def run_agent_hook(verb: str, host: str) -> None:
    """Always ends with exit 0: to a host, exit 2 means that the agent must go on."""
    if SEAT_MARKER in os.environ:  # this agent is one of our own reviewers or fixers
        return
    os.environ.setdefault(GENERAL_MARKER, host)  # Codex marks its shell, but not its hooks
    try:
        given = msgspec.json.decode(sys.stdin.buffer.read().decode("utf-8-sig"), type=HookInput)
    except (UnicodeError, msgspec.DecodeError):  # other programs run Claude's hooks too, with input of their own
        return
    if not given.cwd:
        return
    hook = {"on-prompt": begin_turn, "on-command": check_command, "on-stop": end_turn}[verb]
    try:
        reply = hook(host, given)
    except PanelError as error:
        reply = _tell_person([f"the agent's work was not reviewed: {error.message}. {error.hint}"])
    except Exception as error:  # a host shows nothing of a hook that fails, which would look like a pass
        reply = _tell_person([f"the agent's work was not reviewed: {error!r}"])
    if reply:
        print_json(reply)


def _project(host: str, given: HookInput) -> Repo | None:
    """The clone in which the turn began. The agent may since have gone into a submodule, or out of the project.

    A hook in the user's own settings fires in every folder, but only gated projects may go to reviewers.
    """
    repos = list(_repos_around(Path(given.cwd)))
    if started_in := os.environ.get("CLAUDE_PROJECT_DIR"):
        repos += _repos_around(Path(started_in))
    for repo in repos:
        turn = Turns(repo).load(given.session_id)
        if turn and turn.is_open:
            return repo
    for repo in repos:
        if Host(host, repo.cwd).has_our_hooks() or _firing_hooks(repo):
            return repo
    return None


def _repos_around(folder: Path) -> Iterator[Repo]:
    """The innermost first."""
    folder = folder.resolve()
    for each in (folder, *folder.parents):
        with suppress(UsageError):
            if (each / ".git").exists() and (repo := repo_at(each)).root:
                yield repo


def _firing_hooks(repo: Repo) -> set[str]:
    return {hook.name for hook in Hooks(repo).statuses() if hook.fires}


def check_command(host: str, given: HookInput) -> Reply:
    for skip in skipped_hooks(str(given.tool_input.get("command", "")), Path(given.cwd)):
        repo = next(_repos_around(skip.folder), None)
        if repo and _firing_hooks(repo).intersection(skip.hooks):
            reason = (
                f"git panel: `{skip.how}` would skip the review of this repository, so nothing was run. "
                "Use plain git, and let its hooks run. If they block you, fix the findings, or answer one with "
                f'`{program()} reply ID "why"`. If you cannot, stop and tell your user what is open.'
            )
            denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
            return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}
    return {}


def begin_turn(host: str, given: HookInput) -> Reply:
    """Note the state of each work tree, so that what was there before is not taken for the agent's."""
    if repo := _project(host, given):
        turns = Turns(repo)
        turn = turns.load(given.session_id)
        if turn and turn.is_open:  # the last turn was cut short, and its edits are still to be reviewed
            turn = replace(turn, times_sent_back=0, last_block="", has_reported=False)
            turn.is_planning &= given.is_planning
        else:
            turn = new_turn(repo, given.session_id, given.transcript_path)
            turn.is_open, turn.is_planning = True, given.is_planning
        turns.save(turn)
    return {}


def end_turn(host: str, given: HookInput) -> Reply:
    become_worker()  # if the host's time limit ends the hook, the answer is still there for the push
    repo = _project(host, given)
    if repo is None:
        return {}
    turns = Turns(repo)
    saved = turns.load(given.session_id)
    turn = saved or Turn(session=given.session_id, began=time.time(), home=printable(str(repo.cwd)))
    work = TurnReview(repo, turn, given.transcript_path)
    if given.is_planning and turn.is_planning:  # so whatever has changed is somebody else's
        turns.save(replace(work.next_turn, is_planning=True))
        return {}
    if why := _reason_to_wait(given):
        return _tell_person([f"the agent's work is reviewed once {why}."]) if work.own_work else {}

    failures = work.failures()
    with turns.lock():
        if caller_has_left() or turns.load(turn.session) != saved:  # as when the hook is installed twice
            return {}
        own, keys = _left_to_fix(failures, turns.beside(turn))
        if message := _send_back(turn, own, work.refused_commands(failures)):
            turns.save(replace(turn, is_open=True, sent_back_for=keys))
            return {"decision": "block", "reason": printable(message)}
        if own:
            work.next_turn.sent_back_for = turn.sent_back_for
        turns.save(work.next_turn)
    still_open = [f"{_why_it_stops(turn, each, own)}. {what_is_open(each.decision, program())}" for each in failures]
    return _tell_person(still_open + work.unreviewed)


def _reason_to_wait(given: HookInput) -> str | None:
    if running := sum(task.get("status", "running") in ("running", "pending") for task in given.background_tasks):
        return f"nothing runs in the background; it still has {count(running, 'task')} there"
    if given.is_planning:
        return "it has left plan mode"
    return None


def _left_to_fix(failures: Sequence[Failure], others: Sequence[Turn]) -> tuple[list[Failure], list[str]]:
    """The blocks that are this agent's, and the keys of their causes. Only one session is sent back for each."""
    taken, keys, own = set[str](), set[str](), []
    for other in others:
        taken.update(other.sent_back_for)
    for failure in failures:
        if is_a_block(failure.decision) and failure.own - taken:
            own.append(failure)
            keys |= failure.own - taken
    return own, sorted(keys)


def _send_back(turn: Turn, own: Sequence[Failure], refused: Sequence[Decision]) -> str | None:
    """The message for one more round, which it notes in `turn`. The last one is to tell the user what is open."""
    if turn.has_reported:
        return None
    block = digest([(failure.decision.change.id, failure.decision.reason) for failure in own])
    if own and block != turn.last_block and not _is_out_of_rounds(turn, own[0]):
        turn.times_sent_back, turn.last_block = turn.times_sent_back + 1, block
        return message_to_agent(own[0].decision, own[0].folder, program())
    if blocked := [failure.decision for failure in own] or refused:
        turn.has_reported = True
        return request_to_report(blocked, program())
    return None


def _is_out_of_rounds(turn: Turn, failure: Failure) -> bool:
    return turn.times_sent_back >= failure.max_rounds or is_up_to_a_person(failure.decision)


def _why_it_stops(turn: Turn, failure: Failure, own: Sequence[Failure]) -> str:
    if failure.decision.outcome == "incomplete":
        return "the review of the agent's work is incomplete"
    if not is_a_block(failure.decision):
        return 'the agent\'s work would be blocked, but mode is "warn"'
    if failure not in own:
        return f"the work in {failure.folder} is blocked, by what is not this agent's to fix"
    if _is_out_of_rounds(turn, failure):
        return "the agent's work is still blocked, and it has had its `max_rounds` rounds"
    return "the agent's work is still blocked, and its last round changed nothing"


def _tell_person(sentences: Sequence[str]) -> Reply:
    if not sentences:
        return {}
    text = " ".join(" ".join(sentences).split())
    return {"systemMessage": plain(printable(f"git panel: {text}"))}
