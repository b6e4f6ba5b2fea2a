"""Why a run does not pass: each reason with its outcome and its next steps. The table is at the end."""

import shlex
from collections.abc import Callable, Sequence

from msgspec import Struct

from panelkit.gate.command_name import program
from panelkit.git.repo import Repo
from panelkit.model.change import Change, printable
from panelkit.model.decision import Decision, Failure, Leg, Obstacle, Outcome, Step
from panelkit.spawn.causes import reset_time

AGAIN = {"push": "push again", "merge": "merge again", "commit": "commit again"}
FIRST_PUSH = "first_push"  # the key of an obstacle
PUSHED_NOW = Obstacle(reason="interrupted", key="now", text="with --now, nobody reads it before the push")


class Situation(Struct, frozen=True):
    decision: Decision
    repo: Repo
    change: Change
    refused_elsewhere: bool  # by a seat that this board lacks, or has with other settings
    spare_seats: Sequence[str] = ()  # those that a pause would let it go without

    @property
    def again(self) -> str:
        return "review again" if self.decision.manual else AGAIN.get(self.change.kind, "review again")


def _override(text: str = "accept the risk, on record") -> Step:
    return Step(text, f'{program()} override --reason "..."', person_only=True)


def after_secret(now: Situation) -> list[Step]:
    no_secret = _override("if it is no secret, say so")
    oldest = next((secret.commit for secret in now.decision.secrets if secret.commit), None)
    if oldest is None:
        return [Step(f"take it out and {now.again}"), no_secret]
    start = f"{oldest[:12]}~1" if now.repo.resolve(f"{oldest}~1") else "--root"
    return [Step("take it out of its commits; a later commit is not enough", f"git rebase -i {start}"), no_secret]


def after_needs_person(now: Situation) -> list[Step]:
    yourself = Step(f"read it, then {now.again} yourself", person_only=True)
    return [yourself, _override("or let the agent do so, on record")]


def after_bad_policy(now: Situation) -> list[Step]:
    return [Step(f"fix .panel.toml and {now.again}; on the default branch it would stop every push"), _override()]


def after_check(now: Situation) -> list[Step]:
    return [Step(f"fix it and {now.again}, or read more", f"{program()} show"), _override()]


def after_no_notes(now: Situation) -> list[Step]:
    write = Step("write them, or add an `Acceptance:` line to a commit message", f"{program()} notes --edit")
    return [write, _override()]


def after_refusal(now: Situation) -> list[Step]:
    decision, panel, run = now.decision, program(), _run_option(now)
    blocking = decision.blocking_findings
    first = blocking[0].id
    them, one, accept = "them", "one", "or accept them all"
    if len(blocking) == 1:
        them, one, accept = "it", "it", "or accept it for this change only"
    steps = [Step(f"fix {them} and {now.again}, or go through {them}", f"{panel} triage{run}", person_only=True)]
    if {pause.seat for pause in decision.paused}.issuperset(blocking[0].seats):
        steps.append(_end_pause("its reviewer is paused, and must be back to read a fix or a reply"))
    elif now.refused_elsewhere:
        steps.append(Step("this was refused under another board or other settings, which this one cannot take back"))
    elif not any(obstacle.reason == "rounds" for obstacle in decision.obstacles):
        steps.append(Step(f"if {one} is wrong, tell its reviewer", f'{panel} reply{run} {first} "..."'))
        if all(leg.reused for leg in decision.legs if leg.refuses):
            steps.append(Step("this was refused before; to ask again", _fresh_review(now), person_only=True))
    return [*steps, _dismiss(now), _override(accept)]


def after_paused_objector(now: Situation) -> list[Step]:
    return [_end_pause(f"let its reviewer read the change, and {now.again}"), _dismiss(now), _override()]


def _end_pause(text: str) -> Step:
    return Step(text, f"{program()} pause --end")


def after_rounds(now: Situation) -> list[Step]:
    ask = Step("think it over with a person, then ask once more", _fresh_review(now), person_only=True)
    return [ask, _dismiss(now), _override()] if now.decision.blocking_findings else [ask, _override()]


def _dismiss(now: Situation) -> Step:
    first = now.decision.blocking_findings[0].id
    command = f'{program()} dismiss {first} --reason "..."'
    return Step("or settle it yourself, on record", command, person_only=True)


def _run_option(now: Situation) -> str:
    """Without --run, `triage` and `reply` mean the work that is checked out."""
    is_checked_out = now.repo.root is not None and now.change.tip == now.repo.head and now.change.kind != "merge"
    return "" if is_checked_out else f" --run {now.decision.run}"


def after_missing_receipts(now: Situation) -> list[Step]:
    return [Step("have it reviewed, then send its receipts", f"{program()} attest --push"), _override()]


def after_interrupt(now: Situation) -> list[Step]:
    return [Step(f"{now.again}: the answers that were complete are kept"), _override("or accept it unread, on record")]


def after_fault(now: Situation) -> list[Step]:
    return [Step(f"fix that and {now.again}; to look for the cause", f"{program()} doctor"), _override()]


