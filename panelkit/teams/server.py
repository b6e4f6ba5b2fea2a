"""What a server makes of the refs that it is sent. They are in quarantine, so it cannot write refs or read theirs."""

import os
import re
from collections.abc import Sequence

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
from panelkit.teams import messages
from panelkit.teams.messages import for_the_pusher, range_of_change, steps_to_verify
from panelkit.teams.receipt import read_receipts
from panelkit.teams.verify import Verification, Verifier

UNRECEIPTED: Failure = "receipts"  # the reason of the obstacle, and its key


class RefusedRef(PanelError):
    """A ref that this server does not take."""

    exit_code = 1


def read_arrivals(data: bytes) -> list[Update]:
    """The lines that git gives pre-receive."""
    updates = []
    for line in filter(None, os.fsdecode(data).split("\n")):
        if not (fields := re.fullmatch(r"([0-9a-f]+) ([0-9a-f]+) ([^ ]+)", line)):
            raise UsageError(f"cannot read the pushed ref {line!r}", "Pass git's stdin on to this hook unchanged.")
        old, new, ref = fields.groups()
        updates.append(Update(ref, oid_or_none(new), ref, oid_or_none(old)))
    return updates


def policy_commit(repo: Repo) -> Tip | None:
    """The server's own default branch, as it was before this push."""
    name = default_branch(repo, None)
    if name is None and (foreign := policy_tip(repo)):
        hint = "An administrator can point HEAD at the default branch with `git symbolic-ref`."
        raise ConfigError(f"this server has no default branch, and takes no policy from {foreign.name}", hint)
    return Tip(name, repo.branches()[name]) if name else None


def server_config(repo: Repo, tip: Tip | None, *, board_given: bool) -> Config:
    try:
        return load_config(repo, at=tip, board_given=board_given)
    except ConfigError as error:
        raise ConfigError(error.message, "An administrator must fix that on the server.") from None


def config_for_push(config: Config, updates: Sequence[Update]) -> Config:
    """A push that takes back what waits for trust is reviewed under the last trusted policy.

    Otherwise an administrator would have to trust an unwanted program to get rid of it.
    """
    if not config.untrusted or config.settings.server == "verify":
        return config
    stand_in = load_config(config.repo, at=config.policy.tip, board_given=config.own.board_given, trusted_only=True)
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
    found = read_receipts(repo, [update.new] if update.new else [])
    if update.new and (not found or update.ref != ref_name(found[0].receipt.change, update.new)):
        raise RefusedRef(
            f"{update.ref} is not a receipt under its own name", f"Only `git panel attest` fills {RECEIPTS}."
        )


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


def require_working_policy(config: Config, checker: Verifier, change: Change) -> None:
    """For a server that verifies; a review has an obstacle for this. No receipt lets in a broken policy."""
    broken = config.broken or checker.judge.broken
    if broken and change.entries:
        broken.require_repair(change)
    if problems := problems_in(config, change):
        raise ConfigError("\n".join(problems), f"Fix {FILE} first: on the default branch it would stop every push.")


def check_receipts(config: Config, checker: Verifier, update: Update, change: Change) -> Verification:
    """A receipt may reach back over commits that the server already has, as the pusher need not have known that."""
    repo, branch_rules = config.repo, config.branch_rules
    if not change.entries or change.tip is None:
        return Verification(commits=len(change.commits), receipts=[], uncovered=[])
    if change.protected and update.old and not repo.is_ancestor(update.old, change.tip):
        return checker.verify_whole(change)
    floor = branch_rules.tips(None, protected_only=True)
    excused = set(commit_ids(repo, change.tip, floor)) - {commit.oid for commit in change.commits}
    return checker.verify(change.tip, floor, excused)


def record_refusal(config: Config, change: Change, verification: Verification) -> Decision:
    """Save a run for commits that lack receipts, so that `log` lists it and an administrator can override it."""
    run, text = Run(config.store), messages.conclusion(verification)
    reason = None
    for override in open_record(config.repo).overrides(change.id):
        if any(obstacle.key == UNRECEIPTED for obstacle in override.accepted):
            reason = override.reason
    first = f"this server has no default branch yet, and so no {SIGNERS['SSH']}; its first push needs an override"
    decision = Decision(
        run=run.id,
        outcome="pass" if reason else "blocked",
        reason="overridden" if reason else UNRECEIPTED,
        summary="accepted by an override" if reason else text,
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
        obstacles=[Obstacle(reason=UNRECEIPTED, key=UNRECEIPTED, text=text, override=reason)],
        notices=[*messages.findings(verification), *([] if config.policy.tip else [first])],
    )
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


def split_receipts(updates: Sequence[Update]) -> tuple[list[Update], list[Update]]:
    """The updates of receipts, and the others."""
    return [u for u in updates if u.ref.startswith(RECEIPTS)], [u for u in updates if not u.ref.startswith(RECEIPTS)]
