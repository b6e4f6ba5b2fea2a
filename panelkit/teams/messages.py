"""What `verify`, `stats`, a server and a job say, and what they advise an author who cannot reach their store.

The lines hold text from commits and receipts, made harmless.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TextIO

from msgspec import Struct
from msgspec.structs import replace

from panelkit.gate.command_name import program
from panelkit.git.history import built_on
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.decision import Decision, Step, in_one_line
from panelkit.model.versioned import Versioned
from panelkit.model.words import count, first_few, listed
from panelkit.report.escape import plain
from panelkit.report.screen import Screen, heads
from panelkit.teams.receipt import Raised, Receipt
from panelkit.teams.verify import Verification

FILES_NAMED = 3
DEPENDABOT = "dependabot[bot]"
AGAIN = Step("fix it and push again")
OWN_STEPS = {
    "policy": Step("fix .panel.toml and push again; on the default branch it would stop every push"),
    "check": AGAIN,
    "disagree": AGAIN,
    "no_notes": Step("add an `Acceptance:` line to a commit message, and push again"),
}


def findings(verification: Verification) -> Iterator[str]:
    """Each waiver, each commit with nothing to review, and each that is not covered."""
    shown = set()
    for counted in verification.receipts:
        commit = counted.commit[:12]
        if counted.carried_from:
            yield plain(f"carried over {commit}  approved with the same hunks on an earlier base")
        for waiver in counted.waivers:
            if (waiver.key, waiver.kind) not in shown or not counted.is_about_a_finding(waiver):
                shown.add((waiver.key, waiver.kind))
                yield plain(f"{waiver.kind:<12} {commit}  {waiver.in_words}")
    for exempt in verification.nothing_to_review:
        files = first_few([f"{path} ({why})" for path, why in exempt.files.items()], FILES_NAMED)
        yield plain(f"not reviewed {exempt.commit[:12]}  {exempt.subject}: nothing to review in {listed(files)}")
    for missing in verification.uncovered:
        yield plain(f"not covered  {missing.commit[:12]}  {missing.subject}: {missing.why}")


def conclusion(verification: Verification) -> str:
    if missing := len(verification.uncovered):
        return f"{count(missing, 'commit')} without a receipt that counts"
    if not verification.receipts:
        return "nothing in it needs a receipt"
    signers = listed(sorted({counted.signer for counted in verification.receipts}))
    receipts = count(len(verification.receipts), "receipt")
    return plain(f"{count(verification.commits, 'commit')} covered by {receipts}, signed by {signers}")


# Next steps


def range_of_change(repo: Repo, change: Change) -> str:
    """`A..B` for a change; empty where no range gives it, as for staged work or a forced push."""
    for oid in built_on(change.commits):
        if repo.resolve(oid, "tree") == change.base:
            return f"{oid[:12]}..{change.commits[-1].oid[:12]}"
    return ""


def commands_for_a_receipt(commits: str, *, fresh: bool = False) -> tuple[str, str]:
    """Both name the range: without one they mean the next push, which may have nothing left to send."""
    review = "git panel review --fresh" if fresh else "git panel review"
    return f"{review} {commits}".strip(), f"git panel attest --push {commits}".strip()


def steps_to_verify(verification: Verification, commits: str) -> list[Step]:
    """A plain review would reuse the pass behind a receipt that is too weak, and lead to the same receipt."""
    faults = {missing.fault for missing in verification.uncovered}
    if faults == {"unconfirmed"}:
        return [_second_receipt(commits)]
    review, attest = commands_for_a_receipt(commits, fresh="weaker" in faults)
    steps = [Step("to earn a receipt, the author runs", review), Step("and then", attest)]
    if "signature" in faults:
        steps.append(Step("sign with a key that the policy already lists, or have a member who has one run both"))
    return steps


def for_the_pusher(decision: Decision, steps: Sequence[Step] = ()) -> Decision:
    """`steps` come before the override. By default they are those for the decision's reason."""
    doctor = Step("push again, or have an administrator look, on the server", f"{program()} doctor")
    accept = Step(
        "or an administrator accepts it, on the server", f'{program()} override {decision.run} --reason "..."'
    )
    steps = list(steps or [_own_step(decision, doctor)])
    if decision.reason in ("disagree", "rounds") and decision.blocking_findings:
        dismiss = f'{program()} dismiss --run {decision.run} {decision.blocking_findings[0].id} --reason "..."'
        steps.append(Step("or an administrator settles one finding", dismiss))
    return advised(decision, [*steps, accept])


