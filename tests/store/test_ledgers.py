"""What a release with one ledger for each branch left in its store still counts. The fixture is never regenerated.

That release wrote it with the board of `old`. Each branch is named after what happened on it. `bob` refused only
`open` and `inherited`, and failed to answer about `half`. The work of `gone` was staged, refused and thrown away, and
its tree is not in the pack. That of `uncommitted` was refused in prose, and then edited and committed.
"""

import json
import os
import shlex
import shutil
import signal
from contextlib import ExitStack, suppress

import pytest

from panelkit.findings.old_files import read_comment
from panelkit.findings.old_formats import convert
from panelkit.git.repo import Repo
from panelkit.model.rows import Raised
from panelkit.store.files import Store
from panelkit.store.record import Record
from tests.support.hooked import contents, script
from tests.support.in_process import in_process
from tests.support.processes import started
from tests.support.sandbox import FIXTURES

FROZEN = FIXTURES / "store/ledgers"
slow = pytest.mark.slow


@pytest.fixture
def old(box):
    seats = []
    for name in ("ann", "bob"):
        seat = box.seat(name, proof=True)
        script(box.bin / name, f"exec {shlex.join(seat['command'])}")
        seats.append(seat | {"command": [name]})
    box.board(*seats, fail_fast=False)
    repo = box.init("work")
    repo.run("sh", "-c", 'git unpack-objects -q < "$0"', FROZEN / "repository/objects.pack", expect=0)
    shutil.copy(FROZEN / "repository/packed-refs", repo.path / ".git")
    repo.git("read-tree", "-mu", "main")
    shutil.copytree(FROZEN / "repository/logs", repo.path / ".git/logs", dirs_exist_ok=True)
    shutil.copytree(FROZEN / "panel", repo.store)
    repo.git("remote", "add", "origin", "../origin.git")
    return in_process(repo)


def findings(repo, branch):
    repo.git("switch", branch)
    listed = json.loads(repo.panel("findings", "--all", "--format", "json", expect=0).stdout)
    return sorted(listed, key=lambda finding: finding["path"] or "")


def reason(repo, branch):
    repo.git("switch", branch)
    return repo.review("origin/main..HEAD")["reason"]


def last_run(repo, branch):
    runs = json.loads(repo.panel("log", "--format", "json", expect=0).stdout)
    return next(run["run"] for run in runs if run["change"]["branch"] == branch)


RULINGS = {
    **dict.fromkeys(("open", "inherited", "replied", "prose"), "disagree"),
    **dict.fromkeys(("dismissed", "deferred", "overridden", "unread"), "overridden"),
    "fixed": "approved",
    "passed": "covered",
}


@pytest.mark.parametrize("runs", ["kept", pytest.param("pruned", marks=slow)])
def test_every_ruling_holds_and_costs_no_call(box, old, runs):
    if runs == "pruned":
        shutil.rmtree(old.store / "runs")
    assert ({branch: reason(old, branch) for branch in RULINGS}, box.calls()) == (RULINGS, 0)


@slow
def test_findings_keep_all_that_was_said_of_them(old):
    states = {"open": "open", "fixed": "fixed", "dismissed": "dismissed", "deferred": "deferred"}
    assert {branch: findings(old, branch)[0]["state"] for branch in states} == states
    assert [findings(old, name)[0]["reason"] for name in ("deferred", "overridden")] == ["Later", "Urgent"]
    (replied,) = findings(old, "replied")
    assert [(each["who"][:4], each["text"]) for each in replied["remarks"]] == [
        ("Test", "It is tested"),
        ("ann", "I read the change."),
    ]
    assert replied["script"].startswith("echo DEFECT: seven")


@slow
def test_an_id_that_several_findings_had_settles_none_and_each_shows_it(old):
    first, second = findings(old, "open")
    assert (first["formerly"], second["id"], second["formerly"]) == ("F1", "F2", "")
    assert [each["id"] for each in findings(old, "inherited")] == [first["id"], "F2"]
    assert "there is no finding F1" in old.panel("dismiss", "F1", "--reason", "Meant", expect=2).stderr
    for format in ("text", "markdown", "html", "sarif"):
        shown = old.panel("show", last_run(old, "open"), "--format", format, expect=0).stdout
        assert first["id"] in shown and "formerly F1" in " ".join(shown.split()), format


@slow
def test_a_refusal_follows_work_that_no_commit_held(box, old):
    box.script("ann", "reply('DISAGREE')")
    assert [each["title"] for each in findings(old, "uncommitted")] == ["I read the change."]
    old.git("switch", "-c", "elsewhere", "main")
    old.commit({"v.py": "other = 0\nBUG = 11\n"})
    assert [each["title"] for each in findings(old, "elsewhere")] == ["A defect in v.py"]
    old.git("switch", "gone")
    old.stage({"v.py": "BUG = 11\nv = 1\n"})
    assert (old.review()["reason"], box.calls()) == ("disagree", 0)


