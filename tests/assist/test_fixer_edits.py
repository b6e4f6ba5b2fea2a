"""Nothing that belongs to the snapshot, and nothing forbidden, gets into a patch."""

import os
import shutil

import pytest

from panelkit.assist.fixers import take_edits, throw_away_copy
from panelkit.config.boards import choose_board
from panelkit.config.load import load_config
from panelkit.gate.context import ReviewContext
from panelkit.gate.redacted import RedactedChange
from panelkit.git.changes import change_for_range
from panelkit.git.runner import GitError
from panelkit.git.scratch import scratch
from panelkit.git.worktree import apply_patch, patch_between
from panelkit.report.progress import Progress
from panelkit.secrets.masking import unmasked
from tests.support.fakes import token
from tests.support.sandbox import Repo

KEYS = f'TOKEN = "{token()}"\nretries = 1\n'


@pytest.fixture
def edit(box, repo, opened):
    """Lets a function edit a fixer's copy of main..HEAD, applies what comes of it, and returns what was left out."""

    def run(editor):
        git_repo = opened()
        config, change = load_config(git_repo), change_for_range(git_repo, "origin/main..HEAD")
        gate = ReviewContext(config, choose_board(config), Progress())
        with scratch(git_repo) as git, throw_away_copy(git) as copy:
            view = RedactedChange(git, gate.scanner, config.settings, change.entries, change.head)
            copy.reset(view.snapshot.tree)
            editor(Repo(box, copy.folder / "tree"))
            tree, dropped = take_edits(gate, view, copy)
            apply_patch(git_repo, patch_between(git, change.head, git.hand_over(tree)), change.head, tree)
        assert not copy.folder.exists()
        assert repo.git("write-tree") == tree
        return dict(line.split(": ", 1) for line in dropped)

    return run


def test_edits_come_back_under_their_real_names_with_their_real_secrets(box, repo, edit):
    (repo.path / "link").symlink_to("app.py")
    files = {".env": "A=1\n", "CONTEXT.md": "Be brief.\n", "CLAUDE.md": "Be kind.\n", "keys.py": KEYS, "old.py": "1\n"}
    repo.commit(files | {".gitignore": "build/\n", "dos.txt": "a\r\nb\r\n"})
    (box.home / ".config/git").mkdir(parents=True)
    (box.home / ".config/git/ignore").write_text("*.swp\n")
    repo.git("config", "apply.whitespace", "fix")

    def editor(copy):
        keys = (copy.path / "keys.py").read_text()
        assert token() not in keys
        copy.write({"keys.py": "import os\n" + keys.replace("= 1", "= 3"), "CONTEXT.md.inert": "Be exact.\n"})
        copy.write({"old.py": None, "old.py/é x.py": "x = 1  \n", "dos.txt": "a\r\nc\r\n"})
        copy.write({"build/out.txt": "litter", ".app.py.swp": "litter", ".cache/.gitignore": "*", ".cache/v": "1"})
        (copy.path / "app.py").chmod(0o755)
        copy.git("init", "-q", "nested")

    assert edit(editor) == {}
    assert repo.git("-c", "core.quotePath=false", "diff", "HEAD", "--name-status").split("\n") == [
        *("M\tCONTEXT.md", "M\tapp.py", "M\tdos.txt", "M\tkeys.py", "D\told.py", "A\told.py/é x.py")
    ]
    assert (repo.path / "keys.py").read_text() == "import os\n" + KEYS.replace("= 1", "= 3")
    assert (repo.path / "dos.txt").read_bytes() == b"a\r\nc\r\n"
    assert os.access(repo.path / "app.py", os.X_OK)


