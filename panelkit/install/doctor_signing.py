"""Whether git has a key to sign receipts with. Nothing is signed here, as that could ask for a passphrase."""

import os
import shutil
import subprocess

from panelkit.git.receipts import SIGNING_HINT
from panelkit.git.repo import Repo
from panelkit.install.doctor_seats import Problem

GPG_SECONDS = 20


def signing_problems(repo: Repo) -> list[Problem]:
    """For `attest = true`, which stops a push that it cannot sign a receipt for."""
    kind = repo.config("gpg.format") or "openpgp"
    if kind == "ssh":
        fault = _ssh_fault(repo)
    elif kind == "openpgp":
        fault = _gpg_fault(repo)
    else:
        fault = f"gpg.format is {kind}, and a receipt needs an SSH or GPG signing key"
    return [Problem(f"`attest` is on, but {fault}", SIGNING_HINT)] if fault else []


def _ssh_fault(repo: Repo) -> str | None:
    program = repo.config("gpg.ssh.program") or "ssh-keygen"
    key = repo.config("user.signingKey")
    if not key and not repo.config("gpg.ssh.defaultKeyCommand"):
        return "git has no signing key"
    is_file = key and not key.startswith(("key::", "ssh-"))  # otherwise it names a key that an agent holds
    if is_file and not (repo.cwd / os.path.expanduser(str(key))).is_file():
        return f"the signing key {key} does not exist"
    if not shutil.which(program):
        return f"{program}, which uses the signing key, is not on PATH"
    return None


def _gpg_fault(repo: Repo) -> str | None:
    program = repo.config("gpg.openpgp.program") or repo.config("gpg.program") or "gpg"
    key = repo.config("user.signingKey") or repo.user
    if not shutil.which(program):
        return f"git has no signing key that it can use: {program} is not on PATH"
    try:
        asked = [program, "--batch", "--list-secret-keys", "--", key]
        listed = subprocess.run(asked, stdin=subprocess.DEVNULL, capture_output=True, timeout=GPG_SECONDS)
    except subprocess.TimeoutExpired:
        return f"{program} did not list its signing keys in {GPG_SECONDS} s"
    return f"git has no signing key: {program} holds none for {key}" if listed.returncode else None
