"""attest and verify, with real git and real signatures."""

import hashlib
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import tools
from tests.support.sandbox import toml_file
from tests.teams.team import RECEIPTS, Team, configure, earn, long_history, receipts, said

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def team(box):
    return Team(box, {"shared.txt": LINES})


@pytest.fixture
def hooked(box):
    team = Team(box, {"shared.txt": LINES}, attest=True)
    team.work.panel("install", expect=0)
    return team


def test_a_chain_of_pushes_verifies_in_a_bare_clone_with_nothing_of_the_users(box, hooked):
    work = hooked.work
    work.commit({"a.py": "one = 1\n"})
    assert "1 receipt signed and sent" in work.push(expect=0).stderr
    work.commit({"a.py": "one = 2\n"})
    work.commit({"b.py": "two = 2\n"})
    work.push(expect=0)
    assert len(receipts(hooked.origin)) == 2

    fresh, calls = box.clone(hooked.origin.path, "fresh.git", "--bare"), box.calls()
    (box.home / ".config/git-panel").mkdir(parents=True)
    (box.home / ".config/git-panel/config.toml").write_text("not toml")
    fresh.git("config", "gpg.ssh.program", "false")
    assert hooked.verify("main..feature", repo=fresh, expect=1).count("not covered") == 3
    printed = hooked.verify("main..feature", "--fetch", repo=fresh, expect=0)
    assert "3 commits covered by 2 receipts, signed by alice@example.invalid" in printed
    assert box.calls() == calls
    fresh.git("fsck", "--strict")
    (box.home / ".config/git-panel/config.toml").unlink()

    hooked.on_main({"other.py": "other = 1\n"})
    work.git("rebase", "-q", "origin/main")
    assert hooked.uncovered() == {}
    assert "2 receipts signed earlier" in work.push("-f", "origin", "HEAD", expect=0).stderr
    assert box.calls() == calls


@pytest.mark.slow
def test_a_skipped_hook_names_that_commit_alone(hooked):
    work = hooked.work
    work.commit({"a.py": "one = 1\n"})
    work.push(expect=0)
    skipped = work.commit({"a.py": "BUG\n"}, "Slip \x1b[2J in")
    work.push("--no-verify", "origin", "HEAD", expect=0)
    work.commit({"b.py": "two = 2\n"})
    work.push(expect=0)
    assert hooked.uncovered() == {skipped: "no receipt"}
    assert f"not covered  {skipped[:12]}  Slip \\x1b[2J in: no receipt" in hooked.verify(expect=1)
    assert f"No receipt for {skipped[:12]}" in work.panel("attest", "origin/main..HEAD", expect=1).stdout


@pytest.mark.slow
def test_a_merge_of_main_is_covered_and_an_edit_hidden_in_it_is_not(team):
    work = team.work
    own = work.commit({"shared.txt": LINES.replace("line 1\n", "mine\n")})
    earn(work)
    work.push(expect=0)
    team.on_main({"shared.txt": LINES.replace("line 18\n", "theirs\n")})
    work.git("merge", "-q", "origin/main")
    assert team.uncovered() == {}
    work.push("origin", "HEAD:refs/heads/merged", f"{RECEIPTS}*", expect=0)
    team.origin.git("config", "uploadpack.allowFilter", "true")
    blobless = team.box.clone(team.origin.path.as_uri(), "blobless.git", "--bare", "--filter=blob:none")
    team.verify("main..merged", "--fetch", repo=blobless, expect=0)
    work.push("origin", ":merged", expect=0)

    work.git("reset", "-q", "--hard", own)
    work.git("merge", "-q", "-s", "ours", "origin/main")  # undoes main's work, with no diff to its first parent
    assert list(team.uncovered()) == [work.git("rev-parse", "HEAD")]

    work.git("reset", "-q", "--hard", own)
    work.git("merge", "-q", "--no-commit", "origin/main")
    merge = work.commit({"hidden.py": "hidden = 1\n"}, "Merge main")
    assert team.uncovered() == {merge: "no receipt for the edits made in this merge"}
    work.commit({"shared.txt": (work.path / "shared.txt").read_text() + "more\n"})
    earn(work)
    assert team.uncovered() == {}


