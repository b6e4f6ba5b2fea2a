"""Damage to the record or to its backup is repaired and told. Nothing that was refused passes because of it."""

import os
import random
import shutil
import sqlite3
import sys
import time
from contextlib import ExitStack, closing

import pytest

from panelkit.model.errors import PanelError
from panelkit.model.rows import Settled
from panelkit.store.files import Store
from panelkit.store.record import BACKUP, DATABASE, Record
from tests.support.in_process import in_process
from tests.support.processes import started
from tests.support.traces import gate

slow = pytest.mark.slow
DAMAGES = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "overwritten": lambda path: path.write_bytes(b"\0\xff" * 5000),
    "zeroed in the middle": lambda path: zero(path, path.stat().st_size // 2),
    "a word changed": lambda path: path.write_bytes(path.read_bytes().replace(b"A defect", b"A detect")),
    "a key changed": lambda path: path.write_bytes(path.read_bytes().replace(b"statements", b"statementz")),
}


def zero(path, offset):
    data = path.read_bytes()
    path.write_bytes(data[:offset] + bytes(len(data[offset:][:4096])) + data[offset + 4096 :])


@pytest.fixture
def refused(box, repo):
    """F1 is dismissed, and F2 blocks. From now on the seat would approve anything."""
    box.board("ann")
    repo.commit({"a.py": "BUG = 1\n", "b.py": "BUG = 2\n"})
    in_process(repo).panel("review", expect=1)
    shutil.copy(repo.store / DATABASE, box.root / "older copy")
    repo.panel("dismiss", "F1", "--reason", "Meant", expect=0)
    box.script("ann", "reply('AGREE')")
    return repo


def still_blocked(repo):
    """What the installed command says about the record."""
    done = repo.run("git-panel", "review", expect=1)
    said = " ".join((done.stdout + done.stderr).split())
    assert "F2 blocking b.py" in said and "F1 blocking, dismissed" in said and repo.box.calls() == 1
    return done.stderr


@slow
@pytest.mark.parametrize("name", [DATABASE, BACKUP])
def test_either_file_is_repaired_from_the_other(refused, name):
    path = refused.store / name
    for how, damage in DAMAGES.items():
        if (name, how) != (BACKUP, "a key changed"):  # only the database has those
            damage(path)
            left = path.exists() and path.read_bytes()
            said = still_blocked(refused)
            assert ("restored from its backup" if name == DATABASE else "Nothing is lost") in said, how
            assert left is False or left in [each.read_bytes() for each in refused.store.glob(f"damaged/*/{name}")]
    assert "damaged" not in still_blocked(refused)


@slow
def test_an_older_copy_of_the_database_catches_up_with_the_backup(box, refused):
    shutil.copy(box.root / "older copy", refused.store / DATABASE)
    still_blocked(refused)


@slow
def test_where_both_are_damaged_what_is_sound_is_kept_and_the_rest_is_named(box, refused):
    (refused.store / BACKUP).unlink()
    with closing(sqlite3.connect(refused.store / DATABASE)) as database, database:
        database.execute("DELETE FROM labels")
    assert "dismissals and overrides may be missing" in still_blocked(refused)

    for name in (DATABASE, BACKUP):
        (refused.store / name).unlink()
    assert "dismissals and overrides may be missing" in refused.run("git-panel", "findings", expect=0).stderr
    assert "missing" not in refused.run("git-panel", "findings", expect=0).stderr


def dismissals(count):
    return [Settled(finding=f"key{n}", state="dismissed", who="Test", time=str(n)) for n in range(count)]


@pytest.mark.parametrize("name", [DATABASE, BACKUP])
def test_no_flipped_bit_changes_what_is_read(tmp_path, name):
    rows, whole = dismissals(40), tmp_path / "whole"
    ids = {row.finding: number for number, row in enumerate(rows, 1)}
    Record(Store(whole)).add(rows, ids)
    data = (whole / name).read_bytes()
    for offset in random.Random(0).sample([offset for offset, byte in enumerate(data) if byte], 40):
        store = Store(shutil.copytree(whole, tmp_path / str(offset)))
        store.write(name, data[:offset] + bytes([data[offset] ^ 1 << offset % 8]) + data[offset + 1 :])
        assert (Record(store).statements(ids), Record(store).ids(ids)) == (rows, ids), offset


