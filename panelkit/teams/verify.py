"""Which commits have receipts that count. All that decides comes from policy commits, and no model is called."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from panelkit.config.policy import Policy
from panelkit.git.branches import Tip, policy_tip
from panelkit.git.coverage import Approvals, CommitRange, Coverage, History, net_change
from panelkit.git.history import entries_between, new_commits
from panelkit.git.receipts import fetch, stored
from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch, scratch
from panelkit.git.squashes import ChangeIndex, fetch_pull_requests, squashed_tip
from panelkit.model.change import Change, Commit, Entry, Hidden, Side, change_id, raw_paths
from panelkit.model.versioned import Versioned
from panelkit.teams.judge import ALWAYS_SIGNED_FOR, Judge
from panelkit.teams.receipt import Accepted, Dismissal, Receipt, Signed, Waiver, read_receipts

MAX_DIFFS = 200  # for receipts that do not list their files; each costs a git call
MAX_REBASED = 100  # commits under one receipt

# What a receipt needs. `ci` sees to `second_person` itself, and rests on a signer's board only with --receipts.
Demand = Literal["signature", "board", "everything"]


class Counted(Struct, kw_only=True):
    """A receipt that covers the commits up to `commit`, or a part of that commit where it is a squash."""

    receipt: str
    change: str
    commit: str
    signer: str
    overrides: list[Accepted]
    dismissals: list[Dismissal]
    carried_from: list[str] = []
    waivers: list[Waiver] = []

    def is_about_a_finding(self, waiver: Waiver) -> bool:
        """Later receipts of a branch repeat such a waiver, under the same key. Any other is for its change alone."""
        return any(dismissal.key == waiver.key for dismissal in self.dismissals)


class Exempt(Struct, kw_only=True):
    """A commit that needs no receipt for these files, as the policy shows them to no reviewer."""

    commit: str
    subject: str
    files: dict[str, Hidden]


class Uncovered(Struct, kw_only=True):
    """`fault` is "missing" for no receipt, "weaker" for one below the policy, "unconfirmed" or "signature"."""

    commit: str
    subject: str
    why: str
    fault: str = "missing"


class Verification(Versioned, kw_only=True):
    """What `verify` found. These records are public JSON: add to them, never rename."""

    commits: int
    receipts: list[Counted] = []
    uncovered: list[Uncovered] = []
    nothing_to_review: list[Exempt] = []


@contextmanager
def verifier(policy: Policy, arriving: Iterable[str] = (), demand: Demand = "everything") -> Iterator["Verifier"]:
    """A verifier for the repository's receipts, and for the `arriving` ones, which have no refs yet."""
    receipts = read_receipts(policy.repo, [*stored(policy.repo), *arriving])
    with scratch(policy.repo) as git:
        yield Verifier(Judge(policy, git), git, receipts, demand)


def verify_range(repo: Repo, start: Tip, end: Tip, fetch_from: str | None) -> tuple[Verification, list[Receipt]]:
    """Verify `start..end`. Also returns the receipts that count, oldest first."""
    if fetch_from:
        fetch(repo, fetch_from)
    landed = set()
    if default := policy_tip(repo):
        landed = set(repo.text("rev-list", "--first-parent", default.oid, f"^{start.oid}").split())
    with verifier(Policy(repo, start)) as checker:
        result = checker.verify(end.oid, [start.oid], landed=landed)
        if fetch_from and fetch_pull_requests(repo, fetch_from, (missing.subject for missing in result.uncovered)):
            result = checker.verify(end.oid, [start.oid], landed=landed)
    return result, [signed.receipt for signed in checker.counted_in(result)]


