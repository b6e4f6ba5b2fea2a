import os
import time

import pytest

from panelkit.git.repo import Repo
from panelkit.model.errors import PanelError
from panelkit.store import pruning
from panelkit.store.caches import KeptFix
from panelkit.store.files import Store
from panelkit.store.work_folders import lease


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"{}",
        b"[]",
        b"\xff\0",
        b'{"terms": "c"',
        b'{"format": 2, "terms": "", "tree": "", "seat": ""}',
    ],
)
def test_a_damaged_or_newer_file_is_absent(tmp_path, data):
    store = Store(tmp_path)
    store.write("a.json", data)
    assert store.load("a.json", KeptFix) is None


def test_nothing_is_written_through_a_symlink(tmp_path):
    store, outside = Store(tmp_path / "panel"), tmp_path / "outside"
    outside.mkdir()
    store.root.mkdir()
    (store.root / "runs").symlink_to(outside)
    (store.root / "file").symlink_to(outside / "file")

    store.write("file", "text")
    with pytest.raises(PanelError, match="symbolic link"):
        store.write("runs/x/decision.json", "text")

    assert (list(outside.iterdir()), store.read("file")) == ([], b"text")


def age(folder, days):
    for path in folder.iterdir():
        os.utime(path, (time.time() - days * pruning.DAY,) * 2)


@pytest.mark.slow
def test_pruning_happens_by_itself_and_keeps_refusals_and_overrides(box, repo):
    box.board("ann")
    for content, code in (("x = 1\n", 0), ("BUG\n", 1), ("BUG too\n", 1)):
        repo.stage({"a.py": content})
        repo.panel("review", expect=code)
    repo.panel("override", "--reason", "known", expect=0)
    snapshots = box.home / ".cache/git-panel/snapshots"
    for folder in (repo.store, repo.store / "runs", *snapshots.parent.glob("snapshots")):
        age(folder, 100)

    assert repo.review()["reason"] == "overridden"

    assert len(list((repo.store / "runs").iterdir())) == 1
    assert list(snapshots.glob("*")) == []
    repo.stage({"a.py": "BUG\n"})
    repo.panel("review", expect=1)
    assert box.calls() == 3
    assert "Removed 2 runs" in repo.panel("gc", "--days", "0", expect=0).stdout


def test_the_oldest_runs_go_first_and_a_snapshot_in_use_stays(sealed, repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    monkeypatch.setattr(pruning, "RUN_BYTES", 250_000)
    opened = Repo.discover()
    store = Store.of(opened)
    for number in range(4):
        store.write(f"runs/{number}/decision.json", b"x" * 100_000)
        os.utime(store.root / f"runs/{number}", (time.time() - 100 + number,) * 2)

    assert (pruning.prune(store, opened).runs, store.names("runs")) == (2, ["2", "3"])
    with lease(opened, "seat") as slot:
        assert (pruning.prune(store, opened, days=0).snapshots, slot.exists()) == (0, True)
    assert (pruning.prune(store, opened, days=0).snapshots, slot.exists()) == (1, False)