@pytest.mark.slow
def test_a_receipt_holds_the_evidence_and_no_code_or_reply(box, team):
    work = team.work
    work.commit({"a.py": "unmistakable = 1\n"})
    earn(work)
    assert "signed earlier" in work.panel("attest", expect=0).stdout
    [ref] = receipts(work)
    receipt, decision = said(work, ref), work.last()
    assert receipt["change"] == decision["change"]["id"]
    assert [(seat["name"], seat["verdict"]) for seat in receipt["seats"]] == [("ann", "AGREE"), ("bob", "AGREE")]
    bundle = (work.store / "runs" / decision["run"] / "bundle.md").read_bytes()
    assert receipt["artifacts"]["bundle.md"] == hashlib.sha256(bundle).hexdigest()
    whole = work.git("cat-file", "-p", ref)
    assert not any(text in whole for text in ("unmistakable", "I read the change", str(box.root)))
    work.git("-c", "gpg.ssh.allowedSignersFile=.panel-signers", "verify-commit", ref)
    assert receipts(team.origin) == []


@pytest.mark.slow
def test_a_receipt_that_was_edited_or_moved_does_not_count(team):
    work = team.work
    work.commit({"a.py": "one = 1\n"})
    earn(work)
    [ref] = receipts(work)
    good, text = said(work, ref), work.git("cat-file", "commit", ref) + "\n"
    work.git("reset", "-q", "--hard", "origin/main")
    bad = work.commit({"a.py": "BUG\n"})
    other = work.review()["change"]["id"]

    work.git("update-ref", f"{RECEIPTS}{other}-moved", ref)
    assert team.uncovered() == {bad: "no receipt"}

    edited = work.git("hash-object", "-w", "-t", "commit", "--stdin", input=text.replace(good["change"], other))
    unsigned = work.git(
        "commit-tree", f"{ref}^{{tree}}", input=text.partition("\n\n")[2].replace(good["change"], other)
    )
    for name, oid in {"edited": edited, "unsigned": unsigned, "blob": "HEAD:a.py", "code": "HEAD"}.items():
        work.git("update-ref", RECEIPTS + name, oid)
    assert team.uncovered() == {bad: "its receipt has a signature that does not match it, so it was altered"}


@pytest.mark.slow
def test_a_key_that_the_change_itself_adds_is_an_unknown_key(team):
    work = team.work
    team.sign_as(work, "mallory")
    commit = work.commit({".panel-signers": team.key("mallory")})
    assert "`verify` will not count it" in earn(work)
    work.git("config", "gpg.ssh.allowedSignersFile", work.path / ".panel-signers")
    assert "which .panel-signers on origin/main does not list" in team.uncovered()[commit]

    team.sign_as(work, "carol")
    work.panel("attest", expect=0)
    assert "signed by carol@example.invalid" in team.verify(expect=0)


def test_a_weaker_board_does_not_count_though_the_change_makes_it_the_policy(box, team):
    work = team.work
    commit = work.commit({".panel.toml": toml_file({"board": "team", "boards": team.boards(box.seat("ann"))})})
    work.panel("trust", expect=0)
    earn(work)
    assert team.uncovered()[commit].endswith("a weaker board than the policy's: it lacks the seat bob")


@pytest.mark.slow
def test_a_pass_under_looser_settings_earns_nothing_once_they_are_gone(team):
    work = team.work
    commit = work.commit({"a.py": "BUG\n", "b.py": "two = 2\n"})
    configure(work, exclude=["a.py"])
    earn(work)
    configure(work)
    work.panel("attest", expect=1)
    assert "a.py kept from the reviewers" in team.uncovered()[commit]


@pytest.mark.slow
def test_a_skipped_check_does_not_count(box):
    team = Team(box, checks=[{"name": "tests", "run": ["true"]}])
    commit = team.work.commit({"a.py": "one = 1\n"})
    configure(team.work, checks=[{"name": "tests", "run": ["true", "but not the tests"]}])
    earn(team.work)
    assert "without the policy's check tests" in team.uncovered()[commit]
    configure(team.work)
    earn(team.work)
    assert team.uncovered() == {}


