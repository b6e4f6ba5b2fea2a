"""Which secrets are new. An old one is masked, and does not block."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from panelkit.config.load import Config
from panelkit.git.generated import GeneratedFiles
from panelkit.git.history import entries_between, entries_of, read_commit
from panelkit.git.scratch import scratch
from panelkit.model.change import Change, Entry, Side, decode
from panelkit.model.decision import Secret
from panelkit.model.review import Notes
from panelkit.model.texts import is_source
from panelkit.secrets.scanner import Scanner
from panelkit.store.scans import PASSWORD, Hit


class Scanned(NamedTuple):
    secrets: list[Secret]
    notices: list[str]  # they name the files that could not be scanned


def scan_change(config: Config, scanner: Scanner, change: Change, notes: Notes) -> Scanned:
    """Scan the commits that go out, even where a later one removes a secret, and all that reviewers would be sent."""
    search = _Search(config, scanner)
    search.objects(change.outgoing, _entries_if_one_commit(config, change))
    search.files(change.entries)
    scanner.learn_from(change.entries)  # what is being removed must be masked wherever it turns up
    search.judge_passwords(change)
    scanned = set(change.outgoing)
    for commit in change.commits:
        if commit.oid not in scanned:
            search.text(commit.message, "the commit message", commit.oid)
    search.notes(notes)
    scanner.save()
    return Scanned(list(search.secrets.values()), list(dict.fromkeys(search.notices)))


def new_secrets(config: Config, scanner: Scanner, change: Change, notes: Notes) -> list[Secret]:
    return scan_change(config, scanner, change, notes).secrets


def adds_no_secret(config: Config, scanner: Scanner, commits: Sequence[str]) -> bool:
    """Whether these commits could go out unasked. One that adds any password, or hides part of a file, could not."""
    search = _Search(config, scanner)
    search.objects(commits, {})
    return not (search.secrets or search.passwords or search.notices)


def secrets_in(scanner: Scanner, text: str, where: str, commit: str | None = None) -> Iterable[Secret]:
    return [_secret(hit, where, commit) for hit in scanner.text(text).blocking]


def _entries_if_one_commit(config: Config, change: Change) -> dict[str, list[Entry]]:
    """Where the change is just one commit, git need not compare its trees again."""
    if len(change.commits) == 1 and len(change.commits[0].parents) == 1:
        commit = change.commits[0]
        if (config.repo.resolve(commit.parents[0], "tree"), commit.tree) == (change.base, change.head):
            return {commit.oid: list(change.entries)}
    return {}


class _Added(NamedTuple):
    """What a file holds that the files changed with it did not."""

    hit: Hit
    entry: Entry
    commit: str | None


class _Search:
    """Collects the new secrets, each at the first place where it was found."""

    def __init__(self, config: Config, scanner: Scanner) -> None:
        self._config = config
        self._repo = config.repo
        self._scanner = scanner
        self.secrets: dict[str, Secret] = {}
        self.passwords: list[_Added] = []
        self.notices: list[str] = []

    def objects(self, oids: Sequence[str], known_entries: dict[str, list[Entry]]) -> None:
        repo = self._repo
        kinds = {oid: repo.objects.require(oid).kind for oid in oids}
        commits = [oid for oid, kind in kinds.items() if kind == "commit" and oid not in known_entries]
        entries = known_entries | entries_of(repo, commits)
        for oid in oids:
            if kinds[oid] == "commit":
                self.files(entries[oid], oid)
                self.text(read_commit(repo, oid).message, "the commit message", oid)
            elif kinds[oid] == "tree":
                self.files(entries_between(repo, repo.tree(None), oid))
            elif kinds[oid] == "tag":
                self.text(decode(repo.objects.read(oid)), f"the tag {oid[:12]}")
            else:
                self._add(_secret(hit, f"the blob {oid[:12]}") for hit in self._scanner.blob(oid).blocking)

    def text(self, text: str, where: str, commit: str | None = None) -> None:
        self._add(secrets_in(self._scanner, text, where, commit))

    def notes(self, notes: Notes) -> None:
        own = []
        for criterion in notes.criteria:
            if criterion.earlier:  # a secret that is already pushed is not new, but must be known to be masked
                self._scanner.text(criterion.text)
            else:
                self.text(criterion.text, f"the notes ({criterion.source})")
                own.append(criterion.text)
        self.text("\n".join([*own, notes.context]), "the notes")  # a key of several lines is read as several criteria

    def files(self, entries: Sequence[Entry], commit: str | None = None) -> None:
        """A secret that only moves from one changed file to another is not new."""
        self.text("\n".join(entry.path for entry in entries if entry.status == "added"), "a file's name", commit)
        found = []
        for entry in entries:
            if not entry.new.is_blob:
                continue
            scan = self._scanner.uploaded(entry.new.oid)
            found += [_Added(hit, entry, commit) for hit in scan.hits]
            if scan.why_incomplete:
                self.notices.append(f"{self._name(entry)} was not scanned for secrets in full: {scan.why_incomplete}.")
        old = self._hits_in(entry.old for entry in entries) if found else []
        old_values = {hit.fingerprint for hit in old}
        old_blocking = {hit.fingerprint for hit in old if hit.blocks}
        for added in found:
            if added.hit.blocks and added.hit.fingerprint not in old_blocking:
                self._add_in_file(added)
            elif added.hit.rule == PASSWORD and added.hit.fingerprint not in old_values:
                self.passwords.append(added)

    def judge_passwords(self, change: Change) -> None:
        """A seat that reads a password's line can object to it. Where none does, the password blocks."""
        if not self.passwords:
            return
        hidden = self._hidden_by_name({added.entry.raw_path for added in self.passwords})
        reviewed = {commit.oid for commit in change.commits}
        at_the_end = {hit.fingerprint for hit in self._hits_in(entry.new for entry in change.entries)}
        for added in self.passwords:
            if change.from_worktree and added.commit is None:  # such as a person's .env.local, which goes nowhere
                continue
            was_taken_back = added.commit in reviewed and added.hit.fingerprint not in at_the_end
            is_shown = added.entry.raw_path not in hidden and self._is_text(added.entry)
            if change.goes_unread or was_taken_back or not is_shown:
                self._add_in_file(added)

    def _hidden_by_name(self, paths: set[bytes]) -> set[bytes]:
        settings, policy = self._config.settings, self._config.policy.tip
        with scratch(self._repo) as git:
            generated = GeneratedFiles(git, policy.oid if policy else None).among(paths)
            return git.matching(settings.private, paths) | git.matching(settings.exclude, paths) | generated

    def _is_text(self, entry: Entry) -> bool:
        scan = self._scanner.blob(entry.new.oid)
        if scan.archive or scan.lfs_oid:
            return False
        return not scan.binary or is_source(entry.path)

    def _hits_in(self, sides: Iterable[Side]) -> list[Hit]:
        hits: list[Hit] = []
        for side in sides:
            if side.is_blob:
                hits += self._scanner.uploaded(side.oid).hits
        return hits

    def _name(self, entry: Entry) -> str:
        return self._scanner.mask_text(entry.path) if self._scanner.text(entry.path).hits else entry.path

    def _add_in_file(self, added: _Added) -> None:
        hit, name = added.hit, self._name(added.entry)
        where = f"{name} ({hit.member})" if hit.member else name
        self._add([_secret(hit, where, added.commit, in_file=not hit.member)])

    def _add(self, secrets: Iterable[Secret]) -> None:
        for secret in secrets:
            self.secrets.setdefault(secret.fingerprint, secret)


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
