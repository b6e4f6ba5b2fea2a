"""Everything under .git/panel."""
