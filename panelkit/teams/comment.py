"""Our one comment on a pull request: a report for people, and hidden below it the state for the next job.

Anyone who may write to the repository can edit that comment. So its state is trusted only where the token's user wrote
the comment, and one of these shows that nobody else has changed it since:

- it ends in a signature made with the same token, as with a token that is kept as a secret;
- GitHub names its author as its last editor, as with the new token that each job gets;
- it was never edited. That is all that Gitea and Forgejo can show to a new token, so there each job posts it again.
"""

import base64
import hmac
import re
import time
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from markdown_it import MarkdownIt
from msgspec.structs import replace

from panelkit.findings.old_files import read_comment
from panelkit.findings.standing import Case, as_last_seen
from panelkit.findings.work import load_cases
from panelkit.model.decision import Decision, Override
from panelkit.model.rows import Answer, AnyRow, Overridden, Raised, Reviewed, Settled
from panelkit.model.versioned import Versioned
from panelkit.store.record import Record
from panelkit.teams.forge import Comment, ForgeDown, PullRequest

MAX_BYTES = 65_000  # GitHub takes 65,536 characters, and the signature needs some
MAX_STATE_BYTES = 52_000  # when packed, which leaves room for the head of the report
MAX_UNPACKED_BYTES = 20_000_000
JUDGED_ANEW = ("overridden", "covered")  # passes that rest on something else, which may not last
SHORT_SCENARIO = 200  # characters
MARKER = "<!-- git panel -->"
CUT = "\n\n*The report is cut here. The job's summary has all of it.*"
ENDING = re.compile(r"(?P<signed>.*\n<!-- state (?P<state>[\w+/=]*) -->)\n<!-- signature (?P<signature>\w+) -->", re.S)


class OwnComment(NamedTuple):
    """`state` is None where it cannot be trusted. One that is `editable` will still be trusted after we edit it."""

    comment: Comment
    state: bytes | None
    editable: bool


def own_comments(pull: PullRequest, comments: Sequence[Comment]) -> list[Comment]:
    """The marker must come first, as another job with the same user may quote a stranger's text."""
    return [comment for comment in comments if comment.author == pull.own_login and comment.body.startswith(MARKER)]


def find_own_comment(pull: PullRequest, comments: list[Comment]) -> OwnComment | None:
    ours = own_comments(pull, comments)
    if not ours:
        return None
    comment = ours[-1]
    if ending := ENDING.fullmatch(comment.body.strip()):
        is_signed = hmac.compare_digest(ending["signature"].encode(), _signature(pull, ending["signed"]).encode())
        is_vouched_for = is_signed or pull.last_written_by_its_author(comment)
        if is_vouched_for or not comment.was_edited:
            return OwnComment(comment, _unpacked(ending["state"]), editable=is_vouched_for)
    return OwnComment(comment, None, editable=not pull.is_gitea)


def publish(pull: PullRequest, own: OwnComment | None, comments: list[Comment], body: str) -> None:
    """Leave exactly one comment of ours, with this body. `comments` are those that are there now."""
    ours = {comment.id: comment for comment in own_comments(pull, comments)}
    if own and own.editable and own.comment.id in ours:
        pull.edit_comment(ours.pop(own.comment.id), body)
    else:
        _post(pull, body)
    for comment in ours.values():
        pull.delete_comment(comment)


def _post(pull: PullRequest, body: str) -> None:
    """Forges count in seconds, so an edit in a comment's first second leaves no trace. Look again after that second."""
    posted = pull.add_comment(body)
    time.sleep(1.1)
    for comment in pull.comments():
        if comment.id == posted.id and comment.body != posted.body:
            pull.delete_comment(comment)
            raise ForgeDown("somebody edited the comment as soon as it was posted")


def comment_body(pull: PullRequest, report: str, footer: str, state: bytes) -> str:
    """The report and the footer are Markdown in which foreign text is already escaped. Only the report is ever cut."""
    ending = f"\n\n{footer}\n\n<!-- state {packed(state)} -->"
    room = MAX_BYTES - len(f"{MARKER}{CUT}{ending}".encode())
    signed = f"{MARKER}\n\n{_shortened(report.strip(), room)}{ending}"
    return f"{signed}\n<!-- signature {_signature(pull, signed)} -->"


