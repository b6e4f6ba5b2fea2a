"""The way of a change: secrets, checks, earlier answers, the board, the decision."""

import time
from collections.abc import Callable
from importlib import import_module

from panelkit.bundle.instructions import instructions
from panelkit.gate.budget import Budget
from panelkit.gate.case import Case
from panelkit.gate.context import ReviewContext
from panelkit.gate.coverage import covered
from panelkit.gate.decide import WAIVING, decide, failure_key, is_stopped, unanswered
from panelkit.gate.finalize import close
from panelkit.gate.rounds import refusals_in_a_row
from panelkit.git.scratch import scratch
from panelkit.model.change import Change
from panelkit.model.decision import CheckResult, Decision, Obstacle
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.words import count
from panelkit.notes.sources import is_partial
from panelkit.secrets.detect import new_secrets
from panelkit.spawn.seats import vendor_of
from panelkit.store.files import digest
from panelkit.store.overrides import accepted_for, overrides_of, secret_override

LOCK_POLL = 0.05


def review(context: ReviewContext, change: Change, budget: Budget | None = None) -> Decision:
    """Decide on a change, and save the run. Several runs may share one budget."""
    if change.entries:
        context.config.require_trust()
    if context.scanner.load_ahead(entry.new.oid for entry in change.entries if entry.new.is_blob):
        import_module("panelkit.gate.ask")  # what is new to the scanner is as a rule new to the board
    with scratch(context.repo) as git:
        case = Case(context, change, git, budget)
        _scan(case)
        if is_stopped(case.evidence) or not change.entries:
            return close(case)
        with case.answers.lock(_waiter(context)):  # a second run on this change waits, then finds the answers
            case.accepted |= accepted_for(context.store, change.id)
            try:
                _examine(case)
            except UsageError:
                raise
            except KeyboardInterrupt:
                _keep_refusal(case)
                raise
            except (PanelError, OSError) as error:
                fault = Obstacle(reason="fault", key=f"fault:{digest(str(error))}", text=str(error))
                case.evidence.obstacles.append(fault)
                case.collect()
            return close(case)


def _keep_refusal(case: Case) -> None:
    """A seat that refused before the run was interrupted has opened its findings all the same."""
    case.collect()
    if any(said.leg.refuses and said.leg.run == case.run.id for said in case.said):
        close(case)


def preview(context: ReviewContext, change: Change) -> str | Decision:
    """The prompts that a seat would be sent; or the decision, where it would be sent none. Nothing is run."""
    from panelkit.gate.hearing import compose

    with scratch(context.repo) as git:
        case = Case(context, change, git)
        _scan(case)
        if case.view.shown and not is_stopped(case.evidence) and (composer := compose(case)):
            return "\n".join(f"{instructions(change.kind)}\n{part.text}" for part in composer.whole().parts)
        return close(case, save=False)


def _scan(case: Case) -> None:
    context = case.context
    case.secrets = new_secrets(context.repo, context.scanner, case.change, case.notes)
    for secret in case.secrets:
        key = f"secret:{secret.fingerprint}"
        if override := secret_override(context.store, key):
            case.accepted[key] = override.reason
        text = f"a new secret in {secret.where} ({secret.rule})"
        case.evidence.obstacles.append(Obstacle(reason="secret", key=key, text=text))


def _examine(case: Case) -> None:
    context, evidence = case.context, case.evidence
    if (
        context.settings.require_notes
        and case.view.shown
        and not case.criteria
        and not is_partial(context.config, case.change)
    ):
        text = "the change has no acceptance criteria, and `require_notes` is set"
        evidence.obstacles.append(Obstacle(reason="no_notes", key="no_notes", text=text))
    if not is_stopped(evidence):
        _check(case)
    if is_stopped(evidence):
        return
    case.collect()
    if case.view.shown and (context.options.fresh or not is_stopped(evidence)):
        _consult(case)


def _check(case: Case) -> None:
    """A check whose failure has been accepted is not run again."""
    checks = case.context.settings.checks
    accepted = [check for check in checks if f"check:{check.name}" in case.accepted]
    case.checks = [
        CheckResult(name=check.name, passed=False, detail="not run again", reused=True) for check in accepted
    ]
    if due := [check for check in checks if check not in accepted]:
        from panelkit.gate.checks import run_checks

        case.checks += run_checks(case.context, case.change, due)
    for result in case.checks:
        if not result.passed:
            text = f"the check {result.name} failed"
            case.evidence.obstacles.append(Obstacle(reason="check", key=f"check:{result.name}", text=text))


def _consult(case: Case) -> None:
    """Ask the seats that have not answered, where that is needed and allowed."""
    context, evidence, fresh = case.context, case.evidence, case.context.options.fresh
    missing = unanswered(evidence)
    if decide(evidence).reason == "vendors":  # a fallback's answer left too few, so its seat gets another chance
        missing = [leg.seat for leg in evidence.legs if leg.fallback]
    due = [s for s in context.seats if s.name in missing and (fresh or failure_key(s.name) not in case.accepted)]
    if obstacle := _no_board(context):
        evidence.obstacles.append(obstacle)
    elif not due:
        return
    elif not fresh and covered(context, case.change, case.criteria, in_stretches=not case.round.holders):
        evidence.excused = "covered"
        accepted = (found for override in overrides_of(context.store, case.change.id) for found in override.accepted)
        evidence.obstacles += {found.key: found for found in accepted if found.reason in WAIVING}.values()
    elif not fresh and refusals_in_a_row(case.round, case.change) >= context.settings.max_rounds:
        text = f"{count(case.round.refusals, 'round')} in a row were refused, so the board was not asked again"
        evidence.obstacles.append(Obstacle(reason="rounds", key="rounds", text=text))
    else:
        from panelkit.gate.hearing import hear

        hear(case, due)
        case.collect()


def _no_board(context: ReviewContext) -> Obstacle | None:
    vendors, needed = len({vendor_of(seat) for seat in context.seats}), context.choice.min_vendors
    if vendors >= needed:
        return None
    text = f"the board has {count(vendors, 'vendor')}, and `min_vendors` is {needed}"
    return Obstacle(reason="no_board", key="no_board", text=text if vendors else "no reviewer is installed")


def _waiter(context: ReviewContext) -> Callable[[], None]:
    told = False

    def wait() -> None:
        nonlocal told
        if not told:
            context.progress.say("waiting for the review of this change that is already under way")
            told = True
        context.stop_if_asked()
        time.sleep(LOCK_POLL)

    return wait
