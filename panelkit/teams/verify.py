"""Which commits have receipts that count. All that decides comes from the policy commit, and no model is called."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from functools import cached_property
from itertools import chain

from panelkit.config.broken_policy import OwnLayers, policy_layer
from panelkit.config.layers import merge
from panelkit.config.policy import SIGNERS, Policy
from panelkit.git.branches import Tip
from panelkit.git.coverage import Approvals, CommitRange, Coverage, History
from panelkit.git.history import entries_between, new_commits
from panelkit.git.receipts import fetch, stored
from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch, scratch
from panelkit.git.signatures import PROGRAMS, Keys, Signature
from panelkit.git.squashes import ChangeIndex, fetch_pull_requests, squashed_tip
from panelkit.model.change import Change, Commit, Entry, Hidden, change_id
from panelkit.teams.hidden_files import HiddenFiles
from panelkit.teams.receipt import Receipt, Signed, read_receipts
from panelkit.teams.requirements import Requirements
from panelkit.teams.verification import Counted, Exempt, Uncovered, Verification

MAX_DIFFS = 200  # for receipts that do not list their files; each costs a git call


@contextmanager
def verifier(policy: Policy, arriving: Iterable[str] = (), *, any_board: bool = False) -> Iterator["Verifier"]:
    """A verifier for the repository's receipts, and for the `arriving` ones, which have no refs yet."""
    receipts = read_receipts(policy.repo, [*stored(policy.repo), *arriving])
    with scratch(policy.repo) as git:
        yield Verifier(policy, git, receipts, any_board)


def verify_range(repo: Repo, start: Tip, end: Tip, fetch_from: str | None) -> tuple[Verification, list[Receipt]]:
    """Verify `start..end` under the policy of `start`. Also returns the receipts that count, oldest first."""
    if fetch_from:
        fetch(repo, fetch_from)
    with verifier(Policy(repo, start)) as checker:
        result = checker.verify(end.oid, [start.oid])
        if fetch_from and fetch_pull_requests(repo, fetch_from, (missing.subject for missing in result.uncovered)):
            result = checker.verify(end.oid, [start.oid])
    counted = {found.receipt for found in result.receipts}
    oldest_first = sorted(checker.receipts, key=lambda signed: signed.envelope.time)
    return result, [signed.receipt for signed in oldest_first if signed.envelope.oid in counted]


