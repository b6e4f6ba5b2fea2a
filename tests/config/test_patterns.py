"""File patterns, and the globs in a rules file's front matter."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelkit.config.guidelines import MAX_GLOBS, split_front_matter
from panelkit.git.repo import Repo
from panelkit.model.globs import compile_globs

PATHS = ["a.md", "docs/a.md", "docs/x/y/A.MD", "docs/x/b.txt", "docs2/a.md", "app/[id]/a.md", "app/i/a.md"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.md", ["a.md"]),
        ("./A.md", ["a.md"]),
        ("docs/*.md", ["docs/a.md"]),
        ("docs/**/*.md", ["docs/a.md", "docs/x/y/A.MD"]),
        ("docs/**", ["docs/a.md", "docs/x/y/A.MD", "docs/x/b.txt"]),
        ("/docs/x/", ["docs/x/y/A.MD", "docs/x/b.txt"]),
        ("**/x/**/a.md", ["docs/x/y/A.MD"]),
        ("**/a.md", [path for path in PATHS if path != "docs/x/b.txt"]),
        ("docs**.md", []),
        ("**/[!a].t?t", ["docs/x/b.txt"]),
        ("**/[id]/a.md", ["app/[id]/a.md", "app/i/a.md"]),
    ],
)
def test_only_two_stars_span_folders(sealed, repo, monkeypatch, pattern, expected):
    assert [path for path in PATHS if compile_globs([pattern]).fullmatch(path)] == expected
    if "**/" in pattern:
        repo.commit(dict.fromkeys(PATHS, "1\n"))
        monkeypatch.chdir(repo.path)
        assert set(Repo.discover().objects.find("HEAD", pattern)) == set(expected)


@given(st.text("*?[]!^-/\\az.(", max_size=12))
def test_any_text_is_a_pattern(pattern):
    spans_folders = "**" in pattern or pattern.endswith("/")
    assert spans_folders or not compile_globs([pattern]).fullmatch("ü/ü/ü/ü/ü/ü/ü/ü")


@pytest.mark.parametrize(
    ("keys", "globs"),
    [
        ('applyTo: "**/*.ts,**/*.tsx"', ("**/*.ts", "**/*.tsx")),
        ("description: Web: the UI\nglobs: *.ts, web/**\nalwaysApply: false", ("*.ts", "web/**")),
        ("globs: [\"*.{ts,tsx}\", 'a.py']  # the UI", ("*.ts", "*.tsx", "a.py")),
        ("paths:\n  - src/**\n  - 'lib/*.c'\nother: x", ("src/**", "lib/*.c")),
        ("Paths:\n- src/**\n\n- lib/**", ("src/**", "lib/**")),
        ("globs: *.ts\nalwaysApply: true", ()),
        ("description: Anything\nglobs:\nalwaysApply: false", ()),
        ("applyTo: '**'", ()),
        ("globs: " + "{a,b}" * 40, ()),
    ],
)
def test_front_matter_as_each_tool_writes_it(keys, globs):
    assert split_front_matter(f"---\n{keys}\n---\n\nBe exact.\n") == (globs, "Be exact.")


def test_text_between_two_rules_is_no_front_matter():
    text = "---\nBe exact.\n---\nBe kind."
    assert split_front_matter(text) == ((), text)


@given(
    st.lists(st.sampled_from(["---", "\n", "globs:", " ", "{", "}", ",", "[", "]", "- ", "#", "a", '"'])).map("".join)
)
def test_no_front_matter_loses_the_rules_below_it(noise):
    globs, text = split_front_matter(f"---\n{noise}\n---\nBe exact.")
    assert text.endswith("Be exact.")
    assert len(globs) <= MAX_GLOBS
