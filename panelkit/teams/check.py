"""What `git panel ci` decides about a range: receipts go on record, the gate judges, and waivers need their people."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace as replace_field
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.reasons import REASONS
from panelkit.git.changes import with_commits
from panelkit.git.history import built_on
from panelkit.model.change import Change, raw_paths
from panelkit.model.decision import Decision, Failure, Obstacle, Step
from panelkit.model.rows import Overridden
from panelkit.model.words import count, listed
from panelkit.teams import messages
from panelkit.teams.attest import Attested, Attester
from panelkit.teams.receipt import Accepted, Receipt, Waiver, finding_in_brief
from panelkit.teams.signed_decisions import Importer
from panelkit.teams.verify import Verification, Verifier

COMMITS_NAMED = 5


class Page(NamedTuple):
    """What a pull request adds to the record."""

    confirmed: Mapping[str, str] = {}  # who has confirmed a waiver, by its key
    others: Collection[str] = ()  # the people there who are not its authors; their word needs no confirming
    changes: Sequence[str] = ()  # those of earlier jobs, as what was accepted there is not read again


class Check:
    """Call `import_receipts`, `review` and `conclude`, in that order. A pull request's job does its part in between."""

    def __init__(self, context: ReviewContext, verifier: Verifier, change: Change, outage: str = "") -> None:
        self.context = context
        self.verifier = verifier
        self.change = change
        self.outage = outage  # what could not be had from the forge. Nothing passes then
        self.takes_receipts = verifier.demand != "signature"  # in place of a review
        self.needs_second_person = verifier.judge.settings.second_person or context.settings.second_person
        self.waivers: dict[str, Waiver] = {}  # by their keys on this record
        self.missing: list[str] = []  # a line for each commit that the board had to read
        self._importer = Importer(context, verifier, change)
        self._verification = Verification(commits=0)
        self._reviewed: Change | None = change

    def import_receipts(self) -> None:
        change, verifier = self.change, self.verifier
        has_waivers = any(signed.receipt.waived for signed in verifier.receipts)
        if change.commits and (self.takes_receipts or has_waivers):
            self._verification = verifier.verify(change.commits[-1].oid, built_on(change.commits))
        self._importer.import_dismissals()
        for signed in verifier.counted_in(self._verification):
            self._importer.import_overrides(signed, cover_all=not self._verification.uncovered)

    def review(self, description: str) -> Decision:
        """`description` is that of the pull request."""
        uncovered = self._verification.uncovered
        is_covered = self.takes_receipts and not uncovered
        options = replace(self.context.options, pull_request_body=description, has_receipts=is_covered)
        self.context = replace_field(self.context, options=options)
        if is_covered:
            self._reviewed = None
        elif self.takes_receipts:
            self._reviewed = self._from({missing.commit for missing in uncovered})
            for missing in uncovered[:COMMITS_NAMED]:
                self.missing.append(f"Not covered: {missing.commit[:12]} ({missing.subject}): {missing.why}")
            if more := len(uncovered[COMMITS_NAMED:]):
                self.missing.append(f"Not covered: {count(more, 'more commit')}")

        decision = review(self.context, self._reviewed or self.change)
        decision.notices += self.missing
        if is_covered and decision.outcome == "pass":
            decision.summary = messages.conclusion(self._verification)
        return decision

    def _from(self, oids: set[str]) -> Change:
        """These commits, and all that build on them."""
        commits = []
        for commit in self.change.commits:
            if commit.oid in oids or not oids.isdisjoint(commit.parents):
                commits.append(commit)
                oids.add(commit.oid)
        label = self.change.label
        if covered := len(self.change.commits) - len(commits):
            label += f", less {covered:,} that receipts cover"
        return replace(with_commits(self.context.repo, self.change, commits, label), is_layer=True)

    def conclude(self, reviewed: Decision, page: Page | None = None) -> Decision:
        """The gate's decision with its waivers, and with advice for a job. This can only take a pass away."""
        lapsed = self._collect_waivers(reviewed, page or Page())
        decision = replace(reviewed, notices=list(reviewed.notices))
        reported = {each.key for each in (*decision.findings, *decision.settled)}
        reported.update(obstacle.key for obstacle in decision.obstacles)
        for key, waiver in self.waivers.items():
            if key not in reported:
                decision.notices.append(f"{waiver.kind}: {waiver.in_words}")

        if decision.outcome != "pass":
            if self.outage:
                decision.notices.append(f"This review may have lacked criteria, rules or answers, as {self.outage}.")
        elif self.outage:
            decision = _stopped(decision, "fault", self.outage)
            return messages.advised(decision, [Step("run the job again once the forge answers")])
        elif lapsed:
            text = f"this clone remembers a receipt that no longer counts, for {lapsed[0].in_words}"
            decision = _stopped(decision, "receipts", text)
            return messages.advised(decision, [Step("delete .git/panel on the runner, and run the job again")])
        elif unconfirmed := list(filter(self.is_unconfirmed, self.waivers.values())):
            people = dict.fromkeys(waiver.who for waiver in unconfirmed)
            decision = _stopped(decision, "second_person", f"a second person must confirm what {listed(people)} waived")
        commits = messages.range_of_change(self.context.repo, self.change)
        return messages.for_the_job(decision, commits, has_page=page is not None, takes_receipts=self.takes_receipts)

    # Waivers

    def is_unconfirmed(self, waiver: Waiver) -> bool:
        return self.needs_second_person and not waiver.confirmed_by

    def _collect_waivers(self, decision: Decision, page: Page) -> list[Waiver]:
        """Returns those that an earlier job in this clone took from a receipt whose key has since been removed."""
        lapsed = []
        for waiver, signer in self._waivers_on_record(decision, page.changes):
            imported = self._importer.waivers.get(waiver.key)
            if imported and (imported.who, imported.reason) == (waiver.who, waiver.reason):
                waiver = replace(imported, key=waiver.key, what=waiver.what)
            elif signer and not self._importer.is_signed_for(waiver.reason):
                lapsed.append(waiver)
            elif not signer and waiver.who in page.others:
                waiver.confirmed_by = waiver.who
            self.waivers[waiver.key] = waiver
        if self.takes_receipts:
            for key, waiver in self._waivers_in_receipts(decision).items():
                what = self.waivers.get(key, waiver).what  # with the id that it has here
                self.waivers[key] = replace(waiver, key=key, what=what)
        for key, waiver in self.waivers.items():
            waiver.confirmed_by = waiver.confirmed_by or page.confirmed.get(key, "")
        return lapsed

    def _waivers_on_record(self, decision: Decision, earlier: Sequence[str]) -> Iterator[tuple[Waiver, str]]:
        """Those of the whole range, each with its signer if it has one. The run may have been about a part of it."""
        record, work = self.context.record, self._importer.work
        for standing in work.findings(record):
            if (settled := standing.settlement) and standing.raised and not standing.is_landed:
                place = work.place(standing.latest).finding
                what = finding_in_brief(standing.case.id, place.path, place.line, standing.as_finding().title)
                kind = "overridden" if settled.only_for else settled.state
                yield Waiver(standing.key, kind, what, settled.reason, settled.who, settled.agent), settled.signer

        in_force = {obstacle.key for obstacle in decision.obstacles if obstacle.override}
        for row in record.find(Overridden, [decision.change.id, *earlier, *in_force]):
            override = row.override
            for obstacle in override.accepted:
                key = obstacle.key
                if obstacle.reason == "disagree" or not (key in in_force or override.settles):
                    continue
                if override.change != decision.change.id and obstacle.reason != "secret":
                    key += f" in {override.change}"
                yield Waiver(key, "overridden", obstacle.text, override.reason, override.who), override.signer
        for pause in decision.paused:
            yield Waiver(f"pause:{pause.seat}", "paused", f"{pause.seat} was paused", pause.reason, pause.who), ""

    def _waivers_in_receipts(self, decision: Decision) -> dict[str, Waiver]:
        """Those of the receipts that count, less any that was reopened. One that lacks a second person is kept."""
        reopened = {finding.key for finding in decision.findings if finding.state == "open"}
        found: dict[str, Waiver] = {}
        for counted in self._verification.receipts:
            for waiver in counted.waivers:
                key = self._importer.keys.get(waiver.key, waiver.key)
                if key in found and found[key].reason != waiver.reason and not counted.is_about_a_finding(waiver):
                    key += f" in {counted.change}"
                if key not in reopened and (key not in found or found[key].confirmed_by):
                    found[key] = waiver
        return found

    # The job's own receipts

    def attest(self, request: str, key: str) -> Attested:
        """After a pass: a receipt for what the board read, and a second for each whose waivers were confirmed."""
        seconds = dict.fromkeys(waiver.confirmed_by for waiver in self.waivers.values())
        judge, confirmed_by = self.verifier.judge, ""
        if all(seconds):
            confirmed_by = ", ".join(seconds) or request  # with no waiver, the job vouches for its skipped checks

        def as_the_jobs(receipt: Receipt) -> Receipt:
            overrides = list(receipt.overrides)
            for check in judge.requirements.rules.checks(raw_paths(self.change.entries)):
                text, reason = f"the check {check.name} was not run", "checks do not run beside a job's keys"
                overrides.append(Accepted(obstacle="check", about=check.name, text=text, reason=reason, who=""))
            return replace(receipt, overrides=overrides, pull_request=request, confirmed_by=confirmed_by)

        attester, attested = Attester(self.context, self.verifier, key), Attested()
        if self._reviewed and self._reviewed.entries:
            attested = attester.attest(self._reviewed, amend=as_the_jobs)
        if not self.takes_receipts or not confirmed_by:
            return attested
        for signed in self.verifier.counted_in(self._verification):
            if not all(waiver.confirmed_by for waiver in self.verifier.waivers(signed, judge)):
                again = replace(deepcopy(signed.receipt), pull_request=request, confirmed_by=confirmed_by)
                for each in again.waived:  # so that under our key it still says whose they are
                    each.who = judge.signer(signed) or ""
                attester.sign(again, attested)
        return attested


def _stopped(decision: Decision, reason: Failure, text: str) -> Decision:
    obstacles = [Obstacle(reason=reason, key=reason, text=text), *decision.obstacles]
    return replace(decision, outcome=REASONS[reason].outcome, reason=reason, summary=text, obstacles=obstacles)
