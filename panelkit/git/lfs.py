"""Git LFS and git-crypt, which give git a pointer or ciphertext in place of a file."""

import os
import re
import subprocess
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path

from panelkit.git.repo import Repo
from panelkit.git.runner import NO_SIDE_EFFECTS, revisions
from panelkit.model.texts import GIT_CRYPT_HEADER, POINTER_BYTES, is_pointer

LONGEST_POINTER = 1024
POINTER = re.compile(rb"\s*version http\S+\s+(?:ext-.*\s+)*oid sha256:([0-9a-f]{64})\s")


def is_used(repo: Repo) -> bool:
    """Whether Git LFS has ever run in this clone."""
    return (repo.common_dir / "lfs").is_dir() or repo.config("lfs.storage") is not None


def pointed_at(start: bytes) -> str | None:
    """The id of the file for which a blob stands. Git LFS also uploads for pointers that are not quite in its form."""
    pointer = POINTER.match(start) if len(start) <= LONGEST_POINTER else None
    return pointer[1].decode() if pointer else None


def stored_file(repo: Repo, oid: str) -> Path:
    """Where this clone keeps an LFS file, if it has it."""
    return repo.common_dir / (repo.config("lfs.storage") or "lfs") / "objects" / oid[:2] / oid[2:4] / oid


def is_installed(repo: Repo) -> bool:
    import shutil  # slow to import, and few pushes come here

    return shutil.which("git-lfs") is not None or repo.call("lfs", "version").returncode == 0


def holds_pointers(repo: Repo, tips: Sequence[str], known: Sequence[str]) -> bool:
    """Whether the history under `tips` has an LFS file that the known commits lack."""
    small_blobs = ("--filter=object:type=blob", f"--filter=blob:limit={POINTER_BYTES}", "--filter-provided-objects")
    listing = ("rev-list", "--objects", "--no-object-names", *small_blobs)
    listed = repo.text(*listing, "--stdin", input=revisions(tips, known))
    return any(is_pointer(repo.objects.read(oid)) for oid in listed.split())


def run_pre_push(repo: Repo, args: Sequence[str], refs: bytes) -> bool:
    """Do what Git LFS's own hook does, with git's arguments and stdin. Says whether it succeeded."""
    env = {**repo.env, "PATH": os.environ.get("PATH", os.defpath)}  # by now with the folders that `install` recorded
    # Its progress goes to stderr: a hook's stdout would corrupt `git push --porcelain`.
    done = subprocess.run(["git", "lfs", "pre-push", *args], cwd=repo.cwd, env=env, input=refs, stdout=2)
    return done.returncode == 0


def add_hooks(repo: Repo) -> None:
    """Let Git LFS place its own hooks. It leaves any other hook alone."""
    repo.call("lfs", "update")


def is_ciphertext(repo: Repo, oid: str) -> bool:
    with closing(repo.objects.chunks(oid)) as chunks:
        return next(chunks, b"").startswith(GIT_CRYPT_HEADER)


def given_to_git_crypt(repo: Repo, tree: str, paths: Collection[bytes]) -> set[bytes]:
    """The paths whose attributes in this tree name one of git-crypt's filters."""
    if not paths:
        return set()
    with repo.with_own_index() as git:
        git.run(*NO_SIDE_EFFECTS, "read-tree", tree)
        return {path for path, name in git.attribute("filter", paths).items() if name.startswith(b"git-crypt")}
