"""This project as somebody else would clone it."""

import shutil

from tests.support.sandbox import ROOT

LEFT_OUT = shutil.ignore_patterns(".git", ".venv", "dist", "__pycache__", ".*_cache", ".hypothesis")


def publish(box):
    """A repository of the checkout's present files, committed or not."""
    shutil.copytree(ROOT, box.root / "git-panel", symlinks=True, ignore=LEFT_OUT)
    source = box.init("git-panel")
    source.commit({}, "Publish")
    return source
