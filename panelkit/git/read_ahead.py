"""Asking git about the repository in another thread, while the main one imports the rest of the program."""

import threading
from contextlib import suppress

from panelkit.git.repo import Repo


class ReadAhead:
    def __init__(self) -> None:
        self._repo: Repo | None = None
        self._thread = threading.Thread(target=self._read)
        self._thread.start()

    def _read(self) -> None:
        with suppress(Exception):  # the main thread then asks again, and meets the error
            repo = Repo.discover()
            repo.read_config_and_refs()
            self._repo = repo

    def result(self) -> Repo | None:
        """Wait for the thread. It leaves no process running, so it is safe to fork after this."""
        self._thread.join()
        return self._repo
