"""Adding a plan's criteria to a branch's description, where reviews find them."""

from panelkit.assist.drafts import HEADING, bullets
from panelkit.git import descriptions
from panelkit.git.repo import Repo
from panelkit.model.change import printable
from panelkit.notes import saved_plan
from panelkit.notes.parse import parse_notes


def save_criteria(repo: Repo, branch: str, criteria: list[str]) -> None:
    description = with_criteria(descriptions.read_afresh(repo, branch, "description"), criteria)
    descriptions.write(repo, branch, "description", description)
    descriptions.write(repo, branch, saved_plan.KEY, " ".join(saved_plan.fingerprints(description)))


def with_criteria(description: str, criteria: list[str]) -> str:
    """Add to a description, so that its text is kept and each criterion that it had is still one.

    A new heading would turn plain criteria into context, and a bare list could land under "Later".
    """
    kept, old = description.rstrip(), parse_notes(printable(description))[0]
    new = [text for text in criteria if text not in old]
    if not new:
        return description
    for addition in (f"{HEADING}\n{bullets(new)}", bullets(new)):
        text = f"{kept}\n\n{addition}" if kept else addition
        if parse_notes(printable(text))[0] == [*old, *new]:
            return text
    return f"{HEADING}\n{bullets([*old, *new])}" + (f"\n## Earlier notes\n{kept}\n" if kept else "")
