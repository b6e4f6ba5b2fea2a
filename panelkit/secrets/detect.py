"""Which secrets are new. An old one is masked, and does not block."""

from collections.abc import Iterable, Iterator, Sequence

from panelkit.git.history import entries_between, entries_of, read_commit
from panelkit.git.repo import Repo
from panelkit.model.change import Change, Entry, decode
from panelkit.model.decision import Secret
from panelkit.model.review import Notes
from panelkit.secrets.scanner import Scanner
from panelkit.store.scans import Hit


def new_secrets(repo: Repo, scanner: Scanner, change: Change, notes: Notes) -> list[Secret]:
    """Those in the commits that go out, even if a later one removes them, and in all that reviewers would be sent."""
    found = [*_outgoing(repo, scanner, change), *_added(scanner, change.entries)]
    for entry in change.entries:  # what is being removed must be known, to be masked wherever it turns up
        if entry.old.is_blob:
            scanner.blob(entry.old.oid)
    scanned = set(change.outgoing)
    for commit in change.commits:
        if commit.oid not in scanned:
            found += secrets_in(scanner, commit.message, "the commit message", commit.oid)
    own = [criterion for criterion in notes.criteria if not criterion.earlier]
    for criterion in own:
        found += secrets_in(scanner, criterion.text, f"the notes ({criterion.source})")
    # A key of several lines is read as several criteria.
    found += secrets_in(scanner, "\n".join([*(criterion.text for criterion in own), notes.context]), "the notes")
    for criterion in notes.criteria:
        if criterion.earlier:  # a secret that is already pushed is not new, but must be known to be masked
            scanner.text(criterion.text)
    scanner.save()
    first: dict[str, Secret] = {}
    for secret in found:
        first.setdefault(secret.fingerprint, secret)
    return list(first.values())


def _outgoing(repo: Repo, scanner: Scanner, change: Change) -> Iterator[Secret]:
    kinds = {oid: repo.objects.require(oid).kind for oid in change.outgoing}
    changed = _entries_by_commit(repo, change, [oid for oid, kind in kinds.items() if kind == "commit"])
    for oid, kind in kinds.items():
        if kind == "commit":
            yield from _added(scanner, changed[oid], oid)
            yield from secrets_in(scanner, read_commit(repo, oid).message, "the commit message", oid)
        elif kind == "tree":
            yield from _added(scanner, entries_between(repo, repo.tree(None), oid))
        elif kind == "tag":
            yield from secrets_in(scanner, decode(repo.objects.read(oid)), f"the tag {oid[:12]}")
        else:
            yield from (_secret(hit, f"the blob {oid[:12]}") for hit in scanner.blob(oid).blocking)


def _entries_by_commit(repo: Repo, change: Change, commits: Sequence[str]) -> dict[str, list[Entry]]:
    """Where the change is just one commit, git need not compare its trees again."""
    if len(commits) == 1:
        commit = read_commit(repo, commits[0])
        base = repo.resolve(commit.parents[0], "tree") if len(commit.parents) == 1 else None
        if (base, commit.tree) == (change.base, change.head):
            return {commit.oid: list(change.entries)}
    return entries_of(repo, commits)


def _added(scanner: Scanner, entries: Sequence[Entry], commit: str | None = None) -> Iterator[Secret]:
    """A secret that only moves from one changed file to another is not new."""
    added_names = "\n".join(entry.path for entry in entries if entry.status == "added")
    yield from secrets_in(scanner, added_names, "a file's name", commit)
    hits: list[tuple[Entry, Hit]] = []
    for entry in entries:
        if entry.new.is_blob:
            hits += [(entry, hit) for hit in scanner.blob(entry.new.oid).blocking]
    old = _old_fingerprints(scanner, entries) if hits else set()
    for entry, hit in hits:
        if hit.fingerprint not in old:
            where = scanner.mask_text(entry.path) if scanner.text(entry.path).hits else entry.path
            yield _secret(hit, where, commit, in_file=True)


def _old_fingerprints(scanner: Scanner, entries: Sequence[Entry]) -> set[str]:
    fingerprints: set[str] = set()
    for entry in entries:
        if entry.old.is_blob:
            fingerprints.update(hit.fingerprint for hit in scanner.blob(entry.old.oid).blocking)
    return fingerprints


def secrets_in(scanner: Scanner, text: str, where: str, commit: str | None = None) -> Iterable[Secret]:
    return (_secret(hit, where, commit) for hit in scanner.text(text).blocking)


def _secret(hit: Hit, where: str, commit: str | None = None, *, in_file: bool = False) -> Secret:
    return Secret(
        rule=hit.rule,
        fingerprint=hit.fingerprint,
        masked=hit.masked,
        where=where,
        line=hit.line,
        in_file=in_file,
        commit=commit,
    )
