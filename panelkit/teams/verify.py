"""Which commits have receipts that count. All that decides comes from the policy commit, and no model is called."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager

from msgspec import Struct

from panelkit.config.layers import merge
from panelkit.config.policy import Policy
from panelkit.config.signers import SIGNERS
from panelkit.git.coverage import Approvals, CommitRange, History
from panelkit.git.receipts import stored
from panelkit.git.scratch import Scratch, scratch
from panelkit.git.signatures import PROGRAMS, Keys, Signature
from panelkit.model.change import Change, Commit
from panelkit.model.record import Record
from panelkit.teams.receipt import Accepted, Signed, read_receipts
from panelkit.teams.requirements import Requirements


class Counted(Struct, kw_only=True):
    """A receipt that covers the commits up to `commit`."""

    receipt: str
    change: str
    commit: str
    signer: str
    overrides: list[Accepted]


class Uncovered(Struct, kw_only=True):
    commit: str
    subject: str
    why: str


class Verification(Record, kw_only=True):
    """What `verify --format json` prints."""

    commits: int
    receipts: list[Counted]
    uncovered: list[Uncovered]


@contextmanager
def verifier(policy: Policy, arriving: Iterable[str] = ()) -> Iterator["Verifier"]:
    """A judge of the repository's receipts, and of the `arriving` ones, which have no refs yet."""
    receipts = read_receipts(policy.repo, [*stored(policy.repo), *arriving])
    with scratch(policy.repo) as git:
        yield Verifier(policy, git, receipts)


class Verifier:
    def __init__(self, policy: Policy, git: Scratch, receipts: Sequence[Signed]) -> None:
        self.repo, self.git, self.policy = policy.repo, git, policy
        self.demands = Requirements(merge([policy.layer()]), git)
        self.listed = {scheme: "\n".join(policy.files([path]).values()) for scheme, path in SIGNERS.items()}
        self.keys = Keys(git, self.listed["SSH"], self.listed["PGP"])
        self.signatures: dict[str, Signature] = {}
        self.spans = {int(signed.receipt.span, 16) for signed in receipts}
        self.heads = {signed.receipt.head for signed in receipts}
        self.by_change: dict[str, list[Signed]] = defaultdict(list)
        for signed in sorted(receipts, key=lambda signed: len(signed.receipt.overrides)):
            self.by_change[signed.receipt.change].append(signed)

    def verify(self, tip: str, floor: Sequence[str], excused: Set[str] = frozenset()) -> Verification:
        """Signatures cost the most, so the search takes them on trust, and is repeated where one then fails."""
        history, tried = History(self.repo, tip, floor, excused), {}

        def accept(commits: CommitRange) -> bool:
            if commits.change in self.by_change:
                tried[commits.tip, commits.after] = commits
            return self._best(commits) is not None

        while True:
            ranges, bare = history.cover(Approvals(self.spans, self.heads, accept))
            if not self.check_signatures(commits.change for commits in tried.values()):
                break
        refused = self._refusals(history, tried.values()) if bare else {}
        uncovered = [_uncovered(commit, refused.get(commit.oid)) for commit in bare]
        counted = [found for commits in ranges if (found := self._counted(commits))]
        return Verification(commits=len(history.commits.keys() - excused), receipts=counted, uncovered=uncovered)

    def verify_whole(self, change: Change) -> Verification:
        """For a change that is no sum of its commits, such as a forced push: it needs a receipt of its own."""
        commits = CommitRange(change.id, change.entries, change.tip or "", ())
        self.check_signatures([change.id])
        if counted := self._counted(commits):
            return Verification(commits=len(change.commits), receipts=[counted], uncovered=[])
        why = self.refusal(commits) or "no receipt"
        uncovered = Uncovered(commit=commits.tip, subject=change.label, why=why)
        return Verification(commits=len(change.commits), receipts=[], uncovered=[uncovered])

    def check_signatures(self, changes: Iterable[str]) -> bool:
        """Check those of these changes' receipts that are still unchecked. Returns whether any was found wanting."""
        due = [signed.envelope for change in set(changes) for signed in self.by_change.get(change, ())]
        found = self.keys.check([envelope for envelope in due if envelope.oid not in self.signatures])
        self.signatures |= found
        return any(signature.state != "good" for signature in found.values())

    def fault(self, signed: Signed, commits: CommitRange) -> str | None:
        """Why a receipt does not count, in words that follow "the receipt"."""
        return self.signature_fault(signed) or self.demands.shortfall(signed.receipt, commits.entries)

    def signature_fault(self, signed: Signed) -> str | None:
        scheme = signed.envelope.scheme
        signature = self.signatures.get(signed.envelope.oid, Signature("good"))
        source = self.policy.source(SIGNERS[scheme])
        lacking = "does not list" if self.listed[scheme] else "would have to list, and there is no such file"
        return {
            "good": None,
            "bad": "has a signature that does not match it, so it was altered",
            "expired": f"is signed by the key {signature.key}, which has expired or was revoked",
            "unknown": f"is signed by the key {signature.key}, which {source} {lacking}",
            "unchecked": f"cannot be checked here, as {PROGRAMS[scheme]} is not on PATH",
        }[signature.state]

    def refusal(self, commits: CommitRange) -> str | None:
        faults = [self.fault(signed, commits) for signed in self.by_change.get(commits.change, ())]
        return f"its receipt {'; another '.join(dict.fromkeys(map(str, faults)))}" if faults and all(faults) else None

    def _best(self, commits: CommitRange) -> Signed | None:
        return next(
            (signed for signed in self.by_change.get(commits.change, ()) if not self.fault(signed, commits)), None
        )

    def _counted(self, commits: CommitRange) -> Counted | None:
        if (signed := self._best(commits)) is None:
            return None
        oid = signed.envelope.oid
        signer, overrides = self.signatures[oid].signer, signed.receipt.overrides
        return Counted(receipt=oid, change=commits.change, commit=commits.tip, signer=signer, overrides=overrides)

    def _refusals(self, history: History, ranges: Iterable[CommitRange]) -> dict[str, str]:
        """For each commit under a receipt that does not count, why not."""
        return {oid: why for commits in ranges if (why := self.refusal(commits)) for oid in history.commits_in(commits)}


def _uncovered(commit: Commit, refusal: str | None) -> Uncovered:
    missing = "no receipt for the edits made in this merge" if len(commit.parents) > 1 else "no receipt"
    return Uncovered(commit=commit.oid, subject=commit.subject, why=refusal or missing)
