"""A branch's findings: their ledger, their places in the code, and which of them are the same."""
