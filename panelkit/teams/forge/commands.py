"""Reading `/panel` commands from comments, and doing what the verbs of those names do."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from markdown_it import MarkdownIt
from msgspec.structs import replace

from panelkit.findings.work import load_cases
from panelkit.gate.context import ReviewContext
from panelkit.gate.settle import Choice, accept_run
from panelkit.model.review import Remark
from panelkit.model.rows import Remarked, Settled
from panelkit.store.runs import now
from panelkit.teams.forge.comment import JobState, is_ours
from panelkit.teams.forge.pull_request import Comment, Details, PullRequest

# Each verb, with whether it names findings, and whether it needs words.
VERBS = {
    "reply": (True, True),
    "dismiss": (True, True),
    "later": (True, True),
    "reopen": (True, False),
    "override": (False, True),
    "confirm": (False, False),
}
STATES: dict[str, Choice] = {"dismiss": "dismissed", "later": "deferred", "reopen": "open"}
USAGE = {
    "/panel reply F1 TEXT": "argue with the seats that raised it",
    "/panel dismiss F1 REASON": "settle it as wrong or intended",
    "/panel later F1 REASON": "settle it as true, to be fixed later",
    "/panel reopen F1": "take that back",
    "/panel override REASON": "accept all that blocks this push",
    "/panel confirm": "as a second person, agree to what the author has waived",
}
MAX_TEXT = 4000  # characters; the text must fit in our own comment, beside all else
START = re.compile(r" {0,3}/panel(?:\s|$)", re.I)
COMMAND = re.compile(r"\s*/panel\s+(?P<verb>\w++)(?P<ids>(?:[\s,]+F[0-9]+\b)*+)[:,]?(?P<text>.*)", re.I | re.S)


class Command(NamedTuple):
    verb: str
    ids: list[str]
    text: str


class Ignored(Exception):
    """Why a command does not count."""


def command_texts(body: str) -> list[str]:
    """The text of each command. A command starts a line of a plain paragraph: one in a quote, a list or code is none.

    It goes on to the end of its paragraph, and a reply goes on to the next command, as it may need code to argue with.
    """
    lines = re.split(r"\r\n|\r|\n", body.removeprefix("\ufeff"))
    paragraph_ends = {}  # by the line on which a command starts
    for token in MarkdownIt("commonmark").parse("\n".join(lines)):
        if token.type == "paragraph_open" and token.level == 0 and token.map:
            for number in range(*token.map):
                if START.match(lines[number]):
                    paragraph_ends[number] = token.map[1]
    starts = list(paragraph_ends)
    texts = []
    for start, following in zip(starts, [*starts[1:], len(lines)], strict=False):
        is_reply = lines[start].lower().split()[1:2] == ["reply"]
        end = following if is_reply else min(following, paragraph_ends[start])
        texts.append("\n".join(lines[start:end]).strip())
    return texts


def parse_command(text: str) -> Command | None:
    """None where the verb, the finding or the words are missing."""
    found = COMMAND.fullmatch(text)
    if not found or found["verb"].lower() not in VERBS:
        return None
    verb, words = found["verb"].lower(), found["text"].strip()
    ids = list(dict.fromkeys(re.findall(r"F[0-9]+", found["ids"].upper())))
    names_findings, needs_words = VERBS[verb]
    if names_findings != bool(ids) or (needs_words and not words):
        return None
    return Command(verb, ids, words)


class Commands:
    """It changes the record, and `state`."""

    def __init__(self, context: ReviewContext, pull: PullRequest, details: Details, state: JobState) -> None:
        self.context = context
        self.record = context.record
        self.pull = pull
        self.details = details
        self.state = state

    def carry_out(self, comments: Sequence[Comment]) -> list[str]:
        """Those that no job has read yet. Returns a line for each that does not count."""
        notices = []
        for comment in comments:
            if comment.id <= self.state.last_comment or is_ours(self.pull, comment):
                continue
            self.state.last_comment = comment.id
            for text in command_texts(comment.body):
                try:
                    self._carry_out(self._checked(comment, text), comment)
                except Ignored as why:
                    notices.append(f"A command by {comment.author or 'a deleted user'} was ignored: {why}.")
        return list(dict.fromkeys(notices))

    def _checked(self, comment: Comment, text: str) -> Command:
        if not self.pull.may_write(comment.author):
            raise Ignored("the forge does not confirm that they may write to this repository")
        if comment.was_edited:  # perhaps by somebody else, or after the finding appeared
            raise Ignored("its comment was edited; write it in a new one")
        command = parse_command(text)
        if command is None:
            raise Ignored(f"write one of `{'`, `'.join(USAGE)}`")
        if len(command.text) > MAX_TEXT:
            raise Ignored(f"its text is longer than {MAX_TEXT:,} characters")
        if self.context.scanner.text(command.text).hits:
            raise Ignored("it holds a secret, which should be revoked")
        return command

    def _carry_out(self, command: Command, comment: Comment) -> None:
        who, state, reason = comment.author, self.state, " ".join(command.text.split())
        keys = [self._key_of(name, command.verb, comment) for name in command.ids]
        is_author = self.details.user is None or who in self._authors
        if not is_author and who not in state.others:
            state.others.append(who)
        if command.verb == "confirm":
            self._confirm(comment, is_author)
            return
        if command.verb == "reply":
            self.record.add(Remarked(finding=key, remark=Remark(who, command.text), time=now()) for key in keys)
            return
        if command.verb == "override":
            keys = self._override(comment, reason)
        else:
            settled = Settled(finding="", state=STATES[command.verb], reason=reason, who=who, time=now())
            self.record.add(replace(settled, finding=key) for key in keys)
        for key in keys:
            state.confirmed.pop(key, None)
            state.waived_after[key] = comment.id

    @cached_property
    def _authors(self) -> set[str]:
        return self.pull.authors(self.details)

    def _key_of(self, name: str, verb: str, comment: Comment) -> str:
        keys = [key for key, number in self.state.ids.items() if name == f"F{number}"]
        cases = load_cases(self.record, keys)
        if verb == "reopen":
            if not any(case.settled and case.settled[-1].state != "open" for case in cases):
                raise Ignored(f"nobody has settled {name}, so there is nothing to reopen")
            self.state.open_after[name] = comment.id - 1
        elif not cases or comment.id <= self.state.open_after.get(name, comment.id):
            raise Ignored(f"{name} was not an open finding when it was written")
        elif cases[0].settlement():
            raise Ignored(f"{name} is already settled")
        return keys[0]

    def _override(self, comment: Comment, reason: str) -> list[str]:
        """Returns the keys of what it accepts."""
        failed = self.state.failed
        if failed is None or not self._is_reported or comment.id <= self.state.failed_after:
            raise Ignored("no failure of the last push had been reported when it was written")
        override = accept_run(self.record, failed, reason, comment.author, None)
        return [*(each.key for each in override.accepted), *(each.key for each in failed.blocking_findings)]

    def _confirm(self, comment: Comment, is_author: bool) -> None:
        if is_author:
            raise Ignored("an author cannot confirm; another writer must")
        shown = [key for key, after in self.state.waived_after.items() if comment.id > after]
        if not shown or not self._is_reported:
            raise Ignored("no waiver of the last push had been reported when it was written")
        self.state.confirmed |= dict.fromkeys(shown, comment.author)

    @property
    def _is_reported(self) -> bool:
        """Whether the last job was about the present head. If not, a new comment may be older than the last push."""
        return self.state.heads[:1] == [self.details.head.sha]