@slow
def test_only_what_was_owed_is_asked(box, old):
    assert (reason(old, "half"), len(box.prompts("ann")), len(box.prompts("bob"))) == ("approved", 0, 1)
    reason(old, "unsettled")
    assert "This loses data" in box.prompts("ann")[0]
    assert reason(old, "secret") == "overridden"


@slow
def test_approvals_outlast_a_squash_onto_another_base(box, old):
    old.commit({"other.py": "x = 1\n", "app.py": "x = 2\n"})
    old.git("update-ref", "refs/remotes/origin/main", "HEAD")
    old.git("switch", "-C", "squashed")
    old.commit({"p.py": "p = 13\n", "q.py": "q = 14\n"})
    assert (reason(old, "squashed"), box.calls()) == ("approved", 0)


@slow
def test_an_old_run_can_be_overridden_and_replied_to(box, old):
    old.panel("override", last_run(old, "prose"), "--reason", "Urgent", expect=0)
    assert (reason(old, "prose"), box.calls()) == ("overridden", 0)
    name = findings(old, "replied")[0]["id"]
    old.git("switch", "main")
    box.script("ann", f"reply('AGREE', resolved=['{name}'])")
    old.panel("reply", name, "Look again", "--run", last_run(old, "replied"), expect=0)
    assert (reason(old, "replied"), box.calls()) == ("approved", 1)


@slow
def test_the_old_files_are_kept_and_a_damaged_one_is_named(box, old):
    for ledger in old.store.glob("ledgers/*"):
        if b'"a.py"' in ledger.read_bytes():
            ledger.write_bytes(ledger.read_bytes()[:100])
            name = ledger.name
    before = contents(old.store)
    said = old.panel("log", expect=0).stderr
    (aside,) = old.store.glob("migrated/*")
    assert f"{aside}/ledgers/{name}, of an older release, is damaged" in said
    assert before.items() <= (contents(old.store) | contents(aside)).items()
    assert (reason(old, "open"), box.calls(), old.panel("log").stderr) == ("disagree", 0, "")


@slow
def test_the_store_of_calibrate_is_migrated_too(box, old):
    old.store.rename(old.path / ".git/calibration")
    old.store.mkdir()
    (old.path / ".git/calibration").rename(old.store / "calibration")
    (box.root / "labels.txt").write_text("block main..dismissed\npass main..passed~1\n")
    changes = json.loads(old.panel("calibrate", "../labels.txt", "--yes", "--format", "json", expect=0).stdout)
    bug, good = changes["changes"]
    assert (bug["answers"]["ann"], good["answers"]["ann"], box.calls()) == ("block", "pass", 0)
    assert [finding["title"] for finding in bug["findings"]["ann"]] == ["A defect in d.py"]


@slow
def test_a_comments_ledger_becomes_rows_of_its_thread(sealed, old, monkeypatch, tmp_path):
    monkeypatch.chdir(old.path)
    ledger = next(text for path in old.store.glob("ledgers/*") if '"g.py"' in (text := path.read_text()))
    state = read_comment(f'{{"ledger": {ledger}}}'.encode())
    rows, ids, _ = convert(Record(Store(tmp_path / "empty")), Repo.discover(), state, "pull request 7")
    (raised,) = [row for row in rows if isinstance(row, Raised)]
    assert "thread:pull request 7" in raised.version.marks
    assert ids == {json.loads(ledger)["findings"][0]["keys"][0]: 1}


def rows_in(store):
    record = Record(Store(store))
    statements = record.statements()
    return statements, record.overrides(), record.ids(each.finding for each in statements if isinstance(each, Raised))


@pytest.fixture
def whole(old):
    """What a migration that nothing disturbs puts on record."""
    old.panel("log", expect=0)
    rows = rows_in(old.store)
    start_over(old)
    return rows


def start_over(repo):
    shutil.rmtree(repo.store)
    shutil.copytree(FROZEN / "panel", repo.store)


@slow
def test_processes_that_start_together_migrate_once(old, whole):
    with ExitStack() as stack:
        commands = [stack.enter_context(started(old, "git-panel", "log")) for _ in range(4)]
        assert [bool(command.communicate()[0]) and command.returncode for command in commands] == [0] * 4
    assert (rows_in(old.store), len(list(old.store.glob("migrated/*")))) == (whole, 1)


@slow
def test_a_kill_during_the_migration_loses_nothing(old, whole):
    for sign in ("migrating", "record.sqlite.tmp", "record.sqlite", "record.backup", "record.checked"):
        start_over(old)
        with started(old, "git-panel", "log") as command:
            while command.poll() is None and not (old.store / sign).exists():
                pass
            with suppress(ProcessLookupError):
                os.killpg(command.pid, signal.SIGKILL)
        assert old.panel("log", expect=0).stderr == ""
        assert rows_in(old.store) == whole, sign


@slow
def test_a_write_that_fails_during_the_migration_loses_nothing(old, whole):
    for blocks in (1, 80, 200):
        done = old.run("sh", "-c", f"ulimit -f {blocks}; exec git-panel log")
        assert done.returncode and "Nothing is lost" in done.stderr
    old.panel("log", expect=0)
    assert rows_in(old.store) == whole
