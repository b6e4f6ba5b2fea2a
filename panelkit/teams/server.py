"""What a server makes of the refs that it is sent. They are in quarantine, so it cannot write refs or read theirs."""

import os
import re
from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.config.load import Config, load_config, problems_in
from panelkit.config.policy import FILE, SIGNERS
from panelkit.findings.migration import open_record
from panelkit.git.branches import Tip, default_branch, policy_tip
from panelkit.git.history import commit_ids
from panelkit.git.pushes import PushedRef, Update, layers_of, oid_or_none
from panelkit.git.receipts import RECEIPTS, ref_name
from panelkit.git.repo import HEADS, Repo
from panelkit.model.change import Change, printable
from panelkit.model.decision import ChangeSummary, Decision, Failure, Obstacle
from panelkit.model.errors import ConfigError, PanelError, UsageError
from panelkit.report import render
from panelkit.store.runs import Run
from panelkit.teams.messages import conclusion, findings, for_the_pusher, range_of_change, steps_to_verify
from panelkit.teams.receipt import read_receipts
from panelkit.teams.verify import Verification, Verifier

UNRECEIPTED: Failure = "receipts"  # the reason of the obstacle, and its key


class RefusedRef(PanelError):
    """A ref that this server does not take."""

    exit_code = 1


def read_arrivals(data: bytes) -> tuple[list[Update], list[Update]]:
    """The lines that git gives pre-receive: those about receipts, and the others."""
    receipts, others = [], []
    for line in filter(None, os.fsdecode(data).split("\n")):
        if not (fields := re.fullmatch(r"([0-9a-f]+) ([0-9a-f]+) ([^ ]+)", line)):
            raise UsageError(f"cannot read the pushed ref {line!r}", "Pass git's stdin on to this hook unchanged.")
        old, new, ref = fields.groups()
        update = Update(ref, oid_or_none(new), ref, oid_or_none(old))
        if ref.startswith(RECEIPTS):
            receipts.append(update)
        else:
            others.append(update)
    return receipts, others


def policy_commit(repo: Repo) -> Tip | None:
    """The server's own default branch, as it was before this push."""
    if name := default_branch(repo, None):
        return Tip(name, repo.branches()[name])
    if foreign := policy_tip(repo):
        hint = "An administrator can point HEAD at the default branch with `git symbolic-ref`."
        raise ConfigError(f"this server has no default branch, and takes no policy from {foreign.name}", hint)
    return None


def config_for_push(repo: Repo, tip: Tip | None, updates: Sequence[Update], *, board_given: bool) -> Config:
    """A push that takes back what waits for trust is reviewed under the last trusted policy.

    Otherwise an administrator would have to trust an unwanted program to get rid of it.
    """
    try:
        config = load_config(repo, at=tip, board_given=board_given)
    except ConfigError as error:
        raise ConfigError(error.message, "An administrator must fix that on the server.") from None
    if not config.untrusted or config.settings.server == "verify":
        return config
    stand_in = load_config(repo, at=config.policy.tip, board_given=board_given, trusted_only=True)
    if stand_in.settings.server == "verify":
        return config
    try:
        for change in received(stand_in, updates):
            stand_in.require_trust(change)
    except PanelError:
        return config  # its error names what waits for trust
    return stand_in


def admit_receipt(repo: Repo, update: Update) -> None:
    """Receipts are the record of who accepted what, so they only ever get more. Signers are checked when it counts."""
    if update.old:
        hint = "Leave it out of the push. An administrator can remove it on the server with `git update-ref -d`."
        raise RefusedRef(f"a receipt cannot be {'replaced' if update.new else 'deleted'}: {update.ref}", hint)
    if update.new is None:
        return
    found = read_receipts(repo, [update.new])
    if not found or update.ref != ref_name(found[0].receipt.change, update.new):
        hint = f"Only `git panel attest` fills {RECEIPTS}."
        raise RefusedRef(f"{update.ref} is not a receipt under its own name", hint)


def received(config: Config, updates: Sequence[Update]) -> list[Change]:
    """As for the pusher, work that is parked on a side branch is new when it lands on a protected one."""
    rules = config.branch_rules
    landed, tips = rules.tips(None, protected_only=True), rules.tips(None, protected_only=False)
    present, refs = list(config.repo.branches().values()), []
    for update in updates:
        protected = update.ref.startswith(HEADS) and rules.protects(None, update.name)
        ref = PushedRef(update, update.name, protected, onto=None, landed=landed, side_tips=tips, present=present)
        refs.append(ref._replace(is_skipped=update.ref.startswith(HEADS) and rules.skips(None, update.name)))
    return layers_of(config.repo, refs)


def check_receipts(config: Config, checker: Verifier, update: Update) -> tuple[Change, Verification]:
    """A receipt may reach back over commits that the server already has, as the pusher need not have known that."""
    repo, [change] = config.repo, received(config, [update])
    if change.entries and (broken := config.broken or checker.judge.broken):  # no receipt lets in a broken policy
        broken.require_repair(change)
    if problems := problems_in(config, change):
        raise ConfigError("\n".join(problems), f"Fix {FILE} first: on the default branch it would stop every push.")
    if not change.entries or change.tip is None:
        return change, Verification(commits=len(change.commits))
    if change.protected and update.old and not repo.is_ancestor(update.old, change.tip):
        return change, checker.verify_whole(change)
    floor = config.branch_rules.tips(None, protected_only=True)
    excused = set(commit_ids(repo, change.tip, floor)) - {commit.oid for commit in change.commits}
    return change, checker.verify(change.tip, floor, excused)


def record_refusal(config: Config, change: Change, verification: Verification) -> Decision:
    """Save a run for commits that lack receipts, so that `log` lists it and an administrator can override it."""
    run, text = Run(config.store), conclusion(verification)
    decision = Decision(
        run=run.id,
        outcome="blocked",
        reason=UNRECEIPTED,
        summary=text,
        next="",
        change=ChangeSummary(
            id=change.id, base=change.base, head=change.head, files=[], kind="push", label=printable(change.label)
        ),
        criteria=[],
        legs=[],
        findings=[],
        artifacts=printable(str(run.folder)),
        time=run.time,
        mode=config.settings.mode,
        obstacles=[Obstacle(reason=UNRECEIPTED, key=UNRECEIPTED, text=text)],
        notices=list(findings(verification)),
    )
    if not config.policy.tip:
        lack = f"this server has no default branch yet, and so no {SIGNERS['SSH']}"
        decision.notices.append(f"{lack}; its first push needs an override")
    for override in open_record(config.repo).overrides(change.id):
        if any(obstacle.key == UNRECEIPTED for obstacle in override.accepted):
            decision = replace(decision, outcome="pass", reason="overridden", summary="accepted by an override")
            decision.obstacles[0].override = override.reason
    decision = for_the_pusher(decision, steps_to_verify(verification, _range_to_review(config, change)))
    run.finish(decision, render(decision, "markdown"))
    return decision


def _range_to_review(config: Config, change: Change) -> str:
    """A push that merges other work has no base commit. A review from where it left the default branch covers it."""
    commits = range_of_change(config.repo, change)
    if commits or change.protected or not config.policy.tip or not change.tip:
        return commits
    fork = config.repo.merge_base(config.policy.tip.oid, change.tip)
    return f"{fork[:12]}..{change.tip[:12]}" if fork else ""
