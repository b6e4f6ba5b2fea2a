"""History as a server or CI sees it."""

from panelkit.git.branches import Tip
from panelkit.git.changes import split_range
from panelkit.git.history import commit_ids
from panelkit.git.repo import Repo
from panelkit.model.errors import UsageError
from panelkit.model.words import count


def without_work_tree(repo: Repo) -> Repo:
    """The same repository as a server sees it, for where the files on disk are those of the change under review."""
    return Repo(None, repo.git_dir, repo.common_dir, repo.object_format)


def whole_range(repo: Repo, text: str) -> tuple[Tip, Tip]:
    """A and B of `A..B`, where this clone holds every commit between them."""
    names = split_range(repo, text)
    if (shallow := repo.common_dir / "shallow").exists():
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


def ancestor_with_tree(repo: Repo, tip: str, tree: str) -> str | None:
    """The nearest first-parent ancestor that has this tree."""
    rows = repo.text("rev-list", "--first-parent", "--no-commit-header", "--format=%T %H", tip).split("\n")
    return next((row.split()[1] for row in rows if row.startswith(tree)), None)
