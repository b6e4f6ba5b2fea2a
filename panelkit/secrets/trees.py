"""Masking the secrets of a whole tree, in unchanged files too. Only what differs from the last tree is scanned."""

from collections.abc import Sequence
from contextlib import suppress

from panelkit.git.history import entries_between
from panelkit.git.repo import Repo
from panelkit.git.runner import GitError
from panelkit.git.scratch import Scratch
from panelkit.git.snapshot import File, fetch_missing
from panelkit.model.change import Entry, Side, decode
from panelkit.secrets.scanner import CannotMask, Scanner, TreeScan, fingerprint

MAX_MASKED_BYTES = 16_000_000  # a file is masked in memory
WITHHELD = b"[withheld: it holds a secret, or could not be scanned for any]\n"


def masked_files(scanner: Scanner, git: Scratch, tree: str) -> dict[bytes, File]:
    """What reviewers get in place of each file that they cannot get as it is."""
    fetch_missing(git.repo, tree)
    return {file.path: masked_file(scanner, git, file) for file in _unsafe_files(scanner, git.repo, tree)}


def masked_file(scanner: Scanner, git: Scratch, file: File) -> File:
    """The file with its name and content masked. What cannot be masked is withheld."""
    path = scanner.mask_known(file.path)
    if not _is_unsafe(scanner, git.repo, file) and not scanner.repeats_a_secret(git.repo, file.side.oid):
        return File(path, file.side)
    scan, masked = scanner.blob(file.side.oid, git.repo), WITHHELD
    if not scan.archive and scan.size <= MAX_MASKED_BYTES:
        with suppress(CannotMask):
            masked = scanner.mask_file(git.repo.objects.read(file.side.oid))
    return File(path, Side(file.side.mode, git.write_blob(masked)))


def masked_text(scanner: Scanner, git: Scratch, oid: str) -> str:
    """A blob with this one's text, masked and in UTF-8, for a diff. None of it may be withheld."""
    scan = scanner.blob(oid)
    if not (scan.utf16 or scan.hits or scanner.repeats_a_secret(git.repo, oid)):
        return oid
    return git.write_blob(scanner.mask_file(git.repo.objects.read(oid)))


def _unsafe_files(scanner: Scanner, repo: Repo, tree: str) -> list[File]:
    """Those that show a secret, and those that repeat one where it does not look like a secret."""
    suspects, searched_for = _since_last_scan(scanner, repo, tree)
    scanner.text(decode(b"\n".join(file.path for file in suspects)))
    unsafe = {file for file in suspects if _is_unsafe(scanner, repo, file)}

    if wanted := {fingerprint(value) for value in scanner.known_values()}:
        if not wanted <= searched_for:
            suspects = _edited({}, entries_between(repo, repo.tree(None), tree))
        for file in set(suspects) - unsafe:
            if scanner.mask_known(file.path) != file.path or scanner.repeats_a_secret(repo, file.side.oid):
                unsafe.add(file)
    scanner.scans.save_tree(repo, TreeScan(tree=tree, files=[*sorted(unsafe)], searched_for=wanted))
    return sorted(unsafe)


def _since_last_scan(scanner: Scanner, repo: Repo, tree: str) -> tuple[list[File], set[str]]:
    """The files that the last scan has not cleared, and the values of which it has cleared the others."""
    if last := scanner.scans.last_tree(repo):
        with suppress(GitError):  # `git gc` may have removed that tree
            return _edited(dict(last.files), entries_between(repo, last.tree, tree)), last.searched_for
    return _edited({}, entries_between(repo, repo.tree(None), tree)), set()


def _edited(files: dict[bytes, Side], entries: Sequence[Entry]) -> list[File]:
    for entry in entries:
        files[entry.raw_path] = entry.new
    return [File(path, side) for path, side in files.items() if side.is_blob]


def _is_unsafe(scanner: Scanner, repo: Repo, file: File) -> bool:
    scan = scanner.blob(file.side.oid, repo, keep_clean=False)
    return bool(scan.hits or scan.why_incomplete)
