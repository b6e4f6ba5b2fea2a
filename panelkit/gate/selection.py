"""The findings that a verb is about: those of the work that is checked out, or those of a run."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property

from msgspec.structs import replace

from panelkit.config.load import Config
from panelkit.findings.migration import open_record
from panelkit.findings.standing import Standing, as_last_seen, keys_of
from panelkit.findings.work import Work, load_cases
from panelkit.gate.redacted import RedactedChange
from panelkit.gate.review import finding_in_head
from panelkit.git.changes import change_between, index_tree
from panelkit.git.history import new_commits
from panelkit.git.merges import is_on_protected
from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch, scratch
from panelkit.git.worktree import read_status
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.review import Finding
from panelkit.model.words import listed
from panelkit.secrets.scanner import Scanner
from panelkit.store.activity import find_run

FINDING_ID = re.compile(r"F\d+,?", re.IGNORECASE)
WHERE_TO_LOOK = "`git panel findings` lists them."


class RunIsGone(UsageError):
    """A run cannot be repeated. On a server that is the rule, as git drops a refused push."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "Run `git panel review` or push, then try again.")


class Selection:
    def __init__(self, config: Config, git: Scratch, run: Decision | None) -> None:
        self.config = config
        self.record = open_record(config.repo, config.store)
        self.run = run
        self._git = git
        self._work_of: dict[str, Work] = {}  # by finding, the work in which to show it

    @cached_property
    def _works(self) -> list[Work]:
        """The newest last."""
        if self.run is None:
            return [Work(self.config, self._git, change) for change in _checked_out(self.config)]
        try:
            return [Work(self.config, self._git, change_of_run(self.config.repo, self.run))]
        except RunIsGone:
            return []

    def findings(self) -> list[Standing]:
        """Settled ones too. One that stands against HEAD is listed even where an uncommitted edit has resolved it."""
        found: dict[str, Standing] = {}
        if self.run and not self._works:
            keys = keys_of([*self.run.findings, *self.run.settled])
            return [as_last_seen(case) for case in load_cases(self.record, keys)]
        for work in self._works:
            for standing in work.findings(self.record, everything=True):
                if standing.raised or standing.key not in found:
                    found[standing.key], self._work_of[standing.key] = standing, work
        return list(found.values())

    def find(self, ids: Sequence[str]) -> list[Standing]:
        """The findings that the user named. An id means the same everywhere in the clone."""
        known = {standing.case.id: standing for standing in self.findings()}
        wanted = list(dict.fromkeys(name.strip(", ").upper() for name in ids))
        for name in wanted:
            is_an_id = name.startswith("F") and name[1:].isdecimal() and len(name) < 12
            if name not in known and is_an_id and (key := self.record.key_of(int(name[1:]))):
                known |= {case.id: as_last_seen(case) for case in load_cases(self.record, [key]) if case.key == key}
        if unknown := [name for name in wanted if name not in known]:
            raise UsageError(f"there is no finding {listed(unknown)}", WHERE_TO_LOOK)
        return [known[name] for name in wanted]

    def find_open(self, ids: Sequence[str]) -> list[Standing]:
        found = self.find(ids)
        for standing in found:
            if standing.state != "open":
                raise UsageError(f"{standing.case.id} is already {standing.state}", WHERE_TO_LOOK)
        return found

    def as_it_is_now(self, findings: Sequence[Standing]) -> list[Finding]:
        """Each at its place in the code, with the lines that are there now."""
        config, scanner = self.config, Scanner(self.config.repo, self.config.store)
        readers = {
            work: cache(RedactedChange(self._git, scanner, config.settings, (), work.change.head).read_lines)
            for work in self._works
        }
        shown = []
        for standing in findings:
            work = self._work_of.get(standing.key)
            if work:
                shown.append(finding_in_head(standing, work, readers[work]))
            else:
                shown.append(standing.as_finding())
        return shown


@contextmanager
def select(config: Config, run: str | None) -> Iterator[Selection]:
    """With no work tree, as on a server, it is the last run."""
    is_checked_out = run is None and config.repo.root is not None
    with scratch(config.repo) as git:
        yield Selection(config, git, None if is_checked_out else find_run(config.store, config.repo, run))


def _checked_out(config: Config) -> list[Change]:
    """HEAD, and the uncommitted work if there is any. Each counts from where it left the default branch."""
    repo, default = config.repo, config.policy.tip
    heads = [repo.head] if repo.head else []
    if read_status(repo).edits:
        with suppress(PanelError):  # it has conflicts
            heads.append(index_tree(repo, add_all=True))
    base = repo.merge_base(default.oid, repo.head) if default and repo.head else repo.head
    protected = is_on_protected(config.branch_rules)
    return [
        change_between(
            repo, base, head, kind="commit", label="", tip=repo.head, branch=repo.branch, protected=protected
        )
        for head in heads
    ]


def change_of_run(repo: Repo, decision: Decision) -> Change:
    was = decision.change
    if not all(map(repo.objects.info, filter(None, [was.base, was.head, was.commit, *was.builds_on]))):
        raise RunIsGone(f"git no longer has the change of run {decision.run}")
    if was.commit and not was.builds_on and was.base != repo.tree(None):
        raise RunIsGone(f"run {decision.run} does not say where its commits start")
    commits = new_commits(repo, was.commit, was.builds_on) if was.commit else ()
    tip = was.commit if was.commit and was.kind != "merge" else next(iter(was.builds_on), None)
    change = change_between(
        repo,
        was.base,
        was.head,
        kind=was.kind,
        label=was.label,
        commits=commits,
        tip=tip,
        branch=was.branch,
        outgoing=(),
    )
    return replace(change, thread=decision.ledger, is_tag=was.kind == "push" and was.branch is None)
