"""Files that git-crypt encrypts on their way into git."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from panelkit.git.repo import Repo
from panelkit.git.temporary import temporary_folder
from panelkit.model.binary import GIT_CRYPT_HEADER


def is_ciphertext(repo: Repo, oid: str) -> bool:
    with closing(repo.objects.chunks(oid)) as chunks:
        return next(chunks, b"").startswith(GIT_CRYPT_HEADER)


def given_to_git_crypt(repo: Repo, tree: str, paths: Collection[bytes]) -> set[bytes]:
    """The paths whose attributes in this tree name one of git-crypt's filters."""
    if not paths:
        return set()
    with temporary_folder() as folder:
        git = repo.using(GIT_INDEX_FILE=Path(folder, "index"))
        git.run("-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null", "read-tree", tree)
        fields = git.run("check-attr", "--cached", "-z", "--stdin", "filter", input=b"\0".join(paths)).split(b"\0")
    filters = zip(fields[0::3], fields[2::3], strict=False)
    return {path for path, name in filters if name.startswith(b"git-crypt")}
