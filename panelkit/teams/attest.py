"""Signing receipts for what has passed in this clone."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as replace_field
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from panelkit.config.load import Config
from panelkit.findings.standing import Standing, keys_of
from panelkit.gate.checks import earlier_passes
from panelkit.gate.context import ReviewContext
from panelkit.gate.decision import decision_of
from panelkit.gate.layers import start_layer
from panelkit.gate.pipeline import run_before_the_board, scan_for_secrets
from panelkit.gate.plan import plan
from panelkit.gate.reasons import is_unread
from panelkit.gate.review import Review, start_review
from panelkit.gate.status import planned_review
from panelkit.git import receipts
from panelkit.git.changes import change_between, change_for_range, staged, with_commits
from panelkit.git.coverage import Approvals, CommitRange, Coverage, History, span
from panelkit.git.history import ancestor_with_tree, new_commits
from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch
from panelkit.model.change import Change, Commit, raw_paths
from panelkit.model.decision import ChangeSummary, Decision, Obstacle
from panelkit.model.errors import PanelError
from panelkit.model.rows import Reviewed
from panelkit.model.versioned import Pause
from panelkit.model.words import count
from panelkit.report.escape import plain
from panelkit.store.files import Store, digest
from panelkit.store.runs import all_runs, load_run
from panelkit.teams.messages import commands_for_a_receipt, range_of_change
from panelkit.teams.receipt import Accepted, Dismissal, Raised, Receipt, Signed, file_lines, read_receipts, seated
from panelkit.teams.verify import Verifier


class NotPassed(PanelError):
    """There is nothing that a receipt could truly say."""

    exit_code = 1


@dataclass
class Attested:
    refs: list[str] = field(default_factory=list)
    new: int = 0
    sent: bool = False
    faults: dict[str, str] = field(default_factory=dict)  # why the policy will not count a receipt, with the remedy
    not_passed: list[Commit] = field(default_factory=list)  # commits of the change that have not passed here
    how_to_pass: str = ""

    def send(self, repo: Repo, remote: str) -> None:
        receipts.send(repo, remote, self.refs)
        self.sent = True

    def lines(self, label: str) -> list[str]:
        if not self.refs:
            return [plain(f"Nothing needs a receipt ({label}).")]
        done = "signed" if self.new else "signed earlier"
        if self.sent:
            done += " and sent"
        lines = [f"{count(len(self.refs), 'receipt')} {done} ({label})."]
        for fault in self.faults:
            lines.append(f"`verify` will not count it: the receipt {fault}.")
        for commit in self.not_passed:
            lines.append(f"No receipt for {commit.oid[:12]} ({commit.subject}): it has not passed in this clone.")
        lines += dict.fromkeys([*self.faults.values(), self.how_to_pass])
        return [plain(line) for line in lines if line]


def last_run(store: Store) -> Decision | None:
    for run in all_runs(store):
        if run.change.kind in ("push", "merge", "commit", "range") and run.change.files:
            return run
    return None


def current_change(config: Config, last: Decision | None) -> Change:
    """What `attest` means when it is given no range. It is often run after the push, when nothing is left to send.

    That is staged work that was just reviewed; else the branch since the default branch; else the last run's change.
    """
    repo = config.repo
    default = config.policy.tip
    reviewed = last.change if last else None
    if reviewed and repo.root:
        index = staged(repo, protected=False)
        if index.entries and index.head == reviewed.head:  # with any unpushed commits that were read with it
            return change_between(repo, reviewed.base, index.head, kind="commit", label=reviewed.label, tip=repo.head)
    if default and repo.head:
        branch = change_for_range(repo, f"{default.name}..HEAD")
        ends = (repo.tree(default.oid), branch.head)
        is_forced_push = reviewed and reviewed.id != branch.id and (reviewed.base, reviewed.head) == ends
        if branch.entries and not is_forced_push:
            return branch
    if reviewed is None or _head_has_moved_on(repo, reviewed):
        hint = (
            "Name the commits that need one. For the last commit:\n"
            "`git panel review HEAD~1..HEAD`, then `git panel attest --push HEAD~1..HEAD`."
        )
        raise NotPassed("no receipt for HEAD, which has not been reviewed in this clone", hint)
    tip = reviewed.commit
    commits: Sequence[Commit] = ()
    if tip and (start := ancestor_with_tree(repo, tip, reviewed.base)):  # only where they follow its base in a line
        commits = new_commits(repo, tip, [start])
    return change_between(
        repo, reviewed.base, reviewed.head, kind=reviewed.kind, label=reviewed.label, commits=commits, tip=tip
    )


def _head_has_moved_on(repo: Repo, reviewed: ChangeSummary) -> bool:
    """If it has, a receipt for the reviewed change would be mistaken for one of the latest work."""
    if repo.head is None or reviewed.head == repo.tree(repo.head):
        return False
    return reviewed.commit is None or repo.is_ancestor(reviewed.commit, repo.head)


class Attester:
    """It signs with `key`, the text of a private SSH key, or else with git's signing key."""

    def __init__(self, context: ReviewContext, verifier: Verifier, key: str = "") -> None:
        self.context = context
        self.judge = verifier.judge
        self.repo = context.repo
        self.verifier = verifier
        self._key = key
        self._receipts: dict[str, Receipt] = {}  # by change

    def attest(self, change: Change, amend: Callable[[Receipt], Receipt] = lambda same: same) -> Attested:
        """Receipts for a change: its own, or else those of its parts. Its last commit must be among them.

        `amend` adds to each receipt what only the caller knows.
        """
        if change.is_layer:  # its review may have reached back to the code of a finding
            reviewed = start_layer(self.context, change, self.verifier.git).change
            change = max(change, reviewed, key=lambda each: len(each.commits))
        change = replace(change, is_layer=False)
        coverage = self._coverage(change)
        if coverage is None or any(commit.oid == change.tip for commit in coverage.uncovered):
            self._require_no_refusal(change)
            raise NotPassed(
                f"no receipt for {change.label}: no run on record shows that the board "
                f"{self.context.choice.board.name} passed it under the present settings",
                self._how_to_pass(change),
            )
        attested = Attested(not_passed=coverage.uncovered)
        for part in coverage.ranges:
            signed = self.sign(amend(self._receipts[part.change]), attested)
            self.judge.signer(signed)  # so that its signature is not merely presumed
            if fault := self.verifier.fault(signed, part.entries, [self.judge]):
                kind, words = fault
                attested.faults[words] = self._how_to_count(kind, change)
        if coverage.uncovered:
            attested.how_to_pass = self._how_to_pass(change)
        return attested

    def _require_no_refusal(self, change: Change) -> None:
        with planned_review(self.context, change) as (review, planned):
            decision = decision_of(review, planned)
        runs = self.context.record.latest_reviews(change.head, 1)
        if runs and decision.outcome == "blocked":
            run = runs[0].version.run
            hint = (
                f"Fix it and review again, or answer its findings: `git panel findings --run {run}`.\n"
                f'Or accept the risk with `git panel override {run} --reason "..."`. Then attest again.'
            )
            raise NotPassed(f"no receipt for {change.label}: it was refused, as {decision.summary}", hint)

    def _has_receipt(self, change: Change) -> bool:
        if change.id not in self._receipts and (receipt := build_receipt(self.context, self.verifier.git, change)):
            self._receipts[change.id] = receipt
        return change.id in self._receipts

    def _coverage(self, change: Change) -> Coverage | None:
        """None where the change has not passed as a whole, and has no commits to be divided by."""
        whole = CommitRange(change.id, change.entries, change.tip or "", ())
        if change.entries and self._has_receipt(change):
            return Coverage([whole], [])
        if self._has_nothing_to_review(whole):
            return Coverage([], [])
        if not change.commits or change.commits[-1].oid != change.tip:
            return None
        history, record = History(self.repo, change.commits), self.context.record

        def has_passed(part: CommitRange) -> bool:
            if not record.find(Reviewed, [part.change]):
                return False
            oids = history.commits_in(part)
            commits = [commit for commit in change.commits if commit.oid in oids]
            lower = replace(change, head=commits[-1].tree, tip=part.tip, outgoing=tuple(sorted(oids)))
            lower = with_commits(self.repo, lower, commits, change.label)
            return lower.id == part.change and self._has_receipt(lower)

        trees = [commit.tree for commit in change.commits]
        heads = {row.version.head for row in record.find(Reviewed, trees)}
        passed = history.cover_in_parts(Approvals(record.spans(), heads, has_passed))
        if not passed.ranges:
            return None
        coverage = Coverage(passed.ranges, [])
        for commit in passed.uncovered:
            if not self._has_nothing_to_review(history.range_of(commit)):
                coverage.uncovered.append(commit)
        return coverage

    def _has_nothing_to_review(self, commits: CommitRange) -> bool:
        return len(self.judge.hidden.among(commits.entries)) == len(commits.entries)

    def _how_to_pass(self, change: Change, *, fresh: bool = False) -> str:
        """Where a plain review has passed and left nothing to sign for, only a fresh one helps."""
        fresh = fresh or any(row.passed for row in self.context.record.find(Reviewed, [change.id]))
        review, attest = commands_for_a_receipt(range_of_change(self.repo, change), fresh=fresh)
        return f"Run `{review}`, then `{attest}`."

    def sign(self, receipt: Receipt, attested: Attested) -> Signed:
        """A receipt that was signed before is not signed again. What is signed is kept, whatever fails later."""
        signed = self._signed_earlier(receipt)
        if signed is None:
            [signed] = read_receipts(self.repo, [receipts.sign(self.repo, receipt.message(), self._key)])
            self.verifier.by_change[receipt.change].append(signed)
            attested.new += 1
        ref = receipts.keep(self.repo, receipt.change, signed.envelope.oid)
        if ref not in attested.refs:
            attested.refs.append(ref)
        return signed

    def _how_to_count(self, fault: str, change: Change) -> str:
        if fault == "unconfirmed":
            return "Ask another writer for `/panel confirm` on the pull request, or for a receipt of their own."
        if fault == "signature":
            return (
                "Set `user.signingKey` to a key that the default branch lists, or have yours added there and fetch. "
                "Then attest again."
            )
        config = self.context.config
        again = self._how_to_pass(change, fresh=True)
        own = [source for source in config.sources if source != config.policy.source()]
        if own:
            return f"Use the policy's settings: give no --board or --seat, and check {', '.join(own)}. {again}"
        return f"Use the policy's board: give no --board or --seat, and install what `git panel doctor` misses. {again}"

    def _signed_earlier(self, receipt: Receipt) -> Signed | None:
        """One from a run in this clone that says the same, unless the policy rejects its key: the key may be new."""
        own_runs = {row.version.run for row in self.context.record.find(Reviewed, [receipt.change])}
        for signed in self.verifier.by_change.get(receipt.change, ()):
            old = signed.receipt
            is_same = old == replace(receipt, run=old.run, base=old.base, head=old.head, artifacts=old.artifacts)
            is_ours = old.run in own_runs or bool(receipt.pull_request)
            if is_same and is_ours and (self.judge.signer(signed) or not any(self.judge.signers.values())):
                return signed
        return None


