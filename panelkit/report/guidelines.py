"""The rules files in force, for `git panel notes` and `git panel doctor`."""

from panelkit.model.guidelines import Guideline
from panelkit.model.words import listed, size
from panelkit.report.escape import plain


def describe_guideline(guideline: Guideline) -> str:
    details = [size(guideline.size)]
    if guideline.applies_to:
        details.append(f"for {', '.join(guideline.applies_to)}")
    if guideline.copies:
        details.append(f"the same as {listed(guideline.copies)}")
    if guideline.sent == "as_file":
        details.append("offered as a file to open")
    return plain(f"{guideline.path} ({'; '.join(details)})")
