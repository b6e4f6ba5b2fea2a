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
    last, changed = _since_last_scan(scanner, repo, tree)
    changed_paths = {entry.raw_path for entry in changed}
    suspects = [File(path, side) for path, side in last.files if path not in changed_paths] + _new_files(changed)
    scanner.text(decode(b"\n".join(file.path for file in suspects)))
    unsafe = {file for file in suspects if _is_unsafe(scanner, repo, file)}

    wanted = {fingerprint(value) for value in scanner.known_values()}
    if not wanted <= last.searched_for:
        suspects = _new_files(entries_between(repo, repo.tree(None), tree))
    if wanted:
        for file in set(suspects) - unsafe:
            if scanner.mask_known(file.path) != file.path or scanner.repeats_a_secret(repo, file.side.oid):
                unsafe.add(file)
    scanner.scans.save_tree(repo, TreeScan(tree=tree, files=[*sorted(unsafe)], searched_for=wanted))
    return sorted(unsafe)


def _since_last_scan(scanner: Scanner, repo: Repo, tree: str) -> tuple[TreeScan, Sequence[Entry]]:
    if last := scanner.scans.last_tree(repo):
        with suppress(GitError):  # `git gc` may have removed that tree
            return last, entries_between(repo, last.tree, tree)
    nothing = TreeScan(tree=repo.tree(None))
    return nothing, entries_between(repo, nothing.tree, tree)


def _new_files(entries: Sequence[Entry]) -> list[File]:
    return [File(entry.raw_path, entry.new) for entry in entries if entry.new.is_blob]


def _is_unsafe(scanner: Scanner, repo: Repo, file: File) -> bool:
    scan = scanner.blob(file.side.oid, repo, keep_clean=False)
    return bool(scan.hits or scan.why_incomplete)
