"""Work that nobody waits for: the review that a commit starts, and `git panel push`. There is no daemon.

Each commit or push writes a ticket. A worker goes on only while its ticket is the newest, or while the newest asks for
the very thing that it is reviewing.
"""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from msgspec.structs import replace

from panelkit.config.boards import choose_board
from panelkit.config.load import Config, load_config
from panelkit.gate.command_name import program
from panelkit.gate.context import Options, ReviewContext
from panelkit.gate.decision import summary_of
from panelkit.gate.pipeline import review, review_layers
from panelkit.git.branches import push_remote, push_target, remote_named
from panelkit.git.push_request import PushRequest
from panelkit.git.pushes import Update, change_for_next_push, layers_of, pushed_ref
from panelkit.git.receiver import Receiver
from panelkit.git.repo import HEADS, Repo
from panelkit.git.runner import without_git
from panelkit.model.change import Change, decode, printable
from panelkit.model.decision import ChangeSummary, Decision, Obstacle, Step, in_one_line
from panelkit.model.errors import PanelError
from panelkit.model.rows import Reviewed, Version
from panelkit.model.words import listed
from panelkit.report import phrases, render
from panelkit.report.escape import plain
from panelkit.report.progress import Progress
from panelkit.store.activity import leave_news, marked_as_running, remember, worktree_key
from panelkit.store.files import Store, digest
from panelkit.store.record import Record
from panelkit.store.runs import Run

QUIET_SECONDS = 2.0  # commits closer together than this are one burst
PATIENCE_SECONDS = 3600  # for a rebase that waits on its user
POLL_SECONDS = 0.1
SEQUENCES = ("rebase-merge", "rebase-apply", "sequencer")
LINES_OF_GIT = 12


@contextmanager
def unattended(context: ReviewContext, changes: Sequence[Change]) -> Iterator[None]:
    """Meanwhile `status` says that these are running. An error goes on record, and is told as any other end is."""
    with ExitStack() as marks:
        for change in changes:
            if change.entries:
                marks.enter_context(marked_as_running(context.store, change.id))
            if change.commits and change.commits[-1].tree == change.head:  # it has another id once it is pushed
                marks.enter_context(marked_as_running(context.store, change.head))
        try:
            yield
        except Exception as error:
            _tell_of_error(context.repo, context.config, error, summary_of(changes[-1], []))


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
    if not _last_of_burst(repo, store, f"{folder}/ticket"):
        return
    config = None
    try:
        config = load_config(Repo.discover())
        _review(config, f"{folder}/wanted")
    except Exception as error:
        unknown = ChangeSummary(id="", base="", head="", files=[], kind="range", label="background review")
        _tell_of_error(repo, config, error, unknown)


def _last_of_burst(repo: Repo, store: Store, name: str) -> bool:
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


