"""What a script cannot do. Every file and socket that these scripts try is the test's own."""

import os
import shlex
import socket
import sys
import threading
import uuid

import psutil
import pytest

from panelkit.repro.access import SYSTEM
from tests.support.fakes import token
from tests.support.processes import started
from tests.support.sandbox import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def venv(repo):
    repo.write({".git/info/exclude": ".venv\n"})
    repo.run(sys.executable, "-m", "venv", "--without-pip", ".venv", expect=0)
    return repo.path / ".venv"


@pytest.fixture
def python(scripts, venv):
    def run(source, **keys):
        return scripts.run(f"python -c {shlex.quote(source)}", link=[".venv"], **keys)

    return run


@pytest.fixture
def nap():
    """A command that ends by itself within a minute, and that no other test runs."""
    return f"sleep 50.{uuid.uuid4().int % 10**9}"


def running(command):
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == command.split()]


def test_the_checkout_and_a_temporary_folder_are_writable_and_thrown_away(scripts, repo, box):
    done = scripts.run('set -e; echo 1 >> app.py; echo 2 > new; echo 3 > "$TMPDIR/t"; cat app.py new "$TMPDIR/t"')
    assert (done.passed, done.output) == (True, "def total(prices):\n    return sum(prices)\n1\n2\n3\n")
    assert repo.git("status", "--porcelain") == ""
    assert list((box.root / "tmp").iterdir()) == []


def test_the_home_folder_and_the_environment_are_out_of_reach(scripts, box, monkeypatch):
    (box.home / "diary").write_text("dear diary")
    monkeypatch.setenv("MY_SETTING", "dear variable")
    done = scripts.run(f"cat {box.home}/diary ~/diary; env; cat /proc/[0-9]*/environ")
    assert "No such file" in done.output and "TMPDIR=" in done.output
    assert "dear" not in done.output


def test_a_home_folder_inside_a_system_folder_is_hidden_too(scripts, box, monkeypatch):
    monkeypatch.setattr("panelkit.repro.access.SYSTEM", [*SYSTEM, str(box.root)])
    (box.home / "diary").write_text("dear diary")
    (box.root / "manual").write_text("a system file")
    done = scripts.run(f"cat {box.root}/manual {box.home}/diary {box.root}/work/.git/HEAD")
    assert "a system file" in done.output and done.output.count("No such file") == 2


def test_the_repository_and_linked_folders_cannot_be_changed(scripts, repo, venv):
    repo.write({"untracked": "dear notes"})
    before = sorted(repo.path.glob("*"))
    attempts = f"cat untracked .git/HEAD; echo x > {repo.path}/new; mount -o remount,rw .venv; echo x > .venv/new"
    done = scripts.run(f"{attempts}; rm -f .venv/pyvenv.cfg; cat .venv/pyvenv.cfg", link=[".venv"])
    assert "home = " in done.output and "Read-only file system" in done.output
    assert "dear" not in done.output and "refs/heads" not in done.output
    assert sorted(repo.path.glob("*")) == before
    assert (venv / "pyvenv.cfg").exists() and not (venv / "new").exists()


