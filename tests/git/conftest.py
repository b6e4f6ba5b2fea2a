from contextlib import ExitStack

import kingfisher_sdk
import pytest

from panelkit.config.load import load_config
from panelkit.config.schema import Settings
from panelkit.gate.redacted import RedactedChange
from panelkit.git import pushes
from panelkit.git.branches import BranchRules, remote_named
from panelkit.git.receiver import Receiver
from panelkit.git.repo import Repo
from panelkit.git.scratch import scratch
from panelkit.secrets.detect import adds_no_secret
from panelkit.secrets.scanner import Scanner
from panelkit.store.files import Store
from tests.support.in_process import ENGINE


class Inside:
    """The package's view of a sandbox repository, made anew for each question, as each command makes it."""

    def __init__(self, monkeypatch, stack):
        self.monkeypatch, self.stack = monkeypatch, stack

    def open(self, repo):
        self.monkeypatch.chdir(repo.path)
        opened = Repo.discover()
        self.stack.callback(opened.objects.close)
        return opened

    def land(self, repo):
        return BranchRules(self.open(repo), Settings().protected, Settings().trusted_remotes)

    def push(self, repo, remote="origin", *refspecs):
        """The layers of a push, from what git itself tells a pre-push hook. Nothing is sent."""
        hooks = repo.box.root / "recording"
        hooks.mkdir(exist_ok=True)
        (hooks / "pre-push").write_text('#!/bin/sh\n{ echo "$1"; echo "$2"; cat; } > "$0.input"\n')
        (hooks / "pre-push").chmod(0o755)
        repo.git("-c", f"core.hooksPath={hooks}", "push", "--dry-run", remote, *(refspecs or ["HEAD"]))
        name, url, told = (hooks / "pre-push.input").read_text().split("\n", 2)
        land = self.land(repo)

        def is_clean(commits):
            return adds_no_secret(self.config(repo), self.scanner(repo), commits)

        receiver = Receiver(land, remote_named(land.repo, name), url, is_clean=is_clean)
        return pushes.layers_of(land.repo, [pushes.pushed_ref(receiver, each) for each in pushes.read_updates(told)])

    def config(self, repo):
        return load_config(self.open(repo))

    def scanner(self, repo):
        opened = self.open(repo)
        return Scanner(opened, Store.of(opened))

    def view(self, repo, change, scanner=None, **settings):
        git = self.stack.enter_context(scratch(self.open(repo)))
        return RedactedChange(git, scanner or self.scanner(repo), Settings(**settings), change.entries, change.head)

    def edits(self, repo, change):
        """Path to the added and removed lines that reviewers would be shown."""
        diffs = self.view(repo, change).diffs()
        return {d.path: [line for line in d.hunks.split("\n") if line.startswith(("+", "-"))] for d in diffs}


@pytest.fixture
def inside(sealed, monkeypatch):
    monkeypatch.setattr(kingfisher_sdk, "Scanner", ENGINE)  # the real one, loaded once
    with ExitStack() as stack:
        yield Inside(monkeypatch, stack)


@pytest.fixture
def feature(repo):
    repo.git("switch", "-qc", "feature")
    return repo


@pytest.fixture
def land_on_main(box, repo):
    """A colleague's commit reaches origin's main, and is fetched."""
    other = box.clone(repo.origin.path, "colleague")

    def land(files):
        other.commit(files, "A colleague's work")
        other.git("push", "-q")
        repo.git("fetch", "-q")

    return land
