"""How the user can call us, for hints."""

import os
import shlex
import sys
from functools import cache

USER_PATH = os.get_exec_path()  # before the folders remembered from `install` are added


@cache
def program() -> str:
    """`git panel`, or the full path where the user's shell would not find that.

    The pre-commit framework puts its private environment on PATH for the hook alone.
    """
    own = os.path.join(sys.prefix, "bin")
    folders = [folder for folder in USER_PATH if folder != own or "PRE_COMMIT" not in os.environ]
    import shutil  # slow to import, and a push that passes does not come here

    if shutil.which("git-panel", path=os.pathsep.join(folders)):
        return "git panel"
    script = os.path.abspath(sys.argv[0])
    return shlex.join([script] if os.path.basename(script) == "git-panel" else [sys.executable, "-m", "panelkit"])
