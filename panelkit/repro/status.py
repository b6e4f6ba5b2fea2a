"""What a script's runs on the head and on the base say about its finding."""

from panelkit.model.review import Repro, ReproStatus
from panelkit.store.caches import ScriptRun


def status_of(head: ScriptRun, base: ScriptRun) -> ReproStatus:
    """On the base a script may crash, as the code that it calls may be new."""
    if head.shows_defect:
        return "preexisting" if base.defect else "reproduced"
    return "not_reproduced" if head.passed else "inconclusive"


def repro_of(head: ScriptRun, base: ScriptRun) -> Repro:
    return Repro(
        status=status_of(head, base),
        defect=head.defect if head.shows_defect else "",
        head_output=head.output,
        base_output=base.output,
        head_ending=head.ending,
        base_ending=base.ending,
    )
