"""Our own copies of third-party programs, for the slow lanes. Each is installed once, under PANEL_TEST_TOOLS."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TOOLS = Path(os.environ.get("PANEL_TEST_TOOLS", Path(sys.prefix) / "tools"))
INSTALLER_ENV = dict(os.environ)  # installers need this machine's registry settings; what they install never sees them


def _installed(kind, packages, commands):
    folder = TOOLS / f"{kind}-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:10]}"
    TOOLS.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            for argv in commands(folder):
                with tempfile.TemporaryDirectory() as nowhere:  # lefthook installs itself into the current repository
                    done = subprocess.run(argv, cwd=nowhere, env=INSTALLER_ENV, capture_output=True, text=True)
                assert done.returncode == 0, f"{argv} failed:\n{done.stdout}\n{done.stderr}"
            (folder / ".complete").touch()
    return folder


def npm(*packages):
    """Install from npm; returns the folder of programs."""
    folder = _installed("npm", packages, lambda at: [["npm", "install", "--no-audit", "--prefix", at, *packages]])
    return folder / "node_modules/.bin"


def pip(*packages, python=sys.executable):
    """Install into a virtual environment of their own; returns the folder of programs."""

    def commands(at):
        return [[python, "-m", "venv", at], [at / "bin/pip", "install", "--quiet", *packages]]

    return _installed("pip", packages, commands) / "bin"


def conda(*packages):
    """Install from conda-forge; returns the folder of programs."""

    def commands(at):
        return [["micromamba", "create", "-qy", "-p", at, "-c", "conda-forge", *packages]]

    return _installed("conda", packages, commands) / "bin"
