"""Acceptance notes: where they come from, and which of their text is criteria."""
