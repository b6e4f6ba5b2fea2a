"""Receipts as git holds them: signed commits without parents or files, each under a ref of its own."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from panelkit.git.repo import Repo
from panelkit.git.runner import Git, GitError, temporary_folder
from panelkit.git.scratch import Scratch
from panelkit.model.change import decode

RECEIPTS = "refs/panel/receipts/"
FETCHED_TARGET = "refs/panel/target"
KEY_VARIABLE = "PANEL_SIGNING_KEY"  # it holds a job's key
MAX_BYTES = 256_000
REFS_PER_PUSH = 500  # to keep within the length of a command line
FETCH_ONLY = ("--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", "--quiet")
SIGNING_HINT = (
    "Give git a signing key, then try again. For an SSH key:\n"
    "  git config gpg.format ssh\n"
    "  git config user.signingKey ~/.ssh/id_ed25519.pub"
)

# Nothing else may be in the header, so that all that we read is under the signature.
SHAPE = (
    r"(?P<header>tree {tree}\nauthor .*\ncommitter .* (?P<time>[0-9]{{1,10}}) [-+][0-9]{{4}}\n)"
    r"{field} (?P<signature>-----BEGIN (?P<scheme>SSH|PGP) SIGNATURE-----\n(?: .*\n)+)\n(?P<message>(?s:.*))"
)


class Envelope(NamedTuple):
    """A commit in the shape of a receipt. Its signature has not been checked."""

    oid: str
    header: bytes
    time: int
    scheme: str
    signature: bytes
    message: bytes


def ref_name(change: str, oid: str) -> str:
    """Named by its own content, so that two receipts never want the same ref."""
    return f"{RECEIPTS}{change}-{oid[:16]}"


def open_envelope(repo: Repo, oid: str) -> Envelope | None:
    found = repo.objects.info(oid)
    if not found or found.kind != "commit" or found.size > MAX_BYTES:
        return None
    field = "gpgsig" if repo.object_format == "sha1" else f"gpgsig-{repo.object_format}"
    parts = re.fullmatch(SHAPE.format(tree=repo.tree(None), field=field).encode(), repo.objects.read(oid))
    if not parts:
        return None
    signature = parts["signature"].replace(b"\n ", b"\n")
    return Envelope(oid, parts["header"], int(parts["time"]), parts["scheme"].decode(), signature, parts["message"])


def stored(repo: Repo) -> list[str]:
    """The objects that the receipt refs point at."""
    return repo.text("for-each-ref", "--format=%(objectname)", RECEIPTS).split()


def sign(repo: Repo, message: bytes, key: str = "") -> str:
    """Have git sign a message as it would a commit. Returns the object's id.

    `key` is the text of a private SSH key to use in place of git's own. It is on disk only for this moment.
    """
    settings = ["-c", "i18n.commitEncoding=UTF-8"]
    with temporary_folder() as folder:
        if key:
            path = Path(folder, "key")
            path.touch(0o600)
            path.write_text(key.replace("\r", "").strip() + "\n")
            settings += ["-c", "gpg.format=ssh", "-c", f"user.signingKey={path}"]
            settings += ["-c", "user.name=git panel", "-c", "user.email=panel@localhost"]
        done = repo.call(*settings, "commit-tree", "-S", repo.text("mktree"), input=message)
    if done.returncode:
        hint = f"{KEY_VARIABLE} must hold a private SSH key with no passphrase." if key else SIGNING_HINT
        raise GitError(f"git could not sign the receipt: {decode(done.stderr).strip()}", hint)
    oid = decode(done.stdout).strip()
    if not open_envelope(repo, oid):
        raise GitError(f"a receipt needs an SSH or GPG signature, and at most {MAX_BYTES:,} bytes", SIGNING_HINT)
    return oid


def keep(repo: Repo, change: str, oid: str) -> str:
    """Give a receipt its ref, and return the name."""
    ref = ref_name(change, oid)
    if repo.resolve(ref) != oid:
        repo.run("update-ref", ref, oid)
    return ref


def send(repo: Repo, remote: str, refs: Sequence[str]) -> None:
    """No hook runs for this push: it holds no code, and pre-push may be our caller."""
    alone = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--quiet")
    for start in range(0, len(refs), REFS_PER_PUSH):
        done = repo.call("push", *alone, "--", remote, *refs[start : start + REFS_PER_PUSH])
        if done.returncode:
            hint = "It is signed and kept here, and `git panel attest --push` sends it."
            raise GitError(f"the receipt could not be sent: {decode(done.stderr).strip()}", hint)


def fetch(repo: Repo, remote: str) -> None:
    repo.run("fetch", *FETCH_ONLY, "--", remote, f"+{RECEIPTS}*:{RECEIPTS}*")


def fetch_branch(repo: Repo, remote: str, branch: str) -> str:
    """The commit at which the remote has this branch now."""
    repo.run("fetch", *FETCH_ONLY, "--", remote, f"+refs/heads/{branch}:{FETCHED_TARGET}")
    return repo.commit(FETCHED_TARGET)


# Who signed a commit, judged by a given list of keys and by no keyring or setting of this machine


PROGRAMS = {"SSH": "ssh-keygen", "PGP": "gpg"}
STATES = {"G": "good", "U": "unknown", "E": "unknown", "X": "expired", "Y": "expired", "R": "expired"}  # by git's %G?
GPG_SETTINGS = "no-autostart\nno-auto-key-retrieve\nbatch\n"  # no agent to outlive us, and no network
SSH_KEY_END = 120  # an armoured SSH signature starts with its public key; this much of it tells keys apart


class Signature(NamedTuple):
    """`state` is "good", "unknown" (a key that is not listed), "expired", "bad", or "unchecked" (no program)."""

    state: str
    signer: str = ""
    key: str = ""


class Keys:
    """SSH keys in git's allowed-signers format, and armoured GPG public keys."""

    def __init__(self, git: Scratch, ssh: str, gpg: str) -> None:
        self._scratch, self._ssh, self._gpg = git, ssh, gpg
        self._owners: dict[bytes, Signature] = {}
        self._checked: dict[str, Signature] = {}
        self._presumed: dict[str, Envelope] = {}

    @cached_property
    def _home(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch.cwd.parent))

    @cached_property
    def _git(self) -> Git:
        home = self._home
        (home / "allowed").write_text(self._ssh, encoding="utf-8")
        (home / "gpg.conf").write_text(GPG_SETTINGS)
        setting = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "gpg.ssh.allowedSignersFile"}
        git = self._scratch.using(GNUPGHOME=home, GIT_CONFIG_VALUE_0=home / "allowed", **setting)
        if self._gpg and shutil.which("gpg"):  # a key that does not import is a key that is not listed
            subprocess.run(["gpg", "--import"], input=self._gpg.encode(), env=git.env, capture_output=True)
        return git

    def presume(self, envelope: Envelope) -> Signature:
        """Good until `check_presumed` has shown otherwise."""
        if envelope.oid not in self._checked:
            self._presumed[envelope.oid] = envelope
        return self._checked.get(envelope.oid, Signature("good"))

    def signature(self, envelope: Envelope) -> Signature:
        if envelope.oid not in self._checked:
            self._checked[envelope.oid] = self._check(self._git, envelope)
        return self._checked[envelope.oid]

    def check_presumed(self) -> bool:
        """Whether all were good. Each signature costs a process or three, so the work is spread over the cores."""
        due, self._presumed = self._presumed, {}
        if due:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                self._checked |= zip(due, pool.map(partial(self._check, self._git), due.values()), strict=True)
        return all(self._checked[oid].state == "good" for oid in due)

    def _check(self, git: Git, envelope: Envelope) -> Signature:
        """git first searches for a signature's owner. Where a key's owner is known, that half of the time is saved."""
        if not shutil.which(PROGRAMS[envelope.scheme]):
            return Signature("unchecked")
        key = envelope.signature[:SSH_KEY_END]
        if (owner := self._owners.get(key)) and self._is_by(git, owner.signer, envelope):
            return owner
        done = git.call("log", "-1", "--encoding=UTF-8", "--format=%G? %GK %GS", envelope.oid)
        if done.returncode:  # so that a forged receipt cannot keep a true one from being read
            return Signature("bad")
        letter, fingerprint, signer = decode(done.stdout).removesuffix("\n").split(" ", 2)
        if (envelope.scheme, letter) == ("PGP", "U"):  # of unknown trust, in a keyring that holds only listed keys
            letter = "G"
        signature = Signature(STATES.get(letter, "bad"), signer, fingerprint)
        if (envelope.scheme, letter) == ("SSH", "G"):
            self._owners[key] = signature
        return signature

    def _is_by(self, git: Git, principal: str, envelope: Envelope) -> bool:
        """The call with which git ends its own check."""
        path = self._home / f"{envelope.oid}.sig"
        path.write_bytes(envelope.signature)
        when = time.strftime("-Overify-time=%Y%m%d%H%M%S", time.localtime(envelope.time))
        argv = ["ssh-keygen", "-Y", "verify", "-n", "git", "-f", self._home / "allowed", "-I", principal, "-s", path]
        signed = envelope.header + b"\n" + envelope.message
        return subprocess.run([*map(str, argv), when], input=signed, env=git.env, capture_output=True).returncode == 0
