"""Short ways to make findings and to tell a ledger what happened."""

from itertools import count

from panelkit.findings.ledger import apply, numbered
from panelkit.model.ledger import Ledger, Settlement

from panelkit.findings import events
from panelkit.model.review import Finding

NUMBERS = count()


def found(title, line=10, severity="blocking", path="a.py", **fields):
    fields.setdefault("key", f"k{next(NUMBERS)}")
    return Finding(severity=severity, title=title, path=path, line=line, **fields)


def answered(seat, *findings, at="1", **fields):
    """`at` names the version: its change is "c1" and its tree "t1"."""
    answer = events.Answered(seat, seat, "run", f"c{at}", "base", f"t{at}", findings, **fields)
    return [events.Reviewed(f"c{at}", f"t{at}"), answer]


def settled(*keys, state="dismissed", **fields):
    return [events.Settled(keys, Settlement(state=state, reason="why", who="me", time=f"{next(NUMBERS):09}", **fields))]


def after(*happened, ledger=None):
    return numbered(apply(ledger or Ledger(key="branch"), [event for group in happened for event in group]))


def outline(ledger):
    findings = sorted((tracked.as_finding() for tracked in ledger.findings), key=lambda finding: int(finding.id[1:]))
    return [(finding.id, finding.state, finding.seats) for finding in findings]
