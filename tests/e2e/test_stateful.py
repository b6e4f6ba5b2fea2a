"""Any history, through real git and the installed hooks.

A line that a seat has refused, or that an attentive one would refuse, never arrives at a tip of the remote unless a
person accepted it or main has it already. A clean change is never stuck, and `status` says what the push did.
"""

import re
import shutil
import tempfile
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tests.support.marked_lines import SCRIPT
from tests.support.sandbox import Sandbox

pytestmark = pytest.mark.slow

FILES = ["a.py", "b.py", "c.md"]
LINES = 40  # so that an edit is shorter than the whole, and most merges are clean
EDITS = st.tuples(st.sampled_from(FILES), st.sampled_from([0, 13, 26, 39]), st.booleans())
PUSHES = st.sampled_from([None, "same name", "same name", "same name", "main", "new branch", "tag"])
OUTAGES = st.sampled_from([None, None, None, None, None, None, "ann", "bob", "cy"])


class Repository(RuleBasedStateMachine):
    """`ann` reads files, so later rounds send her only the edit. `bob` gets the whole change each time.

    A rule gives the Markdown file to `cy`, who overlooks every mark in code.
    """

    def __init__(self):
        super().__init__()
        self.box = box = Sandbox(tempfile.mkdtemp())
        self.repo = box.project()
        self.repo.commit({name: "".join(f"{name[0]}{line} = 0\n" for line in range(LINES)) for name in FILES})
        self.repo.push(expect=0)
        self.boards = {
            "test": {"seats": [box.seat("ann", proof=True), box.seat("bob")]},
            "docs": {"seats": [box.seat("cy")]},
        }
        box.script("cy", SCRIPT.replace("if mark in shown]", 'if mark in shown and finding["path"].endswith(".md")]'))
        for seat in ("ann", "bob"):
            box.script(seat, SCRIPT)
        box.board(boards=self.boards)
        self.repo.panel("install", expect=0)
        self.repo.git("switch", "-c", "feature")
        self.numbers, self.accepted, self.blocked = count(), set(), None

    @initialize(strict=st.booleans(), forgetful=st.booleans())
    def choose_the_board(self, strict, forgetful):
        self.box.board(boards=self.boards, rules=[{"paths": ["*.md"], "board": "docs"}], max_rounds=1000, strict=strict)
        self.may_forget = forgetful

    @precondition(lambda self: self.may_forget)
    @rule(forgets=st.booleans(), edit=EDITS, push=PUSHES)
    def forget(self, forgets, edit, push):
        for seat in self.box.seats.iterdir():
            (seat / "forgetful").touch() if forgets else (seat / "forgetful").unlink(missing_ok=True)
        self.commit(edit, push, None)

    def raised(self):
        return {mark for notes in self.box.seats.glob("*/raised") for mark in notes.read_text().split()}

    def marks(self, *revisions):
        return set(re.findall(r"BUG\d+", self.repo.run("git", "grep", "-h", "BUG", *revisions).stdout))

    def edit(self, path, line, marked):
        lines = (self.repo.path / path).read_text().splitlines(keepends=True)
        lines[line] = f"{'BUG' if marked else 'fine'}{next(self.numbers)} = 1\n"
        self.repo.stage({path: "".join(lines)})

    def attempt(self, command, *args):
        """A conflict, or a hook's refusal, leaves all as it was."""
        if self.repo.run("git", command, *args).returncode:
            self.repo.run("git", command, "--abort")
            self.repo.git("reset", "--hard")

    def push(self, how, outage=None, revision="HEAD"):
        if how is None:
            return
        ref = {
            "same name": self.repo.git("symbolic-ref", "HEAD"),
            "main": "refs/heads/main",
            "new branch": f"refs/heads/new{next(self.numbers)}",
            "tag": f"refs/tags/v{next(self.numbers)}",
        }[how]
        if outage:
            (self.box.seats / outage / "down").touch()
        fork = self.repo.git("merge-base", "origin/main", revision)
        landed = self.marks("origin/main", *([] if how in ("main", "tag") else [fork]))
        is_there = self.repo.git("rev-parse", revision) in self.repo.git("ls-remote", "origin", ref)
        done = self.repo.push("--force", "origin", f"{revision}:{ref}")
        if outage:
            (self.box.seats / outage / "down").unlink()
        self.blocked = self.repo.last() if done.returncode else None
        if not done.returncode and not is_there:
            forbidden = self.marks(revision) & self.raised() if self.may_forget else self.marks(revision)
            assert forbidden <= self.accepted | landed, done.stderr
        if how == "same name" and revision == "HEAD" and not outage and not is_there:
            assert self.repo.panel("status").returncode == done.returncode, done.stderr
        if self.blocked and self.blocked["reason"] == "paused":  # the step that it names must be the way on
            self.repo.panel("pause", "--end", expect=0)
            self.push(how, outage, revision)
        else:
            assert done.returncode == 0 or outage or self.marks(revision), done.stderr

    @rule(edit=EDITS, push=PUSHES, outage=OUTAGES)
    def commit(self, edit, push, outage):
        self.edit(*edit)
        self.repo.git("commit", "-m", "Edit" if edit[1] else f"Edit\n\nAcceptance: rule {next(self.numbers)} holds")
        self.push(push, outage)

    @precondition(lambda self: self.marks("HEAD"))
    @rule(push=PUSHES, outage=OUTAGES)
    def fix(self, push, outage):
        path, line = self.repo.git("grep", "-n", "BUG").split(":")[:2]
        self.commit((path, int(line) - 1, False), push, outage)

    @rule(edit=EDITS, push=PUSHES, outage=OUTAGES)
    def amend(self, edit, push, outage):
        self.edit(*edit)
        self.repo.git("commit", "--amend", "-m", "Amended")
        self.push(push, outage)

    @precondition(lambda self: int(self.repo.git("rev-list", "--first-parent", "--count", "HEAD")) > 2)
    @rule(how=st.sampled_from(["revert", "reset", "publish the parent"]), push=PUSHES, outage=OUTAGES)
    def go_back(self, how, push, outage):
        if how == "revert":
            self.attempt("revert", "--no-edit", "HEAD")
        elif how == "reset":
            self.repo.git("reset", "--hard", "HEAD~1")
        self.push(push, outage, "HEAD~1" if how == "publish the parent" else "HEAD")

    @rule(how=st.sampled_from(["rebase", "merge"]), edit=EDITS, push=PUSHES)
    def take_in_other_work(self, how, edit, push):
        branch = self.repo.git("branch", "--show-current")
        self.repo.git("switch", "-C", "other", "origin/main")
        self.commit(edit, "main", None)
        self.repo.git("switch", branch)
        self.attempt(how, "other")
        self.push(push)

    @rule(how=st.sampled_from(["split", "cherry-pick"]), push=PUSHES)
    def take_part_of_the_work(self, how, push):
        last = self.repo.git("rev-parse", "HEAD")
        start = "HEAD~1" if how == "split" and self.repo.git("rev-list", "origin/main..HEAD") else "origin/main"
        self.repo.git("switch", "--no-track", "-c", f"part{next(self.numbers)}", start)
        if how == "cherry-pick":
            self.attempt("cherry-pick", last)
        self.push(push)

    @rule(seat=st.sampled_from([None, "ann", "bob", "cy"]), edit=EDITS, push=PUSHES)
    def pause(self, seat, edit, push):
        self.repo.panel("pause", "--end", expect=0)
        if seat:
            self.repo.panel("pause", seat, "--for", "3h", "--reason", "No quota", expect=0)
        self.commit(edit, push, None)

    @rule(rename=st.booleans())
    def branch(self, rename):
        self.repo.git(*(["branch", "-m"] if rename else ["switch", "-c"]), f"topic{next(self.numbers)}")
        self.blocked = None

    @precondition(lambda self: self.blocked and self.blocked["findings"])
    @rule(verb=st.sampled_from(["override", "dismiss"]))
    def accept(self, verb):
        run, findings = self.blocked["run"], [f for f in self.blocked["findings"] if f.get("state", "open") == "open"]
        if verb == "override":
            self.repo.panel("override", run, "--reason", "Accepted", expect=0)
        elif findings := findings[:1]:
            self.repo.panel("dismiss", "--run", run, findings[0]["id"], "--reason", "Accepted")
        self.accepted |= {finding["title"] for finding in findings}
        self.blocked = None

    def teardown(self):
        shutil.rmtree(self.box.root)


TestRepository = Repository.TestCase
TestRepository.settings = settings(
    max_examples=10, stateful_step_count=14, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
