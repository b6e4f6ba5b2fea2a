"""The sandbox in which codex runs the model's commands: what it shows, and how to tell that it did not start."""

import re
import sys
from pathlib import Path

REMEDY = (
    "let bubblewrap use user namespaces; on Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
    if sys.platform == "linux"
    else "run git outside the sandbox that it is in now, as sandboxes do not nest"
)
_DID_NOT_START = re.compile(r"\b(?:bwrap|sandbox-exec): .+")


def visible_paths(program: str, folder: Path, *, write: bool) -> dict[str, str]:
    """The system's programs, codex itself and the working folder."""
    access = dict.fromkeys((":minimal", _installation(program), str(folder)), "read")
    return access | ({str(folder / "tree"): "write"} if write else {})


def start_failure(output: str) -> str | None:
    """Why the sandbox did not start, if that is what codex has printed."""
    found = _DID_NOT_START.search(output)
    return f"codex cannot read tree/, because its sandbox does not start ({found[0]})" if found else None


def _installation(program: str) -> str:
    """What the sandbox must show for codex to start itself there. Behind a wrapper, that may be anywhere."""
    real = Path(program).resolve()
    if real.name == "codex.js" and "node_modules" in real.parts:
        return str(Path(*real.parts[: real.parts.index("node_modules") + 1]))
    with real.open("rb") as file:
        is_native = real.name.startswith("codex") and file.read(2) != b"#!"
    if not is_native:
        return ":root"
    for folder in real.parents[:2]:  # the standalone package, which has its own rg
        if (folder / "codex-package.json").exists():
            return str(folder)
    return str(real)