class Landings:
    """The policy under which each commit of a history has landed: that of the default branch just before.

    Only commits that are `landed` there put a policy in force, so a branch cannot add its own key or loosen its review.
    What has not landed is judged by the last of them.
    """

    def __init__(self, git: Scratch, history: History, first: Judge, landed: Set[str]) -> None:
        self.judges = [first]
        self._history = history
        self._judge_of: dict[str, int] = {}
        for oid in history.commits:
            if oid not in landed:
                continue
            brought = [oid]
            while brought:
                commit = history.commits.get(brought.pop())
                if commit and commit.oid not in self._judge_of:
                    self._judge_of[commit.oid] = len(self.judges) - 1
                    brought += commit.parents
            if any(map(_is_policy, history.diffs[oid])):
                self.judges.append(Judge(Policy(git.repo, Tip(oid[:12], oid)), git))
        last = self.judges[-1]
        if last.broken and last is not first and last is self.of(history.tip):  # it may be for a newer release
            last.broken.require_repair(None)

    def of(self, oid: str) -> Judge:
        return self.judges[self._judge_of.get(oid, -1)]

    def during(self, commits: CommitRange) -> list[Judge]:
        """Those under which these commits landed, oldest first."""
        last = len(self.judges) - 1
        if not last:
            return self.judges
        numbers = [self._judge_of.get(oid, last) for oid in self._history.commits_in(commits)]
        return self.judges[min(numbers) : max(numbers) + 1]


def _is_policy(entry: Entry) -> bool:
    return entry.raw_path.lower() in ALWAYS_SIGNED_FOR or entry.raw_path.endswith(b".gitattributes")


