"""Whether a receipt of this clone would count, and setting up a key so that it does."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.config.boards import choose_board
from panelkit.config.load import Config
from panelkit.config.policy import SIGNERS
from panelkit.git.receipts import SIGNING_HINT
from panelkit.git.repo import Repo
from panelkit.git.scratch import scratch
from panelkit.install.readiness import Problem
from panelkit.model.errors import PanelError
from panelkit.store.files import digest
from panelkit.teams.judge import Judge
from panelkit.teams.receipt import Receipt, seated

GPG_SECONDS = 20
OWN_KEY = "~/.ssh/git-panel"
HOW_TO_JOIN = "Run `git panel install` in a terminal: it offers to set that up."


class PublicKey(NamedTuple):
    file: str  # the list of signers that takes it
    entry: str  # as it is added there
    mark: str  # an SSH key's Base64, or a GPG key's fingerprint

    def is_in(self, repo: Repo, signers: str) -> bool:
        if self.file == SIGNERS["PGP"]:
            return self.mark in _gpg(repo, "--with-colons", "--show-keys", input=signers)
        return any(self.mark in line.split() for line in signers.splitlines() if not line.lstrip().startswith("#"))


def receipt_problems(config: Config) -> list[Problem]:
    """Why no receipt of this clone would count."""
    repo = config.repo
    if not config.settings.attest or not repo.root:
        return []
    if fault := signing_fault(repo):
        return [Problem(f"`attest` is on, but {fault}", f"{HOW_TO_JOIN}\n{SIGNING_HINT}")]
    if (key := unlisted_key(config)) is not None:
        text = f"no receipt of this clone will count, as {config.policy.source(key.file)} does not list its key"
        return [Problem(text, f"Have it added there, and fetch. {HOW_TO_JOIN}")]
    if config.policy.blob and (shortfall := _shortfall(config)):
        text = f"no receipt of this clone will count: `verify` would say that it {shortfall}"
        return [Problem(text, "Take what differs from the policy out of your own configuration.")]
    return []


def unlisted_key(config: Config) -> PublicKey | None:
    key = _public_key(config.repo)
    if key and key.is_in(config.repo, config.policy.text(key.file)):
        return None
    return key


def _shortfall(config: Config) -> str | None:
    """That of the best receipt which this clone's settings could earn."""
    settings, seats = config.settings, choose_board(config).board.seats
    best = Receipt(
        change="",
        span="",
        base="",
        head="",
        run="",
        board="",
        seats=[replace(seated(seat, f"{config.repo.cwd}/"), verdict="AGREE") for seat in seats],
        readable=True,
        criteria=1,
        exclude=[],
        private=[],
        guidelines=list(settings.guidelines),
        checks={check.name: digest(check.run) for check in settings.checks},
        overrides=[],
        artifacts={},
    )
    with scratch(config.repo) as git:
        return Judge(config.policy, git).requirements.shortfall(best, [])


def set_up_key(repo: Repo) -> None:
    """A key for receipts alone. It has no passphrase, as each push signs, and opens no server."""
    key = Path(OWN_KEY).expanduser()
    if not shutil.which("ssh-keygen"):
        raise PanelError("ssh-keygen is not on PATH", "Install OpenSSH, then run `git panel install` again.")
    if not key.exists():
        key.parent.mkdir(mode=0o700, exist_ok=True)
        made = subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "git panel", "-f", key])
        if made.returncode:
            raise PanelError(f"ssh-keygen could not write {key}", SIGNING_HINT)
    repo.run("config", "--local", "gpg.format", "ssh")
    repo.run("config", "--local", "user.signingKey", str(key))


def _public_key(repo: Repo) -> PublicKey | None:
    """None where that cannot be told, as when a command chooses the key."""
    if repo.config("gpg.format") != "ssh":
        mark = _gpg_key(repo)
        return PublicKey(SIGNERS["PGP"], _gpg(repo, "--armor", "--export", mark), mark) if mark else None
    text = (repo.config("user.signingKey") or "").removeprefix("key::")
    file = repo.cwd / f"{os.path.expanduser(text).removesuffix('.pub')}.pub"
    if os.path.isfile(file):
        text = file.read_text(errors="replace")
    found = re.match(r"\s*((?:ssh|ecdsa|sk)-\S+) (\S+)", text)
    name = repo.config("user.email") or "somebody"
    return PublicKey(SIGNERS["SSH"], f"{name} {found[1]} {found[2]}\n", found[2]) if found else None


def signing_fault(repo: Repo) -> str | None:
    """Why git cannot sign a receipt. Nothing is signed here, as that could ask for a passphrase."""
    kind = repo.config("gpg.format") or "openpgp"
    if kind == "ssh":
        return _ssh_fault(repo)
    if kind != "openpgp":
        return f"gpg.format is {kind}, and a receipt needs an SSH or GPG signing key"
    if not shutil.which(program := _gpg_program(repo)):
        return f"git has no signing key that it can use: {program} is not on PATH"
    if not _gpg_key(repo):
        return f"git has no signing key: {program} holds none for {repo.config('user.signingKey') or repo.user}"
    return None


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


def _gpg_program(repo: Repo) -> str:
    return repo.config("gpg.openpgp.program") or repo.config("gpg.program") or "gpg"


def _gpg_key(repo: Repo) -> str:
    """The fingerprint of the key that git would sign with; empty where there is none."""
    listing = _gpg(repo, "--with-colons", "--list-secret-keys", "--", repo.config("user.signingKey") or repo.user)
    found = re.search(r"^fpr:+(\w+)", listing, re.M)
    return found[1] if found else ""


def _gpg(repo: Repo, *args: str, input: str = "") -> str:
    """What it prints; nothing where it is missing or hangs."""
    try:
        argv = [_gpg_program(repo), "--batch", *args]
        done = subprocess.run(argv, input=input.encode(), capture_output=True, timeout=GPG_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")
