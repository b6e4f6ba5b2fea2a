"""`init`, an edit of its file, and a push; and what `doctor` says on the way."""

import re

import pytest

from tests.support.hooked import script
from tests.support.in_process import in_process


@pytest.fixture
def drafted(box, repo):
    box.board("ann")
    in_process(repo).panel("init", expect=0)
    repo.panel("install", expect=0)
    return repo


def edit(repo, pattern, replacement=""):
    path = repo.path / ".panel.toml"
    path.write_text(re.sub(pattern, replacement, path.read_text(), flags=re.M))


def is_warn_mode(repo):
    return 'mode is "warn"' in repo.panel("doctor").stdout


@pytest.mark.slow
def test_edits_and_the_suggested_check_work_before_and_after_they_land(box, drafted):
    script(box.bin / "make", f"echo ran >> {box.root}/checks")
    edit(drafted, r"^# (?=\[\[checks|name =|run =|link =)")
    assert "trust" not in drafted.panel("doctor", expect=0).stdout
    for number in (1, 2):
        drafted.commit({"new.py": f"x = {number}\n"})
        assert "trust" not in drafted.push(expect=0).stderr
        assert (box.root / "checks").read_text() == "ran\n" * number
    edit(drafted, r"^# (?=mode)")
    assert not is_warn_mode(drafted)


def test_any_other_program_waits_for_trust(drafted):
    edit(drafted, r"\Z", '[[checks]]\nname = "mine"\nrun = ["true"]\n')
    assert "git panel trust" in drafted.panel("doctor", expect=2).stdout
    drafted.panel("trust", expect=0)
    edit(drafted, r"^# (?=mode)")
    assert is_warn_mode(drafted)


def test_a_broken_edit_is_reported_and_its_fix_is_enough(drafted):
    edit(drafted, r"^# mode", "moed")
    assert "moed" in drafted.panel("doctor", expect=2).stdout
    edit(drafted, "moed", "mode")
    assert is_warn_mode(drafted)


def test_a_deleted_draft_is_not_in_force(drafted):
    edit(drafted, r"^# (?=mode)")
    assert is_warn_mode(drafted)
    (drafted.path / ".panel.toml").unlink()
    assert not is_warn_mode(drafted)


def test_a_draft_holds_on_other_branches_and_does_not_return_after_it_landed_and_was_deleted(drafted):
    edit(drafted, r"^# (?=mode)")
    assert is_warn_mode(drafted)
    drafted.git("switch", "-c", "policy")
    drafted.commit({})
    drafted.git("switch", "main")
    assert is_warn_mode(drafted)
    drafted.git("merge", "policy")
    drafted.commit({".panel.toml": None})
    drafted.push("--no-verify", expect=0)
    assert not is_warn_mode(drafted)


def test_somebody_elses_text_is_not_followed(drafted):
    drafted.commit({})
    drafted.git("switch", "-c", "theirs")
    edit(drafted, r"^# (?=mode)")
    drafted.git("commit", "-am", "Loosen", "--author=Other <other@example.invalid>")
    assert not is_warn_mode(drafted)
    drafted.git("switch", "main")
    drafted.git("merge", "--no-ff", "--no-commit", "theirs")
    assert not is_warn_mode(drafted)


def test_doctor_does_not_call_one_edit_both_in_force_and_not(box, repo):
    box.board("ann")
    repo.write({".panel.toml": "strict = true\n"})
    in_process(repo).panel("install", expect=0)
    repo.write({".panel.toml": "strict = false\n"})
    said = repo.panel("doctor", expect=0).stdout
    assert "has changed since you trusted it" in said
    assert "not in force" not in said


def test_doctor_reports_attest_without_a_signing_key(box, repo):
    box.need("ssh-keygen")
    box.board("ann", attest=True)
    in_process(repo).panel("install", expect=0)
    for key, value in ("gpg.format", "ssh"), ("user.signingKey", "~/key.pub"):
        assert "git has no signing key" in repo.panel("doctor", expect=2).stdout
        repo.git("config", key, value)
    assert "does not exist" in repo.panel("doctor", expect=2).stdout
    box.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", box.home / "key", expect=0)
    assert ".panel-signers on origin/main does not list its key" in repo.panel("doctor", expect=2).stdout