# From this clone's record to the text of a receipt. `plan` says whether the change passes, as it does for a push


T = TypeVar("T")

RUNS_TRIED = 5
MAX_DISMISSAL_BYTES = 90_000  # with the files, these must stay within the size of a receipt
MAX_RAISED_BYTES = 20_000
MAX_SCENARIO = 4000  # characters


def build_receipt(context: ReviewContext, git: Scratch, change: Change) -> Receipt | None:
    """None where this board has not itself passed the change: it may be refused, or pass only by its parts."""
    rows = context.record.latest_reviews(change.id, RUNS_TRIED)
    runs = [(row, load_run(context.store, row.version.run)) for row in rows]
    runs.sort(key=lambda pair: len(pair[1].paused) if pair[1] else 0)
    for row, run in runs:
        if receipt := _receipt_of(_as_it_was_run(context, git, change, run), row):
            return receipt
    return None


def _as_it_was_run(context: ReviewContext, git: Scratch, change: Change, run: Decision | None) -> Review:
    """The present settings, with the criteria, pauses and absences of that run. One that was pruned had the usual."""
    options = replace(context.options, criteria=tuple(run.criteria) if run else None)
    review = start_review(replace_field(context, options=options), change, git)
    review.context.scanner, review.context.record = context.scanner, context.record
    if run:
        named = [pause.seat for pause in run.paused]
        for leg in run.legs:
            named.append(leg.seat)
            if leg.optional and leg.outage:
                review.failures[leg.seat] = [leg]
        review.context = review.router.context_for(raw_paths(change.entries), pauses=run.paused, recalled=named)
    scan_for_secrets(review)
    run_before_the_board(review, runs_checks=False)
    return review


