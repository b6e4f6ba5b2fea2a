"""Signing receipts for what has passed in this clone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from panelkit.gate.context import ReviewContext
from panelkit.git import receipts
from panelkit.git.coverage import Approvals, CommitRange, Coverage, History
from panelkit.git.history import built_on
from panelkit.model.change import Change, Commit
from panelkit.model.errors import PanelError
from panelkit.store.passes import spans
from panelkit.teams.build_receipt import Evidence
from panelkit.teams.receipt import Receipt, Signed, read_receipts
from panelkit.teams.verify import Verifier, verifier


class NotPassed(PanelError):
    """There is nothing that a receipt could truly say."""

    exit_code = 1


@dataclass
class Attested:
    refs: list[str] = field(default_factory=list)
    new: int = 0
    sent: bool = False
    bare: list[Commit] = field(default_factory=list)  # commits of the change that have not passed here
    faults: list[str] = field(default_factory=list)  # why the policy will not count a receipt


@contextmanager
def attester(context: ReviewContext) -> Iterator["Attester"]:
    with verifier(context.config.policy) as judge:
        yield Attester(context, judge)


class Attester:
    def __init__(self, context: ReviewContext, judge: Verifier) -> None:
        self.context, self.repo, self.judge = context, context.repo, judge
        self.evidence = Evidence(context, judge.git)

    def attest(self, change: Change, send_to: str | None = None) -> Attested:
        """Receipts for a change: its own, or else those of its parts. Its last commit must be among them."""
        if refusal := self.evidence.refusal(change.id):
            hint = 'Fix it and review again, or accept the risk with `git panel override --reason "..."`.'
            raise NotPassed(f"no receipt for {change.label}: it was refused, as {refusal.summary}", hint)
        ranges, bare = self._coverage(change)
        if (bare and bare[-1].oid == change.tip) or (change.entries and not ranges):
            raise NotPassed(
                f"no receipt for {change.label}: no run on record shows that the board "
                f"{self.context.choice.board.name} passed it under the present settings",
                "Run `git panel review` on it first; with --fresh if it passed long ago.",
            )
        attested = self._sign(ranges)
        attested.bare = bare
        if send_to:
            receipts.send(self.repo, send_to, attested.refs)
            attested.sent = True
        return attested

    def _coverage(self, change: Change) -> Coverage:
        whole = CommitRange(change.id, change.entries, change.tip or "", ())
        if change.entries and self.evidence.receipt(whole):
            return Coverage([whole], [])
        if not change.entries or not change.commits or change.commits[-1].oid != change.tip:
            return Coverage([], [])
        heads = {run.change.head for runs in self.evidence.runs.values() for run in runs}
        known = Approvals(spans(self.context.store), heads, lambda commits: self.evidence.receipt(commits) is not None)
        return History(self.repo, change.tip, built_on(change.commits)).cover(known)

    def _sign(self, ranges: Sequence[CommitRange]) -> Attested:
        """A receipt that was signed before is not signed again. What is signed is kept, whatever fails later."""
        judge, attested, signed = self.judge, Attested(), []
        judge.check_signatures(commits.change for commits in ranges)
        for commits in ranges:
            receipt = self.evidence.receipt(commits)
            assert receipt is not None
            if (found := self._earlier(receipt)) is None:
                [found] = read_receipts(self.repo, [receipts.sign(self.repo, receipt.message())])
                judge.by_change[commits.change].append(found)
                attested.new += 1
            attested.refs.append(receipts.keep(self.repo, commits.change, found.envelope.oid))
            signed.append((found, commits))
        judge.check_signatures(commits.change for commits in ranges)
        attested.refs = list(dict.fromkeys(attested.refs))
        attested.faults = list(dict.fromkeys(filter(None, (judge.fault(*pair) for pair in signed))))
        return attested

    def _earlier(self, receipt: Receipt) -> Signed | None:
        """One from a run in this clone that says the same, unless the policy refuses its key: that may have changed."""
        own = {run.run for run in self.evidence.runs[receipt.change]}
        for signed in self.judge.by_change.get(receipt.change, ()):
            said = signed.receipt
            same = said == replace(receipt, run=said.run, base=said.base, artifacts=said.artifacts, head=said.head)
            refused = self.judge.signature_fault(signed) and any(self.judge.listed.values())
            if same and said.run in own and not refused:
                return signed
        return None
