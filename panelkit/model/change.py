"""A change: two trees, and the files that differ."""

import hashlib
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

Kind = Literal["push", "merge", "commit", "range", "document", "question"]
Status = Literal["added", "modified", "deleted", "renamed"]
Hidden = Literal["binary", "encrypted", "excluded", "generated", "private", "submodule", "too large", "overridden"]

ABSENT = "000000"
SYMLINK = "120000"
SUBMODULE = "160000"


def decode(data: bytes) -> str:
    """Bytes from git or a file as text. What is not UTF-8 stays visible as an escape."""
    return data.decode("utf-8", "backslashreplace")


def printable(text: str) -> str:
    """A name or argument from the system, whose odd bytes Python keeps as surrogates, as text that JSON can hold."""
    return decode(text.encode(errors="surrogateescape"))


class Side(NamedTuple):
    """What a tree holds at one path."""

    mode: str
    oid: str

    @property
    def is_blob(self) -> bool:
        return self.mode not in (ABSENT, SUBMODULE)


class Entry(NamedTuple):
    """One path that differs, with git's own bytes for its name."""

    raw_path: bytes
    old: Side
    new: Side

    @property
    def path(self) -> str:
        return decode(self.raw_path)

    @property
    def status(self) -> Status:
        if self.old.mode == ABSENT:
            return "added"
        return "deleted" if self.new.mode == ABSENT else "modified"


def raw_paths(entries: Iterable[Entry]) -> list[bytes]:
    return [entry.raw_path for entry in entries]


def change_id(entries: Iterable[Entry]) -> str:
    """Hash the content of a change and nothing of its history."""
    digest = hashlib.sha256()
    for path, old, new in sorted(entries):
        digest.update(" ".join((*old, *new)).encode() + b" " + path + b"\0")
    return digest.hexdigest()


class Commit(Struct, frozen=True):
    oid: str
    tree: str
    parents: tuple[str, ...]
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def first_parent(self) -> str | None:
        return self.parents[0] if self.parents else None


class Change(Struct, frozen=True, kw_only=True):
    id: str
    kind: Kind
    label: str  # for people, such as "2 commits to origin/feature"
    base: str  # a tree id
    head: str  # a tree id
    entries: tuple[Entry, ...]
    commits: tuple[Commit, ...] = ()  # those under review, parents first
    tip: str | None = None  # the commit that is the head or, for an index, that it builds on
    branch: str | None = None  # the branch whose notes and open findings apply
    protected: bool = False  # whether it lands on a protected branch
    outgoing: tuple[str, ...] = ()  # every object that leaves the machine as a commit, tag, tree or blob
    from_worktree: bool = False  # whether the head is the files on disk
    builds_on: tuple[str, ...] = ()  # the commits that it starts from
    is_layer: bool = False  # whether its start may move, up to what has passed or down to a finding's code
    onto: str | None = None  # the tip of the protected branch that it lands on, where that branch exists
    lower_tips: tuple[str, ...] = ()  # those of the layers under it, in the same push
    is_tag: bool = False  # or any other ref that is no branch
    is_first_push: bool = False  # of a whole history, to a remote that has no branch yet
    goes_unread: bool = False  # to a skipped branch, or with `push --now`
    thread: str = ""  # a name for work whose versions no reflog joins, such as a pull request


class FileChange(Struct, kw_only=True):
    """A file of the change. One that is not `reviewed` says `why`. Line counts are null where no diff was made."""

    path: str
    reviewed: bool
    status: Status = "modified"
    old_path: str | None = None
    why: Hidden | None = None
    added: int | None = None
    removed: int | None = None


class FileDiff(Struct, kw_only=True):
    """The patch of one reviewed file, with secrets masked."""

    path: str
    status: Status
    old_path: str | None = None
    note: str = ""  # what the hunks cannot say, such as a change of mode
    hunks: str = ""  # unified diff from the first "@@" line on; lines end at "\n" only
