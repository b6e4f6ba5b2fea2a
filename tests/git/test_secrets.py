"""Which secrets count as new, and what masking leaves, with the real scanner on real objects."""

import base64
import gzip
import hashlib
import json
import shutil
import string

import kingfisher_sdk
import pytest

from panelkit.git.repo import CHUNK_BYTES
from panelkit.model.review import Criterion, Notes
from panelkit.secrets.detect import scan_change
from panelkit.secrets.masking import MASK
from panelkit.secrets.trees import WITHHELD
from tests.secrets.test_archives import zipped
from tests.support.fakes import armour, database_url, key_lines, password, private_key, token, word

PARSER = f'''def parse(text):
    start = text.index("{armour("BEGIN")}")
    if start < 0:
        raise ValueError("this is not a key that we know how to read")
    end = text.index("{armour("END")}")
'''


def in_lfs(repo, data):
    """Store a file as Git LFS does, and return its pointer."""
    oid = hashlib.sha256(data).hexdigest()
    repo.write({f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": data})
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(data)}\n"


def with_a_zero(seed):
    """A token that cannot be told from Japanese in UTF-16, where half of the bytes are this digit."""
    return f"{token(seed)[:18]}0{token(seed)[19:]}"


def snapshot_of(view):
    """Path to content."""
    names = view.git.text("ls-tree", "-r", "--name-only", view.snapshot.tree).split("\n")
    return {name: view.git.run("cat-file", "blob", f"{view.snapshot.tree}:{name}") for name in names}


@pytest.fixture
def found(inside):
    def found(repo, *refspecs, notes=None):
        [change] = inside.push(repo, "origin", *refspecs)
        secrets = scan_change(inside.config(repo), inside.scanner(repo), change, notes or Notes()).secrets
        return [(secret.where, secret.line) for secret in secrets]

    return found


def test_no_encoding_size_or_kind_of_file_hides_a_secret(found, feature):
    files = {
        "crlf": f"\r\n{token(1)}\r\n",
        "latin-1": b"caf\xe9\n" + token(2).encode(),
        "utf-16": f"\n{token(3)}\n".encode("utf-16"),
        "base64": b"\n" + base64.b64encode(f"token={token(4)}\n".encode()),
        "binary": b"\0\1\2\n" + token(5).encode(),
        "waved-through": f"\n{token(6)}  # gitleaks:allow kingfisher:ignore\n",
        "across-chunks": "." * (CHUNK_BYTES - 20) + f"\n{token(7)}\n",
        "yarn.lock": f"\n{token(8)}\n",
        ".env": f"\nTOKEN={token(9)}\n",
        "dump.gz": gzip.compress(f"\n{token(10)}\n".encode()),
        "appended-to-utf-16": "A=1\n".encode("utf-16") + f"B={token(11)}\n".encode(),
        "appended-with-a-zero": "A=1\n".encode("utf-16") + f"B={with_a_zero(13)}\n".encode(),
        "appended-far-down": ("A" * CHUNK_BYTES + "\n").encode("utf-16") + f"B={token(14)}\n".encode(),
        "wrapped-base64": b"key:\n" + base64.encodebytes(private_key().encode()),
        "large.csv": in_lfs(feature, f"\n{token(12)}\n".encode()),
    }
    feature.commit(files)
    assert found(feature) == [(name, 2) for name in sorted(files)]


def test_an_lfs_file_that_was_pruned_after_its_scan_is_no_fault(inside, found, feature):
    feature.commit({"large.csv": in_lfs(feature, token().encode())})
    assert found(feature) == [("large.csv", 1)]
    shutil.rmtree(feature.path / ".git/lfs/objects")
    scanner = inside.scanner(feature)
    [notice] = scan_change(inside.config(feature), scanner, *inside.push(feature), Notes()).notices
    assert "large.csv was not scanned" in scanner.mask_text(notice)


def test_a_secret_that_only_a_merge_held_is_found(found, feature, land_on_main):
    feature.commit({"mine.py": "1\n"})
    land_on_main({"theirs.py": token(1)})
    feature.git("merge", "--no-commit", "origin/main")
    feature.commit({"theirs.py": f"{token(1)}\n{token(2)}\n"})
    feature.commit({"theirs.py": token(1)})
    assert found(feature) == [("theirs.py", 2)]


def test_a_secret_that_the_remote_purged_is_not_pushed_back(found, repo):
    repo.commit({"leak": token()})
    repo.push(expect=0)
    repo.commit({"new.py": "1\n"})
    assert found(repo) == []
    repo.origin.git("update-ref", "refs/heads/main", "main~")
    assert found(repo) == [("leak", 1)]


def test_all_history_is_scanned_when_origin_becomes_another_repository(found, box, repo):
    repo.commit({"leak": token()})
    repo.commit({"leak": None})
    repo.push("origin", "main", "main:side", expect=0)
    repo.git("remote", "set-url", "origin", box.init("public.git", "--bare").path)
    assert found(repo) == [("leak", 1)]


def test_the_repository_that_push_instead_of_leads_to_is_the_one_that_is_asked(found, box, repo):
    repo.commit({"leak": token()})
    repo.push(expect=0)
    repo.git("config", f"url.{box.init('public.git', '--bare').path}.pushInsteadOf", str(repo.origin.path))
    repo.commit({"new.py": "1\n"})
    assert found(repo, "HEAD:refs/heads/feature") == [("leak", 1)]


def test_a_key_in_the_authors_name_and_a_password_in_a_git_note_are_found(found, repo):
    repo.git("notes", "add", "-m", f"DB_PASSWORD={password()}")
    assert found(repo, "refs/notes/commits") == [(repo.git("rev-parse", "HEAD"), 1)]
    repo.git("commit", "--allow-empty", "-m", "Change", f"--author={token()} <me@example.invalid>")
    assert found(repo) == [("the name of the author or committer", 1)]


def test_tags_git_notes_and_file_names_are_scanned(found, repo):
    repo.git("tag", "-am", token(1), "release")
    repo.git("notes", "add", "-m", token(2))
    repo.git("tag", "blob", repo.git("hash-object", "-w", "--stdin", input=token(3)))
    repo.commit({f"{token(4)}.txt": "1\n"})
    wheres = [[where for where, _ in found(repo, ref)] for ref in ("release", "refs/notes/commits", "blob", "main")]
    tag, noted, blob = repo.git("rev-parse", "release", "main~", "blob").split()
    assert wheres == [[f"the tag {tag[:12]}"], [noted], [f"the blob {blob[:12]}"], ["a file's name"]]


def test_a_key_pasted_into_the_notes_is_found_and_masked_though_each_line_is_a_criterion(inside, repo):
    repo.commit({"app.py": "1\n"})
    notes = Notes(tuple(Criterion(f"A{n}", line) for n, line in enumerate(private_key().splitlines())))
    scanner = inside.scanner(repo)
    [secret] = scan_change(inside.config(repo), scanner, *inside.push(repo), notes).secrets
    assert (secret.rule, secret.where) == ("private-key", "the notes")
    assert [criterion.text for criterion in scanner.mask_notes(notes).criteria][1:-1] == [MASK] * len(key_lines())


def test_an_old_secret_stays_old_when_it_is_moved_or_saved_another_way(found, repo):
    repo.commit({"a.py": token(), "key": private_key()})
    repo.push(expect=0)
    repo.commit({"a.py": None, "b.py": f"\n{token()}", "key": private_key(newline="\r\n    ")})
    assert found(repo) == []


def test_a_key_parser_and_a_stock_login_are_no_secrets_and_are_shown_whole(inside, found, feature):
    text = f'{PARSER}URL = "{database_url("postgres", user="postgres")}"\n'
    feature.commit({"keys.py": text})
    assert found(feature) == []
    assert inside.scanner(feature).mask_text(text) == text


@pytest.mark.parametrize("cached", [False, True])
def test_a_secret_is_masked_where_another_file_repeats_it_bare(inside, repo, cached):
    repo.commit({".env": database_url(password()), "setup.sh": f"echo {password()}\n"})
    repo.push(expect=0)
    repo.commit({".env": None, "setup.sh": f"echo {password()}\necho done\n", f"{token()}.txt": "1\n"})
    [change] = inside.push(repo)
    for _ in range(1 + cached):
        scanner = inside.scanner(repo)
        scan_change(inside.config(repo), scanner, change, Notes())
    assert scanner.mask_text(f"a check printed {password()}") == f"a check printed {MASK}"
    view = inside.view(repo, change, scanner)
    named, script = view.diffs()
    assert named.path == view.files()[1].path == f"{MASK}.txt"
    assert script.hunks == f"@@ -1 +1,2 @@\n echo {MASK}\n+echo done\n"
    assert view.git.text("cat-file", "blob", f"{view.snapshot.tree}:setup.sh") == f"echo {MASK}\necho done"


@pytest.mark.parametrize("value", ["orange", "sha256", "administrator", "session_manager"])
def test_a_short_or_common_value_is_masked_only_where_it_was_found(inside, repo, value):
    url = database_url("{0}")
    code = f"def {value}(): return '{url}'\n{value}()\nAGAIN = '{url}'\n"
    repo.commit({"conf.py": code.format(value), "other.py": f"{value}()\n"})
    view = inside.view(repo, *inside.push(repo))
    view.files()
    assert view.git.text("cat-file", "blob", f"{view.snapshot.tree}:conf.py") == code.format(MASK).strip()
    assert view.read_lines("other.py") == [f"{value}()"]
    assert view.scanner.mask(database_url(value).encode("utf-32")).decode("utf-32") == database_url(MASK)


def test_a_simple_password_is_only_masked_for_a_local_server_and_blocks_for_another(inside, found, feature):
    local = database_url("orange").replace("db.internal.corp", "localhost")
    feature.commit({"dev.env": local})
    assert found(feature) == []
    assert inside.scanner(feature).mask_text(local) == local.replace("orange", MASK)
    feature.commit({"dev.env": f"{local}\n{database_url('orange')}"})
    assert found(feature) == [("dev.env", 2)]


def test_scans_are_kept_until_our_version_or_the_scanners_changes(inside, repo, monkeypatch):
    scanner = inside.scanner(repo)
    scanner.text("some text")
    scanner.save()
    [shard] = (repo.store / "scans").iterdir()
    assert f"kingfisher {kingfisher_sdk.__version__}" in shard.read_text()

    loads = []
    monkeypatch.setattr("panelkit.secrets.engine.no_rule_can_match", lambda data: loads.append(data) or True)
    inside.scanner(repo).text("some text")
    assert not loads
    monkeypatch.setattr("panelkit.secrets.scanner.__version__", "99.0")
    inside.scanner(repo).text("some text")
    assert loads


def test_a_change_of_nothing_but_a_secret_says_so(inside, repo):
    repo.commit({"a.py": token(1)})
    repo.push(expect=0)
    repo.commit({"a.py": token(2)})
    [diff] = inside.view(repo, *inside.push(repo)).diffs()
    assert (diff.hunks, diff.note) == ("", "only a masked secret differs")


def test_masking_takes_all_of_a_secret_and_nothing_else(inside, repo):
    scanner = inside.scanner(repo)
    for newline in ("\n", "\r\n", "\\n", '\\n" +\n  "'):
        expected = newline.join([armour("BEGIN"), *[MASK] * len(key_lines()), armour("END"), ""])
        assert inside.scanner(repo).mask_text(private_key(newline=newline)) == expected

    pair = "aws_access_key_id={}\naws_secret_access_key={}\n"
    name = "AK" + "IA" + word(1, 16, string.ascii_uppercase + "234567")
    assert scanner.mask_text(pair.format(name, word(2, 40))) == pair.format(MASK, MASK)

    uuid = "-".join(word(n, n, "0123456789abcdef") for n in (8, 4, 4, 4, 12))
    hook = f"https://corp.webhook.office.com/webhookb2/{uuid}@{uuid}/IncomingWebhook/{word(3, 32).lower()}/{uuid}"
    assert scanner.mask_text(f'post("{hook}")') == f'post("{MASK}")'

    assert scanner.mask(f"a={token()}\n".encode("utf-16")).decode("utf-16") == f"a={MASK}\n"
    assert scanner.mask(b"a: " + base64.b64encode(f"token={token()}\n".encode())) == f"a: {MASK}".encode()


def test_a_secret_is_masked_however_it_is_written(inside, repo):
    mask = inside.scanner(repo).mask_file
    escaped = json.dumps(f'password="{password()}&1"').replace("&", "\\u0026")
    assert json.loads(mask(escaped.encode())) == f'password="{MASK}"'
    wrapped = b"key:\n" + base64.encodebytes(private_key().encode()) + b"\nnext: 1\n"
    assert mask(wrapped).split() == f"key: {MASK} next: 1".encode().split()
    assert mask(wrapped).count(b"\n") == wrapped.count(b"\n")
    appended = "DB_PASSWORD={}\r\n"
    assert mask(b"A=1\n" + appended.format(password(1)).encode("utf-16-le")).endswith(
        appended.format(MASK).encode("utf-16-le")
    )
    mixed = ("A = 1\n" * 20).encode("utf-16") + f"B={with_a_zero(3)}\n".encode()
    scanner = inside.scanner(repo)
    scanner.blob(repo.git("rev-parse", repo.commit({"mixed": mixed}) + ":mixed"))
    assert MASK.encode() in scanner.mask_file(mixed).decode().encode("utf-16-le")


def test_a_notebook_is_read_as_its_text(inside, found, feature):
    key = word(1, 40, "0123456789abcdef")
    cell = {"source": ["import wandb\n", f'WANDB_API_KEY = "{key}"\n'], "outputs": [f"\x1b[31m{token()}\x1b[0m"]}
    text = json.dumps({"cells": [cell]}, indent=1)
    feature.commit({"train.ipynb": text})
    assert found(feature) == [("train.ipynb", 6), ("train.ipynb", 9)]
    assert inside.scanner(feature).mask_text(text) == text.replace(key, MASK).replace(token(), MASK)


def test_a_password_blocks_where_no_seat_reads_it(found, feature):
    def line(number):
        return f"DB_PASSWORD={password(number)}\n"

    feature.commit({"taken_back.py": line(1), "moved.py": line(2)})
    unread = {".env": line(3), "a/.env.production": line(4), "yarn.lock": line(5), "a.zip": zipped({"b": line(6)})}
    read = {"taken_back.py": "", "moved.py": None, "settings.py": line(2), ".env.example": line(7)}
    feature.commit(unread | read | {"large.txt": in_lfs(feature, line(8).encode())})
    wheres = [where for where, _ in found(feature)]
    assert wheres == ["taken_back.py", ".env", "a.zip (b)", "a/.env.production", "large.txt", "yarn.lock"]
    feature.push(expect=0)
    feature.commit({".env": f"DEBUG=1\n{line(3)}"})
    assert found(feature) == []


def test_no_secret_of_an_unchanged_file_is_in_the_snapshot_of_this_or_a_later_review(inside, repo):
    repo.commit({"key.py": f"K = '{token()}'", "dump.gz": gzip.compress(token(1).encode()), f"{token(2)}.txt": "1"})
    repo.commit({"a.7z": b"7z\xbc\xaf\x27\x1c", "login.sh": f"mysql -p{password()}", "app.py": None})
    expected = {"key.py": f"K = '{MASK}'".encode(), "dump.gz": WITHHELD, f"{MASK}.txt": b"1", "a.7z": WITHHELD}

    def reviewed(files):
        repo.push(expect=0)
        repo.commit(files)
        return inside.view(repo, *inside.push(repo))

    assert snapshot_of(reviewed({"new": "1"})) == expected | {"new": b"1", "login.sh": f"mysql -p{password()}".encode()}
    expected["login.sh"] = f"mysql -p{MASK}".encode()
    assert snapshot_of(reviewed({"new": None, ".env": f"PASSWORD={password()}"})) == expected
    view = reviewed({"key.py": None, "new": f"echo {password()}\n"})
    assert view.diffs()[1].hunks == f"@@ -0,0 +1 @@\n+echo {MASK}\n"
    del expected["key.py"]
    assert snapshot_of(view) == expected | {"new": f"echo {MASK}\n".encode()}


def test_a_later_review_reads_only_the_files_that_differ(inside, repo, monkeypatch):
    repo.commit({"old.py": "1\n"})
    repo.push(expect=0)
    repo.commit({"new.py": "2\n"})
    snapshot_of(inside.view(repo, *inside.push(repo)))
    repo.push(expect=0)
    repo.commit({"newer.py": "3\n"})
    view, scanned = inside.view(repo, *inside.push(repo)), []
    monkeypatch.setattr("panelkit.secrets.engine.Engine.findings", lambda _, data: scanned.append(data) or [])
    assert len(snapshot_of(view)) == 4
    assert scanned == [b"3\n", b"newer.py"]


def test_a_password_of_the_environment_is_masked_in_output(inside, repo, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", password())
    assert inside.scanner(repo).mask_text(f"logging in with {password()}") == f"logging in with {MASK}"
