"""The change in a range or in the index."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from panelkit.git.branches import Tip
from panelkit.git.history import base_of, built_on, commit_ids, entries_between, new_commits
from panelkit.git.repo import HEADS, Repo
from panelkit.git.runner import NO_SIDE_EFFECTS, GitError, zero_ended
from panelkit.model.change import Change, Commit, change_id, decode
from panelkit.model.errors import UsageError
from panelkit.model.words import count


def without_work_tree(repo: Repo) -> Repo:
    """The same repository as a server sees it, for where the files on disk are those of the change under review."""
    return Repo(None, repo.git_dir, repo.common_dir, repo.object_format)


def change_between(repo: Repo, base: str | None, head: str, *, commits: Sequence[Commit] = (), **fields: Any) -> Change:
    """The change from one commit or tree to another. Unless `fields` say otherwise, its commits are what goes out."""
    base, head = repo.tree(base), repo.tree(head)
    entries = entries_between(repo, base, head)
    fields.setdefault("outgoing", tuple(commit.oid for commit in commits))
    return _reached_by(Change(id=change_id(entries), base=base, head=head, entries=entries, **fields), commits)


def with_commits(repo: Repo, change: Change, commits: Sequence[Commit], label: str) -> Change:
    """The same head, reached by more commits or by fewer."""
    base = repo.tree(base_of(repo, commits) if commits else change.tip)
    return with_head(repo, replace(_reached_by(change, commits), base=base), change.head, label)


def with_head(repo: Repo, change: Change, head: str, label: str) -> Change:
    """The change as it will be once this tree is committed. Its commits and branch stay, and so do its criteria."""
    entries = entries_between(repo, change.base, head)
    return replace(change, id=change_id(entries), head=head, entries=entries, label=label)


def _reached_by(change: Change, commits: Sequence[Commit]) -> Change:
    if commits and change.kind != "merge":
        return replace(change, commits=tuple(commits), builds_on=built_on(commits))
    return replace(change, commits=tuple(commits), builds_on=tuple(filter(None, [change.tip])))


def split_range(repo: Repo, text: str) -> tuple[str, str]:
    """The two names in `A..B`. As in git, one that is left out means HEAD."""
    start, dots, end = text.replace("...", "..").partition("..")
    if not dots:
        repo.commit(text)
        since = "" if repo.resolve(text) == repo.head else f"; for all since it, {text}..HEAD"
        hint = f"For that commit alone use {text}~1..{text}{since}."
        raise UsageError(f"{text} is not a range", hint)
    return start or "HEAD", end or "HEAD"


def change_for_range(repo: Repo, text: str) -> Change:
    """`A..B`, from their merge base."""
    start_name, end_name = split_range(repo, text)
    start, end = repo.commit(start_name), repo.commit(end_name)
    base = repo.merge_base(start, end)
    if base is None and repo.text("rev-parse", "--is-shallow-repository") == "true":
        hint = "Fetch the history that joins them: `git fetch --unshallow`, or `git fetch --deepen=N`."
        raise UsageError(f"this shallow clone holds no common ancestor of {start_name} and {end_name}", hint)
    commits = new_commits(repo, end, [start])
    label = f"{count(len(commits), 'commit')} in {text}"
    branch = local_branch(repo, end_name)
    return change_between(repo, base, end, kind="range", label=label, commits=commits, tip=end, branch=branch)


def whole_range(repo: Repo, text: str) -> tuple[Tip, Tip]:
    """A and B of `A..B`, where this clone holds every commit between them."""
    start, end = split_range(repo, text)
    shallow = repo.common_dir / "shallow"
    if shallow.exists():
        _require_depth(repo, start, end, cut=set(shallow.read_text().split()))
    return Tip(start, repo.commit(start)), Tip(end, repo.commit(end))


def _require_depth(repo: Repo, start_name: str, end_name: str, cut: set[str]) -> None:
    start, end = repo.resolve(start_name), repo.resolve(end_name)
    known = [start] if start else []
    held = commit_ids(repo, end, known) if end else []
    if start and end and cut.isdisjoint(held) and repo.merge_base(start, end):
        return
    raise UsageError(
        f"this shallow clone holds {count(len(held), 'commit')} of {end_name}, too few to reach {start_name}",
        "Fetch both back to where they part. `git fetch --unshallow` is always enough;\n"
        "in CI, set `fetch-depth: 0` (GitHub) or `GIT_DEPTH: 0` (GitLab).",
    )


def local_branch(repo: Repo, name: str) -> str | None:
    """The local branch that a name or ref stands for."""
    name = name.removeprefix(HEADS)
    if name in ("HEAD", "@"):
        return repo.branch
    return name if name in repo.branches() else None


def staged(repo: Repo, *, protected: bool) -> Change:
    """HEAD against the index that git is about to commit."""
    change = change_between(repo, repo.head, index_tree(repo), kind="commit", label="staged changes", tip=repo.head)
    return replace(change, branch=repo.branch, protected=protected)


def index_tree(repo: Repo, *, add_all: bool = False) -> str:
    """The tree of the index; with `add_all`, as after `git add -A`, but with no nested repository added."""
    if repo.root is None:
        raise UsageError("a bare repository has nothing staged", "Name a range: git panel review A..B")
    index = Path(repo.env.get("GIT_INDEX_FILE", repo.git_dir / "index"))
    import shutil  # slow to import, and a push does not come here

    with repo.with_own_index() as git:  # write-tree rewrites the index that it reads
        if index.exists():
            shutil.copy2(index, git.env["GIT_INDEX_FILE"])
        if git.run("ls-files", "--unmerged"):
            raise UsageError("the index has unresolved conflicts", "Resolve them and `git add` the files first.")
        if add_all:
            untracked = git.fields("ls-files", "-z", "--others", "--exclude-standard")
            nested = zero_ended(b":(exclude,literal)" + path for path in untracked if path.endswith(b"/"))
            add = ("add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul")
            added = git.call(*NO_SIDE_EFFECTS, *add, input=nested)
            if added.returncode:
                said = decode(added.stderr).strip()
                raise GitError(f"git cannot add the uncommitted files: {said}", "Fix or ignore those, then try again.")
        return git.text(*NO_SIDE_EFFECTS, "write-tree")
