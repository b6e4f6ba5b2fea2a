"""An editable install or a workspace package leads to the user's work tree, whose files need not be the change's.

A check's own Python also runs this file, as `sitecustomize`. So it imports nothing of ours, and suits any Python 3.
"""

import os
import sys
from importlib import import_module
from importlib.util import spec_from_file_location
from typing import Any, Sequence  # noqa: UP035

VARIABLE = "PANEL_CHECK_FOLDERS"  # the arguments of `_redirect_imports`, one a line


def in_checkout(path: str, checkout: str, work_trees: Sequence[str]) -> str:
    """The checkout's own copy of what a path leads to in a work tree. Any other path stays as it is."""
    real = os.path.realpath(path)
    for work_tree in sorted(work_trees, key=len, reverse=True):  # one may lie inside another
        if os.path.commonpath([real, work_tree]) == work_tree:
            copy = checkout + real[len(work_tree) :]
            if os.path.exists(copy) and os.path.realpath(copy) != real:
                return copy
    return path


class _Redirected:
    """Wraps the import hook of an editable install, which finds modules without `sys.path`."""

    def __init__(self, finder: Any, checkout: str, work_trees: Sequence[str]) -> None:
        self._finder = finder
        self._folders = checkout, work_trees

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self._finder.find_spec(name, path, target)
        if spec is None or not spec.has_location:
            return spec
        folder, file = os.path.split(spec.origin)
        copy = os.path.join(in_checkout(folder, *self._folders), file)
        if copy == spec.origin:
            return spec
        return spec_from_file_location(name, copy) if os.path.exists(copy) else None


def _redirect_imports(checkout: str, *work_trees: str) -> None:
    sys.path[:] = [in_checkout(folder, checkout, work_trees) for folder in sys.path]
    for index, finder in enumerate(sys.meta_path):
        if "editable" in finder.__module__:
            sys.meta_path[index] = _Redirected(finder, checkout, work_trees)


def _run_the_hidden_sitecustomize() -> None:
    sys.path.remove(os.path.dirname(__file__))
    own = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ImportError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    if VARIABLE in os.environ:
        _redirect_imports(*os.environ[VARIABLE].split("\n"))
    _run_the_hidden_sitecustomize()
