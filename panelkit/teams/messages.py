"""A verification and an attestation in lines for people. They hold text from commits and receipts, made harmless."""

from collections.abc import Iterator

from panelkit.model.words import count, listed
from panelkit.report.escape import plain
from panelkit.teams.attest import Attested
from panelkit.teams.verification import Verification

FILES_NAMED = 3


def findings(verification: Verification) -> Iterator[str]:
    """Each override, each commit with nothing to review, and each commit that is not covered."""
    for counted in verification.receipts:
        for found in counted.overrides:
            yield plain(f'overridden   {counted.commit[:12]}  {found.text}: "{found.reason}" ({counted.signer})')
    for exempt in verification.nothing_to_review:
        files = [f"{path} ({why})" for path, why in exempt.files.items()]
        if len(files) > FILES_NAMED:
            files[FILES_NAMED:] = [f"{len(files) - FILES_NAMED:,} more"]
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
