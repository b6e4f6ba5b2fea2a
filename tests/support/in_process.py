"""Commands run inside the test process, which spares each the start of Python and of the scanner. All else is real."""

import contextlib
import functools
import io
import subprocess
from unittest import mock

import kingfisher_sdk

from panelkit.cli.app import dispatch
from panelkit.cli.errors import exit_code_of
from panelkit.gate.command_name import program
from panelkit.git.repo import Repo

# By kind: every screen has the same rules.
_SCANNERS = {}
_REAL_SCANNER = kingfisher_sdk.Scanner


def ENGINE(screen_rules=None):
    """Stands in for `kingfisher_sdk.Scanner`: the real one, loaded once."""
    kind = "full" if screen_rules is None else "screen"
    if kind not in _SCANNERS:
        _SCANNERS[kind] = _REAL_SCANNER(screen_rules)
    return _SCANNERS[kind]


def in_process(repo):
    """From now on `repo.panel`, and all that builds on it, runs so. `repo.run` still starts the installed command."""
    repo.panel = functools.partial(_panel, repo)
    return repo


def _panel(repo, *args, cwd=None, input="", expect=None):
    stdin, stdout, stderr = (io.TextIOWrapper(io.BytesIO(data), "utf-8") for data in (input.encode(), b"", b""))
    with contextlib.ExitStack() as stack:
        for context in (
            repo.box.as_environment(),
            contextlib.chdir(cwd or repo.path),
            mock.patch("panelkit.gate.command_name.USER_PATH", repo.box.env["PATH"].split(":")),
            mock.patch("tempfile.tempdir", repo.box.env["TMPDIR"]),
            mock.patch.multiple("sys", stdin=stdin, stdout=stdout, stderr=stderr),
            mock.patch("kingfisher_sdk.Scanner", ENGINE),
            mock.patch("panelkit.secrets.engine.Engine.save_screen"),  # with that, the screen only costs time
        ):
            stack.enter_context(context)
        program.cache_clear()
        stack.callback(program.cache_clear)
        found = Repo.discover()
        stack.callback(found.objects.close)
        stack.enter_context(mock.patch.object(Repo, "discover", lambda: found))
        code = exit_code_of(lambda: dispatch([str(arg) for arg in args]))
    out, err = (stream.detach().getvalue().decode() for stream in (stdout, stderr))
    assert "a fault of our own" not in err, err
    assert expect is None or code == expect, f"exit {code}\n{out}\n{err}"
    return subprocess.CompletedProcess(args, code, out, err)
