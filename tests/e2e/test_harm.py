"""A reviewer or a check that writes leaves the user's repository as it was."""

import pytest

from tests.support.hooked import contents
from tests.support.traces import gate, refs

CARELESS = """
echo scribble > app.py; echo scribble > link; echo scribble > litter
git add -A; git commit --no-verify -m Oops; git config core.bare true; git branch oops; git stash; git gc --prune=now
git init; git add -A; git commit --no-verify -m Oops; git config user.name Oops; git reset --hard; git clean -fdx
"""


def state(box):
    """Every byte of both work trees and of the repository, less our store and the objects that git adds."""
    found = contents(box.root / "work") | {f"linked/{k}": v for k, v in contents(box.root / "linked").items()}
    return {path: value for path, value in found.items() if not path.startswith((".git/panel", ".git/objects"))}


@pytest.mark.parametrize("where", [pytest.param("work", marks=pytest.mark.slow), "linked"])
def test_a_careless_reviewer_and_check_change_nothing(box, repo, where):
    repo.git("worktree", "add", "../linked")
    repo.path = box.root / where
    (box.root / "careless.sh").write_text(CARELESS)
    check = {"name": "careless", "run": ["sh", "-c", f"rm link; sh {box.root}/careless.sh; true"]}
    gate(repo, checks=[check])
    box.script("ann", f"os.system('for at in . tree; do (cd $at; sh {box.root}/careless.sh) >&2; done'); judge()")
    (repo.path / "link").symlink_to(repo.path / "app.py")
    repo.commit({"new.py": "BUG\n"})
    repo.stage({"staged.py": "1\n"})
    repo.write({"app.py": "unsaved work\n", "untracked.py": "1\n"})
    before = state(box), refs(repo.origin)

    assert "A defect in new.py" in repo.push(expect=1).stderr
    assert (state(box), refs(repo.origin)) == before
    repo.git("fsck", "--strict")


@pytest.mark.slow
def test_what_one_reviewer_writes_reaches_no_other_and_no_later_run(box, repo):
    box.board("ann", "bob")
    look = "os.system(f'(ls -A . tree; cat tree/app.py) > {folder}/saw{call}')\n"
    box.script("ann", f"{look}os.system('echo scribble | tee AGENTS.md tree/AGENTS.md > tree/app.py'); judge()")
    box.script("bob", f"{look}judge()")
    repo.commit({"app.py": "fine\n"})
    repo.panel("review", "--jobs", "1", expect=0)
    repo.panel("review", "--jobs", "1", "--fresh", expect=0)
    seen = [path.read_text() for path in box.seats.glob("*/saw*")]
    assert seen == [".:\nbase\nreview-bundle.md\nreview-instructions.md\ntree\n\ntree:\napp.py\nfine\n"] * 4
