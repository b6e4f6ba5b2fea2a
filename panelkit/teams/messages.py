"""A verification and an attestation in lines for people. They hold text from commits and receipts, made harmless."""

from collections.abc import Iterator

from panelkit.model.words import count, first_few, listed
from panelkit.report.escape import plain
from panelkit.teams.attest import Attested
from panelkit.teams.receipt import Dismissal
from panelkit.teams.verification import Verification

FILES_NAMED = 3


def findings(verification: Verification) -> Iterator[str]:
    """Each override and dismissal, each commit with nothing to review, and each that is not covered."""
    shown = set()  # later receipts of a branch repeat a dismissal
    for counted in verification.receipts:
        commit = counted.commit[:12]
        if counted.carried_from:
            yield plain(f"carried over {commit}  approved with the same hunks on an earlier base")
        for found in counted.overrides:
            yield plain(f'overridden   {commit}  {found.text}: "{found.reason}" {_by(counted.signer, found.agent)}')
        for each in counted.dismissals:
            if (each.key, each.state) not in shown:
                shown.add((each.key, each.state))
                by = _by(counted.signer, each.agent)
                yield plain(f'{each.state:<12} {commit}  {_finding(each)}: "{each.reason}" {by}')
    for exempt in verification.nothing_to_review:
        files = first_few([f"{path} ({why})" for path, why in exempt.files.items()], FILES_NAMED)
        yield plain(f"not reviewed {exempt.commit[:12]}  {exempt.subject}: nothing to review in {listed(files)}")
    for missing in verification.uncovered:
        yield plain(f"not covered  {missing.commit[:12]}  {missing.subject}: {missing.why}")


def _by(signer: str, agent: str | None) -> str:
    return f"({signer}, by the agent {agent})" if agent else f"({signer})"


def _finding(dismissal: Dismissal) -> str:
    place = f"{dismissal.path}:{dismissal.line}" if dismissal.path and dismissal.line else dismissal.path
    return " ".join(filter(None, [dismissal.id, place, dismissal.title]))


def conclusion(verification: Verification) -> str:
    if missing := len(verification.uncovered):
        return f"{count(missing, 'commit')} without a receipt that counts"
    if not verification.receipts:
        return "nothing in it needs a receipt"
    signers = listed(sorted({counted.signer for counted in verification.receipts}))
    receipts = count(len(verification.receipts), "receipt")
    return plain(f"{count(verification.commits, 'commit')} covered by {receipts}, signed by {signers}")


def attestation(attested: Attested, label: str) -> Iterator[str]:
    if not attested.refs:
        yield plain(f"Nothing needs a receipt ({label}).")
        return
    done = ("signed" if attested.new else "signed earlier") + (" and sent" if attested.sent else "")
    yield plain(f"{count(len(attested.refs), 'receipt')} {done} ({label}).")
    yield from (plain(f"`verify` will not count it: the receipt {fault}.") for fault in attested.faults)
    for commit in attested.not_passed:
        yield plain(f"No receipt for {commit.oid[:12]} ({commit.subject}): it has not passed in this clone.")
    yield from map(plain, dict.fromkeys(attested.advice))
