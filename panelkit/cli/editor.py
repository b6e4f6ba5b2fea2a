"""Opening the user's editor at a line."""

import os
import shlex
import subprocess

from panelkit.git.repo import Repo
from panelkit.model.errors import UsageError

# How an editor is told the line. All others take `+LINE FILE`, as vi, emacs and nano do.
LINE_ARGUMENTS = {
    **dict.fromkeys(("code", "code-insiders", "codium", "cursor", "windsurf"), ("--goto", "{file}:{line}")),
    **dict.fromkeys(("subl", "zed", "hx"), ("{file}:{line}",)),
    **dict.fromkeys(("idea", "pycharm", "goland", "webstorm"), ("--line", "{line}", "{file}")),
}


def open_editor(repo: Repo, path: str, line: int) -> None:
    """The editor is git's: $GIT_EDITOR, `core.editor`, $VISUAL or $EDITOR. As in git, that is a shell command."""
    editor = repo.text("var", "GIT_EDITOR", ok=(0, 1, 128))
    if not editor:
        raise UsageError("no editor is set", "Set $EDITOR, or `git config --global core.editor`.")
    words = editor.replace('"', " ").replace("'", " ").split()
    known = (LINE_ARGUMENTS[name] for name in map(os.path.basename, words) if name in LINE_ARGUMENTS)
    arguments = [word.format(file=repo.cwd / path, line=line) for word in next(known, ("+{line}", "{file}"))]
    if code := subprocess.run(["sh", "-c", f"{editor} {shlex.join(arguments)}"]).returncode:
        raise UsageError(f"the editor `{editor}` ended with exit code {code}", "Check $EDITOR and `core.editor`.")
