"""The ledger that `findings`, `dismiss`, `reply` and `triage` work on: this branch's, or that of a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from panelkit.config.load import Config
from panelkit.findings import events
from panelkit.findings.branches import inherited_by_branches, merged_deferrals
from panelkit.findings.following import follow
from panelkit.findings.ledger import apply, numbered
from panelkit.gate.redacted import RedactedChange
from panelkit.git.repo import HEADS, Repo
from panelkit.git.scratch import scratch
from panelkit.git.trees import current_tree
from panelkit.model.change import decode
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.ledger import Ledger, TrackedFinding
from panelkit.model.words import listed
from panelkit.secrets.scanner import Scanner
from panelkit.store.ledgers import ledger_key, ledger_key_of_run, load_ledger, update_ledger
from panelkit.store.recent import find_run, recent
from panelkit.store.runs import load_run


@dataclass(frozen=True)
class Selection:
    config: Config
    key: str
    inherited: Sequence[events.Inherited]
    run: Decision | None  # where the user named one

    def load(self) -> Ledger:
        """An id that has been shown must last, so whatever is newly inherited is saved."""
        stored = load_ledger(self.config.store, self.key)
        return stored if self._opened(stored) == stored else self.update(lambda ledger: [])

    def update(self, events_for: Callable[[Ledger], Sequence[events.Event]]) -> Ledger:
        """`events_for` runs while nobody else can write. Where it raises, nothing changes."""

        def change(stored: Ledger) -> Ledger:
            ledger = self._opened(stored)
            return apply(ledger, events_for(ledger))

        return update_ledger(self.config.store, self.key, change)

    def _opened(self, stored: Ledger) -> Ledger:
        return numbered(apply(stored, self.inherited))

    def as_checked_out(self, ledger: Ledger) -> Ledger:
        """With each finding at its place in what is now committed or staged. That is only for showing."""
        config = self.config
        if self.run or config.repo.root is None:
            return ledger
        tree = current_tree(config.repo)
        if not any(tracked.may_have_moved_in(tree) for tracked in ledger.findings):
            return ledger
        with scratch(config.repo) as git:
            files = RedactedChange(git, Scanner(config.repo, config.store), config.settings, (), tree)
            return apply(ledger, [follow(git, ledger, tree, cache(files.read_lines))])

    def find(self, ledger: Ledger, ids: Sequence[str]) -> list[TrackedFinding]:
        """The findings that the user named."""
        known = ledger.by_id()
        wanted = list(dict.fromkeys(name.strip(", ").upper() for name in ids))
        if unknown := [name for name in wanted if name not in known]:
            where = f"run {self.run.run}" if self.run else "this branch"
            raise UsageError(f"{where} has no finding {listed(unknown)}", self._where_to_look())
        return [known[name] for name in wanted]

    def _where_to_look(self) -> str:
        if self.run:
            return f"`git panel findings --run {self.run.run}` lists them."
        store = self.config.store
        last = recent(store, self.config.repo)
        for name in last.failed if last else ():
            if (decision := load_run(store, name)) and ledger_key_of_run(decision) != self.key:
                return f"For the findings of {decision.change.label}, add --run {name}."
        return "`git panel findings` lists them."


def select(config: Config, run: str | None, *, with_merged: bool = False) -> Selection:
    """`with_merged` adds the deferred findings of work that has been merged here."""
    store, repo, default = config.store, config.repo, config.policy.tip
    branch = repo.branch or _branch_being_rebased(repo)
    if run is not None or branch is None:
        decision = find_run(store, repo, run)
        key = ledger_key_of_run(decision)
        return Selection(config, key, [inherited_by_branches(store, repo, key, [], default)], decision)
    key = ledger_key(branch)
    inherited = [inherited_by_branches(store, repo, key, [branch] if repo.head else [], default)]
    if with_merged and repo.head:
        inherited.append(merged_deferrals(store, repo, key, repo.head))
    return Selection(config, key, inherited, None)


def _branch_being_rebased(repo: Repo) -> str | None:
    """HEAD is detached meanwhile, and that is when people fix findings in older commits."""
    for folder in ("rebase-merge", "rebase-apply"):
        file = repo.git_dir / folder / "head-name"
        if file.exists() and (ref := decode(file.read_bytes()).strip()).startswith(HEADS):
            return ref.removeprefix(HEADS)
    return None
