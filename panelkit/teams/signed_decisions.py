"""Putting on record the dismissals and overrides of receipts that a listed key has signed.

They become the rows that `dismiss` and `override` would have written here, and count by the same rules.
"""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.findings.replies import Raiser, repeated_by
from panelkit.findings.work import Work, load_cases
from panelkit.gate.context import ReviewContext
from panelkit.gate.reasons import REASONS
from panelkit.git import receipts
from panelkit.git.branches import push_remote
from panelkit.git.runner import GitError
from panelkit.model.change import Change, raw_paths
from panelkit.model.decision import Obstacle, Override
from panelkit.model.review import Finding
from panelkit.model.rows import Overridden, Raised, Settled, Statement, Version
from panelkit.teams.receipt import Accepted, Dismissal, Signed, Waiver
from panelkit.teams.verify import Verifier, verifier


def import_colleagues_dismissals(context: ReviewContext, changes: Sequence[Change], *, fetch: bool) -> None:
    """For a member's clone. Receipts can only lift a block, so a review goes on where they cannot be fetched."""
    repo = context.repo
    if fetch and (remote := push_remote(repo, repo.branch)):
        try:
            receipts.fetch(repo, remote)
        except GitError:
            context.progress.say(f"the receipts on {remote} could not be fetched, so some dismissals may be missing")
    with verifier(context.config.policy) as checker:
        for change in changes:
            Importer(context, checker, change).import_dismissals()


class Importer:
    """For one change. Only what concerns it is imported."""

    def __init__(self, context: ReviewContext, verifier: Verifier, change: Change) -> None:
        self.context = context
        self.record = context.record
        self.verifier = verifier
        self.change = change
        self.work = Work(context.config, verifier.git, change)
        self.keys: dict[str, str] = {}  # for a finding of a receipt, its key on this record
        self.waivers: dict[str, Waiver] = {}  # those that are on record now, by that key

    def import_dismissals(self) -> None:
        """Those whose lines this change holds, or that were made about this very change."""
        paths = set(raw_paths(self.change.entries))
        for signed in self.verifier.receipts:
            receipt = signed.receipt
            if not receipt.dismissals or (receipt.files and paths.isdisjoint(raw_paths(receipt.entries()))):
                continue
            for dismissal in receipt.dismissals:
                if not dismissal.by_override:
                    self._import_finding(signed, dismissal, is_this_change=receipt.change == self.change.id)

    def import_overrides(self, signed: Signed, *, cover_all: bool) -> None:
        """From a receipt for a part of the change. Without lines or a secret, receipts must cover all of the change."""
        for dismissal in signed.receipt.dismissals:
            self._import_finding(signed, dismissal, is_this_change=cover_all)
        for accepted in signed.receipt.overrides:
            obstacle = _obstacle(accepted)
            if obstacle and (cover_all or obstacle.reason == "secret") and (signer := self._signer(signed)):
                waiver = self._note(signed, obstacle.key)
                override = Override(
                    change=self.change.id,
                    run=signed.receipt.run,
                    time=_time_of(signed),
                    who=waiver.who,
                    signer=signer,
                    agent=accepted.agent,
                    reason=accepted.reason,
                    accepted=[obstacle],
                )
                self.record.add([Overridden(override=override)])

    def is_signed_for(self, reason: str) -> bool:
        """Whether some receipt that counts now has a waiver with this reason."""
        for signed in self.verifier.receipts:
            if any(waiver.reason == reason for waiver in signed.receipt.waivers("")) and self._signer(signed):
                return True
        return False

    def _signer(self, signed: Signed) -> str | None:
        judge = self.verifier.judge
        return None if judge.agent_fault(signed.receipt) else judge.signer(signed)

    def _note(self, signed: Signed, key: str) -> Waiver:
        waiver = next(each for each in self.verifier.waivers(signed, self.verifier.judge) if each.key == key)
        is_passed_on = any(each.key == key and each.signer for each in signed.receipt.dismissals)
        if is_passed_on and signed.receipt.change != self.change.id:  # to build on a dismissal is not to confirm it
            waiver = replace(waiver, confirmed_by=signed.receipt.confirmed_by)
        key = self.keys.get(key, key)
        known = self.waivers.get(key)
        if known and known.reason == waiver.reason:
            waiver = replace(known, confirmed_by=known.confirmed_by or waiver.confirmed_by)
        self.waivers[key] = waiver
        return waiver

    def _import_finding(self, signed: Signed, dismissal: Dismissal, *, is_this_change: bool) -> None:
        finding = self._in_head(dismissal)
        if finding and (dismissal.blob or is_this_change) and (signer := self._signer(signed)):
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
        if self.work.texts.blob(self.change.head, finding.path) == dismissal.blob:
            return finding
        text, first = self.work.texts.text(dismissal.blob), finding.line or 0
        last = finding.end_line or first
        lines = text.code(finding.path, range(first, last + 1))
        if not (1 <= first <= last <= len(text.lines) - 2 and lines.size):  # this clone may never have had that file
            return None
        then = Version(run="", change="", base=self.change.base, head=self.change.base)
        seen = Raised(finding="", seat="", version=then, words=finding, code=(), lines=lines, blob=dismissal.blob)
        place = self.work.place(seen)
        return place.finding if place.is_intact else None

    def _rows(self, signed: Signed, signer: str, dismissal: Dismissal, finding: Finding) -> list[Statement]:
        """There are none where it is on record already, or a person has since said something else about it."""
        cases = load_cases(self.record, [dismissal.key], give_ids=False)
        key = dismissal.key
        if not cases and (same := repeated_by(finding, self.work, self.record)):
            cases, key = [same.case], same.key
        self.keys[dismissal.key] = key
        settled = Settled(
            finding=key,
            state=dismissal.state,
            reason=dismissal.reason,
            who=self._note(signed, dismissal.key).who,
            signer=dismissal.signer or signer,
            agent=dismissal.agent,
            time=dismissal.time or _time_of(signed),
            change=signed.receipt.change,
        )
        if dismissal.by_override:
            seats = {*dismissal.seats, *(seat.name for seat in self.context.seats)}
            settled = replace(settled, only_for=self.work.ids, seats=tuple(sorted(seats)))
        if cases:
            for other in cases[0].settled:
                if other.time >= settled.time and other.only_for in ((), settled.only_for):
                    return []
            return [settled]

        rows: list[Statement] = []
        for seat in dismissal.seats or ["receipt"]:
            raised = Raiser(self.work, signed.receipt.run, seat, "").raised(finding)
            by_code_alone = replace(raised.version, marks=())  # no seat here has raised it, so none could resolve it
            rows.append(replace(raised, finding=key, version=by_code_alone))
        return [*rows, settled]


def _obstacle(accepted: Accepted) -> Obstacle | None:
    """None for a pause, and for a refusal, whose findings are settled one by one."""
    if accepted.obstacle not in REASONS or accepted.obstacle == "disagree":
        return None
    return Obstacle(reason=accepted.obstacle, key=accepted.known_by, text=accepted.text, seat=accepted.about)


def _time_of(signed: Signed) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime(signed.envelope.time))
