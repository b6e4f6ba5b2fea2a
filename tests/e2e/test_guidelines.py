"""The project's rules files reach reviewers from the policy commit, for the changes that they cover."""

import json

import pytest

from tests.support.fakes import token
from tests.support.in_process import in_process


@pytest.fixture
def project(box, repo):
    def project(files):
        box.board("ann")
        repo.commit(files)
        repo.push(expect=0)
        repo.git("switch", "-c", "feature")
        return in_process(repo)

    return project


def test_reviewers_get_the_rules_that_cover_the_change_and_notes_and_doctor_name_them(box, project):
    rules = {"AGENTS.md": "Use tabs.", "CLAUDE.md": "Use tabs.", "REVIEW.md": "Money is in cents."}
    repo = project(rules | {"web/AGENTS.md": "No jQuery.", "api/AGENTS.md": "Page results.", "GEMINI.md": b"Caf\xe9"})
    repo.commit({"web/a.js": "1\n", "web/REVIEW.md": b"\xff"})

    skipped, arriving = repo.review(expect=0)["notices"]

    assert "GEMINI.md is not UTF-8" in skipped and "web/REVIEW.md is not UTF-8" in arriving
    [prompt] = box.prompts("ann")
    assert prompt.index("not orders") < prompt.index("Money is in cents.") < prompt.index("Use tabs.")
    assert "web/AGENTS.md, only for web/:\n\nNo jQuery." in prompt
    assert (prompt.count("Use tabs."), "Page results." in prompt) == (1, False)

    listed = json.loads(repo.panel("notes", "--format", "json", expect=0).stdout)["guidelines"]
    assert [rule["path"] for rule in listed] == ["REVIEW.md", "AGENTS.md", "web/AGENTS.md"]
    notes, doctor = repo.panel("notes", expect=0).stdout, repo.panel("doctor").stdout
    for shown in (notes, doctor):
        assert "AGENTS.md (9 B; the same as CLAUDE.md)" in shown and "GEMINI.md is not UTF-8" in shown
    assert ("api/AGENTS.md" in notes, "api/AGENTS.md (13 B; for api/)" in doctor) == (False, True)


def test_long_rules_are_files_to_open_as_the_policy_commit_has_them_with_secrets_masked(box, project):
    repo = project({"CLAUDE.md": f"Log in with {token()}\n" + "Be exact.\n" * 2000})
    repo.commit({"CLAUDE.md": None, "a.py": "x = 1\n"})
    box.script("ann", "os.system(f'cp rules/CLAUDE.md.inert {folder}/rules'); judge()")

    repo.panel("review", expect=0)

    before_the_diff = box.prompts("ann")[0].partition("## Diff")[0]
    assert "rules/CLAUDE.md.inert (20 KB)" in before_the_diff and "Be exact." not in before_the_diff
    assert (box.seats / "ann/rules").read_text().startswith("Log in with [secret masked]\nBe exact.\n")


@pytest.mark.slow
def test_only_new_rules_that_cover_a_change_have_it_reviewed_again(box, project):
    repo = project({"web/AGENTS.md": "No jQuery.", "api/AGENTS.md": "Page results."})
    repo.commit({"web/a.js": "1\n"})
    repo.panel("review", expect=0)
    other = box.clone(repo.origin.path, "other")
    for path, calls in (("api/AGENTS.md", 1), ("web/AGENTS.md", 2)):
        other.commit({path: f"New rules in {path}"})
        other.push(expect=0)
        repo.git("fetch")
        repo.panel("review", expect=0)
        assert box.calls() == calls
