"""The ways to reach a model, one file each. `traits.py` has the table of them."""

import threading
from importlib import import_module

from ..traits import HARNESSES
from .base import Harness


class Harnesses:
    """One instance of each harness, loaded on first use and shared by the legs of one board."""

    def __init__(self) -> None:
        self._loaded: dict[str, Harness] = {}
        self._lock = threading.Lock()

    def __call__(self, name: str) -> Harness:
        with self._lock:
            if name not in self._loaded:
                module, _, attribute = HARNESSES[name].home.partition(".")
                self._loaded[name] = getattr(import_module(f".{module}", __name__), attribute)()
            return self._loaded[name]
