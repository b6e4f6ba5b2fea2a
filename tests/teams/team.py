"""A team in a sandbox: a policy with two scripted seats on main, signing keys, and clones that use them."""

import contextlib
import json

from msgspec.structs import replace

from panelkit.git import receipts as objects
from panelkit.git.changes import change_between
from panelkit.git.coverage import span
from panelkit.git.repo import Repo
from panelkit.teams.receipt import read_receipts
from tests.support.sandbox import toml_file

RECEIPTS = "refs/panel/receipts/"
ALL_RECEIPTS = f"{RECEIPTS}*:{RECEIPTS}*"


class Team:
    def __init__(self, box, files=None, init=(), **policy):
        box.need("ssh-keygen")
        self.box = box
        self.policy = {"board": "team", "boards": self.boards(box.seat("ann"), box.seat("bob")), **policy}
        self.work = box.project("work", *init)
        self.origin = self.work.origin
        signers = self.key("alice") + self.key("carol")
        self.work.commit({".panel.toml": toml_file(self.policy), ".panel-signers": signers, **(files or {})}, "Policy")
        self.work.git("push", "-q")
        self.join(self.work, "alice")

    @staticmethod
    def boards(*seats):
        return {"team": {"seats": list(seats)}}

    def key(self, name):
        """Make a key, and return its line for .panel-signers."""
        path = self.box.root / f"{name}.key"
        if not path.exists():
            self.box.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", path, expect=0)
        return f"{name}@example.invalid {path.with_suffix('.key.pub').read_text()}"

    def sign_as(self, repo, name):
        self.key(name)
        repo.git("config", "gpg.format", "ssh")
        repo.git("config", "user.signingKey", self.box.root / f"{name}.key")

    def join(self, repo, name):
        self.sign_as(repo, name)
        repo.panel("trust", expect=0)
        repo.git("switch", "-q", "-c", "feature")
        return repo

    def member(self, name):
        return self.join(self.box.clone(self.origin.path, name), name)

    def on_main(self, files):
        """Let main move on the remote, and fetch it."""
        repo = self.work
        repo.git("switch", "-q", "--detach", "origin/main")
        repo.commit(files, "Move main")
        repo.git("push", "-q", "--no-verify", "origin", "HEAD:main")
        repo.git("switch", "-q", "-")

    def verify(self, span="origin/main..HEAD", *args, expect, repo=None):
        return (repo or self.work).panel("verify", span, *args, expect=expect).stdout

    def uncovered(self, span="origin/main..HEAD"):
        """Each commit that is not covered, with the reason."""
        done = self.work.panel("verify", span, "--format", "json")
        found = {item["commit"]: item["why"] for item in json.loads(done.stdout)["uncovered"]}
        assert done.returncode == bool(found)
        return found


def configure(repo, **settings):
    """Write a clone's or a server's own config."""
    repo.store.mkdir(exist_ok=True)
    (repo.store / "config.toml").write_text(toml_file(settings))


def receipts(repo):
    return repo.git("for-each-ref", "--format=%(refname)", RECEIPTS).split()


def said(repo, ref):
    return json.loads(repo.git("log", "-1", "--format=%b", ref))


def earn(repo, *args):
    """Have what a push would send reviewed, and sign for it."""
    repo.panel("review", *args, expect=0)
    return repo.panel("attest", *args, expect=0).stdout


def long_history(team, commits, each):
    """Commits on `feature`, with a receipt for every `each` of them: copies of one that was really earned."""
    work = team.work
    work.commit({"a.py": "one = 1\n"})
    earn(work)
    header = "commit refs/heads/long\ncommitter Test <test@example.invalid> 1700000000 +0000\ndata 6\nChange\n"
    start = f"from {work.git('rev-parse', 'origin/main')}\n"
    edit = "M 644 inline src/{}.py\ndata <<END\nvalue = {}\nEND\n".format
    work.git("fast-import", input="".join(header + start * (n == 0) + edit(n % 50, n) for n in range(commits)))
    line = ["origin/main", *work.git("rev-list", "--reverse", "origin/main..long").split()]
    with team.box.as_environment(), contextlib.chdir(work.path):
        repo = Repo.discover()
        [earned] = read_receipts(repo, objects.stored(repo))
        for base, head in zip(line[::each], line[each::each], strict=False):
            change = change_between(repo, base, head, kind="push", label="")
            told = {"change": change.id, "span": f"{span(change.entries):016x}", "head": change.head}
            objects.keep(repo, change.id, objects.sign(repo, replace(earned.receipt, **told).message()))
    return line[1:]
