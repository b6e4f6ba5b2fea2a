"""Temporary folders."""

from contextlib import AbstractContextManager


def temporary_folder() -> AbstractContextManager[str]:
    """It is deleted with all that it holds when the `with` block ends."""
    import tempfile  # slow to import, and the push of a change that has passed needs none

    return tempfile.TemporaryDirectory(prefix="git-panel-")
