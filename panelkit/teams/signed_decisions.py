"""Honouring in CI the dismissals and overrides of receipts that a listed key has signed.

CI's own board still reads the change. A signature settles what the signer saw, and nothing else that the board finds.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.findings import events
from panelkit.findings.following import follow
from panelkit.findings.ledger import apply, numbered
from panelkit.findings.matching import is_about_the_settled_lines, same_words
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.git.history import built_on
from panelkit.git.receipts import stored
from panelkit.git.scratch import Scratch, scratch
from panelkit.model.change import Change, Entry
from panelkit.model.decision import Decision, Obstacle, Override
from panelkit.model.ledger import Ledger, Place, Settlement, TrackedFinding
from panelkit.model.review import Finding
from panelkit.store.files import digest
from panelkit.store.ledgers import ledger_key, update_ledger
from panelkit.store.overrides import save_override
from panelkit.store.runs import now
from panelkit.teams.receipt import Accepted, Dismissal, Receipt, Signed, read_receipts
from panelkit.teams.verify import Verifier

MAX_REVIEWS = 4  # to accept one obstacle can bring a later one to light: a secret, missing notes, then the board


class SignedDecisions(NamedTuple):
    dismissals: list[TrackedFinding]  # at their places in the change's head
    overrides: list[Accepted]


class _AnyBoard(Verifier):
    """Only the signature matters here, as CI does not rest on the signer's board."""

    def fault(self, signed: Signed, entries: Sequence[Entry]) -> str | None:
        return self.signature_fault(signed)


def review_with_signed_decisions(context: ReviewContext, change: Change) -> Decision:
    """A review that is repeated, from the stored answers, as long as signed decisions remove something from its way."""
    signed = _signed_decisions(context, change)
    key = context.options.ledger_key or ledger_key(change.branch, change.base)
    if signed.dismissals:
        update_ledger(context.store, key, lambda ledger: _with_dismissals(ledger, signed.dismissals))
    decision = review(context, change)
    for _ in range(MAX_REVIEWS - 1):
        dismissed = _dismiss_findings(context, key, decision, signed.dismissals)
        accepted = _accept_obstacles(context, decision, signed.overrides)
        if not dismissed and not accepted:
            break
        decision = review(context, change)
    return decision


def _signed_decisions(context: ReviewContext, change: Change) -> SignedDecisions:
    repo = context.repo
    receipts = read_receipts(repo, stored(repo))
    if not change.tip or not any(signed.receipt.overrides or signed.receipt.dismissals for signed in receipts):
        return SignedDecisions([], [])
    with scratch(repo) as git:
        verifier = _AnyBoard(context.config.policy, git, receipts)
        verification = verifier.verify(change.tip, built_on(change.commits))
        covers_all = not verification.uncovered
        dismissals, overrides = [], []
        for counted in verification.receipts:
            for signer, receipt in _latest_by_signer(verifier, counted.change).items():
                for dismissal in receipt.dismissals:
                    if _still_applies(git, dismissal, counted.commit, covers_all):
                        dismissals.append(_tracked(dismissal, signer, repo.tree(counted.commit), change, covers_all))
                overrides += [replace(each, who=signer) for each in _overrides_that_apply(receipt, covers_all)]
        ledger = Ledger(key="", findings=dismissals)
        ledger = apply(ledger, [follow(git, ledger, change.head, lambda path: None)])
    unchanged = [_at_head(tracked, change) for tracked in ledger.findings if tracked.edited != "lines"]
    return SignedDecisions(unchanged, overrides)


def _latest_by_signer(verifier: Verifier, change: str) -> dict[str, Receipt]:
    latest = {}
    for signed in sorted(verifier.by_change[change], key=lambda signed: signed.envelope.time):
        if not verifier.signature_fault(signed):
            latest[verifier.signatures[signed.envelope.oid].signer] = signed.receipt
    return latest


def _overrides_that_apply(receipt: Receipt, covers_all: bool) -> list[Accepted]:
    """Most obstacles are the whole change's, so receipts must cover all of it. A secret is known by its key.

    A refusal is settled finding by finding, unless the receipt is too old to list them.
    """
    if not covers_all:
        return [accepted for accepted in receipt.overrides if accepted.obstacle == "secret" and accepted.key]
    return [accepted for accepted in receipt.overrides if accepted.obstacle != "disagree" or not receipt.dismissals]


