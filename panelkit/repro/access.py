"""What a script may see and write. Each sandbox turns this into its own rules."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

SYSTEM_PATH = (
    "/home/linuxbrew/.linuxbrew/bin",
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/usr/bin",
    "/bin",
    "/usr/sbin",
    "/sbin",
)


@dataclass(frozen=True)
class Access:
    """All paths are as they are outside the sandbox."""

    checkout: Path  # writable
    temp: Path  # writable
    work_tree: Path | None = None  # the user's own, whose place the checkout takes
    links: dict[str, Path] = field(default_factory=dict)  # read-only, by their path in the checkout
    readable: list[Path] = field(default_factory=list)  # read-only, each at its own path
    programs: list[Path] = field(default_factory=list)  # readable folders that go on PATH
    hidden: list[Path] = field(default_factory=list)  # not readable, even where they lie in a system folder

    def environment(self, checkout: Path, temp: Path) -> dict[str, str]:
        """All the variables that a script gets, given where it sees its two folders."""
        path = []
        for name, source in self.links.items():
            path += [checkout / name / folder for folder in ("bin", ".bin") if (source / folder).is_dir()]
        return {
            "PATH": os.pathsep.join(map(str, [*path, *self.programs, *SYSTEM_PATH])),
            "HOME": str(temp),
            "TMPDIR": str(temp),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "PYTHONUNBUFFERED": "1",  # keeps stdout and stderr in order, and loses nothing at a time-out
        }


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    """Whether the path lies below one of these folders, and is not just that folder."""
    return any(folder in path.parents for folder in folders)
