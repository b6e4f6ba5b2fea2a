"""Work that nobody waits for, and how its end is told: the review that a commit starts, and `git panel push`.

There is no daemon. Each commit or push writes a ticket. A worker goes on only while its ticket is the newest, or while
the newest asks for the very thing that it is reviewing.
"""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from panelkit.config.boards import choose_board
from panelkit.config.load import Config, load_config
from panelkit.gate.command_name import program
from panelkit.gate.context import Options, ReviewContext
from panelkit.gate.decision import summary_of
from panelkit.gate.pipeline import INTERRUPTED, review, review_layers
from panelkit.git.branches import push_remote, push_target, remote_named
from panelkit.git.push_request import PushRequest
from panelkit.git.pushes import Update, change_for_next_push, layers_of, pushed_ref
from panelkit.git.receiver import Receiver
from panelkit.git.repo import HEADS, Repo
from panelkit.git.runner import without_git
from panelkit.model.change import Change, decode, printable
from panelkit.model.decision import ChangeSummary, Decision, Obstacle, Outcome, Reason, Step, in_one_line
from panelkit.model.errors import PanelError
from panelkit.model.rows import Reviewed, Version
from panelkit.model.words import listed
from panelkit.report import phrases, render
from panelkit.report.escape import plain
from panelkit.report.progress import Progress
from panelkit.store.activity import leave_news, marked_as_running, remember_unless_overtaken, worktree_key
from panelkit.store.files import Store, digest
from panelkit.store.record import Record
from panelkit.store.runs import Run

QUIET_SECONDS = 2.0  # commits closer together than this are one burst
PATIENCE_SECONDS = 3600  # for a rebase that waits on its user
POLL_SECONDS = 0.1
NOTIFY_SECONDS = 10
SEQUENCES = ("rebase-merge", "rebase-apply", "sequencer")
LINES_OF_GIT = 12
APPLE_SCRIPT = 'on run argv\ndisplay notification (item 1 of argv) with title "git panel"\nend run'


@contextmanager
def unattended(context: ReviewContext, changes: Sequence[Change]) -> Iterator[None]:
    """Meanwhile `status` says that these are running. An error or a signal is told as any other end is."""
    with ExitStack() as marks:
        for change in changes:
            if change.entries:
                marks.enter_context(marked_as_running(context.store, change.id))
            if change.commits and change.commits[-1].tree == change.head:  # it has another id once it is pushed
                marks.enter_context(marked_as_running(context.store, change.head))
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            if not context.stop.is_set():  # else later work has taken its place
                ended = _failure(context.store, error, summary_of(changes[-1], []), fresh=context.options.fresh)
                announce(context.repo, context.config, ended)


def review_and_announce(context: ReviewContext, change: Change, lead: str = "") -> None:
    decision = review(context, change)
    remember_unless_overtaken(context.store, context.repo, [decision])
    announce(context.repo, context.config, decision, lead + phrases.conclusion(decision))


def _stop_unless(is_wanted: Callable[[], bool], context: ReviewContext) -> None:
    def watch() -> None:
        while is_wanted():
            time.sleep(POLL_SECONDS)
        context.stop.set()

    threading.Thread(target=watch, daemon=True).start()


# After a commit


def review_in_background(repo: Repo) -> None:
    with suppress(PermissionError):  # we already lead a group
        os.setsid()
    os.environ.pop("GIT_INDEX_FILE", None)
    store, folder = Store.of(repo), f"background/{worktree_key(repo)}"
    if not _wait_for_end_of_burst(repo, store, f"{folder}/ticket"):
        return
    config = None
    try:
        config = load_config(Repo.discover())
        _review_next_push(config, f"{folder}/wanted")
    except Exception as error:
        unknown = ChangeSummary(id="", base="", head="", files=[], kind="range", label="background review")
        announce(repo, config, _failure(store, error, unknown))


