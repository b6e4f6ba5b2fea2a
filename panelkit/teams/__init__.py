"""Enforcement away from the author's machine: signed receipts, a server's hook, and CI."""
