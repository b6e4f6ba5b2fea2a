import pytest

from panelkit.config.load import load_config
from panelkit.git.history import entries_between
from panelkit.git.repo import Repo
from panelkit.repro.runner import Runner, ScriptJob
from panelkit.secrets.scanner import Scanner
from tests.support.bubblewrap import add_bubblewrap
from tests.support.in_process import ENGINE


class Scripts:
    """Runs scripts on a repository's commits, under the `[repro]` keys that each call gives."""

    def __init__(self, box):
        self.box = box
        self.git = Repo.discover()

    def runner(self, cancel=None, **keys):
        self.box.board("ann", repro=keys)
        config = load_config(self.git)
        changed = entries_between(self.git, self.git.tree("origin/main"), self.git.tree("HEAD"))
        return Runner(config, Scanner(self.git, config.store), changed, cancel)

    def job(self, script, commit="HEAD"):
        return ScriptJob(script, self.git.text("rev-parse", f"{commit}^{{tree}}"))

    def run(self, script, commit="HEAD", **keys):
        job = self.job(script, commit)
        return self.runner(**keys).run([job])[job]


@pytest.fixture
def without_sandbox(sealed, repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    monkeypatch.setattr("kingfisher_sdk.Scanner", ENGINE)
    monkeypatch.setattr("panelkit.repro.sandbox.SANDBOX_EXEC", "sandbox-exec")  # so that a Mac has none on PATH either
    scripts = Scripts(sealed)
    yield scripts
    scripts.git.objects.close()


@pytest.fixture
def scripts(without_sandbox, box):
    add_bubblewrap(box)
    return without_sandbox
