"""Who signed a commit, judged by a given list of keys and by no keyring or setting of this machine."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

from panelkit.git.receipts import Envelope
from panelkit.git.runner import Git, lines
from panelkit.git.scratch import Scratch
from panelkit.model.change import decode

PROGRAMS = {"SSH": "ssh-keygen", "PGP": "gpg"}
GPG_SETTINGS = "no-autostart\nno-auto-key-retrieve\nbatch\n"  # no agent to outlive us, and no network
MAX_WORKERS = 8


class Signature(NamedTuple):
    """`state` is "good", "unknown" (a key that is not listed), "expired", "bad", or "unchecked" (no program)."""

    state: str
    signer: str = ""
    key: str = ""


class Keys:
    """SSH keys in git's allowed-signers format, and armoured GPG public keys."""

    def __init__(self, git: Scratch, ssh: str, gpg: str) -> None:
        self._scratch, self._ssh, self._gpg = git, ssh, gpg

    @cached_property
    def _git(self) -> Git:
        home = self._scratch.cwd.parent / "keys"
        home.mkdir(mode=0o700)
        (home / "allowed").write_text(self._ssh, encoding="utf-8")
        (home / "gpg.conf").write_text(GPG_SETTINGS)
        setting = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "gpg.ssh.allowedSignersFile"}
        git = self._scratch.using(GNUPGHOME=home, GIT_CONFIG_VALUE_0=home / "allowed", **setting)
        if self._gpg and shutil.which("gpg"):  # a key that does not import is a key that is not listed
            subprocess.run(["gpg", "--import"], input=self._gpg.encode(), env=git.env, capture_output=True)
        return git

    def check(self, envelopes: Sequence[Envelope]) -> dict[str, Signature]:
        """git starts programs for each signature, so the work is spread over the cores."""
        found = {envelope.oid: Signature("unchecked") for envelope in envelopes}
        schemes = {scheme for scheme, program in PROGRAMS.items() if shutil.which(program)}
        if due := [envelope for envelope in envelopes if envelope.scheme in schemes]:
            git, workers = self._git, min(os.cpu_count() or 1, MAX_WORKERS, len(due))
            with ThreadPoolExecutor(workers) as pool:
                for share in pool.map(lambda first: _check(git, due[first::workers]), range(workers)):
                    found |= share
        return found


def _check(git: Git, envelopes: Sequence[Envelope]) -> dict[str, Signature]:
    schemes = {envelope.oid: envelope.scheme for envelope in envelopes}
    shown = git.run("log", "--no-walk", "--stdin", "-z", "--format=%H %G? %GK %GS", input=lines(list(schemes)))
    rows = (row.split(" ", 3) for row in decode(shown).split("\0") if row)
    return {oid: Signature(_state(schemes[oid], letter), signer, key) for oid, letter, key, signer in rows}


def _state(scheme: str, letter: str) -> str:
    """U is a sound signature. For SSH its key is unlisted; for GPG it is in a keyring that holds only listed keys."""
    if letter == "U":
        return "good" if scheme == "PGP" else "unknown"
    return {"G": "good", "E": "unknown", "X": "expired", "Y": "expired", "R": "expired"}.get(letter, "bad")
