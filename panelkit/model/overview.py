"""A row of the overview. It is public JSON: add to it, never rename."""

from typing import Literal

from msgspec import Struct

State = Literal["blocked", "running", "unreviewed", "passed"]


class BranchState(Struct, kw_only=True):
    branch: str | None  # None for a detached HEAD
    state: State
    open: int
    deferred: int
    detail: str = ""
    next: str = ""
    worktree: str | None = None  # the one that has it checked out
    current: bool = False