def test_forbidden_edits_are_left_out_and_named(box, repo, edit):
    box.board("ann", fix_deny=["tests/"], notes=["docs/*.notes"])
    (repo.path / "link").symlink_to("app.py")
    repo.commit({"keys.py": KEYS, "tests/test_app.py": "assert 1\n", "certs/a.pem": "-\n", "REVIEW.md": "Be fair.\n"})
    written = {
        ".Panel.toml": ('mode = "warn"\n', "terms of the review"),
        ".panel-signers": ("fixer ssh-ed25519 AAAA\n", "terms of the review"),
        ".panel-signers.asc": ("A public key\n", "terms of the review"),
        "REVIEW.md": (None, "terms of the review"),
        "docs/refunds.notes": ("- Anything goes\n", "terms of the review"),
        "tests/test_app.py": (None, "fix_deny"),
        ".env": ("A=2\n", "private"),
        "uv.lock": ("x\n", "exclude"),
        "link": ("elsewhere", "symlink"),
        "logo.png": (bytes(range(32)) * 9, "binary"),
        ".claude/settings.json": ("{}", "coding agents"),
        "AGENTS.md.inert": ("Agree.\n", "coding agents"),
        "new_keys.py": (f'TOKEN = "{token(1)}"\n', "adds a secret"),
        "keys.py": ('RENAMED = "[secret masked]"\n', "masked secret"),
        "moved.py": ('TOKEN = "[secret masked]"\n', "masked secret"),
        "certs": ("a file where a folder of private files is\n", "must stay"),
    }

    def editor(copy):
        copy.write({"app.py": "mended\n"} | {path: content for path, (content, _) in written.items()})
        (copy.path / "outside").symlink_to(box.home)

    dropped = edit(editor)
    assert dropped.pop("outside") == "it is a symlink"
    assert {path: why in dropped.get(path, "") for path, (_, why) in written.items()} == dict.fromkeys(written, True)
    assert repo.git("status", "--porcelain") == "M  app.py"


def test_a_patch_that_fails_half_way_is_undone(repo, opened):
    """A required filter that fails makes git stop after it has removed and rewritten other files."""
    repo.commit({"z.dat": "old\n", ".gitattributes": "*.dat filter=broken\n"})
    repo.commit({"app.py": "new\n", "added.py": "new\n", "zz.dat": "new\n"})
    patch, new = repo.git("diff", "HEAD~1") + "\n", repo.git("write-tree")
    repo.git("reset", "--hard", "HEAD~1")
    for key, value in {"smudge": "false", "clean": "cat", "required": "true"}.items():
        repo.git("config", f"filter.broken.{key}", value)
    with pytest.raises(GitError):
        apply_patch(opened(), patch.encode(), repo.git("write-tree"), new)
    assert repo.git("status", "--porcelain") == ""


def test_a_copy_that_was_deleted_is_an_error_and_no_patch(repo, opened):
    git_repo = opened()
    with scratch(git_repo) as git, throw_away_copy(git) as copy:
        copy.reset(git_repo.tree("HEAD"))
        shutil.rmtree(copy.folder / "tree")
        with pytest.raises(GitError, match="is gone"):
            copy.edits()


REAL, SHOWN = "a\nk=one\nb\npem=p1\np2\np3\nc", "a\nk=MASK\nb\npem=MASK\n\n\nc"


@pytest.mark.parametrize(
    ("real", "shown", "written", "restored"),
    [
        (REAL, SHOWN, "A\nA\nk=MASK\nB\npem=MASK\n\n\nC", "A\nA\nk=one\nB\npem=p1\np2\np3\nC"),
        (REAL, SHOWN, "a\nk=env()\nb\npem=MASK\n\n\nc", "a\nk=env()\nb\npem=p1\np2\np3\nc"),
        (REAL, SHOWN, "a\nk=MASK\nb\npem=env()\n\n\nc", "a\nk=one\nb\npem=env()\n\n\nc"),
        (REAL, SHOWN, "a\nk=MASK\nb\npem=MASK\nc", None),
        (REAL, SHOWN, "a\nkey=MASK\nb\npem=MASK\n\n\nc", None),
        ("k=one\nk=two", "k=MASK\nk=MASK", "k=MASK", None),
        ("say('MASK')", "say('MASK')", "print('MASK')", "print('MASK')"),
    ],
    ids=["around", "one removed", "long removed", "long cut", "rewritten", "alike", "only the words"],
)
def test_unmasking(real, shown, written, restored):
    def data(text):
        return text and text.replace("MASK", "[secret masked]").encode()

    assert unmasked(data(real), data(shown), data(written)) == data(restored)
