"""What people have accepted of the seats' refusals."""

from collections.abc import Iterable, Sequence

from panelkit.findings.events import Settled
from panelkit.findings.seat_answers import SeatAnswer
from panelkit.model.decision import Leg, Override
from panelkit.model.ledger import Ledger, Settlement


def refusal_key(leg: Leg) -> str:
    return f"refusal:{leg.seat}:{leg.run}"


def dismissal_by(override: Override, answers: Iterable[SeatAnswer] = ()) -> Settled:
    """An override dismisses the findings that it printed, for that change only. An old one names whole refusals."""
    keys = override.findings
    if keys is None:
        accepted = {obstacle.key for obstacle in override.accepted}
        overridden = [answer for answer in answers if refusal_key(answer.leg) in accepted]
        keys = [finding.key for answer in overridden for finding in answer.blocking]
    settlement = Settlement(
        state="dismissed",
        reason=override.reason,
        who=override.who,
        agent=override.agent,
        time=override.time,
        change=override.change,
        this_change_only=True,
        by_override=True,
    )
    return Settled(keys, settlement)


def lifted_refusals(ledger: Ledger, answers: Sequence[SeatAnswer], change: str) -> dict[str, str]:
    """The key of each refusal whose blocking findings people have all settled, with their reasons."""
    known = ledger.by_key()
    lifted, standing = {}, set()
    for answer in answers:
        settlements = [known[finding.key].settlement_for(change) for finding in answer.blocking]
        if settlements and all(settlements):
            reasons = dict.fromkeys(settlement.reason for settlement in settlements if settlement)
            lifted[refusal_key(answer.leg)] = "; ".join(reasons)
        else:
            standing.add(refusal_key(answer.leg))
    return {key: reasons for key, reasons in lifted.items() if key not in standing}


def lifted_by_dismissals(ledger: Ledger, answers: Sequence[SeatAnswer], change: str) -> list[str]:
    """The keys of the lifted refusals in which no override had a part."""
    known = ledger.by_key()
    overridden = set()
    for answer in answers:
        settlements = [known[finding.key].settlement_for(change) for finding in answer.blocking]
        if any(settlement and settlement.by_override for settlement in settlements):
            overridden.add(refusal_key(answer.leg))
    return [key for key in lifted_refusals(ledger, answers, change) if key not in overridden]