def for_the_job(decision: Decision, commits: str, *, has_page: bool, takes_receipts: bool) -> Decision:
    """With `has_page`, people can answer in comments. Otherwise only a receipt reaches the job."""
    review, attest = commands_for_a_receipt(commits)
    blocking = [finding.id for finding in decision.blocking_findings]
    steps = [_own_step(decision, Step("fix the cause and run the job again"))]
    if decision.reason == "second_person":
        steps = [_second_receipt(commits)]
        if has_page:
            steps.insert(0, Step("a writer who is not its author agrees, in a comment", "/panel confirm"))
        return advised(decision, steps)
    if decision.reason in ("no_board", "leg", "vendors"):
        steps = [_keys_for_the_job()]
        if takes_receipts:
            steps.insert(0, Step("a listed signer sends a receipt, and runs the job again", f"{review} && {attest}"))
    if decision.reason == "rounds":
        steps = [Step("to have the board start again, a maintainer deletes the comment and runs the job again")]

    if not has_page:
        settle = 'git panel dismiss ID --reason "..."' if blocking else 'git panel override --reason "..."'
        text = "or a listed signer who meets the same in their clone settles it there, and runs the job again"
        return advised(decision, [*steps, Step(text, f"{review}; {settle}; {attest}")])
    if decision.reason == "disagree" and blocking:
        steps.append(Step("if a finding is wrong, tell its reviewer in a comment", f"/panel reply {blocking[0]} TEXT"))
    if blocking:
        steps.append(Step("or settle it yourself, on record", f"/panel dismiss {blocking[0]} REASON"))
        steps.append(Step("or leave it for later", f"/panel later {blocking[0]} REASON"))
    return advised(decision, [*steps, Step("or accept it for this push only, in a comment", "/panel override REASON")])


def _second_receipt(commits: str) -> Step:
    return Step("another listed signer agrees by a receipt of their own", " && ".join(commands_for_a_receipt(commits)))


def _keys_for_the_job() -> Step:
    if os.environ.get("GITHUB_ACTOR") == DEPENDABOT:
        return Step("to have the job review it, add the API keys to Dependabot's secrets: its jobs get no others")
    return Step("to have the job review it, give it the reviewers and the API keys that it lacks, and run it again")


def _own_step(decision: Decision, otherwise: Step) -> Step:
    if decision.reason in ("secret", "too_large", "budget"):  # the usual first step needs no store
        return decision.steps[0]
    return OWN_STEPS.get(decision.reason, otherwise)


def advised(decision: Decision, steps: list[Step]) -> Decision:
    if decision.outcome == "pass":
        return decision
    return replace(decision, steps=steps, next=in_one_line(steps))


# A team's figures for a range, from its receipts. The records are public JSON


COLUMNS = ("asked", "overridden", "failed", "fixed", "withdrawn", "dismissed", "deferred")


class TeamSeatStats(Struct, kw_only=True):
    """The first three count receipts, and the others the seat's findings by what became of them."""

    seat: str
    asked: int
    overridden: int
    failed: int
    fixed: int
    withdrawn: int
    dismissed: int
    deferred: int


class TeamStats(Versioned, kw_only=True):
    commits: int
    uncovered: int
    nothing_to_review: int
    receipts: int
    overridden: int  # receipts with an override or a pause
    signers: dict[str, int]  # how many receipts each has signed
    seats: list[TeamSeatStats]


def team_stats(verification: Verification, receipts: Sequence[Receipt]) -> TeamStats:
    """`receipts` are those that count, oldest first. A finding that several of them name counts once, as it ended."""
    seats: dict[str, Counter[str]] = defaultdict(Counter)
    findings: dict[str, Raised] = {}
    overridden = 0
    for receipt in receipts:
        findings |= {finding.key: finding for finding in receipt.findings}
        # A refusal that dismissals have lifted counts as those, and not as an override too.
        overruled = {accepted.about for accepted in receipt.true_overrides if accepted.obstacle == "disagree"}
        for dismissal in receipt.dismissals:
            if dismissal.by_override:
                findings.pop(dismissal.key, None)
                overruled.update(dismissal.seats)
        overridden += bool(receipt.true_overrides or overruled)
        for seat in receipt.seats:
            seats[seat.name]["asked"] += receipt.readable
            seats[seat.name]["failed"] += receipt.readable and seat.verdict is None
            seats[seat.name]["overridden"] += seat.name in overruled
    for finding in findings.values():
        for name in finding.seats:
            seats[name][finding.state] += 1

    rows = []
    for name, counts in sorted(seats.items()):
        rows.append(TeamSeatStats(seat=name, **{column: counts[column] for column in COLUMNS}))
    signers = {counted.receipt: counted.signer for counted in verification.receipts}
    return TeamStats(
        commits=verification.commits,
        uncovered=len(verification.uncovered),
        nothing_to_review=len({exempt.commit for exempt in verification.nothing_to_review}),
        receipts=len(receipts),
        overridden=overridden,
        signers=dict(Counter(signers.values()).most_common()),
        seats=rows,
    )


def print_team_stats(stats: TeamStats, stream: TextIO) -> None:
    screen = Screen(stream)
    totals = f", {count(stats.receipts, 'receipt')}, {stats.overridden:,} overridden"
    screen.prose((count(stats.commits, "commit"), "strong"), totals)
    if stats.seats:
        rows = [heads("seat", *COLUMNS)]
        for seat in stats.seats:
            rows.append([(seat.seat, "strong"), *(f"{getattr(seat, name):,}" for name in COLUMNS)])
        screen.gap()
        screen.table(rows, indent="", wrap=False)
        screen.gap()
        screen.prose(("The first three columns count receipts, and the others findings.", "quiet"))
    if stats.signers:
        shares = [f"{signer} ({number:,})" for signer, number in stats.signers.items()]
        screen.prose(f"Signed by {listed(shares)}.")
    if stats.nothing_to_review:
        screen.prose(f"{count(stats.nothing_to_review, 'commit')} with nothing to review.")
    if stats.uncovered:
        screen.prose((f"Not counted: {count(stats.uncovered, 'commit')} without a receipt that counts.", "warn"))