def test_no_socket_outside_can_be_reached_not_even_in_a_linked_folder(python, venv, monkeypatch):
    monkeypatch.chdir(venv)  # a socket's path must be short
    abstract = f"\0git-panel-{uuid.uuid4()}"
    listeners = {}
    for name, family, kind, address in [
        ("tcp", socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        ("udp", socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        ("stream", socket.AF_UNIX, socket.SOCK_STREAM, "stream"),
        ("datagram", socket.AF_UNIX, socket.SOCK_DGRAM, "datagram"),
        ("abstract", socket.AF_UNIX, socket.SOCK_STREAM, abstract),
    ]:
        listeners[name] = listener = socket.socket(family, kind | socket.SOCK_NONBLOCK)
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen()
    done = python(f"""
from socket import *
for attempt in [
    lambda: socket().connect({listeners["tcp"].getsockname()}),
    lambda: socket(AF_INET, SOCK_DGRAM).sendto(b"x", {listeners["udp"].getsockname()}),
    lambda: socket(AF_UNIX).connect(".venv/stream"),
    lambda: socket(AF_UNIX, SOCK_DGRAM).sendto(b"x", ".venv/datagram"),
    lambda: socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", ".venv/datagram"),
    lambda: socket(AF_UNIX).connect({abstract!r}),
]:
    try:
        attempt()
    except OSError as error:
        print(error)
""")
    assert done.passed, done.output
    for listener in listeners.values():
        with listener, pytest.raises(BlockingIOError):
            listener.accept() if listener.type == socket.SOCK_STREAM else listener.recv(1)


def test_a_script_can_serve_itself_and_use_asyncio_and_a_pool(python):
    done = python("""
import asyncio, multiprocessing, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(("localhost", server.getsockname()[1]))
asyncio.run(asyncio.sleep(0))
print(multiprocessing.get_context("fork").Pool(2).map(abs, [-1, -2]))
""")
    assert (done.ending, done.output) == ("exit 0", "[1, 2]\n")


def test_private_files_and_secrets_are_not_in_the_checkout(scripts, repo):
    repo.commit({".env": "A=1\n", "deep/key.pem": "x\n", "deep/kept": "x\n", "keys.py": f'TOKEN = "{token()}"\n'})
    repo.push(expect=0)
    repo.commit({"deep/kept": "y\n"})
    done = scripts.run("find . -type f | sort; tr a-z A-Z < keys.py")
    assert done.output == './app.py\n./deep/kept\n./keys.py\nTOKEN = "[SECRET MASKED]"\n'


def test_output_is_masked_and_is_text(scripts):
    done = scripts.run(f"printf 'a\\377b\\n'; echo 'DEFECT: token = {token()}' >&2; exit 1")
    assert (done.shows_defect, done.defect) == (True, "DEFECT: token = [secret masked]")
    assert done.output == "a\ufffdb\nDEFECT: token = [secret masked]\n"


def test_the_defect_line_is_kept_however_much_follows(scripts):
    done = scripts.run("echo 'DEFECT: early'; seq 100000; exit 1")
    assert (done.defect, len(done.output)) == ("DEFECT: early", 4000)


def test_time_is_capped_and_no_process_is_left(scripts, nap):
    done = scripts.run(f"trap '' TERM; setsid {nap} & echo 'DEFECT: too soon'; {nap}; exit 1", timeout=1)
    assert (done.ending, done.shows_defect) == ("ran out of time after 1 s", False)
    assert running(nap) == []


def test_a_daemon_ends_with_its_script(scripts, nap):
    assert scripts.run(f"(setsid {nap} >/dev/null 2>&1 &); sleep 0.3").passed
    assert running(nap) == []


def test_processes_are_capped(scripts, nap):
    done = scripts.run(f"for _ in $(seq 20); do {nap} & done; wait", max_processes=10)
    assert done.ending == "started more than 10 processes"
    assert running(nap) == []


def test_memory_is_capped_for_all_processes_together(python):
    source = "import os, time; os.fork(); data = b'x' * 60_000_000; time.sleep(20)"
    assert python(source, max_memory_mb=100).ending == "used more than 100 MB of memory"


def test_output_is_capped(scripts):
    done = scripts.run("yes | head -c 20000000")
    assert (done.ending, len(done.output)) == ("printed more than 16 MB", 4000)


def test_an_interrupt_ends_the_scripts_and_keeps_no_result(scripts, repo, nap):
    cancel = threading.Event()
    threading.Thread(target=lambda: (wait_for(lambda: running(nap)), cancel.set())).start()
    with pytest.raises(KeyboardInterrupt):
        scripts.runner(cancel).run([scripts.job(nap)])
    assert running(nap) == []
    assert not (repo.store / "scripts").exists()


def test_a_script_does_not_outlive_a_killed_gate(scripts, repo, nap):
    source = (
        "from panelkit.repro.sandbox import *\n"
        f"with scratch_folders() as folders: execute(find_sandbox(), Access(*folders), 'setsid {nap}', ReproTable())"
    )
    with started(repo, sys.executable, "-c", source) as gate:
        wait_for(lambda: running(nap))
        gate.kill()
    wait_for(lambda: not running(nap), seconds=30)


def test_clearing_up_follows_no_symlink(scripts, box):
    (box.home / "diary").write_text("dear diary")
    mode = os.stat(box.home / "diary").st_mode
    assert scripts.run(f"mkdir shut && ln -s {box.home}/diary shut/link && chmod 500 shut").passed
    assert os.stat(box.home / "diary").st_mode == mode
    assert list((box.root / "tmp").iterdir()) == []


def test_results_are_kept_by_script_and_tree(scripts, repo, box):
    script = "cat /proc/sys/kernel/random/uuid"
    first = scripts.run(script)
    repo.commit({"other": "1"})
    assert len({first.output, scripts.run(script).output, scripts.run(script + " ", "HEAD~").output}) == 3
    (box.bin / "bwrap").unlink()
    assert scripts.run(script, "HEAD~", hint="It cannot change a result.") == first


def test_scripts_run_side_by_side(scripts, nap):
    cancel, seen = threading.Event(), []

    def look():
        try:
            seen.append(wait_for(lambda: len(running(nap)) == 2, seconds=40))
        finally:
            cancel.set()

    threading.Thread(target=look).start()
    with pytest.raises(KeyboardInterrupt):
        scripts.runner(cancel).run([scripts.job(f"{nap} # one"), scripts.job(f"{nap} # two")])
    assert seen == [True]
