"""For generated histories and file names, the files that are accounted for are git's own list."""

import itertools
import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from panelkit.bundle.splitting import split
from panelkit.git import pushes
from panelkit.model.change import decode

PIECES = [*(bytes([byte]) for byte in b"aB \t\n\"'\\-:*[#!\xe9\x1b"), "é".encode(), b" b", b".py", b".lock", b".pem"]
PARTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map(b"".join)
PATHS = st.lists(PARTS, min_size=1, max_size=2).map(b"/".join)
LINES = [b"one\n", b"two\r\n", b"\f\n", b"caf\xe9\n", b"a\0b\n", b"\0\1\2\3", b"end", b"diff --git a/0 b/0\n", b"@@ \n"]
CONTENTS = st.lists(st.sampled_from(LINES), max_size=4).map(b"".join)
MODES = st.sampled_from([b"100644", b"100644", b"100755", b"120000", b"160000", None])


@st.composite
def histories(draw):
    """Commits as (parents, edits). The first is what the remote has."""
    paths = st.sampled_from(draw(st.lists(PATHS, min_size=2, max_size=8, unique=True)))
    edits = st.lists(st.tuples(paths, MODES, CONTENTS), min_size=1, max_size=6)
    commits = [([], draw(edits))]
    for number in range(1, draw(st.integers(2, 5))):
        commits.append((draw(st.lists(st.integers(0, number - 1), min_size=1, max_size=3, unique=True)), draw(edits)))
    return commits


def stream(history, ref):
    """The history as input for `git fast-import`, which takes names that no file system would."""
    for number, (parents, edits) in enumerate(history):
        yield b"commit %s/%d\nmark :%d\ncommitter T <t@example.invalid> %d +0000\n" % (ref, number, number + 1, number)
        yield b"data 0\n"
        yield from (b"%s :%d\n" % (b"merge" if n else b"from", parent + 1) for n, parent in enumerate(parents))
        for path, mode, content in edits:
            quoted = b'"%s"' % b"".join(b"\\%03o" % byte for byte in path)
            if mode is None:
                yield b"D %s\n" % quoted
            elif mode == b"160000":
                yield b"M 160000 %040d %s\n" % (len(content) + 1, quoted)
            else:
                yield b"M %s inline %s\ndata %d\n%s\n" % (mode, quoted, len(content), content)


def check(inside, repo, history, number):
    def git(*args, input=b""):
        return subprocess.run(["git", *args], cwd=repo.path, input=input, capture_output=True, check=True).stdout

    ref = f"refs/generated/{number}"
    git("fast-import", "--quiet", input=b"".join(stream(history, ref.encode())))
    old, new = os.fsdecode(git("rev-parse", f"{ref}/0", f"{ref}/{len(history) - 1}")).split()
    update = pushes.Update("HEAD", new, "refs/heads/main", old)
    [change] = pushes.layers_of(inside.open(repo), [pushes.PushedRef(update, "main", True, None, [], [], [])])
    view = inside.view(repo, change)
    diffs = view.diffs()
    files = view.files(diffs)

    listed = git("diff", "--name-only", "-z", "--no-renames", old, new).split(b"\0")[:-1]
    assert sorted(file.path for file in files) == sorted(map(decode, listed))
    assert all(file.reviewed != bool(file.why) for file in files)
    sent = {piece.path for part in split(diffs, 1000) for piece in part} | {diff.old_path for diff in diffs}
    assert sent - {None} == {file.path for file in files if file.reviewed}
    assert set(change.outgoing) == set(git("rev-list", f"{old}..{new}").decode().split())

    private = {path for path, why in view.hidden.items() if why == "private"}
    copied = set(view.git.run("ls-tree", "-rz", "--name-only", view.snapshot.tree).split(b"\0"))
    assert copied & set(listed) == {e.raw_path for e in change.entries if e.status != "deleted"} - private
    inside.stack.close()


@pytest.mark.parametrize("examples", [25, pytest.param(600, marks=pytest.mark.slow)])
def test_every_file_of_gits_own_list_is_sent_or_named(inside, repo, examples):
    numbers = itertools.count()

    @settings(max_examples=examples, suppress_health_check=[HealthCheck.too_slow])
    @given(histories())
    def holds(history):
        check(inside, repo, history, next(numbers))

    holds()
