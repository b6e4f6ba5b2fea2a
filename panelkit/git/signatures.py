"""Who signed a commit, judged by a given list of keys and by no keyring or setting of this machine."""

import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from panelkit.git.receipts import Envelope
from panelkit.git.runner import Git
from panelkit.git.scratch import Scratch
from panelkit.model.change import decode

PROGRAMS = {"SSH": "ssh-keygen", "PGP": "gpg"}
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
        done = git.call("log", "-1", "--format=%G? %GK %GS", envelope.oid)
        if done.returncode:  # so that a forged receipt cannot keep a true one from being read
            return Signature("bad")
        letter, fingerprint, signer = decode(done.stdout).removesuffix("\n").split(" ", 2)
        signature = Signature(_state(envelope.scheme, letter), signer, fingerprint)
        if (envelope.scheme, signature.state) == ("SSH", "good"):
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


def _state(scheme: str, letter: str) -> str:
    """U is a sound signature. For SSH its key is unlisted; for GPG it is in a keyring that holds only listed keys."""
    if letter == "U":
        return "good" if scheme == "PGP" else "unknown"
    return {"G": "good", "E": "unknown", "X": "expired", "Y": "expired", "R": "expired"}.get(letter, "bad")
