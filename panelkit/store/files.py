"""Private files: written by atomic rename, never through a symlink. A damaged record counts as absent."""

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from panelkit.git.repo import Repo
from panelkit.model.errors import PanelError
from panelkit.model.versioned import Versioned

R = TypeVar("R", bound=Versioned)


def digest(*values: object) -> str:
    """A file name for whatever can be written as JSON."""
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:32]


class Store:
    """A folder of records, addressed by relative names such as "runs/<run>/decision.json"."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def of(cls, repo: Repo) -> "Store":
        return cls(repo.common_dir / "panel")

    def path(self, name: str, *, create: bool = False) -> Path:
        """Where a name lives. `create` makes the folders above it."""
        return Path(self._location(name, create))

    def _location(self, name: str, create: bool) -> str:
        """The same as plain text, which is quicker to make: a push opens many files."""
        folder = str(self.root)
        for part in name.split("/"):
            if os.path.islink(folder):
                raise PanelError(f"{folder} is a symbolic link, which the store never follows", "Remove the link.")
            if create:
                with suppress(FileExistsError):
                    os.mkdir(folder, 0o700)
            folder = f"{folder}/{part}"
        return folder

    def open(self, name: str, flags: int) -> int:
        location = self._location(name, create=bool(flags & os.O_CREAT))
        return os.open(location, flags | os.O_NOFOLLOW, 0o600)

    def read(self, name: str) -> bytes | None:
        try:
            with open(self.open(name, os.O_RDONLY), "rb") as file:
                return file.read()
        except OSError:
            return None

    def write(self, name: str, data: bytes | str) -> None:
        draft = f"{name}.{os.urandom(4).hex()}.tmp"
        try:
            with open(self.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL), "wb") as file:
                file.write(data.encode(errors="backslashreplace") if isinstance(data, str) else data)
            os.replace(self.root / draft, self.root / name)
        except OSError as error:
            with suppress(OSError):
                os.unlink(self.root / draft)
            hint = "Make room (`git panel gc` helps) or fix the permissions, then try again."
            raise PanelError(f"cannot write {self.root / name}: {error.strerror}", hint) from None

    def load(self, name: str, kind: type[R]) -> R | None:
        try:
            return msgspec.json.decode(self.read(name) or b"", type=kind)
        except (msgspec.DecodeError, UnicodeError):
            return None

    def save(self, name: str, record: Versioned) -> None:
        self.write(name, msgspec.json.encode(record))

    def link(self, source: str, name: str) -> None:
        """Give a file a second name."""
        os.link(self._location(source, create=False), self._location(name, create=True))

    def delete(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)

    def names(self, folder: str) -> list[str]:
        """What a folder holds, sorted, less unfinished writes."""
        try:
            return sorted(name for name in os.listdir(self.path(f"{folder}/.")) if not name.endswith(".tmp"))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def load_all(self, folder: str, kind: type[R], prefix: str = "") -> list[R]:
        found = (self.load(f"{folder}/{name}", kind) for name in self.names(folder) if name.startswith(prefix))
        return [record for record in found if record is not None]

    @contextmanager
    def lock(self, name: str, wait: Callable[[], None] | None = None) -> Iterator[bool]:
        """Hold a lock, which the system frees if we die. Yields whether we have it.

        Where another process has it, `wait` is called before each new try; without `wait`, we give up.
        """
        while True:
            with open(self.open(name, os.O_RDWR | os.O_CREAT), "rb") as file:
                held = _try_lock(file.fileno())
                if held or wait is None:
                    yield held
                    return
            wait()


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return os.fstat(descriptor).st_nlink > 0  # pruning may have removed it since it was opened
