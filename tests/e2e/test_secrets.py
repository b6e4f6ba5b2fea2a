"""No secret reaches a reviewer, the screen or the store. tests/git/test_secrets.py has more of what counts as one."""

import pytest

from tests.support.fakes import database_url, key_lines, password, private_key, token
from tests.support.traces import decisions, edits, gate, holding, refs, ruling


def assert_nowhere(repo, done, *values):
    for value in values:
        assert value not in done.stdout + done.stderr
        assert holding(value, repo.store, repo.box.seats, repo.box.home, repo.box.root / "tmp") == []


def test_a_new_secret_blocks_wherever_it_is_even_in_warn_mode(box, repo):
    before = refs(repo.origin)
    gate(repo, mode="warn").commit({"new.py": f"\nKEY = '{token(1)}'\n"}, f"Try {token(2)}")
    repo.git("config", "branch.main.description", f"- It logs in with {token(3)}")
    done = repo.push(expect=1)
    wheres = [secret["where"] for secret in decisions(repo)[0]["secrets"]]
    assert wheres == ["new.py", "the commit message", "the notes (the description of main)"]
    assert "new.py:2" in done.stderr
    assert (ruling(repo), box.calls(), refs(repo.origin)) == (("blocked", "secret"), 0, before)
    assert_nowhere(repo, done, token(1), token(2), token(3))
    assert_nowhere(repo, repo.panel("review", "--dry-run", expect=1), token(1), token(2), token(3))


@pytest.mark.slow
def test_a_secret_that_a_person_accepted_still_reaches_no_reviewer(box, repo):
    gate(repo).commit({"new.py": f"KEY = '{token(1)}'\n"}, f"Try {token(2)}\n\nAcceptance: {token(3)} works")
    repo.push(expect=1)
    repo.panel("override", "--reason", "They are revoked", expect=0)
    done = repo.push(expect=0)
    assert edits(*box.prompts("ann")) == ["+KEY = '[secret masked]'"]
    assert_nowhere(repo, done, token(1), token(2), token(3))


@pytest.mark.slow
def test_a_secret_that_was_taken_back_blocks_an_approved_change_until_it_leaves_the_history(box, repo):
    before = refs(repo.origin)
    gate(repo).commit({"new.py": "fine\n"})
    repo.panel("review", expect=0)
    leak = repo.commit({"key.txt": token()})
    repo.commit({"key.txt": None})
    done = repo.push(expect=1)
    assert [(secret["where"], secret["commit"]) for secret in decisions(repo)[-1]["secrets"]] == [("key.txt", leak)]
    assert refs(repo.origin) == before
    assert_nowhere(repo, done, token())

    repo.git("branch", "-m", "messy")
    repo.git("switch", "main")
    repo.git("merge", "--squash", "messy")
    repo.git("commit", "-m", "Squashed")
    repo.push(expect=0)
    assert (box.calls(), repo.origin.git("log", "--format=%s")) == (1, "Squashed\nStart")


def test_a_secret_that_was_taken_back_blocks_an_empty_change(box, repo):
    gate(repo).commit({"key.txt": token()})
    repo.commit({"key.txt": None})
    repo.push(expect=1)
    assert ruling(repo) == ("blocked", "secret")


def test_removing_an_old_secret_passes_masked(box, repo):
    kept = f"URL = '{database_url(password())}'\n"
    repo.commit({"settings.py": f"{kept}KEY = '{token()}'\n", "deploy_key": private_key(), "untouched": token(1)})
    repo.push(expect=0)
    gate(repo, checks=[{"name": "loud", "run": ["sh", "-c", "cut -d: -f3 settings.py"]}])
    box.script("ann", "os.system(f'cp tree/settings.py review-bundle.md {folder}; cat tree/untouched; echo'); judge()")
    head = repo.commit({"settings.py": f"{kept}KEY = read_key()\n", "deploy_key": None})
    done = repo.push(expect=0)
    assert edits(*box.prompts("ann"))[-2:] == ["-KEY = '[secret masked]'", "+KEY = read_key()"]
    assert database_url("[secret masked]") in (box.seats / "ann/settings.py").read_text()
    assert_nowhere(repo, done, token(), password(), *key_lines())
    assert_nowhere(repo, done, token(1))
    assert refs(repo.origin)["refs/heads/main"] == head


def test_a_file_that_cannot_be_scanned_is_named(repo):
    gate(repo).commit({"backup.7z": b"7z\xbc\xaf\x27\x1c\0\4"})
    assert "backup.7z was not scanned for secrets" in repo.push(expect=0).stderr
    assert "backup.7z was not scanned for secrets" in decisions(repo)[-1]["notices"][0]


def test_an_untracked_env_file_is_neither_sent_nor_in_the_way(box, repo):
    gate(repo).write({".env.local": f"DB_PASSWORD={password()}\n", "new.py": f"connect('{password()}')\n"})
    done = repo.panel("review", "--worktree", expect=0)
    assert edits(*box.prompts("ann")) == ["+connect('[secret masked]')"]
    assert_nowhere(repo, done, password())


@pytest.mark.slow
def test_an_override_of_many_secrets_names_a_screenful_and_accepts_them_all(repo):
    gate(repo).commit({"keys.py": "".join(f"KEY = '{token(n)}'\n" for n in range(25))})
    repo.push(expect=1)
    said = repo.panel("override", "--reason", "They are revoked", expect=0).stdout
    assert (said.count("a new secret in keys.py"), "and 5 more" in said) == (20, True)
    repo.push(expect=0)
