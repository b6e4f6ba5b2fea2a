"""Receipts as git holds them: signed commits without parents or files, each under a ref of its own."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from panelkit.git.repo import Repo
from panelkit.git.runner import GitError
from panelkit.model.change import decode

RECEIPTS = "refs/panel/receipts/"
FETCHED_TARGET = "refs/panel/target"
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


def sign(repo: Repo, message: bytes) -> str:
    """Have git sign a message as it would a commit. Returns the object's id."""
    done = repo.call("-c", "i18n.commitEncoding=UTF-8", "commit-tree", "-S", repo.text("mktree"), input=message)
    if done.returncode:
        raise GitError(f"git could not sign the receipt: {decode(done.stderr).strip()}", SIGNING_HINT)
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