def _receipt_of(review: Review, row: Reviewed) -> Receipt | None:
    context, change, settings = review.context, review.change, review.context.settings
    paths = raw_paths(change.entries)
    planned = plan(review)
    decision = decision_of(review, planned)
    if decision.outcome != "pass" or planned.ruling.calls:
        return None
    if planned.evidence.excused == "covered" and not is_unread(decision):
        return None

    due = []
    for check in review.router.rules.checks(paths):
        if f"check:{check.name}" not in planned.evidence.accepted:
            due.append(check)
    if len(earlier_passes(context, replace(change, head=row.version.head), due)) < len(due):
        return None

    seats = [seated(seat, f"{context.repo.cwd}/", decision.legs) for seat in context.seats_with_paused]
    findings = planned.evidence.findings
    dismissals = _dismissals(review, findings, decision)
    accepted = [_accepted(review, obstacle, dismissals) for obstacle in decision.obstacles]
    attributes = review.router.generated.attribute_files(paths) if context.generated else {}
    return Receipt(
        change=change.id,
        span=f"{span(change.entries):016x}",
        base=change.base,
        head=change.head,
        run=row.version.run,
        board=context.choice.board.name,
        seats=seats,
        strict=settings.strict,
        readable=bool(review.redacted.shown),
        criteria=len(decision.criteria),
        exclude=list(settings.exclude),
        private=list(settings.private),
        guidelines=list(settings.guidelines),
        checks={check.name: digest(check.run) for check in due},
        overrides=[*accepted, *map(_as_override, decision.paused)],
        attributes={quote(name): blob for name, blob in attributes.items()},
        artifacts=dict(_hashes(context, row.version.run, decision)),
        files=file_lines(change.entries),
        carried_from=sorted({origin for leg in decision.legs for origin in leg.carried_from}),
        dismissals=_at_most(MAX_DISMISSAL_BYTES, dismissals),
        findings=_at_most(MAX_RAISED_BYTES, _raised(review, findings)),
    )


