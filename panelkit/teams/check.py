"""What `git panel ci` decides about a range: receipts go on record, the gate judges, and waivers need their people."""

from collections.abc import Mapping, Sequence
from dataclasses import replace as replace_field

from msgspec.structs import replace

from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.git.changes import with_commits
from panelkit.git.history import built_on
from panelkit.model.change import Change, raw_paths
from panelkit.model.decision import Decision, Obstacle
from panelkit.model.rows import Overridden
from panelkit.model.words import count, listed
from panelkit.teams import messages
from panelkit.teams.attest import Attested, Attester
from panelkit.teams.receipt import Accepted, Receipt, Waiver, finding_in_brief
from panelkit.teams.signed_decisions import Importer
from panelkit.teams.verify import Verification, Verifier

COMMITS_NAMED = 5


class Check:
    """Call `import_receipts`, `review` and `conclude`, in that order. A pull request's job does its part in between."""

    def __init__(self, context: ReviewContext, verifier: Verifier, change: Change) -> None:
        self.context = context
        self.verifier = verifier
        self.change = change
        self.takes_receipts = verifier.demand != "signature"  # in place of a review
        self.commits = messages.range_of_change(context.repo, change)
        self.waivers: list[Waiver] = []
        self.missing: list[str] = []  # a line for each commit that the board had to read
        self._importer = Importer(context, verifier, change)
        self._verification = Verification(commits=0)
        self._reviewed: Change | None = change

    def import_receipts(self) -> None:
        has_waivers = any(each.receipt.overrides or each.receipt.dismissals for each in self.verifier.receipts)
        if self.change.tip and (self.takes_receipts or has_waivers):
            self._verification = self.verifier.verify(self.change.tip, built_on(self.change.commits))
        self._importer.import_dismissals()
        for signed in self.verifier.counted_in(self._verification):
            self._importer.import_overrides(signed, cover_all=not self._verification.uncovered)

    def review(self, description: str) -> Decision:
        """`description` is that of the pull request."""
        uncovered = self._verification.uncovered if self.takes_receipts else []
        is_covered = self.takes_receipts and not uncovered
        options = replace_field(self.context.options, pull_request_body=description, has_receipts=is_covered)
        self.context = replace_field(self.context, options=options)
        if is_covered:
            self._reviewed = None
        elif uncovered:
            self._reviewed = self._from({missing.commit for missing in uncovered})
        self.missing = [f"{each.commit[:12]} ({each.subject}): {each.why}" for each in uncovered[:COMMITS_NAMED]]
        if more := len(uncovered[COMMITS_NAMED:]):
            self.missing.append(count(more, "more commit"))

        decision = review(self.context, self._reviewed or self.change)
        decision.notices += [f"Not covered: {line}" for line in self.missing]
        if is_covered and decision.outcome == "pass":
            decision.summary = messages.conclusion(self._verification)
        return decision

    def _from(self, uncovered: set[str]) -> Change:
        """These commits, and all that build on them."""
        commits, oids = [], set(uncovered)
        for commit in self.change.commits:
            if commit.oid in oids or not oids.isdisjoint(commit.parents):
                commits.append(commit)
                oids.add(commit.oid)
        label = self.change.label
        if covered := len(self.change.commits) - len(commits):
            label += f", less {covered:,} that receipts cover"
        return replace(with_commits(self.context.repo, self.change, commits, label), is_layer=True)

    # Waivers

    def conclude(
        self, decision: Decision, confirmed: Mapping[str, str], others: Sequence[str] = (), earlier: Sequence[str] = ()
    ) -> Decision:
        """`confirmed` has who has confirmed a waiver, by its key. The word of the `others` needs no confirming.

        `earlier` has the changes of earlier jobs, as what was accepted there is not read again.
        """
        own = self._waivers_on_record(decision, earlier)
        signed = self._signed_waivers(decision) if self.takes_receipts else {}
        for key, waiver in (own | signed).items():
            imported = self._importer.waivers.get(key)
            is_signed = key in signed or (imported is not None and imported.who == waiver.who)
            second = waiver.confirmed_by or confirmed.get(key, "")
            if not second and waiver.who in others and not is_signed:
                second = waiver.who
            what = own[key].what if key in own else waiver.what  # with the id that it has here
            self.waivers.append(replace(waiver, key=key, what=what, confirmed_by=second))
        reported = {each.key for each in (*decision.findings, *decision.settled)}
        reported |= {obstacle.key for obstacle in decision.obstacles}
        notices = [f"{waiver.kind}: {waiver.in_words}" for waiver in self.waivers if waiver.key not in reported]
        decision = replace(decision, notices=[*decision.notices, *notices])
        if self.unconfirmed and decision.outcome == "pass":
            people = listed(dict.fromkeys(waiver.who for waiver in self.unconfirmed))
            text = f"a second person must confirm what {people} waived"
            obstacles = [Obstacle(reason="second_person", key="second_person", text=text), *decision.obstacles]
            return replace(decision, outcome="blocked", reason="second_person", summary=text, obstacles=obstacles)
        return decision

    @property
    def unconfirmed(self) -> list[Waiver]:
        is_asked = self.verifier.judge.settings.second_person or self.context.settings.second_person
        return [waiver for waiver in self.waivers if is_asked and not waiver.confirmed_by]

    def _waivers_on_record(self, decision: Decision, earlier: Sequence[str]) -> dict[str, Waiver]:
        """By key, those of the whole range. The run may have been about a part of it."""
        record, waivers = self.context.record, []
        for standing in self._importer.work.findings(record):
            if (settled := standing.settlement) and standing.raised and not standing.is_landed:
                finding = self._importer.work.place(standing.latest).finding
                what = finding_in_brief(standing.case.id, finding.path, finding.line, standing.as_finding().title)
                kind = "overridden" if settled.only_for else settled.state
                said = {"reason": settled.reason, "who": settled.who}
                waivers.append(Waiver(key=standing.key, kind=kind, what=what, agent=settled.agent, **said))

        in_force = {obstacle.key for obstacle in decision.obstacles if obstacle.override}
        for row in record.find(Overridden, [decision.change.id, *earlier, *in_force]):
            override = row.override
            for obstacle in override.accepted:
                if obstacle.reason != "disagree" and (obstacle.key in in_force or override.settles):
                    said = {"reason": override.reason, "who": override.who}
                    is_this_run = override.change == decision.change.id or obstacle.reason == "secret"
                    key = obstacle.key if is_this_run else f"{obstacle.key} in {override.change}"
                    waivers.append(Waiver(key=key, kind="overridden", what=obstacle.text, **said))
        for pause in decision.paused:
            said = {"reason": pause.reason, "who": pause.who}
            waivers.append(Waiver(key=f"pause:{pause.seat}", kind="paused", what=f"{pause.seat} was paused", **said))

        found = {}
        for waiver in waivers:
            imported = self._importer.waivers.get(waiver.key)
            found[waiver.key] = waiver
            if imported and (imported.who, imported.reason) == (waiver.who, waiver.reason):
                found[waiver.key] = replace(imported, what=waiver.what)
        return found

    def _signed_waivers(self, decision: Decision) -> dict[str, Waiver]:
        """Those of the receipts that count, less any that was reopened. One that lacks a second person is kept."""
        reopened = {finding.key for finding in decision.findings if finding.state == "open"}
        found: dict[str, Waiver] = {}
        for counted in self._verification.receipts:
            findings = {dismissal.key for dismissal in counted.dismissals}
            for waiver in counted.waivers:
                key = self._importer.keys.get(waiver.key, waiver.key)
                if waiver.key not in findings and key in found and found[key].reason != waiver.reason:
                    key = f"{key} in {counted.change}"
                if key not in reopened and (key not in found or found[key].confirmed_by):
                    found[key] = waiver
        return found

    # The job's own receipts

    def attest(self, pull_request: str) -> Attested:
        """After a pass: a receipt for what the board read, and a second for each whose waivers were confirmed."""
        seconds = dict.fromkeys(waiver.confirmed_by for waiver in self.waivers)
        attested, confirmed_by = Attested(), ""
        if all(seconds):
            confirmed_by = ", ".join(seconds) or pull_request  # with no waiver, the job vouches for its skipped checks
        if self._reviewed and self._reviewed.entries:

            def amend(receipt: Receipt) -> Receipt:
                overrides = [*receipt.overrides, *self._skipped_checks()]
                return replace(receipt, overrides=overrides, pull_request=pull_request, confirmed_by=confirmed_by)

            attested = Attester(self.context, self.verifier, amend).attest(self._reviewed)
        if not self.takes_receipts or not confirmed_by:
            return attested
        for signed in self.verifier.counted_in(self._verification):
            waivers = self.verifier.judge.waivers(signed, self.verifier.by_change[signed.receipt.change])
            if not all(waiver.confirmed_by for waiver in waivers):
                signer = self.verifier.judge.signer(signed) or ""
                again = replace(
                    signed.receipt,
                    dismissals=[replace(each, who=signer) for each in signed.receipt.dismissals],
                    overrides=[replace(each, who=signer) for each in signed.receipt.overrides],
                    pull_request=pull_request,
                    confirmed_by=confirmed_by,
                )
                Attester(self.context, self.verifier).sign(again, attested)
        return attested

    def _skipped_checks(self) -> list[Accepted]:
        skipped = []
        for check in self.verifier.judge.requirements.rules.checks(raw_paths(self.change.entries)):
            text, reason = f"the check {check.name} was not run", "checks do not run beside a job's keys"
            skipped.append(Accepted(obstacle="check", about=check.name, text=text, reason=reason, who=""))
        return skipped
