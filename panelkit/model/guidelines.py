"""The project's rules files, such as REVIEW.md and AGENTS.md."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from panelkit.model.globs import compile_globs


class RulesFile(Struct, frozen=True, kw_only=True):
    """A rules file of the policy commit. Its text is not kept here, as it may hold a secret."""

    path: str
    origin: str = ""  # the file whose imports lead to this one; else its own path
    folder: str = ""  # it covers only this folder; with a final slash
    globs: tuple[str, ...] = ()  # and there only these files, by its front matter
    blob: str = ""  # for a link, that of its target
    size: int = 0
    text_id: str = ""  # the same for copies
    is_link: bool = False  # or imported
    may_come_later: bool = False  # git could not read it, but may be able to fetch it
    skipped: str | None = None  # why it cannot be sent

    @property
    def is_review_file(self) -> bool:
        return self.origin.rpartition("/")[2].lower() == "review.md"

    @property
    def scope(self) -> list[str]:
        """What it covers, for people; empty for the whole project."""
        if self.globs:
            return [self.folder + glob for glob in self.globs]
        return [self.folder] if self.folder else []

    def covers(self, paths: Sequence[str]) -> bool:
        if not self.scope:
            return True
        inside = [path.removeprefix(self.folder) for path in paths if path.startswith(self.folder)]
        if not self.globs:
            return bool(inside)
        # As in gitignore, a glob without a slash matches at any depth, and a folder's name matches all in it.
        globs = [glob if "/" in glob.rstrip("/") else f"**/{glob}" for glob in self.globs]
        pattern = compile_globs([*globs, *(f"{glob}/**" for glob in globs)])
        return any(map(pattern.fullmatch, inside))


class Guideline(Struct, frozen=True, kw_only=True):
    """A rules file and its copies, as far as they cover a change."""

    path: str
    applies_to: list[str]  # folders and globs; empty for the whole project
    copies: list[str]
    size: int
    sent: Literal["in_prompt", "as_file"]
    blob: str
    text_id: str