def _wait_for_end_of_burst(repo: Repo, store: Store, name: str) -> bool:
    """Returns whether this commit was its last."""
    ticket = os.urandom(8)
    store.write(name, ticket)
    began = quiet_since = time.monotonic()
    while store.read(name) == ticket and time.monotonic() - began < PATIENCE_SECONDS:
        if any((repo.git_dir / folder).exists() for folder in SEQUENCES):
            quiet_since = time.monotonic()
        elif time.monotonic() - quiet_since >= QUIET_SECONDS:
            return True
        time.sleep(POLL_SECONDS)
    return False


def _review_next_push(config: Config, wanted: str) -> None:
    repo, store, rules = config.repo, config.store, config.branch_rules
    if repo.branch and rules.skips(push_remote(repo, repo.branch), push_target(repo, repo.branch).removeprefix(HEADS)):
        return
    change = change_for_next_push(rules)
    store.write(wanted, change.id)
    if not change.entries:
        return
    context = ReviewContext(config, choose_board(config), Progress(quiet=True), Options(background=True))
    _stop_unless(lambda: store.read(wanted) == change.id.encode(), context)
    # The review that this one supersedes first puts its refusals on record, for this one to carry.
    with suppress(KeyboardInterrupt), store.lock(f"{wanted}.lock", lambda: time.sleep(POLL_SECONDS)):
        context.stop_if_asked()
        decision = review(context, change)
        announce(repo, config, replace(decision, manual=True))  # no push has been tried


# `git panel push`


class QueuedPush:
    """It has a ticket for each of its refs, which holds the commit and its own number."""

    def __init__(self, context: ReviewContext, request: PushRequest) -> None:
        self.context = context
        self.request = request
        self._number = os.urandom(8).hex()
        self._remote = remote_named(context.repo, request.destination)

    def take_over(self) -> None:
        """From now on, no earlier one pushes these refs."""
        for update in self.request.updates:
            self.context.store.write(self._ticket(update), f"{update.new} {self._number}")

    def _ticket(self, update: Update) -> str:
        destination = self._remote or self.request.destination
        return f"background/pushes/{digest(os.fsencode(destination), os.fsencode(update.ref))}"

    def _newest_ticket(self, update: Update) -> list[str]:
        return decode(self.context.store.read(self._ticket(update)) or b"").split(" ")

    def _is_review_wanted(self) -> bool:
        return any(self._newest_ticket(update)[0] == str(update.new) for update in self.request.updates)

    def layers(self, *, is_preview: bool = False) -> list[Change]:
        """A preview does not ask the remote."""
        url = None if self.request.destination == self._remote else self.request.destination
        if not is_preview:
            self.request.ask_remote()
        receiver = Receiver(self.context.config.branch_rules, self._remote, url, is_preview=is_preview)
        return layers_of(self.context.repo, [pushed_ref(receiver, update) for update in self.request.updates])

    def review_and_push(self, preview: list[Change]) -> None:
        context, request = self.context, self.request
        _stop_unless(self._is_review_wanted, context)
        try:
            layers, trouble = self.layers(), None
        except PanelError as error:  # such as a password. The review is made, for a push at a terminal to find
            layers, trouble = preview, f"{error.message}\n{error.hint}"
        decisions = review_layers(context, layers)
        request.updates = [update for update in request.updates if self._number in self._newest_ticket(update)]
        if not request.updates:
            return

        words, stopping = "", [decision for decision in decisions if decision.exit_code]
        if stopping:
            told = stopping[0]
        elif trouble := trouble or self._push():
            said = context.scanner.mask_text(trouble)
            failed = [layer for layer in layers if layer.entries] or layers[-1:]
            decisions = [_not_pushed(context.store, layer, said) for layer in failed]
            told = decisions[-1]
        else:
            told = max(reversed(decisions), key=lambda decision: bool(decision.change.files))
            words = f"Pushed {listed(printable(update.name) for update in request.updates)} ({told.summary})."
        remember_unless_overtaken(context.store, context.repo, decisions)
        announce(context.repo, context.config, told, words)

    def _push(self) -> str:
        """Returns what went wrong, if anything."""
        done = self.context.repo.call(*self.request.git_arguments())
        if done.returncode:
            return decode(done.stderr) or f"error: exit code {done.returncode}"
        self.request.set_upstreams()
        return ""