def _accepted(review: Review, obstacle: Obstacle, dismissals: Sequence[Dismissal]) -> Accepted:
    """A refusal is lifted finding by finding, so its dismissals say who did it."""
    key, reason = obstacle.key, obstacle.override or ""
    accepted = Accepted(
        obstacle=obstacle.reason, about=obstacle.seat, text=obstacle.text, reason=reason, who="", key=key
    )
    if obstacle.reason == "disagree":
        people = []
        for dismissal in dismissals:
            if obstacle.seat in dismissal.seats and dismissal.severity == "blocking":
                people.append(dismissal.who)
                accepted.agent = accepted.agent or dismissal.agent
        return replace(accepted, who=", ".join(dict.fromkeys(people)))
    if obstacle.reason == "check":
        accepted.about = key.removeprefix("check:")
    for override in review.context.record.overrides(key if obstacle.reason == "secret" else review.change.id):
        if any(each.key == key for each in override.accepted):
            accepted.who, accepted.agent = override.who, override.agent
    return accepted


def _as_override(pause: Pause) -> Accepted:
    text = f"{pause.seat} was paused"
    return Accepted(
        obstacle="pause", about=pause.seat, text=text, reason=pause.reason, who=pause.who, agent=pause.agent
    )


def _dismissals(review: Review, findings: Sequence[Standing], decision: Decision) -> list[Dismissal]:
    """The findings about this change that a person has settled, at their places in its head."""
    reported = keys_of([*decision.findings, *decision.settled])
    dismissals = []
    for standing in findings:
        settled = standing.settlement
        if not (settled and standing.raised and standing.key in reported) or standing.is_landed:
            continue
        finding, place = standing.as_finding(), review.work.place(standing.latest)
        dismissal = Dismissal(
            id=finding.id,
            key=finding.key,
            state="deferred" if settled.state == "deferred" else "dismissed",
            reason=settled.reason,
            who=settled.who,
            agent=settled.agent,
            by_override=bool(settled.only_for),
            severity=finding.severity,
            title=finding.title,
            scenario=finding.scenario[:MAX_SCENARIO],
            seats=finding.seats,
            path=place.finding.path,
            line=place.finding.line,
            end_line=place.finding.end_line,
            blob=review.work.texts.blob(review.change.head, place.finding.path or "") if place.is_intact else "",
            time=settled.time,
            signer=settled.signer,
        )
        dismissals.append(dismissal)
    return dismissals


def _raised(review: Review, findings: Sequence[Standing]) -> list[Raised]:
    """Those of this change, and of its earlier rounds. Other pushes of the branch have receipts of their own."""
    raised = []
    for standing in findings:
        seats, bases = set(), set()
        for each in standing.case.raised:
            seats.add(each.seat)
            bases.add(each.version.base)
        if standing.raised or review.change.base in bases:
            raised.append(Raised(key=standing.key, state=standing.state, seats=sorted(seats)))
    return raised


def _hashes(context: ReviewContext, run: str, decision: Decision) -> Iterator[tuple[str, str]]:
    replies = (f"legs/{leg.seat}/reply.md" for leg in decision.legs)
    for name in ("decision.json", "instructions.md", "bundle.md", *replies):
        if (data := context.store.read(f"runs/{run}/{name}")) is not None:
            yield name, hashlib.sha256(data).hexdigest()


def _at_most(limit: int, records: Sequence[T]) -> list[T]:
    kept = []
    for record in records:
        limit -= len(msgspec.json.format(msgspec.json.encode([[record]])))  # as deeply indented as in the receipt
        if limit >= 0:
            kept.append(record)
    return kept