class Verifier:
    """Signatures cost the most. So each search takes them on trust, and is repeated if one that it met then fails."""

    def __init__(self, judge: Judge, git: Scratch, receipts: Sequence[Signed], demand: Demand) -> None:
        self.repo = git.repo
        self.git = git
        self.judge = judge
        self.demand = demand
        self.receipts = sorted(receipts, key=lambda signed: signed.envelope.time)
        self.by_change: dict[str, list[Signed]] = defaultdict(list)
        for signed in sorted(receipts, key=lambda signed: (len(signed.receipt.overrides), -signed.envelope.time)):
            self.by_change[signed.receipt.change].append(signed)

    def verify(
        self, tip: str, floor: Sequence[str], excused: Set[str] = frozenset(), landed: Set[str] = frozenset()
    ) -> Verification:
        """The commits under `tip` that no commit of `floor` holds, less the `excused` ones."""
        history = History(self.repo, new_commits(self.repo, tip, floor), excused)
        return self._verify(history, Landings(self.git, history, self.judge, landed), follow_squashes=True)

    def _verify(self, history: History, landings: Landings, *, follow_squashes: bool) -> Verification:
        entries = list(chain.from_iterable(history.diffs.values()))
        for judge in landings.judges:
            judge.requirements.rules.match(raw_paths(entries))
        coverage, rejected = self._cover(history, landings)
        result = Verification(commits=len(history.commits.keys() - history.excused))
        for covered in coverage.ranges:
            result.receipts += self._counted(covered, landings.during(covered))

        for judge in {landings.of(commit.oid) for commit in coverage.uncovered}:
            judge.hidden.match(chain(entries, *self._index.changes.values()))
        children = {commit.parents: commit for commit in coverage.uncovered}
        rebased: set[str] = set()
        for commit in coverage.uncovered:
            if commit.oid in rebased:
                continue
            judge, own = landings.of(commit.oid), history.range_of(commit)
            found = self._verify_as_sum(own, commit.subject, judge)
            if found is None and follow_squashes:
                found = self._verify_squashed_branch(commit, judge)
            if found is None and (line := self._rebased_from(commit, children, history, landings)):
                rebased.update(history.commits_in(line))
                found = Verification(commits=1, receipts=self._counted(line, landings.during(line)))
            if found:
                result.receipts += found.receipts
                result.nothing_to_review += found.nothing_to_review
            else:
                tried = rejected.get(commit.oid, own)
                result.uncovered.append(self._uncovered(commit, tried, landings.during(tried)))
        return result

    def verify_whole(self, change: Change) -> Verification:
        """For a change that is not the sum of its commits, such as a forced push."""
        whole = CommitRange(change.id, change.entries, change.tip or "", ())
        if receipts := self._counted(whole, [self.judge]):
            return Verification(commits=len(change.commits), receipts=receipts)
        self.judge.hidden.match(chain.from_iterable(self._index.changes.values()))
        if found := self._verify_as_sum(whole, change.label, self.judge):
            return replace(found, commits=len(change.commits))
        missing = self._uncovered(Commit(whole.tip, change.head, (), change.label), whole, [self.judge])
        return Verification(commits=len(change.commits), uncovered=[missing])

    def counted_in(self, verification: Verification) -> list[Signed]:
        """Oldest first."""
        counted = {each.receipt for each in verification.receipts}
        return [signed for signed in self.receipts if signed.envelope.oid in counted]

    def waivers(self, signed: Signed, judge: Judge) -> list[Waiver]:
        """Another listed key's receipt for the same change confirms them."""
        receipt = signed.receipt
        if not receipt.waived:
            return []
        signer = judge.signer(signed) or ""
        others = {judge.signer(other) or signer for other in self.by_change[receipt.change]} - {signer}
        return receipt.waivers(signer, receipt.confirmed_by or min(others, default=""))

    def fault(self, signed: Signed, entries: Sequence[Entry], judges: Sequence[Judge]) -> tuple[str, str] | None:
        """Why a receipt does not count: its kind, and words that follow "the receipt".

        Its key must be listed all the while that its commits land. For the rest, the first of those policies counts.
        """
        for judge in judges:
            if words := judge.signature_fault(signed):
                return "signature", words
        judge = judges[0]
        if words := judge.agent_fault(signed.receipt):
            return "weaker", words
        if self.demand != "signature" and (words := judge.requirements.shortfall(signed.receipt, entries)):
            return "weaker", words
        if self.demand == "everything" and judge.settings.second_person:
            for waiver in self.waivers(signed, judge):
                if not waiver.confirmed_by:
                    return "unconfirmed", f"lacks a second person for {waiver.in_words}"
        return None

    def _best(self, change: str, entries: Sequence[Entry], judges: Sequence[Judge]) -> Signed | None:
        """The receipt with the fewest overrides, of those that count if their signatures are good."""
        for signed in self.by_change.get(change, ()):
            if not self.fault(signed, entries, judges):
                return signed
        return None

    def _counted(self, commits: CommitRange, judges: Sequence[Judge]) -> list[Counted]:
        """The best receipt of a change, or an empty list."""
        signed = self._best(commits.change, commits.entries, judges)
        if signed is None:
            return []
        if not _were_all_good(judges):
            return self._counted(commits, judges)
        counted = Counted(
            receipt=signed.envelope.oid,
            change=commits.change,
            commit=commits.tip,
            signer=judges[0].signer(signed) or "",
            overrides=signed.receipt.overrides,
            dismissals=signed.receipt.dismissals,
            carried_from=signed.receipt.carried_from,
            waivers=self.waivers(signed, judges[0]),
        )
        return [counted]

    def _cover(self, history: History, landings: Landings) -> tuple[Coverage, dict[str, CommitRange]]:
        """The coverage; and for each commit that lies in a range whose receipts do not count, that range."""
        rejected: dict[str, CommitRange] = {}

        def accept(candidate: CommitRange) -> bool:
            if candidate.change not in self.by_change:
                return False
            if self._best(candidate.change, candidate.entries, landings.during(candidate)):
                return True
            rejected.update(dict.fromkeys(history.commits_in(candidate), candidate))
            return False

        spans, heads = set(), set()
        for _, receipt in self.receipts:
            spans.add(int(receipt.span, 16))
            heads.add(receipt.head)
        approvals = Approvals(spans, heads, accept)
        coverage = history.cover(approvals)
        while not _were_all_good(landings.judges):
            coverage = history.cover(approvals)
        return coverage, rejected

    def _uncovered(self, commit: Commit, tried: CommitRange, judges: Sequence[Judge]) -> Uncovered:
        missing = Uncovered(commit=commit.oid, subject=commit.subject, why="no receipt")
        faults = {}  # the kind of each, by its words
        for signed in self.by_change.get(tried.change, ()):
            if fault := self.fault(signed, tried.entries, judges):
                faults[fault[1]] = fault[0]
        if faults:
            missing.why = "its receipt " + "; another ".join(faults)
            missing.fault = min(faults.values(), key=("unconfirmed", "weaker", "signature").index)
        elif len(commit.parents) > 1:
            missing.why += " for the edits made in this merge"
        return missing

    # Histories that a forge has rewritten

    def _verify_as_sum(self, own: CommitRange, subject: str, judge: Judge) -> Verification | None:
        """Succeeds where all files are hidden, or where changes with receipts add up to those that are not."""
        hidden = judge.hidden.among(own.entries)
        result = Verification(commits=1)
        signed_for: set[tuple[bytes, Side]] = set()
        if len(hidden) < len(own.entries):
            parts = self._parts(own.entries, list(hidden), judge)
            if not parts:
                return None
            for change in parts:
                part = self._index.changes[change]
                result.receipts += self._counted(replace(own, change=change, entries=part), [judge])
                signed_for.update((entry.raw_path, entry.new) for entry in part)
        files = {}
        for entry, why in hidden.items():
            if (entry.raw_path, entry.new) not in signed_for:
                files[entry.path] = why
        if files:
            result.nothing_to_review.append(Exempt(commit=own.tip, subject=subject, files=files))
        return result

    def _parts(self, entries: Sequence[Entry], hidden: Sequence[Entry], judge: Judge) -> list[str]:
        changes = self._index.changes
        ignored = set(judge.hidden.by_pattern).difference(raw_paths(entries)).union(raw_paths(hidden))
        while True:
            parts = self._index.add_up_to(entries, ignored, lambda each: bool(self._best(each, changes[each], [judge])))
            if judge.keys.check_presumed():
                return parts

    @cached_property
    def _index(self) -> ChangeIndex:
        """The changes of the receipts. One that lists no files is here only while this clone has its two trees."""
        changes: dict[str, Sequence[Entry]] = {}
        unlisted = []
        for _, receipt in reversed(self.receipts):
            if entries := receipt.entries():
                changes[receipt.change] = entries
            else:
                unlisted.append(receipt)
        for receipt in unlisted[:MAX_DIFFS]:
            base, head = self.repo.resolve(receipt.base, "tree"), self.repo.resolve(receipt.head, "tree")
            if base and head and receipt.change not in changes:
                entries = list(entries_between(self.repo, base, head))
                if entries and change_id(entries) == receipt.change:
                    changes[receipt.change] = entries
        return ChangeIndex(changes)

    def _verify_squashed_branch(self, commit: Commit, judge: Judge) -> Verification | None:
        """This also succeeds where the branch and its target have both changed a file, which no sum can show."""
        tip = squashed_tip(self.git, commit)
        if tip is None:
            return None
        history = History(self.repo, new_commits(self.repo, tip, commit.parents))
        result = self._verify(history, Landings(self.git, history, judge, set()), follow_squashes=False)
        if result.uncovered:
            return None
        for each in result.receipts + result.nothing_to_review:
            each.commit = commit.oid
        return result

    def _rebased_from(
        self, oldest: Commit, children: dict[tuple[str, ...], Commit], history: History, landings: Landings
    ) -> CommitRange | None:
        """This commit and some of its descendants, where they are a change with a receipt on another base."""
        commit = oldest if len(oldest.parents) == 1 else None
        entries: list[Entry] = []
        for _ in range(MAX_REBASED):
            if commit is None or not self._index.has_any(history.diffs[commit.oid]):
                break
            entries = net_change([entries, history.diffs[commit.oid]]) or []
            for change in self._index.rebased_as(self.git, entries):
                commits = CommitRange(change, entries, commit.oid, oldest.parents)
                if self._counted(commits, landings.during(commits)):
                    return commits
            commit = children.get((commit.oid,))
        return None


def _were_all_good(judges: Sequence[Judge]) -> bool:
    """Check the signatures that were taken on trust."""
    outcomes = [judge.keys.check_presumed() for judge in judges]
    return all(outcomes)