@pytest.mark.slow
def test_a_refused_change_gets_no_receipt_until_it_is_overridden_and_then_that_is_listed(hooked):
    work = hooked.work
    work.commit({"a.py": "BUG\n"})
    configure(work, mode="warn")
    assert "would be blocked" in work.push(expect=0).stderr
    assert "it was refused" in work.panel("attest", "--push", expect=1).stderr
    assert receipts(work) == receipts(hooked.origin) == []

    work.panel("override", "--reason", "BUG is the name of the product", expect=0)
    work.panel("attest", expect=0)
    assert 'A defect in a.py: "BUG is the name of the product" (alice@example.invalid)' in hooked.verify(expect=0)


@pytest.mark.slow
def test_a_pass_that_rests_on_earlier_passes_gets_their_receipts(box, hooked):
    work = hooked.work
    for files in ({"a.py": "one = 1\n"}, {"a.py": "one = 2\n"}, {"poetry.lock": "pinned\n"}):
        work.stage(files)
        work.panel("review", expect=0)
        work.git("commit", "-q", "-m", "Change")
    base = work.git("rev-parse", "origin/main")
    assert "3 receipts signed and sent" in work.push("origin", "HEAD:main", expect=0).stderr
    assert work.last()["reason"] == "covered"
    assert "3 receipts signed earlier" in work.panel("attest", expect=0).stdout
    hooked.verify(f"{base}..main", repo=hooked.origin, expect=0)

    work.commit({"b.py": "two = 2\n"})
    work.push("--no-verify", "origin", "HEAD:main", expect=0)
    assert "HEAD, which has not been reviewed" in work.panel("attest", expect=1).stderr


@pytest.mark.slow
def test_attest_knows_staged_work_and_a_forced_push(team):
    work = team.work
    work.stage({"a.py": "one = 1\n"})
    assert "(staged changes)" in earn(work)
    work.git("commit", "-q", "-m", "Change")
    assert team.uncovered() == {}

    team.on_main({"b.py": "two = 2\n"})
    work.git("switch", "-q", "-C", "main")
    assert "(forced push to origin/main)" in earn(work)


@pytest.mark.slow
def test_a_failure_to_sign_or_to_send_stops_the_push_and_says_so(box, hooked):
    work = hooked.work
    work.commit({"a.py": "one = 1\n"})
    work.git("config", "user.signingKey", box.root / "lost")
    stderr = work.push(expect=1).stderr
    assert "git could not sign the receipt" in stderr and "git config user.signingKey" in stderr

    hooked.sign_as(work, "alice")
    hooked.origin.git("config", "receive.hideRefs", RECEIPTS)
    stderr = work.push(expect=1).stderr
    assert "the receipt could not be sent" in stderr and "Push stopped" in stderr
    assert hooked.origin.git("branch", "--list", "feature") == ""

    hooked.origin.git("config", "--unset", "receive.hideRefs")
    work.push(expect=0)
    assert (len(receipts(hooked.origin)), box.calls()) == (1, 2)


@pytest.mark.slow
def test_two_people_attest_the_same_change_at_once(team):
    people = [team.work, team.member("carol")]
    for repo in people:
        repo.commit({"a.py": "one = 1\n"})
        repo.panel("review", expect=0)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda repo: repo.panel("attest", "--push", expect=0), people))
    refs = receipts(team.origin)
    assert len(refs) == 2 and len({said(team.origin, ref)["change"] for ref in refs}) == 1


@pytest.mark.slow
def test_a_thousand_commits(team):
    commits = long_history(team, 1000, each=33)
    assert list(team.uncovered("origin/main..long")) == commits[990:]

    work, last = team.work, team.work.git("rev-parse", f"{commits[989]}^{{tree}}")
    ref = next(ref for ref in receipts(work) if said(work, ref)["head"] == last)
    altered = work.git("cat-file", "commit", ref).replace('"criteria": 0', '"criteria": 1') + "\n"
    work.git("update-ref", ref, work.git("hash-object", "-w", "-t", "commit", "--stdin", input=altered))
    assert list(team.uncovered("origin/main..long")) == commits[957:]


