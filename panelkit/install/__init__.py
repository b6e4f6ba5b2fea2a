"""Placing the hooks beside other hook managers, and checking that they will fire."""
