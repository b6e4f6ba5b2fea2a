"""Which rules files cover a change."""

import pytest

from panelkit.config.guidelines import Guidelines, remember_rule
from panelkit.config.policy import Policy
from panelkit.config.schema import Settings
from panelkit.git.repo import Repo
from panelkit.model.errors import UsageError
from panelkit.model.review import Finding
from panelkit.store.files import Store


@pytest.fixture
def rules(sealed, repo, monkeypatch):
    def rules(files=None, links=None, **settings):
        for name, target in (links or {}).items():
            (repo.path / name).parent.mkdir(parents=True, exist_ok=True)
            (repo.path / name).symlink_to(target)
        head = repo.commit(files) if files else repo.git("rev-parse", "HEAD")
        monkeypatch.chdir(repo.path)
        opened = Repo.discover()
        return Guidelines(Policy.of_tree(opened, head), Store.of(opened), Settings(**settings))

    return rules


def scopes(guidelines, *paths):
    return {guideline.path: guideline.applies_to for guideline in guidelines.covering(paths)}


def test_a_file_in_a_folder_or_with_globs_covers_only_those_changes(rules):
    everywhere = ["review.md", "AGENTS.md", "GEMINI.md", ".claude/CLAUDE.md", ".github/copilot-instructions.md"]
    files = {name: f"Rules of {name}" for name in [*everywhere, "web/AGENTS.md", "web/REVIEW.md", "README.md"]}
    files[".github/instructions/py.instructions.md"] = b'\xef\xbb\xbf---\r\napplyTo: "**/*.py"\r\n---\r\nType it.'
    files[".cursor/rules/ui/css.mdc"] = "---\nglobs: *.css, assets\n---\nNo !important."
    found = rules(files | {"empty/AGENTS.md": "\n"})

    assert list(scopes(found, "website/a.js", "empty/a.js")) == everywhere
    assert list(scopes(found, "web/deep/a.js"))[:2] == ["review.md", "web/REVIEW.md"]
    assert scopes(found, "web/deep/a.js")["web/AGENTS.md"] == ["web/"]
    assert scopes(found, "a.py")[".github/instructions/py.instructions.md"] == ["**/*.py"]
    for path in ("x/a.css", "assets/logo.svg"):
        assert scopes(found, path).keys() - everywhere == {".cursor/rules/ui/css.mdc"}
    assert found.texts(["a.py"])[-1][1] == "Type it."


def test_a_file_that_the_configuration_picks_out_covers_everything(rules):
    names = ["docs/style.md", "docs/REVIEW.md", "adr/x/1.md", "web/STYLE.md", "web/REVIEW.md"]
    patterns = ("docs/style.md", "docs/REVIEW.md", "adr/**/*.md", "*/STYLE.md", "web/REVIEW.md")
    found = rules({name: name for name in names}, guidelines=patterns)
    assert scopes(found, "a.py").keys() == set(names[:3])
    assert scopes(found, "web/a.py").keys() == set(names)


def test_copies_and_links_count_once(rules):
    files = {"ai/rules.txt": "One.\n", "GEMINI.md": "@AGENTS.md\n", ".github/copilot-instructions.md": "One.\r\n\r\n"}
    files |= {"a/AGENTS.md": "Two.", "b/AGENTS.md": "Two."}
    found = rules(files, {"AGENTS.md": "ai/rules.txt", "CLAUDE.md": "AGENTS.md"})
    (one, text), (two, _) = found.texts(["a/x", "b/x"])
    assert (one.path, text, len(one.copies)) == ("AGENTS.md", "One.", 2)
    assert (two.applies_to, scopes(found, "b/x")["b/AGENTS.md"]) == (["a/", "b/"], ["b/"])


def test_past_16_kb_all_but_review_md_are_offered_as_files(rules):
    found = rules({"AGENTS.md": "a" * 9000, "CLAUDE.md": "c" * 9000, "GEMINI.md": "g", "x/REVIEW.md": "r" * 20_000})
    assert [each.sent for each in found.covering(["a.py"])] == ["in_prompt", "as_file", "in_prompt"]
    assert [each.path for each in found.covering(["x/a.py"]) if each.sent == "in_prompt"] == ["x/REVIEW.md"]


