"""A verification and an attestation in lines for people. They hold text from commits and receipts, made harmless."""

from collections.abc import Iterator

from panelkit.model.words import count, listed
from panelkit.report.escape import plain
from panelkit.teams.attest import Attested
from panelkit.teams.verify import Verification


def findings(verification: Verification) -> Iterator[str]:
    """Each override, and each commit that is not covered."""
    for counted in verification.receipts:
        for found in counted.overrides:
            yield plain(f'overridden   {counted.commit[:12]}  {found.text}: "{found.reason}" ({counted.signer})')
    for bare in verification.uncovered:
        yield plain(f"not covered  {bare.commit[:12]}  {bare.subject}: {bare.why}")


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
    for commit in attested.bare:
        yield plain(f"No receipt for {commit.oid[:12]} ({commit.subject}): it has not passed in this clone.")
