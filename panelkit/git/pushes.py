"""What a push brings that is new, in layers."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from panelkit.git.branches import BranchRules, policy_tip, push_remote, push_target
from panelkit.git.changes import change_between, change_for_range, local_branch
from panelkit.git.history import base_of, commit_ids, read_commit
from panelkit.git.receiver import Receiver
from panelkit.git.repo import HEADS, REMOTES, Repo
from panelkit.git.versions import read_reflogs
from panelkit.model.change import Change
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.words import count

NO_CODE = ("refs/notes/", "refs/panel/")
FOR_REVIEW = "refs/for/"  # Gerrit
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


class PushedRef(NamedTuple):
    """An update, with what is known of the repository that receives it."""

    update: Update
    where: str  # for people
    protected: bool
    onto: str | None  # the tip of the protected branch that it goes to
    landed: Sequence[str]  # the tips of protected branches
    side_tips: Sequence[str]  # those of the other branches, less the skipped ones
    present: Sequence[str]  # commits that it has, so that they need no secret scan
    former_tips: Callable[[], Sequence[str]] = tuple
    open_changes: Sequence[str] | None = None  # on Gerrit, which makes a change of each commit
    is_skipped: bool = False
    is_first: bool = False  # whether the receiver has no branch at all


def pushed_ref(receiver: Receiver, update: Update) -> PushedRef:
    rules, remote = receiver.rules, receiver.remote
    where = f"{remote}/{update.name}" if remote else update.name
    if update.new is None:
        return PushedRef(update, where, False, None, (), (), ())
    is_for_gerrit = update.ref.startswith(FOR_REVIEW)
    theirs = receiver.branches(update.ref, is_new=update.old is None)

    def is_protected(name: str) -> bool:
        return name == theirs.default or rules.protects(remote, name)

    branch = _gerrit_branch(update.ref, theirs.tips) if is_for_gerrit else update.ref.removeprefix(HEADS)
    protected = (is_for_gerrit or update.ref.startswith(HEADS)) and is_protected(branch)
    landed, gated = rules.known(None, protected_only=True), {}
    for name, oid in theirs.tips.items():
        if is_protected(name):
            landed.append(oid)
        if not rules.skips(remote, name):
            gated[name] = oid
    is_first = not theirs.tips and update.old is None  # a remote's first branch becomes its default one
    return PushedRef(
        update,
        where,
        protected,
        onto=theirs.tips.get(branch) if protected else None,
        landed=landed,
        side_tips=[*rules.known(None, protected_only=False), *gated.values()],
        present=receiver.present(update.ref, update.new, update.old),
        former_tips=partial(_former_tips, receiver, gated),
        open_changes=receiver.open_changes if is_for_gerrit else None,
        is_skipped=update.ref.startswith(HEADS) and not (protected or is_first) and rules.skips(remote, branch),
        is_first=is_first,
    )


def _gerrit_branch(ref: str, branches: Collection[str]) -> str:
    """Options follow a "%". An older form has the topic after one more slash."""
    name = ref.removeprefix(FOR_REVIEW).removeprefix(HEADS).partition("%")[0]
    return max((branch for branch in branches if f"{name}/".startswith(f"{branch}/")), key=len, default=name)


def _former_tips(receiver: Receiver, branches: Mapping[str, str]) -> list[str]:
    """Where the branches that the receiver and the trusted remotes still have were, when they were fetched."""
    repo, refs = receiver.repo, set[str]()
    for remote in receiver.rules.trusted_remotes:
        gated = [name for name in repo.branches(remote) if not receiver.rules.skips(remote, name)]
        refs.update(f"{REMOTES}{remote}/{name}" for name in gated)
    if receiver.is_tracked:
        refs.update(f"{REMOTES}{receiver.remote}/{name}" for name in branches)
    logs = read_reflogs(repo, [f"--glob={REMOTES}*"] if refs else [])
    tips = [entry.commit for ref, entries in logs.items() if ref in refs for entry in entries]
    for name, oid in repo.last_fetched().items():  # a narrow clone has no tracking ref for these
        if branches.get(name, oid) != oid and repo.resolve(oid) and repo.is_ancestor(oid, branches[name]):
            tips.append(oid)
    return tips


class _Tip(Struct, frozen=True):
    ref: PushedRef
    oid: str
    own: list[str]  # the commits under it that no protected branch has, parents first
    outgoing: list[str]


def layers_of(repo: Repo, refs: Sequence[PushedRef]) -> list[Change]:
    """Each pushed tip ends a layer, so that no line is read twice. Lower layers come first."""
    changes, tips = [], []
    for ref in refs:
        found = _tip_of(repo, ref)
        if isinstance(found, _Tip):
            tips.append(found)
        else:
            changes.append(found)
    tips.sort(key=lambda tip: (len(tip.own), not tip.ref.protected, not tip.ref.update.ref.startswith(HEADS)))
    bound_for = {oid: tip.ref for tip in tips if tip.ref.protected for oid in tip.own}
    lower: list[str] = []
    for tip in tips:
        destination = tip.ref if tip.ref.protected else bound_for.get(tip.oid)
        changes += _layers_under(repo, tip, destination, lower)
        lower.append(tip.oid)
    return changes


def _tip_of(repo: Repo, ref: PushedRef) -> _Tip | Change:
    """The change itself, where the ref is no layer: it is skipped, holds no code, or rewrites a protected branch."""
    update, where = ref.update, ref.where
    if update.new is None:
        return _nothing(repo, f"deletion of {where}", [])
    old = update.old and repo.resolve(update.old)
    if ref.protected and update.old and not old:
        message = f"{where} is at {update.old[:12]}, which this clone does not have, so the push cannot be compared"
        raise PanelError(message, "Run `git fetch` first, then push again.")
    present = [*ref.present, old] if old else ref.present
    if old and ref.protected:
        ref = ref._replace(onto=old, landed=[*ref.landed, old])

    *tags, target = _peel(repo, update.new)
    if repo.objects.require(target).kind != "commit":
        return _nothing(repo, f"{where}, which holds no code", [*tags, target])
    unsent = commit_ids(repo, target, present)
    if update.ref.startswith(NO_CODE):
        return _nothing(repo, f"{where}, which holds no code", [*tags, *unsent])
    if ref.is_skipped:
        return replace(_nothing(repo, f"{where}, which `skip_branches` lists", unsent), goes_unread=True)
    own = unsent if set(ref.landed) == set(present) else commit_ids(repo, target, ref.landed)
    tip = _Tip(ref, target, own, [*tags, *unsent])
    if ref.protected and old and not repo.is_ancestor(old, target):
        return replace(_change(repo, tip, old, target, own, f"forced push to {where}"), protected=True, onto=old)
    return tip


def _layers_under(repo: Repo, tip: _Tip, destination: PushedRef | None, lower: Sequence[str]) -> list[Change]:
    """`destination` is the protected branch that this push takes the tip to, by itself or under another ref."""
    ref = tip.ref
    starts = {*lower, *(ref.open_changes or ())}
    if destination is None:
        starts.update(ref.side_tips)
        if ref.update.ref.startswith(HEADS) and ref.update.old:
            starts.add(ref.update.old)
    commits = _commits_after(repo, tip, starts, tip.own)
    if destination is None and len(commits) > 1:
        commits = _commits_after(repo, tip, {*starts, *ref.former_tips()}, commits)

    groups = {count(len(commits), "commit"): commits}
    if not commits:
        groups = {"no new commits": []}
    elif ref.open_changes is not None and len(commits) > 1:
        groups = {f"commit {oid[:12]}": [oid] for oid in commits}
    layers, under = [], [oid for oid in lower if oid == tip.oid or oid in tip.own]
    for what, group in groups.items():
        layer = _layer(repo, tip, group, f"{what} to {ref.where}")
        if destination:
            layer = replace(layer, protected=True, onto=destination.onto)
        layers.append(replace(layer, lower_tips=tuple(under)))
        under += group[-1:]
    return layers


def _layer(repo: Repo, tip: _Tip, oids: Sequence[str], label: str) -> Change:
    base: str | None = tip.oid
    end = tip.oid
    if oids:
        base, end = base_of(repo, [read_commit(repo, oid) for oid in oids]), oids[-1]
    layer = _change(repo, tip, base, end, oids, label)
    if len(oids) == 1 and len(layer.commits[0].parents) == 1:  # so the secret scan need not ask git the same
        repo.survey.edits[end] = list(layer.entries)
    return replace(layer, is_layer=True, is_first_push=tip.ref.is_first and base is None)


def _commits_after(repo: Repo, tip: _Tip, starts: set[str], candidates: list[str]) -> list[str]:
    """A commit under a start is no start itself: reviewers have read only what its push came to."""
    if starts.isdisjoint(candidates):
        return candidates
    return commit_ids(repo, tip.oid, [*tip.ref.landed, *starts.intersection(tip.own)])


def _change(repo: Repo, tip: _Tip, base: str | None, end: str, oids: Sequence[str], label: str) -> Change:
    update, commits = tip.ref.update, [read_commit(repo, oid) for oid in oids]
    is_branch = update.ref.startswith(HEADS)
    branch = local_branch(repo, update.source) or (update.name if is_branch else None)
    is_tag = not is_branch and update.ref != "HEAD" and tip.ref.open_changes is None
    change = change_between(repo, base, end, kind="push", label=label, commits=commits, tip=end)
    return replace(change, branch=branch, is_tag=is_tag, outgoing=tuple(tip.outgoing))


def _peel(repo: Repo, oid: str) -> list[str]:
    """An object and, for a tag, all that it leads to."""
    if repo.objects.require(oid).kind != "tag":
        return [oid]
    return [oid, *_peel(repo, repo.objects.read(oid).split(maxsplit=2)[1].decode())]


def _nothing(repo: Repo, label: str, outgoing: Sequence[str]) -> Change:
    return change_between(repo, None, repo.tree(None), kind="push", label=label, outgoing=tuple(outgoing))


def change_for_next_push(rules: BranchRules) -> Change:
    """What a plain `git push` would send; without a remote, the branch since the default branch.

    Where that is nothing, the change still names the branch and its tip, so that their notes can be shown.
    """
    return unpushed_work(partial(Receiver, rules, is_preview=True), rules.repo, rules.repo.branch, rules.repo.head)


def unpushed_work(receiver_of: Callable[[str], Receiver], repo: Repo, branch: str | None, tip: str | None) -> Change:
    """The same for any branch. Work on a skipped branch counts as if it went to a new one."""
    if tip is None:
        change = _nothing(repo, "no commits yet and nothing staged", [])
    elif remote := push_remote(repo, branch):
        receiver, ref = receiver_of(remote), push_target(repo, branch) if branch else "HEAD"
        old = receiver.branches(ref, is_new=False).tips.get(ref.removeprefix(HEADS))
        pushed = pushed_ref(receiver, Update(HEADS + branch if branch else "HEAD", tip, ref, old))
        if pushed.is_skipped:
            pushed = pushed._replace(update=pushed.update._replace(old=None), is_skipped=False)
        change = layers_of(repo, [pushed])[-1]
    elif default := policy_tip(repo):
        end = "HEAD" if branch == repo.branch else HEADS + (branch or "")
        change = replace(change_for_range(repo, f"{default.name}..{end}"), is_layer=True)
    else:
        hint = "Name a range: git panel review A..B"
        raise UsageError("there is no remote and no default branch to compare with", hint)
    if change.tip:
        return change
    return replace(change, base=repo.tree(tip), head=repo.tree(tip), tip=tip, branch=branch)
