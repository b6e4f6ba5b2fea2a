"""What `git panel ci` decides about a range."""

from panelkit.gate.context import ReviewContext
from panelkit.git.history import built_on
from panelkit.model.change import Change
from panelkit.teams.signed_decisions import Importer
from panelkit.teams.verify import verifier


def import_receipts(context: ReviewContext, change: Change) -> None:
    with verifier(context.config.policy, any_board=True) as checker:
        if not change.tip or not any(each.receipt.overrides or each.receipt.dismissals for each in checker.receipts):
            return
        verification = checker.verify(change.tip, built_on(change.commits))
        counted = {each.receipt for each in verification.receipts}
        importer = Importer(context, checker, change)
        importer.import_dismissals()
        receipts = [signed for signed in checker.receipts if signed.envelope.oid in counted]
        importer.import_overrides(receipts, cover_all=not verification.uncovered)