def _shortened(report: str, room: int) -> str:
    """Cut between two blocks: half of a code span or of a fence would let the text in it be read as Markdown."""
    if len(report.encode()) <= room:
        return report
    fitting = report.encode()[: max(0, room)].decode(errors="ignore")
    blocks = [token.map[0] for token in MarkdownIt().parse(fitting) if token.level == 0 and token.map]
    return "\n".join(fitting.split("\n")[: max(blocks, default=0)]).strip() + CUT


def _signature(pull: PullRequest, text: str) -> str:
    return hmac.new(pull.token.encode(), f"{pull.name}\n{text}".encode(), "sha256").hexdigest()


def packed(state: bytes) -> str:
    return base64.b64encode(zlib.compress(state, 9)).decode()


def _unpacked(text: str) -> bytes | None:
    try:
        return zlib.decompressobj().decompress(base64.b64decode(text), MAX_UNPACKED_BYTES)
    except (ValueError, zlib.error):
        return None


# The hidden state


class JobState(Versioned, kw_only=True):
    """What one job leaves for the next. Comment ids only grow, so they tell what came before what without any clock."""

    rows: list[AnyRow] = []
    ledger: dict[str, object] | None = None  # earlier releases left that, and files, in place of rows
    ids: dict[str, int] = {}  # the number of each finding, by its key
    last_comment: int = 0  # the id of the newest comment whose commands were carried out
    # The newest comment at the time when something was first shown. Only a later one can answer it.
    open_after: dict[str, int] = {}  # by the id of an open finding
    waived_after: dict[str, int] = {}  # by the key of a waiver, at the newest head
    failed_after: int = 0
    failed: Decision | None = None  # the last run, in brief, if it did not pass
    confirmed: dict[str, str] = {}  # who has confirmed each waiver since the last push
    heads: list[str] = []  # the commits that were reviewed, newest first
    changes: list[str] = []  # the ids of their changes, newest first


def read_state(data: bytes) -> JobState | None:
    try:
        read_comment(data)
        return msgspec.json.decode(data, type=JobState)
    except (msgspec.DecodeError, UnicodeError):
        return None


def with_rows(state: JobState, record: Record, thread: str) -> JobState:
    """The state, with as much of what the record says about this pull request as fits in a comment."""
    for smaller in _ever_smaller(state, record, load_cases(record, [f"thread:{thread}", *state.ids])):
        if len(packed(msgspec.json.encode(smaller))) <= MAX_STATE_BYTES:
            break
    return smaller


def _ever_smaller(state: JobState, record: Record, cases: Sequence[Case]) -> Iterator[JobState]:
    """To lose an answer costs a call. To lose a finding costs people's decisions, so those go last.

    What receipts say is left out. Each job reads that anew, as a key may have been removed since.
    """
    state = replace(state, ids=record.ids(case.key for case in cases))
    keys, unresolved = [], []
    for case in cases:
        is_settled_by_receipts = case.settled and all(settled.signer for settled in case.settled)
        if not is_settled_by_receipts or any(raised.seat_key for raised in case.raised):
            keys.append(case.key)
            if as_last_seen(case).raised:
                unresolved.append(case.key)
    decisions = _unsigned([*record.statements(keys), *record.find(Overridden, state.changes)])
    for kept in range(len(state.changes), -1, -1):
        changes = state.changes[:kept]
        runs = [row for row in record.find(Reviewed, changes) if row.reason not in JUDGED_ANEW]
        yield replace(state, changes=changes, rows=[*decisions, *record.find(Answer, changes), *runs])
    yield replace(state, changes=[], rows=list(map(_in_brief, _unsigned(record.statements(unresolved)))))
    yield JobState(last_comment=state.last_comment)


def _unsigned(rows: Sequence[AnyRow]) -> list[AnyRow]:
    kept = []
    for row in rows:
        said = row.override if isinstance(row, Overridden) else row
        if not (isinstance(said, Settled | Override) and said.signer):
            kept.append(row)
    return kept


def _in_brief(row: AnyRow) -> AnyRow:
    if not isinstance(row, Raised):
        return row
    return replace(row, words=replace(row.words, scenario=row.words.scenario[:SHORT_SCENARIO], excerpt=[]))
