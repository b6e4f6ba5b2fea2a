"""After a signal, a full disk, a damaged record or a crowd, the next run works and nothing passes that should not."""

import os
import random
import shutil
import signal
import sys
import time
from contextlib import ExitStack, suppress

import pytest

from tests.support.processes import is_alive, started
from tests.support.sandbox import wait_for
from tests.support.traces import decisions, gate, refs, ruling

HANG_ONCE = """
if call == 1:
    import subprocess
    child = subprocess.Popen(["sleep", "600"])
    with open(f"{folder}/draft", "w") as pids:
        print(os.getpid(), child.pid, file=pids)
    os.rename(f"{folder}/draft", f"{folder}/pids")
    child.wait()
judge()
"""


@pytest.mark.parametrize(
    "name", ["SIGINT", "SIGTERM", *(pytest.param(name, marks=pytest.mark.slow) for name in ("SIGHUP", "SIGKILL"))]
)
def test_a_signal_leaves_no_reviewer_alive_and_keeps_the_finished_leg(box, gated, name):
    box.script("bob", HANG_ONCE)
    head, pids, backup = gated.commit({"new.py": "fine\n"}), box.seats / "bob/pids", gated.store / "record.backup"
    command = ("git", "push", "origin", "HEAD") if name in ("SIGINT", "SIGKILL") else ("git-panel", "review")
    with started(gated, *command) as process:
        wait_for(lambda: pids.exists() and backup.exists() and b'"Answer"' in backup.read_bytes())
        os.killpg(process.pid, signal.Signals[name])
        said = process.communicate()[0]
    assert process.returncode == (-signal.Signals[name] if "push" in command else 130)
    assert name == "SIGKILL" or "interrupted" in said
    wait_for(lambda: not any(map(is_alive, pids.read_text().split())), seconds=10)
    assert "refs/heads/feature" not in refs(gated.origin)

    gated.push(expect=0)
    assert (len(box.prompts("ann")), len(box.prompts("bob"))) == (1, 2)
    assert refs(gated.origin)["refs/heads/feature"] == head


@pytest.mark.slow
def test_with_every_file_damaged_the_user_is_told_and_the_seat_is_asked_again(box, repo):
    gate(repo).commit({"new.py": "BUG\n"})
    repo.push(expect=1)
    damages = [lambda data: data[: len(data) // 2], lambda data: b"\0\xff" * 9, lambda data: b'{"format": 1}']
    records = [path for path in repo.store.rglob("*") if path.is_file() and path.suffix != ".toml"]
    for number, path in enumerate([*records, *(box.home / ".cache").glob("git-panel/snapshots/*/index")]):
        path.write_bytes(damages[number % len(damages)](path.read_bytes()))
    said = repo.push(expect=1).stderr
    assert "A defect in new.py" in said and "dismissals and overrides may be missing" in said
    assert box.calls() == 2


@pytest.mark.slow
def test_a_write_that_fails_is_no_pass(box, repo):
    gate(repo).commit({"new.py": "fine\n" * 2000})
    before = refs(repo.origin)
    done = repo.run("sh", "-c", "ulimit -f 8; exec git push origin HEAD", expect=1)
    assert "File too large" in done.stderr
    assert refs(repo.origin) == before
    repo.push(expect=0)
    assert ruling(repo) == ("pass", "approved")


@pytest.mark.slow
def test_eight_runs_at_once_on_one_change_share_one_answer(box, repo):
    gate(repo).commit({"new.py": "BUG\n"})
    before = refs(repo.origin)
    with ExitStack() as stack:
        pushes = [stack.enter_context(started(repo, "git", "push", "origin", f"HEAD:b{n}")) for n in range(8)]
        assert all("ann disagrees" in push.communicate()[0] for push in pushes)
    assert (box.calls(), len(decisions(repo)), refs(repo.origin)) == (1, 8, before)


@pytest.mark.slow
def test_eight_different_changes_at_once_each_get_their_own_snapshot_and_answer(box, repo):
    gate(repo)
    box.script("ann", "time.sleep(1); judge() if '+' + open('tree/new.py').read() in prompt else sys.exit(1)")
    for number in range(8):
        repo.git("switch", "-c", f"b{number}", "main")
        repo.commit({"new.py": f"{'BUG' if number % 2 else 'fine'} {number}\n"})
    with ExitStack() as stack:
        pushes = [stack.enter_context(started(repo, "git", "push", "origin", f"b{n}")) for n in range(8)]
        assert ["ann disagrees" in push.communicate()[0] for push in pushes] == [False, True] * 4
    assert list(refs(repo.origin)) == [f"refs/heads/{name}" for name in ("b0", "b2", "b4", "b6", "main")]


@pytest.mark.slow
def test_sigkill_at_random_moments(box, gated):
    chance, start = random.Random(0), time.monotonic()
    gated.commit({"new.py": "fine\n"})
    gated.push(expect=0)
    duration = time.monotonic() - start
    for number in range(30):
        branch, bad = f"b{number}", number % 2
        gated.git("switch", "-c", branch, "main")
        gated.commit({"new.py": f"{'BUG' if bad else 'fine'} {number}\n"})
        with started(gated, "git-panel", "review") as process:
            time.sleep(duration * chance.uniform(0.3, 1))
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        gated.push(expect=bad)
        assert ruling(gated) == (("blocked", "disagree") if bad else ("pass", "approved"))
        assert (f"refs/heads/{branch}" in refs(gated.origin)) != bad


ON_A_SMALL_DISK = """
mount -t tmpfs -o size=4m tmpfs "$1" || exit
[ "$2" != store ] || cp -R ../store/. "$1"
for pages in $(awk 'BEGIN { for (n = 0; n < 48; n += 2) print n }'); do
    git switch -qc "b$pages" main
    if [ $((pages % 4)) = 0 ]; then echo "BUG $pages"; else echo "fine $pages"; fi > new.py
    git add new.py && git commit -qm Change || exit
    rm -rf "$1"/git-panel
    cat /dev/zero > "$1/filler" 2> /dev/null
    python3 -c 'import os, sys; os.truncate(sys.argv[1], os.path.getsize(sys.argv[1]) - int(sys.argv[2]))' \\
        "$1/filler" $((pages * 2048))
    git push -q origin HEAD; full=$?
    rm "$1/filler"
    git push -q origin HEAD; echo "$full$?"
done
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="mounts a tmpfs in a namespace of its own")
@pytest.mark.parametrize("what", ["store", "temporary files and snapshots"])
def test_a_disk_that_fills_up_at_any_point(box, repo, what):
    gate(repo)
    disk = repo.store if what == "store" else box.root / "tmp"
    disk.mkdir(exist_ok=True)
    shutil.copytree(disk, box.root / "store")
    for name in ("unshare", "mount"):
        (box.bin / name).symlink_to(shutil.which(name))
    script = ("sh", "-c", ON_A_SMALL_DISK, "sh", disk, what)
    done = repo.run("unshare", "-Urm", *script, env={"XDG_CACHE_HOME": str(box.root / "tmp")}, expect=0, timeout=900)
    codes = done.stdout.split()
    assert "No space left on device" in done.stderr
    assert "a fault of our own" not in done.stderr
    assert (set(codes[::2]), set(codes[1::2])) == ({"11"}, {"10", "00"})
    assert set(refs(repo.origin)) == {"refs/heads/main", *(f"refs/heads/b{n}" for n in range(2, 48, 4))}