def _still_applies(git: Scratch, dismissal: Dismissal, commit: str, covers_all: bool) -> bool:
    """A rebase may have changed its file. One without a place has no lines by which to know it in other work."""
    if not dismissal.blob:
        return covers_all
    found = git.repo.objects.info(f"{commit}:{dismissal.path}")
    return found is not None and found.oid == dismissal.blob


def _tracked(dismissal: Dismissal, signer: str, tree: str, change: Change, covers_all: bool) -> TrackedFinding:
    finding = Finding(
        severity=dismissal.severity,
        title=dismissal.title,
        scenario=dismissal.scenario,
        path=dismissal.path,
        line=dismissal.line,
        end_line=dismissal.end_line,
        located=bool(dismissal.blob) or dismissal.path is None,
    )
    settlement = Settlement(
        state=dismissal.state,
        reason=dismissal.reason,
        who=signer,
        agent=dismissal.agent,
        time=now(),
        change=change.id,
        this_change_only=not dismissal.blob,
        by_override=dismissal.by_override and covers_all,
    )
    return TrackedFinding(
        finding=finding,
        keys=(digest("receipt", dismissal.key),),
        raised_by=dict.fromkeys(dismissal.seats or ["receipt"], dismissal.severity),
        settlements=(settlement,),
        origin=Place(tree, finding.path, finding.line, finding.end_line) if dismissal.blob else Place(tree),
        tree=tree,
        change=change.id,
        base=change.base,
        run="",
        step=0,
    )


def _at_head(tracked: TrackedFinding, change: Change) -> TrackedFinding:
    return replace(tracked, finding=replace(tracked.finding, located=True), tree=change.head)


def _with_dismissals(ledger: Ledger, dismissals: Sequence[TrackedFinding]) -> Ledger:
    """The ledger with those that it lacks, so that the seats are told of them and of the reasons."""
    findings = list(ledger.findings)
    for new in dismissals:
        in_its_file = [old.finding for old in findings if old.finding.path == new.finding.path]
        if new.has_place and not any(same_words(old, new.finding) for old in in_its_file):
            findings.append(new)
    return numbered(replace(ledger, findings=findings))


def _dismiss_findings(
    context: ReviewContext, key: str, decision: Decision, dismissals: Sequence[TrackedFinding]
) -> bool:
    """Settle the open findings that a signer has settled. Returns whether there were any."""
    settled = []
    for finding in decision.findings:
        matches = [signed for signed in dismissals if _is_settled_by(signed, finding, decision.change.head)]
        if finding.state == "open" and matches:
            settlement = matches[0].settlements[0]
            this_change_only = settlement.this_change_only or not same_words(matches[0].finding, finding)
            settled.append(events.Settled([finding.key], replace(settlement, this_change_only=this_change_only)))
    if settled:
        update_ledger(context.store, key, lambda ledger: apply(ledger, settled))
    return bool(settled)


def _is_settled_by(signed: TrackedFinding, finding: Finding, head: str) -> bool:
    """An override accepts those lines as they are, so there another seat's other words make no difference."""
    if signed.finding.path != finding.path:
        return False
    if not signed.has_place:
        return same_words(signed.finding, finding)
    is_override = signed.settlements[0].by_override and finding.line is not None
    return is_about_the_settled_lines(signed, finding, head) and (is_override or same_words(signed.finding, finding))


def _accept_obstacles(context: ReviewContext, decision: Decision, overrides: Sequence[Accepted]) -> bool:
    """Record an override of what stands in the way and a signer has accepted. Returns whether there was any."""
    accepted: list[Obstacle] = []
    used: list[Accepted] = []
    for obstacle in decision.obstacles:
        matches = [signed for signed in overrides if _is_accepted_by(signed, obstacle)]
        if matches and not obstacle.override:
            accepted.append(obstacle)
            used.append(matches[0])
    if accepted:
        who = ", ".join(dict.fromkeys(signed.who for signed in used))
        reason = "; ".join(dict.fromkeys(f"{signed.reason} (signed by {signed.who})" for signed in used))
        change = decision.change.id
        save_override(
            context.store,
            Override(change=change, run=decision.run, time=now(), who=who, reason=reason, accepted=accepted),
        )
    return bool(accepted)


def _is_accepted_by(signed: Accepted, obstacle: Obstacle) -> bool:
    if (signed.obstacle, signed.about) != (obstacle.reason, obstacle.seat):
        return False
    if obstacle.reason == "secret":
        return signed.key == obstacle.key if signed.key else signed.text == obstacle.text
    return True
