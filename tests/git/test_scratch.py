"""The shortcuts that spare a call of git must give git's own answer."""

import os

from hypothesis import given, settings
from hypothesis import strategies as st

from panelkit.git.scratch import scratch

PATHS = [b"a/b.lock", b"A/ab", b"b/a/.b", b"a b", b"[a]", b"!a", "é/a".encode()]
PATTERNS = st.lists(st.sampled_from([*"abA*?/.! #\\é\n", "**", "[ab]", ".lock"]), min_size=1, max_size=4).map("".join)


def test_patterns_match_as_they_do_when_git_is_always_asked(inside, repo):
    with scratch(inside.open(repo)) as git:

        @settings(max_examples=60, derandomize=True, deadline=None, database=None)
        @given(PATTERNS, st.lists(st.sampled_from(PATHS), min_size=1, max_size=3))
        def check(pattern, paths):
            assert git.matching([pattern], paths) == git.matching([pattern, "[z]"], paths)

        check()


def test_no_directory_is_made_until_git_is_needed_and_none_is_left(inside, repo, tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    with scratch(inside.open(repo)) as git:
        assert (git.matching(["*.lock", ".env"], [b"app.py"]), os.listdir(folder)) == (set(), [])
        assert (git.matching(["*.lock"], [b"app.py", b"a/b.lock"]), len(os.listdir(folder))) == ({b"a/b.lock"}, 1)
    assert os.listdir(folder) == []


def test_files_are_found_as_ls_tree_lists_them(inside, repo):
    (repo.path / "link").symlink_to("app.py")
    repo.commit({"100644 a": "1\n", "line\nbreak": "2\n", "é.md": "3\n", "folder/inner": "4\n"})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    repo.git("commit", "-m", "Add a submodule")
    rows = [row.split("\t") for row in repo.git("ls-tree", "-z", "HEAD").split("\0")[:-1]]
    blobs = {name: meta.split()[2] for meta, name in rows if " blob " in meta}

    objects = inside.open(repo).objects
    assert {"link", "line\nbreak", "100644 a"} < blobs.keys()
    assert objects.find(repo.git("rev-parse", "HEAD"), "*") == blobs
    assert list(objects.find(repo.git("rev-parse", "HEAD"), "*/*ner")) == ["folder/inner"]