def test_what_cannot_or_must_not_be_sent_is_skipped_with_a_line(rules):
    files = {"REVIEW.md": b"Caf\xe9", "AGENTS.md": "a" * 200_001, "CLAUDE.md": "a".encode("utf-16-le"), ".env": "A=1"}
    files |= {"inner/AGENTS.md": "Ours.", "far/AGENTS.md": b"\xff"}
    links = {"GEMINI.md": ".env", "x/AGENTS.md": "/etc/passwd", "x/CLAUDE.md": "CLAUDE.md", "x/GEMINI.md": "../../y"}
    found = rules(files, links, private=(".env", "inner/"))
    assert found.covering() == []
    reasons = [line.partition(": ")[2] for line in found.skipped(["x/a", "inner/a"])]
    assert sorted(reasons) == [
        "AGENTS.md is larger than 200 KB.",
        "CLAUDE.md is not a text file.",
        "GEMINI.md is `private`.",
        "REVIEW.md is not UTF-8 (line 1).",
        "inner/AGENTS.md is `private`.",
        *(f"x/{name}.md links to no file of the repository." for name in ("AGENTS", "CLAUDE", "GEMINI")),
    ]


def test_the_key_follows_only_the_rules_that_cover_the_change(rules):
    before = rules({"AGENTS.md": "One.", "web/AGENTS.md": "Two."})
    after = rules({"web/AGENTS.md": "Three."})
    assert before.key(["a.py"]) == after.key(["a.py"])
    assert before.key(["web/a.js"]) != after.key(["web/a.js"])


def test_the_tree_is_searched_once_for_each_policy_commit(rules, monkeypatch):
    first = rules({"AGENTS.md": "One."})
    monkeypatch.setattr("panelkit.config.guidelines.Search", None)
    assert rules().covering() == first.covering() != []


def texts(guidelines, *paths):
    return {guideline.path: text for guideline, text in guidelines.texts(paths)}


def test_imports_are_followed_wherever_they_stand_and_cover_what_their_importer_covers(rules):
    importer = "<!-- Shared: @old.md -->\r\n@a.md\r\nAsk @ann, see @docs/b.md, (@README) and `@old.md`."
    importer += "\r\n```\r\n@old.md\r\n```"
    files = {"web/CLAUDE.md": importer, "web/a.md": "# All\n@deep/my\\ c.md\n", "docs/b.md": "B. Draw @flow.svg."}
    files |= {"web/deep/my c.md": "C. Back to @../CLAUDE.md and @../a.md", "web/README": "R.", "web/old.md": "Old."}
    found = rules(files | {"docs/flow.svg": "<svg/>"})
    assert list(texts(found, "web/x.py")) == ["web/CLAUDE.md", "docs/b.md", "web/README", "web/deep/my c.md"]
    assert (texts(found, "x.py"), found.skipped()) == ({}, [])

    edited = rules({"web/deep/my c.md": "Another C."})
    assert edited.key(["web/x.py"]) != found.key(["web/x.py"])


def test_no_import_leaves_the_commit_or_reaches_a_private_file(rules, repo):
    (repo.path.parent / "outside.md").write_text("Outside.")
    files = {"CLAUDE.md": "Ours. @alias.md @open/key.md @../outside.md", ".env": "@next.md", "next.md": "Next."}
    found = rules(files | {"inner/key.md": "Key."}, {"alias.md": ".env", "open": "inner"}, private=(".env", "inner/"))
    assert list(texts(found, "a.py")) == ["CLAUDE.md"]
    assert [line.partition(": ")[2] for line in found.skipped()] == [
        *(f"{path} is `private`." for path in ("alias.md", "open/key.md")),
        "CLAUDE.md imports ../outside.md, which is no file of the repository.",
    ]


def test_the_tools_folders_may_be_links_and_hold_other_things_than_rules(rules):
    files = {"ai/CLAUDE.md": "All.", "common/py.md": "---\npaths:\n  - '**/*.py'\n---\nTypes.", "css/a.mdc": "Styles."}
    files |= {"common/flow.svg": "<svg/>", "common/sync.sh": "cp a b", "common/logo.png": b"\x89PNG\0"}
    links = {".claude": "ai", "ai/rules": "../common/", "common/again": ".", "web/.cursor/rules": "../../css"}
    found = rules(files, links | {".cursor/rules": "../missing"})
    assert list(texts(found, "a.py").values()) == ["All.", "Types."]
    assert list(texts(found, "web/a.css").values()) == ["All.", "Styles."]
    assert [line.partition(": ")[2] for line in found.skipped()] == [
        ".cursor/rules/* links to no file of the repository."
    ]


@pytest.mark.parametrize("target", ["outside", "work/.git/hooks/pre-push"])
def test_a_rule_is_not_added_through_a_link_that_leaves_the_work_tree(tmp_path, target):
    (tmp_path / "work/.git/hooks").mkdir(parents=True)
    (tmp_path / target).write_text("run\n")
    (tmp_path / "work/REVIEW.md").symlink_to(f"../{target}")
    with pytest.raises(UsageError, match="outside the work tree"):
        remember_rule(tmp_path / "work", [Finding(severity="blocking", title="Slow", path="a.py")], "It is fine")
    assert (tmp_path / target).read_text() == "run\n"
