"""Turning the `/panel` commands in new comments into rows of the record."""

from collections.abc import Sequence

from panelkit.findings.work import load_cases
from panelkit.model.review import Remark
from panelkit.model.rows import Remarked, Settled, Statement
from panelkit.secrets.scanner import Scanner
from panelkit.store.record import Record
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
    pull: PullRequest, comments: Sequence[Comment], state: JobState, record: Record, scanner: Scanner
) -> list[str]:
    """Put on record the commands that no job has read yet. Returns a line for each that does not count."""
    notices = []
    for comment in comments:
        if comment.id <= state.last_comment or is_ours(pull, comment):
            continue
        for text in command_texts(comment.body):
            try:
                command = _checked(pull, comment, text, scanner)
                keys = [_key_of(name, comment, state, record) for name in command.ids]
            except Ignored as why:
                notices.append(f"A command by {comment.author or 'a deleted user'} was ignored: {why}.")
            else:
                record.add(_row(command, key, comment.author) for key in keys)
    return list(dict.fromkeys(notices))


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


def _key_of(name: str, comment: Comment, state: JobState, record: Record) -> str:
    keys = [key for key, number in state.ids.items() if name == f"F{number}"]
    if not keys or comment.id <= state.open_after.get(name, comment.id):
        raise Ignored(f"{name} was not an open finding when it was written")
    if any(case.settlement() for case in load_cases(record, keys)):
        raise Ignored(f"{name} is already settled")
    return keys[0]


def _row(command: Command, key: str, who: str) -> Statement:
    if command.verb == "reply":
        return Remarked(finding=key, remark=Remark(who, command.text), time=now())
    reason = " ".join(command.text.split())
    if command.verb == "later":
        return Settled(finding=key, state="deferred", reason=reason, who=who, time=now())
    return Settled(finding=key, state="dismissed", reason=reason, who=who, time=now())
