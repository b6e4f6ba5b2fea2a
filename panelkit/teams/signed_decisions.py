"""Putting on record the dismissals and overrides of receipts that a listed key has signed.

They become the rows that `dismiss` and `override` would have written here, and count by the same rules.
"""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.findings.replies import Raiser, repeated_by
from panelkit.findings.work import Work, load_cases
from panelkit.gate.context import ReviewContext
from panelkit.gate.decide import failure_key
from panelkit.gate.reasons import REASONS
from panelkit.model.change import Change
from panelkit.model.decision import Obstacle, Override
from panelkit.model.review import Finding
from panelkit.model.rows import Overridden, Raised, Settled, Statement, Version
from panelkit.teams.receipt import Accepted, Dismissal, Signed
from panelkit.teams.verify import Verifier


class Importer:
    """For one change. Only what concerns it is imported."""

    def __init__(self, context: ReviewContext, verifier: Verifier, change: Change) -> None:
        self.context = context
        self.record = context.record
        self.verifier = verifier
        self.change = change
        self.work = Work(context.config, verifier.git, change)

    def import_dismissals(self) -> None:
        """Those whose lines this change holds, or that were made about this very change."""
        paths = {entry.path for entry in self.change.entries}
        for signed in sorted(self.verifier.receipts, key=lambda signed: signed.envelope.time):
            receipt = signed.receipt
            dismissals = [each for each in receipt.dismissals if not each.by_override]
            if dismissals and (not receipt.files or any(entry.path in paths for entry in receipt.entries())):
                self._import_findings(signed, dismissals, is_this_change=receipt.change == self.change.id)

    def import_overrides(self, receipts: Sequence[Signed], *, cover_all: bool) -> None:
        """From receipts for parts of the change. What has no lines and is no secret needs them to cover all of it."""
        for signed in receipts:
            receipt, signer = signed.receipt, self.verifier.signer(signed)
            self._import_findings(signed, receipt.dismissals, is_this_change=cover_all)
            for accepted in receipt.overrides:
                obstacle = _obstacle(accepted)
                if signer and obstacle and (cover_all or obstacle.reason == "secret"):
                    override = Override(
                        change=self.change.id,
                        run=receipt.run,
                        time=_time_of(signed),
                        who=signer,
                        signer=signer,
                        agent=accepted.agent,
                        reason=accepted.reason,
                        accepted=[obstacle],
                    )
                    self.record.add([Overridden(override=override)])

    def _import_findings(self, signed: Signed, dismissals: Sequence[Dismissal], *, is_this_change: bool) -> None:
        for dismissal in dismissals:
            finding = self._in_head(dismissal)
            if finding is None or not (dismissal.blob or is_this_change):
                continue
            if signer := self.verifier.signer(signed):
                with self.record.locked():
                    self.record.add(self._rows(signed, signer, dismissal, finding))

    def _in_head(self, dismissal: Dismissal) -> Finding | None:
        """None where the head does not have its lines as the signer saw them."""
        finding = Finding(
            severity=dismissal.severity,
            title=dismissal.title,
            scenario=dismissal.scenario,
            path=dismissal.path,
            line=dismissal.line,
            end_line=dismissal.end_line,
            located=bool(dismissal.blob) or dismissal.path is None,
        )
        if not (dismissal.blob and finding.path):
            return finding
        if not dismissal.blob.isalnum():
            return None
        lines = None
        if finding.line:
            numbers = range(finding.line, (finding.end_line or finding.line) + 1)
            lines = self.work.texts.text(dismissal.blob).code(finding.path, numbers)
        then = Version(run="", change="", base=self.change.base, head=self.change.base)
        seen = Raised(finding="", seat="", version=then, words=finding, code=(), lines=lines, blob=dismissal.blob)
        place = self.work.place(seen)
        return place.finding if place.is_intact else None

    def _rows(self, signed: Signed, signer: str, dismissal: Dismissal, finding: Finding) -> list[Statement]:
        """None where a person has since said something else about that finding."""
        settled = Settled(
            finding=dismissal.key,
            state=dismissal.state,
            reason=dismissal.reason,
            who=dismissal.signer or signer,
            signer=dismissal.signer or signer,
            agent=dismissal.agent,
            time=dismissal.time or _time_of(signed),
            change=signed.receipt.change,
        )
        if dismissal.by_override:
            seats = {*dismissal.seats, *(seat.name for seat in self.context.seats)}
            settled = replace(settled, only_for=self.work.ids, seats=tuple(sorted(seats)))

        cases = load_cases(self.record, [dismissal.key], give_ids=False)
        if not cases and (same := repeated_by(finding, self.work, self.record)):
            cases = [same.case]
        if not cases:
            raisers = [Raiser(self.work, signed.receipt.run, seat, "") for seat in dismissal.seats or ["receipt"]]
            return [*(replace(each.raised(finding), finding=dismissal.key) for each in raisers), settled]
        for earlier in cases[0].settled:
            if earlier.time >= settled.time and earlier.only_for in ((), settled.only_for):
                return []
        return [replace(settled, finding=cases[0].key)]


def _obstacle(accepted: Accepted) -> Obstacle | None:
    """None for a pause, and for a refusal, whose findings are settled one by one. Older receipts have few keys."""
    if accepted.obstacle not in REASONS or accepted.obstacle == "disagree":
        return None
    usual_key = failure_key(accepted.about or "") if accepted.obstacle == "leg" else accepted.obstacle
    return Obstacle(reason=accepted.obstacle, key=accepted.key or usual_key, text=accepted.text, seat=accepted.about)


def _time_of(signed: Signed) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime(signed.envelope.time))