# Ends that no review has put on record


def _not_pushed(store: Store, change: Change, output: str) -> Decision:
    """The hook's own lines are left out: they say that the review passed."""
    lines, causes = [], []
    for line in output.splitlines():
        if line.strip() and not line.startswith(("panel: ", "hint: ", "To ")):
            lines.append(" ".join(line.split()))
        if line.startswith((" !", "fatal: ", "error: ")):
            causes.append(lines[-1].removeprefix("! "))
    cause = [*causes, *lines, "it gave no reason"][0]
    retry = Step("see to that, and push at a terminal; the review is kept", "git push")
    summary, notices = f"git could not push it ({cause})", lines[-LINES_OF_GIT:]
    return _ending(store, summary_of(change, []), retry, "blocked", "not_pushed", summary=summary, notices=notices)


def _failure(store: Store, error: BaseException, change: ChangeSummary, fresh: bool = False) -> Decision:
    text = printable(str(error) or repr(error))
    obstacle = Obstacle(reason="fault", key=f"fault:{digest(text)}", text=text)
    step = Step("to see it in full", f"{program()} review")
    if isinstance(error, PanelError):
        step = Step(error.hint)
    elif isinstance(error, KeyboardInterrupt):
        obstacle, step = INTERRUPTED, Step("start it again; answers that were complete are kept")
    reason, summary = obstacle.reason, obstacle.text
    return _ending(store, change, step, "incomplete", reason, summary=summary, obstacles=[obstacle], fresh=fresh)


def _ending(store: Store, change: ChangeSummary, step: Step, outcome: Outcome, reason: Reason, **more: Any) -> Decision:
    run = Run(store)
    ended = Decision(
        run=run.id,
        outcome=outcome,
        reason=reason,
        steps=[step],
        next=in_one_line([step]),
        change=change,
        criteria=[],
        legs=[],
        findings=[],
        artifacts=printable(str(run.folder)),
        time=run.time,
        background=True,
        **more,
    )
    if change.id:  # so that `status` can tell of it
        version = Version(run=ended.run, change=change.id, base=change.base, head=change.head, marks=(change.head,))
        row = Reviewed(version=version, kind=change.kind, reason=reason, passed=False, rules="", criteria={}, span=0)
        Record.of(store).add([row])
    run.finish(ended, render(ended, "markdown"))
    return ended


# Telling the person: in a line at their next command, and through `notify`


def announce(repo: Repo, config: Config | None, decision: Decision, words: str = "") -> None:
    """`words` replace the decision's conclusion. With no `config`, as when it is broken, the desktop is told."""
    words = words or phrases.conclusion(decision)
    if decision.change.branch:
        words = f"{decision.change.branch}: {words}"
    if decision.outcome != "pass" or decision.findings:
        words += f" To read it: {program()} show {decision.run}"
    store = Store.of(repo)
    leave_news(store, plain(f"panel: {words}"))

    command = None
    if config and (config.stands_in or not config.untrusted):
        command = config.settings.notify
    if command is None:
        _notify(repo, _desktop_notifier(plain(words)), "")  # there may be no desktop to show it
    elif command and (problem := _notify(repo, command, render(decision, "json"))):
        leave_news(store, plain(f"panel: the `notify` program {command[0]} {problem}."))


def _desktop_notifier(words: str) -> list[str]:
    if shutil.which("osascript"):
        return ["osascript", "-e", APPLE_SCRIPT, "--", words]
    markup_free = words.replace("\\", "\\\\").replace("&", "&amp;").replace("<", "&lt;")
    return ["notify-send", "--", "git panel", markup_free]


def _notify(repo: Repo, command: Sequence[str], input: str) -> str:
    """Returns what went wrong, if anything."""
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
        process.communicate(input.encode(), timeout=NOTIFY_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return f"was stopped after {NOTIFY_SECONDS} seconds"
    return f"ended with exit code {process.returncode}" if process.returncode else ""
