"""The criteria that `plan --save` put into a branch's description, and whether they still stand."""

from collections.abc import Iterator

from panelkit.git.repo import Repo
from panelkit.model.change import printable
from panelkit.store.files import digest

KEY = "panelPlan"  # beside the description in git's config, so the two share their fate


def fingerprints(description: str) -> list[str]:
    """One for each criterion. Layout, order and the text around them do not count."""
    from panelkit.notes.parse import parse_notes

    return [digest(text)[:12] for text in parse_notes(printable(description))[0]]


def drift_notices(repo: Repo, branch: str | None) -> Iterator[str]:
    """Says so where the goalposts have moved."""
    if not branch or not (saved := set((repo.config(f"branch.{branch}.{KEY}") or "").split())):
        return
    now = set(fingerprints(repo.config(f"branch.{branch}.description") or ""))
    moves = ((len(saved - now), "dropped or reworded"), (len(now - saved), "new"))
    if said := ", ".join(f"{number} {how}" for number, how in moves if number):
        yield f"The criteria of {printable(branch)} have changed since `git panel plan --save`: {said}."
