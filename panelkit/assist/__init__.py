"""The board as a helper: ask, plan, fix and calibrate."""
