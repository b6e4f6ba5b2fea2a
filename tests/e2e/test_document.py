import pytest

from tests.support.fakes import token
from tests.support.in_process import in_process

SPEC = "# Refunds\n\nA refund is a row of its own.\n"


@pytest.fixture
def writing(box, repo):
    box.board("ann")
    repo.git("switch", "-c", "feature")
    return in_process(repo)


def test_the_answer_stands_until_the_text_changes_and_is_not_that_of_a_push(box, writing):
    writing.write({"docs/spec.md": SPEC})
    first = writing.review("--file", "spec.md", cwd=writing.path / "docs", expect=0)
    assert (first["change"]["kind"], first["change"]["files"][0]["path"]) == ("document", "docs/spec.md")
    assert box.prompts("ann")[0].startswith("# Review this document")

    writing.commit({"docs/spec.md": SPEC})
    assert writing.review(expect=0)["change"]["id"] != first["change"]["id"]
    assert box.prompts("ann")[1].startswith("# Review this change")

    writing.write({"docs/spec.md": "\ufeff" + SPEC.replace("\n", "\r\n")})
    assert writing.review("--file", "docs/spec.md", expect=0)["legs"][0]["reused"]

    writing.write({"docs/spec.md": SPEC + "Then a BUG drops the table.\n"})
    [finding] = writing.review("--file", "docs/spec.md", expect=1)["findings"]
    assert (finding["path"], finding["line"], finding["located"]) == ("docs/spec.md", 4, True)
    assert not (writing.store / "rounds").exists()


def test_what_is_about_code_or_the_branch_does_not_apply(box, writing):
    box.board("ann", checks=[{"name": "tests", "run": ["false"]}], exclude=["*.md"], require_notes=True)
    box.script("ann", "print(sorted(os.listdir('tree')), open('tree/keys.py').read()); judge()")
    writing.commit({"ACCEPTANCE.md": "- Totals are exact\n", "keys.py": f'TOKEN = "{token()}"\n'})
    (box.root / "spec.md").write_text(SPEC)
    run = writing.review("--file", box.root / "spec.md", expect=0)
    assert (run["reason"], run["criteria"], run["checks"]) == ("approved", [], [])
    assert "['ACCEPTANCE.md', 'app.py', 'keys.py', 'spec.md'] TOKEN = \"[secret masked]\"" in run["legs"][0]["prose"]
    assert writing.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("name", "content", "code", "said"),
    [
        ("spec.md", f"Use {token()}\n", 1, "a new secret in spec.md"),
        ("spec.md", "\n", 2, "holds no text"),
        ("spec.pdf", b"%PDF\n\xff\xfe", 2, "is not UTF-8"),
        (".env", "A=1\n", 2, "is `private`"),
    ],
    ids=["secret", "empty", "binary", "private"],
)
def test_some_files_are_sent_to_nobody(box, writing, name, content, code, said):
    writing.write({name: content})
    done = writing.panel("review", "--file", name, expect=code)
    assert said in done.stdout + done.stderr and box.calls() == 0