class Verifier:
    """Signatures cost the most. So each search takes them on trust, and is repeated if one that it met then fails."""

    def __init__(self, policy: Policy, git: Scratch, receipts: Sequence[Signed], any_board: bool = False) -> None:
        self.any_board = any_board
        self.repo = policy.repo
        self.git = git
        self.policy = policy
        layer, self.broken = policy_layer(policy, OwnLayers())
        self.requirements = Requirements(merge([layer]), git, policy.tip.oid if policy.tip else None)
        self.hidden = HiddenFiles(git, self.requirements.settings, self.requirements.generated)
        self.signers = {scheme: "\n".join(policy.files([path]).values()) for scheme, path in SIGNERS.items()}
        self.keys = Keys(git, self.signers["SSH"], self.signers["PGP"])
        self.signatures: dict[str, Signature] = {}
        self.receipts = receipts
        self.by_change: dict[str, list[Signed]] = defaultdict(list)
        for signed in sorted(receipts, key=lambda signed: len(signed.receipt.overrides)):
            self.by_change[signed.receipt.change].append(signed)

    def verify(
        self, tip: str, floor: Sequence[str], excused: Set[str] = frozenset(), *, follow_squashes: bool = True
    ) -> Verification:
        """The commits under `tip` that no commit of `floor` holds, less the `excused` ones."""
        history = History(self.repo, new_commits(self.repo, tip, floor), excused)
        self.requirements.rules.match(entry.raw_path for entry in chain.from_iterable(history.diffs.values()))
        coverage, tried = self._cover(history)
        result = Verification(commits=len(history.commits.keys() - excused))
        for covered in coverage.ranges:
            result.receipts += self._counted(covered.change, covered.entries, covered.tip)
        if not coverage.uncovered:
            return result

        rejected = self._rejected_ranges(history, tried)
        self.hidden.match(chain.from_iterable(history.diffs.values()))
        for commit in coverage.uncovered:
            own = history.range_of(commit)
            found = self._verify_as_sum(commit.oid, commit.subject, own.entries)
            if found is None and follow_squashes:
                found = self._verify_squashed_branch(commit)
            if found:
                result.receipts += found.receipts
                result.nothing_to_review += found.nothing_to_review
            else:
                result.uncovered.append(self._uncovered(commit, rejected.get(commit.oid)))
        return result

    def verify_whole(self, change: Change) -> Verification:
        """For a change that is not the sum of its commits, such as a forced push."""
        tip = change.tip or ""
        self.check_signatures([change.id])
        result = Verification(commits=len(change.commits), receipts=self._counted(change.id, change.entries, tip))
        if result.receipts:
            return result
        if found := self._verify_as_sum(tip, change.label, change.entries):
            found.commits = result.commits
            return found
        as_commit = Commit(tip, change.head, (), change.label)
        result.uncovered.append(self._uncovered(as_commit, CommitRange(change.id, change.entries, tip, ())))
        return result

    def check_signatures(self, changes: Iterable[str]) -> bool:
        """Check the receipts of these changes that are still unchecked. Returns whether one of them failed."""
        unchecked = []
        for change in set(changes):
            receipts = self.by_change.get(change, ())
            unchecked += [signed.envelope for signed in receipts if signed.envelope.oid not in self.signatures]
        found = self.keys.check(unchecked)
        self.signatures |= found
        return any(signature.state != "good" for signature in found.values())

    def fault(self, signed: Signed, entries: Sequence[Entry]) -> str | None:
        """Why a receipt does not count, in words that follow "the receipt"."""
        if self.any_board:
            return self.signature_fault(signed)
        return self.signature_fault(signed) or self.requirements.shortfall(signed.receipt, entries)

    def signer(self, signed: Signed) -> str | None:
        """None unless a listed key has signed it."""
        self.check_signatures([signed.receipt.change])
        return None if self.signature_fault(signed) else self.signatures[signed.envelope.oid].signer

    def signature_fault(self, signed: Signed) -> str | None:
        scheme = signed.envelope.scheme
        signature = self.signatures.get(signed.envelope.oid, Signature("good"))
        source = self.policy.source(SIGNERS[scheme])
        lacking = "does not list" if self.signers[scheme] else "would have to list, and there is no such file"
        return {
            "good": None,
            "bad": "has a signature that does not match it, so it was altered",
            "expired": f"is signed by the key {signature.key}, which has expired or was revoked",
            "unknown": f"is signed by the key {signature.key}, which {source} {lacking}",
            "unchecked": f"cannot be checked here, as {PROGRAMS[scheme]} is not on PATH",
        }[signature.state]

    def _cover(self, history: History) -> tuple[Coverage, list[CommitRange]]:
        """The coverage, and every range with a receipt that the search met, whether or not that counts."""
        tried: dict[tuple[str, tuple[str, ...]], CommitRange] = {}

        def accept(candidate: CommitRange) -> bool:
            if candidate.change in self.by_change:
                tried[candidate.tip, candidate.after] = candidate
            return self._best(candidate.change, candidate.entries) is not None

        spans = {int(signed.receipt.span, 16) for signed in self.receipts}
        heads = {signed.receipt.head for signed in self.receipts}
        while True:
            coverage = history.cover(Approvals(spans, heads, accept))
            if not self.check_signatures(candidate.change for candidate in tried.values()):
                return coverage, list(tried.values())

    def _verify_as_sum(self, commit: str, subject: str, entries: Sequence[Entry]) -> Verification | None:
        """Succeeds where all files are hidden, or where changes with receipts add up to those that are not."""
        hidden = self.hidden.among(entries)
        result = Verification(commits=1)
        if len(hidden) < len(entries):
            parts = self._parts(entries, {entry.raw_path: why for entry, why in hidden.items()})
            if not parts:
                return None
            for change in parts:
                part = self._index.changes[change]
                result.receipts += self._counted(change, part, commit)
                signed_for = {(entry.raw_path, entry.new) for entry in part}
                hidden = {entry: why for entry, why in hidden.items() if (entry.raw_path, entry.new) not in signed_for}
        if hidden:
            files = {entry.path: why for entry, why in hidden.items()}
            result.nothing_to_review.append(Exempt(commit=commit, subject=subject, files=files))
        return result

    def _parts(self, entries: Sequence[Entry], hidden: dict[bytes, Hidden]) -> list[str]:
        index = self._index
        ignored = hidden.keys() | (self.hidden.by_pattern.keys() - {entry.raw_path for entry in entries})
        while True:
            parts = index.add_up_to(entries, ignored, lambda change: bool(self._best(change, index.changes[change])))
            if not self.check_signatures(parts):
                return parts

    @cached_property
    def _index(self) -> ChangeIndex:
        """The changes of the receipts. One that lists no files is here only while this clone has its two trees."""
        changes: dict[str, Sequence[Entry]] = {}
        unlisted = []
        for signed in sorted(self.receipts, key=lambda signed: -signed.envelope.time):
            if entries := signed.receipt.entries():
                changes[signed.receipt.change] = entries
            else:
                unlisted.append(signed.receipt)
        for receipt in unlisted[:MAX_DIFFS]:
            if receipt.change not in changes and (entries := self._diff(receipt)):
                changes[receipt.change] = entries
        self.hidden.match(chain.from_iterable(changes.values()))
        return ChangeIndex(changes)

    def _diff(self, receipt: Receipt) -> list[Entry]:
        base = self.repo.resolve(receipt.base, "tree")
        head = self.repo.resolve(receipt.head, "tree")
        entries = list(entries_between(self.repo, base, head)) if base and head else []
        return entries if change_id(entries) == receipt.change else []

    def _verify_squashed_branch(self, commit: Commit) -> Verification | None:
        """This also succeeds where the branch and its target have both changed a file, which no sum can show."""
        tip = squashed_tip(self.git, commit)
        if tip is None:
            return None
        result = self.verify(tip, commit.parents, follow_squashes=False)
        if result.uncovered:
            return None
        for counted in result.receipts:
            counted.commit = commit.oid
        for exempt in result.nothing_to_review:
            exempt.commit = commit.oid
        return result

    def _best(self, change: str, entries: Sequence[Entry]) -> Signed | None:
        """The receipt with the fewest overrides, of those that count."""
        for signed in self.by_change.get(change, ()):
            if not self.fault(signed, entries):
                return signed
        return None

    def _counted(self, change: str, entries: Sequence[Entry], commit: str) -> list[Counted]:
        """The best receipt of a change, or an empty list."""
        signed = self._best(change, entries)
        if signed is None:
            return []
        oid = signed.envelope.oid
        counted = Counted(
            receipt=oid,
            change=change,
            commit=commit,
            signer=self.signatures[oid].signer,
            overrides=signed.receipt.overrides,
            dismissals=signed.receipt.dismissals,
            carried_from=signed.receipt.carried_from,
        )
        return [counted]

    def _rejected_ranges(self, history: History, tried: Iterable[CommitRange]) -> dict[str, CommitRange]:
        """For each commit that lies in a range whose receipts do not count, that range."""
        rejected: dict[str, CommitRange] = {}
        for candidate in tried:
            if self._best(candidate.change, candidate.entries) is None:
                rejected |= dict.fromkeys(history.commits_in(candidate), candidate)
        return rejected

    def _uncovered(self, commit: Commit, rejected: CommitRange | None) -> Uncovered:
        receipts = self.by_change.get(rejected.change) if rejected else None
        if not rejected or not receipts:
            why = "no receipt for the edits made in this merge" if len(commit.parents) > 1 else "no receipt"
            return Uncovered(commit=commit.oid, subject=commit.subject, why=why)
        faults = dict.fromkeys(str(self.fault(signed, rejected.entries)) for signed in receipts)
        return Uncovered(
            commit=commit.oid,
            subject=commit.subject,
            why=f"its receipt {'; another '.join(faults)}",
            fault="signature" if all(map(self.signature_fault, receipts)) else "weaker",
        )
