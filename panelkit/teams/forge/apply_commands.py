"""Turning the `/panel` commands in new comments into changes to the ledger."""

from collections.abc import Sequence

from panelkit.findings import events
from panelkit.findings.ledger import apply
from panelkit.model.ledger import Ledger, Settlement
from panelkit.model.review import Remark
from panelkit.secrets.scanner import Scanner
from panelkit.store.runs import now
from panelkit.teams.forge.commands import Command, command_texts, parse_command
from panelkit.teams.forge.comment import is_ours
from panelkit.teams.forge.pull_request import Comment, PullRequest
from panelkit.teams.forge.state import JobState

MAX_TEXT = 4000  # characters; the text must fit in our own comment, beside all else
USAGE = "write `/panel dismiss F1 REASON`, `/panel later F1 REASON` or `/panel reply F1 TEXT`"


class Ignored(Exception):
    """Why a command does not count."""


def carry_out_commands(
    pull: PullRequest, comments: Sequence[Comment], state: JobState, ledger: Ledger, scanner: Scanner
) -> tuple[Ledger, list[str]]:
    """The ledger after the commands that no job has read yet, and a line for each command that does not count."""
    notices = []
    for comment in comments:
        if comment.id <= state.last_comment or is_ours(pull, comment):
            continue
        for text in command_texts(comment.body):
            try:
                command = _checked(pull, comment, text, scanner)
                keys = [_key_of(name, comment, state, ledger) for name in command.ids]
            except Ignored as why:
                notices.append(f"A command by {comment.author or 'a deleted user'} was ignored: {why}.")
            else:
                ledger = apply(ledger, [_event(command, keys, comment.author)])
    return ledger, list(dict.fromkeys(notices))


def _checked(pull: PullRequest, comment: Comment, text: str, scanner: Scanner) -> Command:
    if not pull.may_write(comment.author):
        raise Ignored("the forge does not confirm that they may write to this repository")
    if comment.was_edited:  # perhaps by somebody else, or after the finding appeared
        raise Ignored("its comment was edited; write it in a new one")
    command = parse_command(text)
    if command is None:
        raise Ignored(USAGE)
    if len(command.text) > MAX_TEXT:
        raise Ignored(f"its text is longer than {MAX_TEXT:,} characters")
    if scanner.text(command.text).hits:
        raise Ignored("it holds a secret, which should be revoked")
    return command


def _key_of(name: str, comment: Comment, state: JobState, ledger: Ledger) -> str:
    if name not in state.open_after or comment.id <= state.open_after[name]:
        raise Ignored(f"{name} was not an open finding when it was written")
    tracked = ledger.by_id().get(name)
    if tracked is None or tracked.state != "open":
        raise Ignored(f"{name} is already settled")
    return tracked.key


def _event(command: Command, keys: list[str], who: str) -> events.Event:
    if command.verb == "reply":
        return events.Remarked(keys, Remark(who, command.text))
    reason = " ".join(command.text.split())
    if command.verb == "later":
        return events.Settled(keys, Settlement(state="deferred", reason=reason, who=who, time=now()))
    return events.Settled(keys, Settlement(state="dismissed", reason=reason, who=who, time=now()))
