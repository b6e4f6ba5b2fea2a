"""What has been written in a work tree since some moment: files, commits, and other repositories inside it."""

import hashlib
import os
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
    commits = [read_commit(repo, oid) for oid in _commits_made(repo, start)]
    start = start or State()
    edited = {path for path, _ in now.files.items() - start.files.items()}
    repositories = {path for path, _ in now.repositories.items() - start.repositories.items()}
    paths = set(edited)
    for entries in entries_of(repo, [commit.oid for commit in commits]).values():
        paths.update(entry.path for entry in entries)
        repositories.update(entry.path for entry in entries if entry.new.mode == SUBMODULE)
    return Written(repo, edited, commits, paths, repositories)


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
        if MADE.match(move.message):
            made.append(move.commit)
    return made[::-1]


def changes_of(written: Written, branch_rules: BranchRules, has_passed: Callable[[Commit], bool]) -> list[Change]:
    """The work that is checked out, with any commits that were pushed unread; then each branch that was left."""
    repo, changes = written.repo, []
    here = _under(repo, written.commits, repo.head) if repo.head else []
    if here or written.edited:
        work = my_work(branch_rules, worktree=True)
        pushed = [commit for commit in here if commit not in work.commits]
        if pushed and not has_passed(pushed[-1]) and work.kind != "merge":
            work = _reaching_back(repo, work, pushed)
        changes.append(work)

    left = {commit.oid: commit for commit in written.commits if commit not in here and not has_passed(commit)}
    for branch, tip in repo.branches().items():
        if left.pop(tip, None):
            commits = new_commits(repo, tip, built_on(_under(repo, written.commits, tip)))
            label = f"{count(len(commits), 'commit')} on {branch}"
            base = base_of(repo, commits)
            change = change_between(repo, base, tip, kind="push", label=label, commits=commits, tip=tip, branch=branch)
            changes.append(replace(change, is_layer=True))
    return [change for change in changes if change.entries]


def _under(repo: Repo, commits: Sequence[Commit], tip: str) -> list[Commit]:
    """Those that the tip holds."""
    asked = revisions([commit.oid for commit in commits], [tip])
    others = set(repo.text("rev-list", "--stdin", input=asked).split())
    return [commit for commit in commits if commit.oid not in others]


def newest_pushed(written: Written) -> Commit | None:
    """Of its commits, the last that a remote has."""
    asked = revisions([commit.oid for commit in written.commits], [])
    local = written.repo.text("rev-list", "--stdin", "--not", "--remotes", input=asked).split()
    return next((commit for commit in reversed(written.commits) if commit.oid not in local), None)


def _reaching_back(repo: Repo, work: Change, pushed: Sequence[Commit]) -> Change:
    """One change, so that the fix on top of a pushed commit is read with it."""
    commits = new_commits(repo, repo.commit("HEAD"), built_on([*pushed, *work.commits]))
    label = f"{count(len(commits), 'commit')} on {repo.branch or 'HEAD'}"
    if work.from_worktree:
        label += ", and uncommitted changes"
    wider = with_commits(repo, work, commits, label)
    return replace(wider, is_layer=True, outgoing=tuple(commit.oid for commit in commits))
