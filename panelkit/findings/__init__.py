"""Findings: their code, which of them are the same, and what they stand against."""