def _review(config: Config, wanted: str) -> None:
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
    def __init__(self, context: ReviewContext, request: PushRequest) -> None:
        self.context = context
        self.request = request
        self._number = os.urandom(8).hex()

    def take_over(self) -> None:
        """From now on, no earlier one pushes these refs."""
        for update in self.request.updates:
            self.context.store.write(self._ticket(update), f"{update.new} {self._number}")

    def _ticket(self, update: Update) -> str:
        return f"background/pushes/{digest(os.fsencode(self.request.destination), os.fsencode(update.ref))}"

    def _updates_with(self, start_of_ticket: str) -> list[Update]:
        """Those whose newest ticket is for the same commit, and goes on so."""
        updates = []
        for update in self.request.updates:
            ticket = decode(self.context.store.read(self._ticket(update)) or b"")
            if ticket.startswith(f"{update.new} {start_of_ticket}"):
                updates.append(update)
        return updates

    def layers(self, *, is_preview: bool = False) -> list[Change]:
        """A preview does not ask the remote."""
        repo, destination = self.context.repo, self.request.destination
        remote = remote_named(repo, destination)
        url = None if destination == remote else destination
        receiver = Receiver(self.context.config.branch_rules, remote, url, is_preview=is_preview)
        return layers_of(repo, [pushed_ref(receiver, update) for update in self.request.updates])

    def review_and_push(self) -> None:
        context, repo = self.context, self.context.repo
        _stop_unless(lambda: bool(self._updates_with("")), context)
        # A remote that wants a password gets no push. But the review is made, for the push at a terminal to find.
        done = repo.call("ls-remote", "--", self.request.address(repo), "HEAD")
        self.request = self.request.without_known_tags(repo)
        layers = self.layers(is_preview=done.returncode != 0)
        decisions = review_layers(context, layers)
        request = self.request._replace(updates=self._updates_with(self._number))
        if not request.updates:
            return
        if stopping := [decision for decision in decisions if decision.exit_code]:
            remember(context.store, repo, decisions)
            announce(repo, context.config, stopping[0])
            return

        if done.returncode == 0:
            done = repo.call(*request.arguments(Repo.discover()))
        if done.returncode:
            said = context.scanner.mask_text(decode(done.stderr))
            failures = [_not_pushed(context.store, layer, said) for layer in layers if layer.entries]
            decisions = failures or [_not_pushed(context.store, layers[-1], said)]
            remember(context.store, repo, decisions)
            announce(repo, context.config, decisions[-1])
            return
        request.set_upstreams(repo)
        remember(context.store, repo, decisions)
        last = next((decision for decision in reversed(decisions) if decision.change.files), decisions[-1])
        names = listed(printable(update.name) for update in request.updates)
        announce(repo, context.config, last, f"Pushed {names} ({last.summary}).")


def _not_pushed(store: Store, change: Change, output: str) -> Decision:
    """The hook's own lines are left out: they say that the review passed."""
    lines = [line.strip() for line in output.splitlines() if not line.startswith(("panel: ", "hint: ", "To "))]
    lines = [" ".join(line.split()) for line in lines if line]
    cause = next((line for line in lines if line.startswith(("!", "fatal: ", "error: "))), "it gave no reason")
    retry = Step("see to that, and push at a terminal; the review is kept", "git push")
    ended = _run_without_review(store, summary_of(change, []), f"git could not push it ({cause.lstrip('! ')})", retry)
    ended.outcome, ended.reason, ended.notices = "blocked", "not_pushed", lines[-LINES_OF_GIT:]
    _save(store, ended)
    return ended


# Ends that no review has put on record


def _tell_of_error(repo: Repo, config: Config | None, error: Exception, change: ChangeSummary) -> None:
    text = printable(str(error) or repr(error))
    step = Step(error.hint) if isinstance(error, PanelError) else Step("to see it in full", f"{program()} review")
    ended = _run_without_review(Store.of(repo), change, text, step)
    ended.obstacles = [Obstacle(reason="fault", key=f"fault:{digest(text)}", text=text)]
    _save(Store.of(repo), ended)
    announce(repo, config, ended)


def _run_without_review(store: Store, change: ChangeSummary, summary: str, step: Step) -> Decision:
    run = Run(store)
    return Decision(
        run=run.id,
        outcome="incomplete",
        reason="fault",
        summary=summary,
        steps=[step],
        next=in_one_line([step]),
        change=change,
        criteria=[],
        legs=[],
        findings=[],
        artifacts=printable(str(run.folder)),
        time=run.time,
        background=True,
    )


def _save(store: Store, ended: Decision) -> None:
    change, run = ended.change, Run(store)
    if change.id:  # so that `status` can tell of it
        version = Version(run=ended.run, change=change.id, base=change.base, head=change.head, marks=(change.head,))
        row = Reviewed(
            version=version, kind=change.kind, reason=ended.reason, passed=False, rules="", criteria={}, span=0
        )
        Record.of(store).add([row])
    run.stand_for(ended.run)
    run.finish(ended, render(ended, "markdown"))


# Telling the person that work in the background has ended: through `notify`, and in a line at their next command.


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
