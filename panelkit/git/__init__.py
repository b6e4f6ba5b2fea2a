"""The only place that runs git: changes, diffs and snapshots."""
