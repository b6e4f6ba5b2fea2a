"""Files that a commit's `.gitattributes` mark `linguist-generated`."""

import os
from collections.abc import Collection, Iterable, Mapping

from panelkit.git.runner import zero_ended
from panelkit.git.scratch import Scratch
from panelkit.model.texts import utf16_codec

ATTRIBUTE = "linguist-generated"


class GeneratedFiles:
    """The marks of one commit. It starts a git process only where one of its files names the attribute."""

    def __init__(self, git: Scratch, commit: str | None) -> None:
        self._git = git
        self._commit = commit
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
        if self._commit is None:
            return {}
        objects, files = self._git.repo.objects, {}
        for name in attribute_file_names(paths):
            folder = objects.folder(self._commit, os.path.dirname(name))
            found = folder and objects.info(f"{folder}:.gitattributes")
            if found and found.kind == "blob":
                files[name] = found.oid
        return files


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
    rows = [f"100644 {blob}\t".encode() + name for name, blob in attribute_files.items()]
    with git.with_own_index() as apart:
        apart.run("update-index", "-z", "--index-info", input=zero_ended(rows))
        return {path for path, value in apart.attribute(ATTRIBUTE, paths).items() if value in (b"set", b"true")}
