"""A job on a pull request: read its notes, state and commands, review, and bring the comment up to date."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from markdown_it import MarkdownIt
from msgspec.structs import replace

from panelkit.findings.old_files import read_comment
from panelkit.findings.old_formats import convert
from panelkit.findings.standing import keys_of
from panelkit.findings.work import load_cases
from panelkit.gate.context import ReviewContext
from panelkit.gate.settle import Choice, accept_run
from panelkit.git.receipts import FETCH_ONLY
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.review import Finding, Remark
from panelkit.model.rows import Answer, Raised, Remarked, Settled
from panelkit.report.markdown import COMMENT_END, render_comment
from panelkit.store.runs import now
from panelkit.teams.check import Check, Page
from panelkit.teams.comment import (
    JobState,
    OwnComment,
    comment_body,
    find_own_comment,
    own_comments,
    publish,
    read_state,
    with_rows,
)
from panelkit.teams.forge import Comment, ForgeDown, ForgeRefused, PullRequest

NOTICES_SHOWN = 10  # about commands; anybody can write those
KEPT = 20  # earlier versions of the pull request


class PullRequestJob:
    """`in_queue` is for a merge queue's commit. It has the pull request's findings, but must not speak for its head."""

    def __init__(self, pull: PullRequest, check: Check, remote: str | None, *, in_queue: bool) -> None:
        self.pull = pull
        self.check = check
        self.context = check.context
        self.change = check.change
        self.remote = remote
        self.in_queue = in_queue
        self.head = ""  # the commit of the pull request, once that is read
        self.own: OwnComment | None = None
        self.state = JobState()
        self.notices: list[str] = []

    def run(self) -> Decision:
        check = self.check
        try:
            page = self._read()
        except ForgeDown as error:
            check.outage = f"the pull request could not be read ({error.message})"
            check.import_receipts()
            return check.conclude(check.review(""), Page())
        reviewed = check.review(self.pull.first_details().body or "")
        decision = check.conclude(reviewed, page)
        decision.notices += self.notices
        if self.in_queue:
            return decision
        try:
            problem = self._write(decision, _failure_in_brief(reviewed))
        except ForgeRefused as error:
            problem = f"{error.message}. The token may only read, as on a pull request from a fork."
        except ForgeDown as error:
            problem = f"{error.message}. The next job will ask the board again."
        if problem:
            decision.notices.append(f"The verdict stands, but the comment was not brought up to date: {problem}")
        return decision

    def _read(self) -> Page:
        """Put on record what earlier jobs, receipts and people have said."""
        self.head = self.pull.first_details().head.sha
        self._require_the_head()
        comments = self.pull.comments()
        self.own = find_own_comment(self.pull, comments)
        state = self._earlier_state()
        if state.heads[:1] != [self.head]:
            state = replace(state, waived_after={}, confirmed={}, failed=None)
        self.context.record.add(state.rows, state.ids)
        self.check.import_receipts()
        self.notices += Commands(self.context, self.pull, state).carry_out(comments)[-NOTICES_SHOWN:]
        others = set()
        if self.check.needs_second_person:  # each job asks anew, as whoever adds a commit becomes an author
            others = {comment.author for comment in comments if not self.pull.is_author(comment.author)}
        self.state = state
        return Page(state.confirmed, others, state.changes)

    def _earlier_state(self) -> JobState:
        if self.own is None:
            return JobState()
        data = self.own.state or b""
        state = read_state(data)
        if state is None:
            self.notices.append("The earlier comment was edited by somebody else or is damaged, so it was not used.")
            return JobState()
        self._fetch_earlier_heads(state)
        if state.ledger:
            rows, ids, _ = convert(self.context.record, self.context.repo, read_comment(data), self.change.thread)
            return replace(state, rows=rows, ids=ids, ledger=None)
        return state

    def _require_the_head(self) -> None:
        """B may also be the merge commit that a forge makes for its jobs."""
        tip = self.change.tip or ""
        merged = self.change.commits[-1].parents[1:] if self.change.commits else ()
        if not self.in_queue and self.head not in (tip, *merged):
            raise UsageError(
                f"the head of {self.pull.name} is {self.head[:12]}, but the range ends at {tip[:12]}",
                "After a newer push, the job of that push reports. Otherwise end the range at the pull request's head.",
            )

    def _fetch_earlier_heads(self, state: JobState) -> None:
        """Findings are followed from the tree in which they were raised, which a forced push has left on no branch."""
        repo = self.context.repo
        trees = {row.version.head for row in state.rows if isinstance(row, Raised | Answer)}
        for head in state.heads:
            if self.remote is None or (not state.ledger and all(map(repo.objects.info, trees))):
                return
            if not repo.objects.info(head):  # if the forge has dropped it, its findings count as edited
                repo.call("fetch", *FETCH_ONLY, "--", self.remote, head)

    def _write(self, decision: Decision, failed: Decision | None) -> str | None:
        """Returns why the comment was left as it is, if it was."""
        comments = self.pull.comments()
        latest = own_comments(self.pull, comments)[-1:]
        was_rewritten = latest != ([self.own.comment] if self.own else [])
        if was_rewritten and self.pull.details().head.sha != self.head:
            return "the job of a newer push has written it meanwhile."

        newest = max([self.state.last_comment, *(each.id for each in comments)])
        state = with_rows(self._next_state(decision, failed, newest), self.context.record, self.change.thread)
        if not state.heads:
            self.notices.append("The findings do not fit in a comment, so `/panel` commands cannot answer them.")
        elif not state.changes:
            self.notices.append("The answers do not fit in a comment, so the next job will ask the board again.")
        decision.notices = list(dict.fromkeys([*decision.notices, *self.notices]))
        body = comment_body(self.pull, self._report(decision), COMMENT_END, msgspec.json.encode(state))
        publish(self.pull, self.own, comments, body)
        return None

    def _next_state(self, decision: Decision, failed: Decision | None, newest: int) -> JobState:
        """`newest` is the id of the newest comment. Whatever is shown for the first time now comes after it."""
        old = self.state
        keys, open_after = [], {}
        for finding in (*decision.findings, *decision.settled):
            keys.append(finding.key)
            if finding.state == "open":
                open_after[finding.id] = old.open_after.get(finding.id, newest)
        return replace(
            old,
            ids=old.ids | self.context.record.ids(keys),
            open_after=open_after,
            waived_after={key: old.waived_after.get(key, newest) for key in self.check.waivers},
            failed=failed,
            failed_after=old.failed_after if _what_failed(old.failed) == _what_failed(failed) else newest,
            heads=list(dict.fromkeys([self.head, *old.heads]))[:KEPT],
            changes=list(dict.fromkeys([decision.change.id, *old.changes]))[:KEPT],
        )

    def _report(self, decision: Decision) -> str:
        waivers, notices = [], self.notices
        for waiver in self.check.waivers.values():
            kind = f"{waiver.kind}, unconfirmed" if self.check.is_unconfirmed(waiver) else waiver.kind
            waivers.append((kind, waiver.in_words))
        if decision.outcome == "incomplete":
            notices = [*self.check.missing, *notices]
        commit, url_of = self.head, self.pull.line_url
        return render_comment(decision, commit=commit, url_of=url_of, waivers=waivers, notices=notices, commands=USAGE)


def _failure_in_brief(decision: Decision) -> Decision | None:
    """As much of a run as an override of it needs."""
    if decision.outcome == "pass":
        return None
    findings = []
    for each in decision.blocking_findings:
        findings.append(Finding(id=each.id, key=each.key, severity=each.severity, title="", seats=each.seats))
    change = replace(decision.change, files=decision.change.files[:1])
    legs = [replace(leg, prose="") for leg in decision.legs]
    return replace(decision, change=change, legs=legs, findings=findings, settled=[], notices=[], artifacts="")


def _what_failed(failed: Decision | None) -> set[str]:
    if failed is None:
        return set()
    return {each.key for each in failed.unaccepted} | keys_of(failed.findings)


# The `/panel` commands, which do what the verbs of those names do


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
        end = following
        if lines[start].lower().split()[1:2] != ["reply"]:
            end = min(following, paragraph_ends[start])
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

    def __init__(self, context: ReviewContext, pull: PullRequest, state: JobState) -> None:
        self.context = context
        self.record = context.record
        self.pull = pull
        self.state = state

    def carry_out(self, comments: Sequence[Comment]) -> list[str]:
        """Those that no job has read yet. Returns a line for each that does not count."""
        notices = []
        for comment in comments:
            if comment.id <= self.state.last_comment or own_comments(self.pull, [comment]):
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
        who, reason = comment.author, " ".join(command.text.split())
        if command.verb == "confirm":
            self._confirm(comment)
        elif command.verb == "override":
            self._override(comment, reason)
        for key in [self._key_of(name, command.verb, comment) for name in command.ids]:
            if command.verb == "reply":
                self.record.add([Remarked(finding=key, remark=Remark(who, command.text), time=now())])
            else:
                self.record.add([Settled(finding=key, state=STATES[command.verb], reason=reason, who=who, time=now())])
                self._note_waiver(key, comment)

    def _note_waiver(self, key: str, comment: Comment) -> None:
        """Only a later comment can confirm it."""
        self.state.confirmed.pop(key, None)
        self.state.waived_after[key] = comment.id

    def _key_of(self, name: str, verb: str, comment: Comment) -> str:
        keys = [key for key, number in self.state.ids.items() if name == f"F{number}"]
        case = next(iter(load_cases(self.record, keys)), None)
        if verb == "reopen":
            if not (case and case.settled) or case.settled[-1].state == "open":
                raise Ignored(f"nobody has settled {name}, so there is nothing to reopen")
            self.state.open_after[name] = comment.id - 1
        elif case is None or comment.id <= self.state.open_after.get(name, comment.id):
            raise Ignored(f"{name} was not an open finding when it was written")
        elif case.settlement():
            raise Ignored(f"{name} is already settled")
        return case.key

    def _override(self, comment: Comment, reason: str) -> None:
        failed = self.state.failed
        if failed is None or not self._is_reported or comment.id <= self.state.failed_after:
            raise Ignored("no failure of the last push had been reported when it was written")
        accept_run(self.record, failed, reason, comment.author, None)
        for key in _what_failed(failed):
            self._note_waiver(key, comment)

    def _confirm(self, comment: Comment) -> None:
        if self.pull.is_author(comment.author):
            raise Ignored("an author cannot confirm; another writer must")
        shown = [key for key, after in self.state.waived_after.items() if comment.id > after]
        if not shown or not self._is_reported:
            raise Ignored("no waiver of the last push had been reported when it was written")
        self.state.confirmed |= dict.fromkeys(shown, comment.author)

    @property
    def _is_reported(self) -> bool:
        """Whether the last job was about the present head. If not, a new comment may be older than the last push."""
        return self.state.heads[:1] == [self.pull.first_details().head.sha]