def after_too_large(now: Situation) -> list[Step]:
    shrink = Step("split the change, list generated files under `extend_exclude`, or raise `max_parts`")
    if now.change.base != now.repo.tree(None):
        return [shrink, _override()]
    unread = _override("if this is an existing project, accept it unread; later work is reviewed from there")
    if any(obstacle.key == FIRST_PUSH for obstacle in now.decision.obstacles):
        return [Step("have it all read, then push again", f"{program()} review"), unread]
    return [unread, shrink]


def after_budget(now: Situation) -> list[Step]:
    return [Step("split the change, or raise `budget_tokens`"), _override()]


def after_no_board(now: Situation) -> list[Step]:
    if now.decision.paused and not now.decision.unasked:
        step = _end_pause("ask them again")
    elif not now.decision.unasked:
        step = Step("install codex, claude or gemini and log in, then", f"{program()} install")
    elif now.decision.board == "auto":
        step = Step("add another vendor's CLI, or settle for those you have", f"{program()} install")
    else:
        step = Step("seat another vendor, or lower `min_vendors`; the boards", f"{program()} boards")
    return [step, _override()]


def after_failed_seat(now: Situation) -> list[Step]:
    retry = Step(f"{now.again}: only the seats that failed are asked")
    steps, causes = [], set()
    for leg in now.decision.legs:
        if leg.status != "OK" and leg.cause != "cancelled":
            causes.add(leg.cause)
        if leg.cause == "out_of_quota":
            steps += _after_quota(now, leg)
    if causes != {"out_of_quota"}:
        steps.append(Step("find out what is wrong", f"{program()} doctor"))
    return [*steps, retry, _override()]


def _after_quota(now: Situation, leg: Leg) -> list[Step]:
    reset = reset_time(leg.detail or "")
    wait = Step(f"wait until {leg.seat} has quota again" + (f" ({reset})" if reset else ""))
    if leg.seat not in now.spare_seats:
        return [wait]
    pause = f'{program()} pause {shlex.quote(leg.seat)} --for 3h --reason "..."'
    return [wait, Step("or go without it for a while, on record", pause, person_only=True)]


def after_unread_hotfix(now: Situation) -> list[Step]:
    return [Step("it is pushed, and still to be read; once the cause is gone", _fresh_review(now), person_only=True)]


def is_unread_hotfix(decision: Decision) -> bool:
    """Only the review that follows `push --now` is a fresh one in the background."""
    return decision.fresh and decision.background and decision.outcome == "incomplete"


def _fresh_review(now: Situation) -> str:
    return f"{program()} review {shlex.join(['--fresh', *_review_arguments(now.repo, now.change)])}"


def _review_arguments(repo: Repo, change: Change) -> list[str]:
    """What `git panel review` needs in order to mean this very change."""
    if change.kind == "document":
        return ["--file", change.label]
    if change.from_worktree:
        return ["--worktree"]
    if change.tip is None or repo.tree(change.tip) != change.head:
        return [] if change.is_layer or change.kind == "merge" else ["--staged"]
    # A range, as without one it would mean what is staged. Any range that ends at this tree will do.
    bases = [oid for oid in change.builds_on if oid != change.tip and repo.resolve(oid, "tree") == change.base]
    start = bases[0] if bases else repo.resolve(f"{change.tip}~1")
    end = change.branch if repo.branches().get(change.branch or "") == change.tip else change.tip[:12]
    return [printable(f"{start[:12]}..{end}")] if start else []


class Meaning(Struct, frozen=True):
    outcome: Outcome  # "blocked" is a no; "incomplete" means that there is no trustworthy answer
    steps: Callable[[Situation], list[Step]]
    unread: bool = False  # it keeps the board from being asked, so to accept it is to accept the change unread


# Where several apply, the first one counts.
REASONS: dict[Failure, Meaning] = {
    "secret": Meaning("blocked", after_secret),
    "needs_person": Meaning("blocked", after_needs_person),
    "policy": Meaning("blocked", after_bad_policy),
    "check": Meaning("blocked", after_check),
    "no_notes": Meaning("blocked", after_no_notes),
    "disagree": Meaning("blocked", after_refusal),
    "paused": Meaning("blocked", after_paused_objector),
    "rounds": Meaning("blocked", after_rounds, unread=True),
    "receipts": Meaning("blocked", after_missing_receipts, unread=True),
    "second_person": Meaning("blocked", after_missing_receipts),
    "interrupted": Meaning("incomplete", after_interrupt, unread=True),
    "fault": Meaning("incomplete", after_fault, unread=True),
    "too_large": Meaning("incomplete", after_too_large, unread=True),
    "budget": Meaning("incomplete", after_budget, unread=True),
    "no_board": Meaning("incomplete", after_no_board, unread=True),
    "leg": Meaning("incomplete", after_failed_seat),
    "vendors": Meaning("incomplete", after_failed_seat),
}
BEFORE_THE_BOARD = ("secret", "needs_person", "policy", "check", "no_notes")
UNREAD = frozenset(reason for reason, meaning in REASONS.items() if meaning.unread)


def is_unread(decision: Decision) -> bool:
    """Whether something kept the board from reading the change."""
    return any(obstacle.reason in UNREAD for obstacle in decision.obstacles)
