"""Every kind of repository: the commit and the push of a bug are both stopped, on the right diff and snapshot."""

import pytest

from tests.support import tools
from tests.support.traces import decisions, edits, gate, refs

LIST_TREE = """
with open(f"{folder}/tree", "w") as seen:
    print(*sorted(os.path.join(top, name) for top, _, names in os.walk("tree") for name in names), file=seen)
judge()
"""


def project(box, *flags):
    repo = box.project("work", *flags)
    repo.commit({"far/away.py": "1\n"})
    repo.commit({"app.py": "old\n"})
    repo.push(expect=0)
    return repo


def cloned(box, *flags):
    origin = project(box).origin
    origin.git("config", "uploadpack.allowFilter", "true")
    repo = box.clone(f"file://{origin.path}", "clone", *flags)
    repo.origin = origin
    return repo


def worktree(box):
    repo = project(box)
    repo.git("worktree", "add", "../linked")
    repo.path = box.root / "linked"
    return repo


def submodule(box):
    repo, outer = project(box), box.init("outer")
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", repo.origin.path, "inner")
    repo.path = outer.path / "inner"
    return repo


def sparse(box):
    repo = project(box)
    repo.git("sparse-checkout", "set", "--sparse-index", "near")
    return repo


def reftable(box):
    (box.bin / "git").unlink()
    (box.bin / "git").symlink_to(tools.conda("git=2.56.0") / "git")
    repo = project(box, "--ref-format=reftable")
    assert (repo.path / ".git/reftable").is_dir()
    return repo


KINDS = [
    worktree,
    pytest.param(submodule, marks=pytest.mark.slow),
    pytest.param(sparse, marks=pytest.mark.slow),
    pytest.param(lambda box: project(box, "--object-format=sha256"), id="sha256"),
    pytest.param(lambda box: cloned(box, "--depth=1"), id="shallow", marks=pytest.mark.slow),
    pytest.param(lambda box: cloned(box, "--filter=blob:none", "--sparse"), id="partial"),
    pytest.param(reftable, marks=pytest.mark.slow),
]


@pytest.mark.parametrize("make", KINDS)
def test_a_bug_is_stopped(box, make):
    check = {"name": "whole", "run": ["sh", "-c", "cat far/away.py && git log -1 --format=%s"]}
    repo = gate(make(box), "--on-commit", checks=[check])
    box.script("ann", LIST_TREE)
    before = refs(repo.origin)
    repo.write({"app.py": "BUG\n"})
    repo.run("git", "commit", "-am", "Bug", expect=1)
    repo.git("commit", "--no-verify", "-am", "Bug")
    repo.push("origin", "HEAD:refs/heads/feature", expect=1)

    committed, pushed = decisions(repo)
    assert committed["change"]["id"] == pushed["change"]["id"]
    assert (committed["reason"], pushed["reason"]) == ("disagree", "disagree")
    assert committed["checks"][0]["output"] == "1\nChange\n"
    assert edits(*box.prompts("ann")) == ["-old", "+BUG"]
    assert (box.seats / "ann/tree").read_text() == "tree/app.py tree/far/away.py\n"
    assert (refs(repo.origin), repo.git("status", "--short")) == (before, "")


@pytest.mark.slow
@pytest.mark.parametrize("make", KINDS)
def test_a_merge_is_stopped_and_its_repair_goes_through(box, make):
    repo = gate(make(box))
    repo.git("switch", "-c", "side")
    repo.commit({"app.py": "BUG\n"})
    repo.git("switch", "-")
    repo.run("git", "merge", "--no-ff", "side", expect=1)
    repo.run("git", "commit", "--no-edit", expect=1)
    head = repo.commit({"app.py": "mended\n"})
    repo.push("origin", "HEAD:main", expect=0)
    assert [edits(prompt) for prompt in box.prompts("ann")] == [["-old", "+BUG"], ["-old", "+mended"]]
    assert refs(repo.origin)["refs/heads/main"] == head
