"""Files that a commit's `.gitattributes` mark `linguist-generated`."""

import os
from collections.abc import Collection, Iterable, Mapping

from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch
from panelkit.model.texts import utf16_codec

ATTRIBUTE = "linguist-generated"


class GeneratedFiles:
    """The marks of one commit. It starts a git process only where one of its files names the attribute."""

    def __init__(self, git: Scratch, commit: str | None) -> None:
        self._git = git
        self._commit = commit
        self._blobs: dict[bytes, str | None] = {}  # the attributes file of each folder that was looked at
        self._marked: set[bytes] = set()
        self._checked: set[bytes] = set()

    def among(self, paths: Iterable[bytes]) -> frozenset[bytes]:
        paths = set(paths)
        if new := paths - self._checked:
            self._marked |= marked_by(self._git, self.attribute_files(new), new)
            self._checked |= new
        return frozenset(paths & self._marked)

    def attribute_files(self, paths: Iterable[bytes]) -> dict[bytes, str]:
        """Path to blob id, for each `.gitattributes` in a folder above these paths."""
        names = attribute_file_names(paths) if self._commit else []
        return {name: blob for name in names if (blob := self._blob(name))}

    def _blob(self, name: bytes) -> str | None:
        if name not in self._blobs:
            found = self._git.repo.objects.info(f"{self._commit}:{os.fsdecode(name)}")
            self._blobs[name] = found.oid if found and found.kind == "blob" else None
        return self._blobs[name]


def marks_any_file(repo: Repo, commit: str) -> bool:
    """Whether any attributes file of a commit names the attribute. Where git cannot tell, it may."""
    search = ("grep", "--quiet", "--text", "--fixed-strings", ATTRIBUTE, commit, "--", ":(top)*.gitattributes")
    return repo.call(*search).returncode != 1


def attribute_file_names(paths: Iterable[bytes]) -> list[bytes]:
    folders = {b""}
    for path in paths:
        while (path := os.path.dirname(path)) not in folders:
            folders.add(path)
    return sorted(os.path.join(folder, b".gitattributes") for folder in folders)


def marked_by(git: Scratch, attribute_files: Mapping[bytes, str], paths: Collection[bytes]) -> set[bytes]:
    """The paths that these attributes files mark. No others count: not the work tree's, and not the user's.

    Nor do any where one is not plain text, as git would obey lines that its reviewers could not read.
    """
    texts = [git.repo.objects.read(blob) for blob in attribute_files.values()]
    if ATTRIBUTE.encode() not in b"\n".join(texts):
        return set()
    for text in texts:
        if b"\0" in text or utf16_codec(text):
            return set()
    index = git.cwd.parent / "attributes-index"
    index.unlink(missing_ok=True)
    apart = git.using(GIT_INDEX_FILE=index)
    rows = [f"100644 {blob}\t".encode() + name + b"\0" for name, blob in attribute_files.items()]
    apart.run("update-index", "-z", "--index-info", input=b"".join(rows))
    check = ("-c", f"core.attributesFile={os.devnull}", "check-attr", "--cached", "-z", "--stdin", ATTRIBUTE)
    fields = apart.run(*check, input=b"".join(path + b"\0" for path in paths)).split(b"\0")
    return {path for path, value in zip(fields[0::3], fields[2::3], strict=False) if value in (b"set", b"true")}
