"""Hatchling, behind a check of Python's version. An old pip would blame a dependency, and name no way out."""

import importlib
import sys

TOO_OLD = """
git panel needs Python 3.11 or later, and this is Python {version}. In this folder, run one of:

  uv tool install --python 3.12 .       (uv fetches that Python by itself)
  pipx install --python python3.12 .    (with a newer Python installed)

Then try `git-panel demo`.
"""

if tuple(sys.version_info) < (3, 11):
    sys.exit(TOO_OLD.format(version=sys.version.split()[0]))


def __getattr__(name):
    return getattr(importlib.import_module("hatchling.build"), name)
