"""What a push brings that is new."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.git.branches import BranchRules, policy_tip, push_remote, push_target
from panelkit.git.changes import change_between, change_for_range, local_branch
from panelkit.git.history import base_of, commit_ids, read_commit
from panelkit.git.receiver import Receiver
from panelkit.git.repo import HEADS, Repo
from panelkit.model.change import Change
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.words import count

NO_CODE = ("refs/notes/", "refs/panel/")
UPDATE = re.compile(r"(.+) ([0-9a-f]{40,64}) ([^ ]+) ([0-9a-f]{40,64})")


class Update(NamedTuple):
    """One ref of a push. `new` is None for a deletion, `old` for a new ref."""

    source: str
    new: str | None
    ref: str
    old: str | None

    @property
    def name(self) -> str:
        return self.ref.removeprefix(HEADS).removeprefix("refs/")

    def as_line(self) -> bytes:
        """The line that git gives pre-push for this ref."""
        zero = "0" * len(self.new or self.old or "")
        return os.fsencode(f"{self.source} {self.new or zero} {self.ref} {self.old or zero}\n")


def oid_or_none(oid: str) -> str | None:
    return oid if oid.strip("0") else None


def read_updates(text: str) -> list[Update]:
    """The lines that git gives pre-push. The source is the user's own expression, which may hold spaces."""
    updates = []
    for line in filter(None, text.split("\n")):
        if not (fields := UPDATE.fullmatch(line)):
            raise UsageError(f"cannot read the pushed ref {line!r}", "Pass git's stdin on to this hook unchanged.")
        updates.append(Update(fields[1], oid_or_none(fields[2]), fields[3], oid_or_none(fields[4])))
    return updates


def framework_update(repo: Repo, remote: str | None, env: Mapping[str, str]) -> Update:
    """The one ref that the pre-commit framework tells of.

    Its FROM_REF is a guess for a new branch and absent for a root commit, so the old tip is the one last fetched.
    """
    source, ref = env.get("PRE_COMMIT_LOCAL_BRANCH"), env.get("PRE_COMMIT_REMOTE_BRANCH")
    if not source or not ref:
        raise UsageError("the panel-push hook was run outside a push", "To review now, run `git panel review`.")
    new = env.get("PRE_COMMIT_TO_REF") or repo.objects.require(source).oid
    return Update(source, new, ref, repo.branches(remote).get(ref.removeprefix(HEADS)) if remote else None)


def change_for_push(receiver: Receiver, update: Update) -> Change:
    """The change of one pushed ref."""
    repo, rules, remote = receiver.repo, receiver.rules, receiver.remote
    where = f"{remote}/{update.name}" if remote else update.name
    if update.new is None:
        return _nothing(repo, f"deletion of {where}", [])
    theirs = receiver.branches(update.ref, is_new=update.old is None)

    def is_protected(name: str) -> bool:
        return name == theirs.default or rules.protects(remote, name)

    branch = update.ref.removeprefix(HEADS)
    protected = update.ref.startswith(HEADS) and is_protected(branch)
    known = rules.known(None, protected_only=protected)
    known += [oid for name, oid in theirs.tips.items() if not protected or is_protected(name)]
    present = receiver.present(update.ref, update.new, update.old)
    return change_for_ref_update(repo, update, where=where, protected=protected, known=known, present=present)


def change_for_ref_update(
    repo: Repo, update: Update, *, where: str, protected: bool, known: Sequence[str], present: Sequence[str]
) -> Change:
    """The change of one ref, given the commits that need no review and those that the receiver already has."""
    if update.new is None:
        return _nothing(repo, f"deletion of {where}", [])
    old = update.old and repo.resolve(update.old)
    if protected and update.old and not old:
        message = f"{where} is at {update.old[:12]}, which this clone does not have, so the push cannot be compared"
        raise PanelError(message, "Run `git fetch` first, then push again.")
    if old:
        known, present = [*known, old], [*present, old]
    *tags, target = _peel(repo, update.new)
    tip = target if repo.objects.require(target).kind == "commit" else None
    outgoing = [*tags, *(commit_ids(repo, tip, present) if tip else [target])]
    if not tip or update.ref.startswith(NO_CODE):
        return _nothing(repo, f"{where}, which holds no code", outgoing)

    unknown = outgoing[len(tags) :] if set(known) == set(present) else commit_ids(repo, tip, known)
    commits = tuple(read_commit(repo, oid) for oid in unknown)
    if protected and old and not repo.is_ancestor(old, tip):
        base: str | None = old
        label = f"forced push to {where}"
    elif commits:
        base, label = base_of(repo, commits), f"{count(len(commits), 'commit')} to {where}"
    else:
        base, label = tip, f"no new commits to {where}"
    branch = local_branch(repo, update.source) or (update.name if update.ref.startswith(HEADS) else None)
    return change_between(
        repo,
        base,
        tip,
        kind="push",
        label=label,
        commits=commits,
        tip=tip,
        branch=branch,
        protected=protected,
        outgoing=outgoing,
    )


def _peel(repo: Repo, oid: str) -> list[str]:
    """An object and, for a tag, all that it leads to."""
    if repo.objects.require(oid).kind != "tag":
        return [oid]
    return [oid, *_peel(repo, repo.objects.read(oid).split(maxsplit=2)[1].decode())]


def _nothing(repo: Repo, label: str, outgoing: Sequence[str]) -> Change:
    return change_between(repo, None, repo.tree(None), kind="push", label=label, outgoing=outgoing)


def change_for_next_push(branch_rules: BranchRules) -> Change:
    """What a plain `git push` would send; without a remote, the branch since the default branch.

    Where that is nothing, the change still names the branch and its tip, so that their notes can be shown.
    """
    repo, change = branch_rules.repo, _next_push(branch_rules)
    if change.tip:
        return change
    tree = repo.tree(repo.head)
    return replace(change, base=tree, head=tree, tip=repo.head, branch=repo.branch)


def _next_push(branch_rules: BranchRules) -> Change:
    repo = branch_rules.repo
    if repo.head is None:
        return _nothing(repo, "no commits yet and nothing staged", [])
    if remote := push_remote(repo, repo.branch):
        ref = push_target(repo, repo.branch) if repo.branch else "HEAD"
        receiver = Receiver(branch_rules, remote, is_preview=True)
        old = receiver.branches(ref, is_new=False).tips.get(ref.removeprefix(HEADS))
        return change_for_push(receiver, Update("HEAD", repo.head, ref, old))
    if default := policy_tip(repo):
        return change_for_range(repo, f"{default.name}..HEAD")
    raise UsageError("there is no remote and no default branch to compare with", "Name a range: git panel review A..B")
