"""Large changes are split and never cut; past the limit they are refused before any call."""

import pytest

from tests.support.traces import decisions, edits, gate, refs, ruling


def rows(count):
    return [f"value_{number:07} = 'a line that is here to take up room'" for number in range(count)]


def test_a_bug_on_the_last_line_of_a_megabyte_is_seen(box, repo):
    lines = [*rows(20_000), "BUG"]
    before = refs(repo.origin)
    gate(repo).commit({"big.py": "\n".join(lines), "a.py": "first\n"}, "Change\n\nAcceptance: It adds up")
    repo.push(expect=1)
    prompts, [decision] = box.prompts("ann"), decisions(repo)
    assert len(prompts) > 5
    shown = sorted(line for prompt in prompts for line in edits(prompt))
    assert shown == sorted(f"+{line}" for line in ["first", *lines])
    for prompt in prompts:
        assert "- A1: It adds up\n" in prompt
        assert "\nadded a.py\nadded big.py\n" in prompt
    assert [(found["path"], found["line"]) for found in decision["findings"]] == [("big.py", len(lines))]
    assert refs(repo.origin) == before


def test_one_part_without_an_answer_is_no_pass(box, repo):
    gate(repo, part_bytes=1000).commit({"new.py": "\n".join(rows(40))})
    box.script("ann", "sys.exit(1) if 'part 2 of' in prompt else judge()")
    repo.push(expect=1)
    assert ruling(repo) == ("incomplete", "leg")


def test_past_the_most_parts_nobody_is_asked(box, repo):
    box.board("ann", part_bytes=1000, max_parts=2)
    repo.commit({f"{size}.py": "\n".join(rows(size)) for size in (10, 11, 12)})
    decision = repo.review(expect=3)
    assert "2 parts of 1 KB); the largest files are 12.py (" in decision["summary"]
    assert [(file["reviewed"], file["why"]) for file in decision["change"]["files"]] == [(False, "too large")] * 3
    assert box.calls() == 0


@pytest.mark.slow
def test_the_first_push_of_an_existing_project_is_told_its_way_in(box):
    repo = gate(box.init("old"), part_bytes=1000, max_parts=2)
    repo.git("remote", "add", "origin", box.init("empty.git", "--bare").path)
    repo.commit({f"src/{number}.py": "\n".join(rows(2)) for number in range(30)})
    repo.push(expect=1)
    decision = repo.last()
    assert "30 files, none of them large, in src/" in decision["summary"]
    assert "an existing project, accept it unread" in decision["steps"][0]["text"]
    repo.panel("override", "--reason", "Existing work", expect=0)
    repo.push(expect=0)
    repo.commit({"new.py": "fine\n"})
    repo.push(expect=0)
    assert edits(*box.prompts("ann")) == ["+fine"]


@pytest.mark.slow
def test_a_huge_file_is_refused_by_name_and_passes_once_it_is_excluded(box, repo):
    before = refs(repo.origin)
    head = gate(repo).commit({"dump.sql": "insert into t values (1);\n" * 700_000, "new.py": "fine\n"})
    said = " ".join(repo.push(expect=1).stderr.split())
    assert "the largest file is dump.sql (18.2 MB)" in said
    assert "new.py" not in said
    assert "`extend_exclude`" in said
    assert (ruling(repo), box.calls(), refs(repo.origin)) == (("incomplete", "too_large"), 0, before)
    box.board("ann", extend_exclude=["dump.sql"])
    repo.push(expect=0)
    assert (edits(*box.prompts("ann")), refs(repo.origin)["refs/heads/main"]) == (["+fine"], head)
