"""Enforcement beyond one machine: signed receipts and the server hook."""
