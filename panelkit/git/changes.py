"""The change in a range or in the index."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from panelkit.git.branches import Tip
from panelkit.git.history import base_of, built_on, commit_ids, entries_between, new_commits
from panelkit.git.repo import HEADS, Repo
from panelkit.git.runner import GitError, temporary_folder
from panelkit.model.change import Change, Commit, Kind, change_id, decode
from panelkit.model.errors import UsageError
from panelkit.model.words import count


def without_work_tree(repo: Repo) -> Repo:
    """The same repository as a server sees it, for where the files on disk are those of the change under review."""
    return Repo(None, repo.git_dir, repo.common_dir, repo.object_format)


def change_between(
    repo: Repo,
    base: str | None,
    head: str,
    *,
    kind: Kind,
    label: str,
    commits: Sequence[Commit] = (),
    tip: str | None = None,
    branch: str | None = None,
    protected: bool = False,
    outgoing: Sequence[str] | None = None,
) -> Change:
    """The change from one commit or tree to another. Unless told otherwise, its commits are what goes out."""
    base, head = repo.tree(base), repo.tree(head)
    entries = entries_between(repo, base, head)
    starts_at_the_tip = kind == "merge" or not commits
    return Change(
        id=change_id(entries),
        kind=kind,
        label=label,
        base=base,
        head=head,
        entries=entries,
        commits=tuple(commits),
        tip=tip,
        branch=branch,
        protected=protected,
        outgoing=tuple([commit.oid for commit in commits] if outgoing is None else outgoing),
        builds_on=tuple(filter(None, [tip])) if starts_at_the_tip else built_on(commits),
    )


def with_commits(repo: Repo, change: Change, commits: Sequence[Commit], label: str) -> Change:
    """The same head, reached by more commits or by fewer."""
    base = repo.tree(base_of(repo, commits) if commits else change.tip)
    entries = entries_between(repo, base, change.head)
    builds_on = built_on(commits) if commits else tuple(filter(None, [change.tip]))
    moved = replace(change, base=base, commits=tuple(commits), builds_on=builds_on)
    return replace(moved, id=change_id(entries), entries=entries, label=label)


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
    names = split_range(repo, text)
    shallow = repo.common_dir / "shallow"
    if shallow.exists():
        _require_depth(repo, *names, cut=set(shallow.read_text().split()))
    start, end = (Tip(name, repo.commit(name)) for name in names)
    return start, end


def _require_depth(repo: Repo, start_name: str, end_name: str, cut: set[str]) -> None:
    start, end = repo.resolve(start_name), repo.resolve(end_name)
    held = commit_ids(repo, end, [start] if start else []) if end else []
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
    return repo.branch if name in ("HEAD", "@") else name if name in repo.branches() else None


def staged(repo: Repo, *, protected: bool) -> Change:
    """HEAD against the index that git is about to commit."""
    tree, head = index_tree(repo), repo.head
    label = "staged changes"
    return change_between(
        repo, head, tree, kind="commit", label=label, tip=head, branch=repo.branch, protected=protected
    )


def index_tree(repo: Repo, *, add_all: bool = False) -> str:
    """The tree of the index; with `add_all`, as after `git add -A`, but with no nested repository added."""
    if repo.root is None:
        raise UsageError("a bare repository has nothing staged", "Name a range: git panel review A..B")
    index = Path(repo.env.get("GIT_INDEX_FILE", repo.git_dir / "index"))
    import shutil  # slow to import, and a push does not come here

    with temporary_folder() as scratch:
        copy = Path(scratch, "index")  # write-tree rewrites the index that it reads
        if index.exists():
            shutil.copy2(index, copy)
        git = repo.using(GIT_INDEX_FILE=copy)
        if git.run("ls-files", "--unmerged"):
            raise UsageError("the index has unresolved conflicts", "Resolve them and `git add` the files first.")
        no_side_effects = ["-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null"]
        if add_all:
            untracked = git.run("ls-files", "-z", "--others", "--exclude-standard").split(b"\0")
            nested = b"".join(b":(exclude,literal)%b\0" % path for path in untracked if path.endswith(b"/"))
            add = ("add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul")
            added = git.call(*no_side_effects, *add, input=nested)
            if added.returncode:
                said = decode(added.stderr).strip()
                raise GitError(f"git cannot add the uncommitted files: {said}", "Fix or ignore those, then try again.")
        return git.text(*no_side_effects, "write-tree")
