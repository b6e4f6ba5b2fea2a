"""Telling the person that work in the background has ended: through `notify`, and in a line at their next command."""

import os
import shutil
import signal
import subprocess
from collections.abc import Sequence

from panelkit.config.load import Config
from panelkit.gate.command_name import program
from panelkit.git.repo import Repo
from panelkit.git.runner import without_git
from panelkit.model.decision import Decision
from panelkit.report import phrases, render
from panelkit.report.escape import plain
from panelkit.store.files import Store
from panelkit.store.recent import leave_news

TIMEOUT = 10
APPLE_SCRIPT = ("on run argv", 'display notification (item 1 of argv) with title "git panel"', "end run")


def announce(repo: Repo, config: Config | None, decision: Decision, words: str = "") -> None:
    """`words` replace the decision's conclusion. With no `config`, as when it is broken, the desktop is told."""
    words = words or phrases.conclusion(decision)
    if decision.change.branch:
        words = f"{decision.change.branch}: {words}"
    if decision.outcome != "pass" or decision.findings:
        words += f" To read it: {program()} show {decision.run}"
    store, line = Store.of(repo), plain(f"panel: {words}")
    leave_news(store, decision.change.branch, line)

    command = None
    if config and (config.stands_in or not config.untrusted):
        command = config.settings.notify
    if command is None:
        _run(repo, _desktop_notifier(plain(words)), "")  # there may be no desktop to show it
    elif problem := _run(repo, command, render(decision, "json")):
        leave_news(store, "`notify`", plain(f"panel: the `notify` program {command[0]} {problem}."))


def _desktop_notifier(words: str) -> list[str]:
    if shutil.which("osascript"):
        return ["osascript", *(word for line in APPLE_SCRIPT for word in ("-e", line)), "--", words]
    markup_free = words.replace("\\", "\\\\").replace("&", "&amp;").replace("<", "&lt;")
    return ["notify-send", "--", "git panel", markup_free]


def _run(repo: Repo, command: Sequence[str], input: str) -> str:
    """Returns what went wrong, if anything."""
    if not command:
        return ""
    try:
        process = subprocess.Popen(
            command,
            cwd=repo.cwd,
            env=without_git(os.environ),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        return f"could not be started: {error.strerror}"
    try:
        process.communicate(input.encode(), timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return f"was stopped after {TIMEOUT} seconds"
    return f"ended with exit code {process.returncode}" if process.returncode else ""
