"""Which secrets are new. An old one is masked, and does not block."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from panelkit.config.load import Config
from panelkit.git.generated import GeneratedFiles
from panelkit.git.history import entries_between, entries_of
from panelkit.git.scratch import scratch
from panelkit.model.change import Change, Entry, Side, decode
from panelkit.model.decision import Secret
from panelkit.model.review import Notes
from panelkit.model.texts import is_source
from panelkit.secrets.masking import PASSWORD
from panelkit.secrets.scanner import Hit, Scanner

IDENTITY = re.compile("^(?:author|committer) (.*>)", re.MULTILINE)


class Scanned(NamedTuple):
    secrets: list[Secret]
    notices: list[str]  # they name the files that could not be scanned


def scan_change(config: Config, scanner: Scanner, change: Change, notes: Notes) -> Scanned:
    """Scan the commits that go out, even where a later one removes a secret, and all that reviewers would be sent."""
    search = _Search(config, scanner)
    search.objects(change.outgoing)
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


def adds_no_secret(config: Config, scanner: Scanner, commits: Sequence[str]) -> bool:
    """Whether these commits could go out unasked. One that adds any password, or hides part of a file, could not."""
    search = _Search(config, scanner)
    search.objects(commits)
    return not (search.secrets or search.passwords or search.notices)


def secrets_in(scanner: Scanner, text: str, where: str, commit: str | None = None) -> Iterable[Secret]:
    return [_secret(hit, where, commit) for hit in scanner.text(text).blocking]


class _Added(Struct, frozen=True):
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

    def objects(self, oids: Sequence[str]) -> None:
        repo = self._repo
        entries = entries_of(repo, [oid for oid in oids if repo.objects.require(oid).kind == "commit"])
        for oid in oids:
            match repo.objects.require(oid).kind:
                case "commit":
                    self.files(entries[oid], oid)
                    header, _, message = decode(repo.objects.read(oid)).partition("\n\n")
                    self.text(message.strip(), "the commit message", oid)
                    self.text("\n".join(IDENTITY.findall(header)), "the name of the author or committer", oid)
                case "tree":
                    self.files(entries_between(repo, repo.tree(None), oid))
                case "tag":
                    self.text(decode(repo.objects.read(oid)), f"the tag {oid[:12]}")
                case _:
                    for hit in self._scanner.uploaded(oid).blocking:
                        self._add(_secret(hit, f"the blob {oid[:12]}"))

    def text(self, text: str, where: str, commit: str | None = None) -> None:
        for secret in secrets_in(self._scanner, text, where, commit):
            self._add(secret)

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
            for hit in scan.hits:
                found.append(_Added(hit, entry, commit))
            if scan.why_incomplete:
                name = self._scanner.mask_name(entry.path)
                self.notices.append(f"{name} was not scanned for secrets in full: {scan.why_incomplete}.")
        if not found:
            return
        old = self._secrets_in(entry.old for entry in entries)
        for added in found:
            if added.hit.blocks and not old.get(added.hit.fingerprint):
                self._add_in_file(added)
            elif added.hit.rule == PASSWORD and added.hit.fingerprint not in old:
                self.passwords.append(added)

    def judge_passwords(self, change: Change) -> None:
        """A seat that reads a password's line can object to it. Where none does, the password blocks."""
        if not self.passwords:
            return
        hidden = self._hidden_by_name({added.entry.raw_path for added in self.passwords})
        reviewed = {commit.oid for commit in change.commits}
        at_the_end = self._secrets_in(entry.new for entry in change.entries)
        holds_no_code = change.kind == "push" and change.tip is None  # such as git notes
        for added in self.passwords:
            if change.from_worktree and added.commit is None:  # such as a person's .env.local, which goes nowhere
                continue
            was_taken_back = added.commit in reviewed and added.hit.fingerprint not in at_the_end
            is_shown = added.entry.raw_path not in hidden and self._is_text(added.entry)
            if change.goes_unread or holds_no_code or was_taken_back or not is_shown:
                self._add_in_file(added)

    def _hidden_by_name(self, paths: set[bytes]) -> set[bytes]:
        settings = self._config.settings
        with scratch(self._repo) as git:
            generated = GeneratedFiles(git, self._config.policy.commit).among(paths)
            return git.matching(settings.private, paths) | git.matching(settings.exclude, paths) | generated

    def _is_text(self, entry: Entry) -> bool:
        scan = self._scanner.blob(entry.new.oid)
        if scan.archive or scan.lfs_oid:
            return False
        return not scan.binary or is_source(entry.path)

    def _secrets_in(self, sides: Iterable[Side]) -> dict[str, bool]:
        """The fingerprint of each, and whether it blocks."""
        secrets: dict[str, bool] = {}
        for side in sides:
            if side.is_blob:
                for hit in self._scanner.uploaded(side.oid).hits:
                    secrets[hit.fingerprint] = hit.blocks or secrets.get(hit.fingerprint, False)
        return secrets

    def _add_in_file(self, added: _Added) -> None:
        hit, name = added.hit, self._scanner.mask_name(added.entry.path)
        where = f"{name} ({hit.member})" if hit.member else name
        self._add(_secret(hit, where, added.commit, in_file=not hit.member))

    def _add(self, secret: Secret) -> None:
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