@pytest.mark.slow
def test_a_shallow_clone_is_told_how_much_to_fetch(box, team):
    for number in range(3):
        team.work.commit({"a.py": f"one = {number}\n"})
    earn(team.work)
    team.work.push("origin", "HEAD", f"{RECEIPTS}*", expect=0)
    clone = box.clone(team.origin.path.as_uri(), "shallow", "--depth=2", "--no-single-branch", "-b", "feature")
    stderr = clone.panel("verify", "--fetch", "origin/main..HEAD", expect=2).stderr
    assert "holds 2 commits of HEAD, too few to reach origin/main" in stderr and "fetch-depth: 0" in stderr
    clone.git("fetch", "-q", "--depth=4", "origin", "feature")
    team.verify("origin/main..HEAD", "--fetch", repo=clone, expect=0)


@pytest.mark.slow
def test_receipts_work_in_a_sha256_repository(box):
    team = Team(box, init=["--object-format=sha256"])
    team.work.commit({"a.py": "one = 1\n"})
    earn(team.work)
    team.verify(expect=0)


@pytest.mark.slow
def test_a_gpg_signature_is_checked_against_the_policy_and_no_keyring(box, team):
    programs = tools.conda("gnupg") if not shutil.which("gpg") else None
    for name in ("gpg", "gpgconf"):
        (box.bin / name).symlink_to(programs / name if programs else shutil.which(name))
    work = team.work
    with tempfile.TemporaryDirectory() as home:  # short, as it holds the agent's socket
        box.env["GNUPGHOME"] = home
        try:
            make = ("--batch", "--passphrase", "", "--quick-generate-key", "Dora <dora@example.invalid>", "ed25519")
            box.run("gpg", *make, expect=0)
            public = box.run("gpg", "--armor", "--export", expect=0).stdout
            work.git("config", "gpg.format", "openpgp")
            work.git("config", "user.signingKey", "dora@example.invalid")
            commit = work.commit({"a.py": "one = 1\n"})
            earn(work)
            assert ".panel-signers.asc on origin/main would have to list" in team.uncovered()[commit]
        finally:
            box.run("gpgconf", "--kill", "gpg-agent")
    del box.env["GNUPGHOME"]
    team.on_main({".panel-signers.asc": public.replace("\n", "\r\n")})
    assert "signed by Dora <dora@example.invalid>" in team.verify(expect=0)
    assert not (box.home / ".gnupg").exists()
    (box.bin / "gpg").unlink()
    assert "gpg is not on PATH" in team.uncovered()[commit]


@pytest.mark.slow
def test_a_resolved_conflict_earns_its_receipt_at_the_push(hooked):
    work = hooked.work
    work.commit({"shared.txt": "mine\n"})
    work.push(expect=0)
    hooked.on_main({"shared.txt": "theirs\n"})
    work.run("git", "merge", "origin/main", expect=1)
    merge = work.commit({"shared.txt": "both\n"}, "Merge main")
    assert list(hooked.uncovered()) == [merge]
    work.push(expect=0)
    hooked.on_main({"other.py": "other = 1\n"})
    assert hooked.uncovered() == {}


@pytest.mark.slow
def test_a_relative_command_an_optional_seat_that_is_away_and_a_change_accepted_unread(box):
    house = {"name": "house", "harness": "command", "command": ["sh", "./tools/review"]}
    boards = Team.boards(house, {"harness": "codex", "optional": True})
    team = Team(box, {"tools/review": "cat >/dev/null; echo AGREE\n"}, boards=boards, part_bytes=1000, max_parts=1)
    work = team.work
    work.commit({"a.py": "one = 1\n"})
    earn(work)
    work.push(expect=0)
    work.commit({"large.txt": LINES * 20})
    work.panel("review", expect=3)
    work.panel("attest", expect=1)
    work.panel("override", "--reason", "Generated", expect=0)
    work.panel("attest", expect=0)
    assert "too large to review" in team.verify(expect=0)


def test_an_edit_of_an_encrypted_file_alone_gets_a_receipt(team):
    team.on_main({".gitattributes": "prod.py filter=git-crypt\n"})
    team.work.git("merge", "-q", "origin/main")
    team.work.commit({"prod.py": b"\0GITCRYPT\0" + bytes(range(200))})
    earn(team.work)
    assert team.uncovered() == {}
