"""What has been written in a work tree since some moment: files, commits, and other repositories inside it."""

import hashlib
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import chdir, closing, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from panelkit.git.branches import BranchRules
from panelkit.git.changes import change_between, with_commits
from panelkit.git.history import base_of, built_on, entries_of, new_commits, read_commit
from panelkit.git.repo import Repo
from panelkit.git.runner import revisions
from panelkit.git.versions import MADE, read_reflogs
from panelkit.git.worktree import my_work, read_status
from panelkit.model.change import SUBMODULE, Change, Commit, decode
from panelkit.model.errors import PanelError
from panelkit.model.words import count

MOST_COMMITS = 50  # that count as new, where no reflog tells
FETCHED = re.compile(r"(?:fetch|pull)\b.*: (?:storing|fast-forward|forced-update)")  # in a reflog


class State(Struct, frozen=True):
    """A work tree at one moment. The default is one that has just been added."""

    head: str = ""
    last_move: str = ""  # a digest of the newest entry in the reflog of HEAD
    files: dict[str, str] = {}  # those with uncommitted edits, each with its size and time
    repositories: dict[str, str] = {}  # submodules and nested ones, each with a digest of its own state


class Written(NamedTuple):
    repo: Repo
    edited: set[str]  # the files whose uncommitted edits are new
    commits: list[Commit]  # made here, oldest first. One that was only fetched or checked out is not
    paths: set[str]  # the files of both
    repositories: set[str]


def repo_at(folder: Path) -> Repo:
    with chdir(folder):
        return Repo.discover()


def state_of(repo: Repo, work_trees: Collection[Path] = ()) -> State:
    """It writes nothing. The clone's other `work_trees` may lie inside this one, and have states of their own."""
    status, moves = read_status(repo), read_reflogs(repo, ["HEAD"]).get("HEAD")
    state = State(repo.head or "", _digest(moves[0]) if moves else "")
    for edit in status.edits:
        state.files[decode(edit.path)] = _size_and_time(repo.cwd / os.fsdecode(edit.path))
    for path in status.repositories:
        folder = repo.cwd / os.fsdecode(path)
        if folder not in work_trees:
            state.repositories[decode(path)] = _digest_of_repository(folder)
    return state


def _size_and_time(path: Path) -> str:
    with suppress(OSError):
        file = path.lstat()
        return f"{file.st_mode} {file.st_size} {file.st_mtime_ns}"
    return "deleted"


def _digest_of_repository(folder: Path) -> str:
    with suppress(OSError, PanelError):
        inner = repo_at(folder)
        with closing(inner.objects):
            if inner.root == folder:
                return _digest(state_of(inner))
    return "unreadable"


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def written_between(repo: Repo, start: State | None, now: State) -> Written:
    """With no `start`, all that is uncommitted or unpushed counts."""
    before = start or State()
    edited = set(dict(now.files.items() - before.files.items()))
    repositories = set(dict(now.repositories.items() - before.repositories.items()))
    return _written(repo, _commits_made(repo, start), edited, repositories)


def _written(repo: Repo, oids: Sequence[str], edited: set[str], repositories: set[str]) -> Written:
    written = Written(repo, edited, [], set(edited), repositories)
    for oid, entries in entries_of(repo, oids).items():
        written.commits.append(read_commit(repo, oid))
        for entry in entries:
            written.paths.add(entry.path)
            if entry.new.mode == SUBMODULE:
                written.repositories.add(entry.path)
    return written


def stray_commits(repo: Repo, since: float) -> Written:
    """The user's new commits that were neither fetched nor made in a work tree that is still there.

    A worktree that is removed takes its reflog with it, but not the commits that it left on branches.
    """
    email = repo.text("var", "GIT_COMMITTER_IDENT", ok=(0, 128)).partition("<")[2].partition(">")[0]
    own = ("--fixed-strings", f"--committer=<{email}>", f"--max-age={int(since)}")
    listing = ("rev-list", "--reverse", "--ignore-missing", *own, "--stdin", "HEAD", "--branches", "--remotes")
    if not repo.text(*listing):
        return _written(repo, [], set(), set())
    made, fetched = set(), set()
    for ref, moves in read_reflogs(repo, ["--all"]).items():
        for move in moves:
            if ref.endswith("HEAD") and re.match(MADE, move.message):
                made.add(move.commit)
            elif FETCHED.match(move.message):
                fetched.add(move.commit)
    oids = repo.text(*listing, input=revisions([], fetched)).split()
    return _written(repo, [oid for oid in oids if oid not in made], set(), set())


def _commits_made(repo: Repo, start: State | None) -> list[str]:
    if repo.head is None:
        return []
    moves = read_reflogs(repo, ["HEAD"]).get("HEAD")
    if start is None or not moves:
        known = [start.head] if start and start.head else []
        unpushed = ("rev-list", "--reverse", "--ignore-missing", f"--max-count={MOST_COMMITS}", "HEAD")
        return repo.text(*unpushed, "--not", "--remotes", *known).split()
    made = []
    for move in moves:
        if _digest(move) == start.last_move:
            break
        if re.match(MADE, move.message):
            made.append(move.commit)
    return made[::-1]


def changes_of(written: Written, branch_rules: BranchRules, has_passed: Callable[[Commit], bool]) -> list[Change]:
    """The work that is checked out, with any commits that were pushed unread; then each branch that was left."""
    repo, changes = written.repo, []
    here = commits_under(written, "HEAD")
    if here or written.edited:
        work = my_work(branch_rules, worktree=True)
        pushed = [commit for commit in here if commit not in work.commits]
        if pushed and not has_passed(pushed[-1]) and work.kind != "merge":
            work = _reaching_back(repo, work, pushed)
        changes.append(work)

    left = {commit.oid for commit in written.commits if commit not in here and not has_passed(commit)}
    for branch, tip in repo.branches().items():
        if tip in left:
            left.remove(tip)
            commits = new_commits(repo, tip, built_on(commits_under(written, tip)))
            label = f"{count(len(commits), 'commit')} on {branch}"
            base = base_of(repo, commits)
            change = change_between(repo, base, tip, kind="push", label=label, commits=commits, tip=tip, branch=branch)
            changes.append(replace(change, is_layer=True))
    return [change for change in changes if change.entries]


def commits_under(written: Written, tips: str) -> list[Commit]:
    """Of its commits, those that a tip holds. `tips` may be an option of rev-list, or a branch with no commit yet."""
    asked = revisions([commit.oid for commit in written.commits], [])
    listing = written.repo.text("rev-list", "--ignore-missing", "--stdin", "--not", tips, "--", input=asked)
    others = set(listing.split())
    return [commit for commit in written.commits if commit.oid not in others]


def _reaching_back(repo: Repo, work: Change, pushed: Sequence[Commit]) -> Change:
    """One change, so that the fix on top of a pushed commit is read with it."""
    commits = new_commits(repo, repo.commit("HEAD"), built_on([*pushed, *work.commits]))
    label = f"{count(len(commits), 'commit')} on {repo.branch or 'HEAD'}"
    if work.from_worktree:
        label += ", and uncommitted changes"
    wider = with_commits(repo, work, commits, label)
    return replace(wider, is_layer=True, outgoing=tuple(commit.oid for commit in commits))