def test_damage_that_leaves_the_files_time_alone_is_found_within_a_day(tmp_path, monkeypatch, capsys):
    store, rows = Store(tmp_path), dismissals(1)
    Record(store).add(rows)
    before = (tmp_path / DATABASE).stat()
    DAMAGES["a key changed"](tmp_path / DATABASE)
    os.utime(tmp_path / DATABASE, ns=(before.st_atime_ns, before.st_mtime_ns))
    tomorrow = time.gmtime(time.time() + 86400)
    monkeypatch.setattr(time, "gmtime", lambda: tomorrow)
    assert Record(store).statements() == rows
    assert "restored from its backup" in capsys.readouterr().err


def test_a_write_that_was_cut_at_any_byte_is_whole_or_absent(tmp_path, capsys):
    (first, second, third), store = dismissals(3), Store(tmp_path)
    Record(store).add([first])
    database, start = store.read(DATABASE), len(store.read(BACKUP))
    Record(store).add([second])
    backup = store.read(BACKUP)
    for size in (start, start + 1, len(backup) - 1, len(backup)):
        store.write(DATABASE, database)
        store.write(BACKUP, backup[:size])
        Record(store).add([third])
        store.delete("record.checked")
        assert Record(store).statements() == [first, *[second] * (size == len(backup)), third]
    assert capsys.readouterr().err == ""


def test_the_record_of_a_newer_release_is_left_alone(tmp_path):
    Record(Store(tmp_path)).add(dismissals(1))
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(PanelError, match="newer release"):
        Record(Store(tmp_path)).statements()
    assert not (tmp_path / "damaged").exists()


@slow
def test_worktrees_that_write_at_once_lose_nothing_and_share_no_id(box, repo):
    gate(repo)
    trees = []
    for number in range(4):
        repo.git("worktree", "add", "-b", f"b{number}", f"../tree{number}")
        trees.append(tree := type(repo)(box, box.root / f"tree{number}"))
        tree.commit({f"{name}{number}.py": "BUG\n" for name in "ab"})
    with ExitStack() as stack:
        pushes = [stack.enter_context(started(tree, "git", "push", "origin", "HEAD")) for tree in trees]
        assert all("ann disagrees" in push.communicate()[0] for push in pushes)
        ids = [[finding["id"] for finding in in_process(tree).last()["findings"]] for tree in trees]
        argvs = [("git-panel", "dismiss", *own, "--reason", "Meant") for own in ids]
        commands = [stack.enter_context(started(tree, *argv)) for tree, argv in zip(trees, argvs, strict=True)]
        assert [command.wait() for command in commands] == [0] * 4
    assert sorted(name for own in ids for name in own) == [f"F{number}" for number in range(1, 9)]
    (repo.store / DATABASE).unlink()  # the backup must be whole too
    assert ([tree.review()["reason"] for tree in trees], box.calls()) == (["overridden"] * 4, 4)


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="mounts a folder in a namespace of its own")
def test_a_read_only_git_folder_can_be_read_and_passes_nothing(box, refused):
    for name in ("unshare", "mount"):
        (box.bin / name).symlink_to(shutil.which(name))

    def read_only(*args):
        mounted = 'mount --bind .git .git && mount -o remount,bind,ro .git && exec git-panel "$@"'
        return refused.run("unshare", "-Urm", "sh", "-c", mounted, "sh", *args)

    (refused.store / "record.checked").unlink()
    assert "F2 blocking" in read_only("findings").stdout
    assert [read_only(verb).returncode for verb in ("log", "show", "status")] == [0, 0, 1]
    for done in (read_only("dismiss", "F2", "--reason", "Meant"), read_only("review")):
        assert done.returncode == 3 and "permissions" in done.stderr, done.stderr
    still_blocked(refused)
