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
from typing import NamedTuple

from markdown_it import MarkdownIt

from panelkit.teams.forge.api import ForgeDown
from panelkit.teams.forge.pull_request import Comment, PullRequest

MAX_BYTES = 65_000  # GitHub takes 65,536 characters, and the signature needs some
MAX_STATE_BYTES = 52_000  # when packed, which leaves room for the head of the report
MAX_UNPACKED_BYTES = 20_000_000
MARKER = "<!-- git panel -->"
CUT = "\n\n*The report is cut here. The job's summary has all of it.*"
ENDING = re.compile(r"(?P<signed>.*\n<!-- state (?P<state>[\w+/=]*) -->)\n<!-- signature (?P<signature>\w+) -->", re.S)


class OwnComment(NamedTuple):
    """`state` is None where it cannot be trusted. One that is `editable` will still be trusted after we edit it."""

    comment: Comment
    state: bytes | None
    editable: bool


def is_ours(pull: PullRequest, comment: Comment) -> bool:
    """The marker must come first, as another job with the same user may quote a stranger's text."""
    return comment.author == pull.own_login and comment.body.startswith(MARKER)


def find_own_comment(pull: PullRequest, comments: list[Comment]) -> OwnComment | None:
    ours = [comment for comment in comments if is_ours(pull, comment)]
    if not ours:
        return None
    comment = ours[-1]
    ending = ENDING.fullmatch(comment.body.strip())
    if ending is None:
        return OwnComment(comment, None, editable=not pull.is_gitea)
    is_signed = hmac.compare_digest(ending["signature"].encode(), _signature(pull, ending["signed"]).encode())
    if is_signed or pull.last_written_by_its_author(comment):
        return OwnComment(comment, _unpacked(ending["state"]), editable=True)
    if not comment.was_edited:
        return OwnComment(comment, _unpacked(ending["state"]), editable=False)
    return OwnComment(comment, None, editable=not pull.is_gitea)


def publish(pull: PullRequest, own: OwnComment | None, comments: list[Comment], body: str) -> None:
    """Leave exactly one comment of ours, with this body. `comments` are those that are there now."""
    ours = [comment for comment in comments if is_ours(pull, comment)]
    kept = next((comment for comment in ours if own and comment.id == own.comment.id), None)
    if kept and own and own.editable:
        pull.edit_comment(kept, body)
    else:
        kept = _post(pull, body)
    for comment in ours:
        if comment.id != kept.id:
            pull.delete_comment(comment)


def _post(pull: PullRequest, body: str) -> Comment:
    """Forges count in seconds, so an edit in a comment's first second leaves no trace. Look again after that second."""
    posted = pull.add_comment(body)
    time.sleep(1.1)
    for comment in pull.comments():
        if comment.id == posted.id and comment.body != posted.body:
            pull.delete_comment(comment)
            raise ForgeDown("somebody edited the comment as soon as it was posted")
    return posted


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
