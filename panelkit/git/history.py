"""Commits, what they change, and the base of what is new."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from panelkit.git.branches import BranchRules, push_remote
from panelkit.git.repo import MISSING_HINT, Repo
from panelkit.git.runner import Git, GitError, lines, revisions
from panelkit.git.scratch import scratch
from panelkit.git.survey import Node
from panelkit.model.change import Change, Commit, Entry, Side, decode

RAW_DIFF = ("diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
FORMATTED = ("--no-commit-header", "--encoding=UTF-8")  # for `rev-list --format`, whatever the user has configured

# A fold must give the same tree on every machine and on every day.
FOLD_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "git panel"), ("EMAIL", "panel@localhost"), ("DATE", "946684800 +0000"))
}


def entries_between(repo: Repo, base: str, head: str) -> tuple[Entry, ...]:
    if base == head:
        return ()
    if (base, head) not in repo.survey.diffs:
        repo.survey.diffs[base, head] = tuple(compare_trees(repo, base, head))
    return repo.survey.diffs[base, head]


def compare_trees(git: Git, base: str, head: str) -> list[Entry]:
    """The same in any git directory."""
    return _parse_raw(git.fields(*RAW_DIFF, base, head))[""]


def read_nodes(repo: Repo, tips: Collection[str], known: Collection[str], limit: int = -1) -> dict[str, Node]:
    """The trees and parents of the commits under some tips that no known commit holds."""
    if (surveyed := repo.survey.between(tips, known)) is not None:
        return {oid: repo.survey.commits[oid] for oid in surveyed}
    order = ["--topo-order", "--reverse"] if limit < 0 else [f"--max-count={limit}"]
    listing = ("rev-list", *order, "--ignore-missing", *FORMATTED, "--format=%H %T %P", "--stdin")
    asked = revisions(sorted(tips), sorted(set(known)))
    if (asked, limit) not in repo.survey.walks:
        rows = map(str.split, repo.text(*listing, input=asked).splitlines())
        repo.survey.walks[asked, limit] = {oid: Node(tree, parents) for oid, tree, *parents in rows}
    return repo.survey.walks[asked, limit]


def survey_commits(repo: Repo, floor: str) -> None:
    """Read the commits of all branches, and what each local one changes since its fork and since its last push."""
    survey, local = repo.survey, set(repo.branches().values())
    theirs: set[str] = set()
    for remote in repo.remotes:
        theirs.update(repo.branches(remote).values())
    survey.commits = read_nodes(repo, local | theirs, [floor])
    survey.floor, survey.tips = floor, {floor, *local, *theirs}
    survey.edits = entries_of(repo, survey.between(local, [floor]) or [])
    for known in ([floor], [floor, *theirs]):
        starts = {}
        for tip in local:
            unknown = survey.between([tip], known)
            parents = survey.commits[unknown[0]].parents if unknown else []
            if unknown == [tip] and len(parents) == 1:
                survey.diffs[repo.tree(parents[0]), repo.tree(tip)] = tuple(survey.edits[tip])
            elif parents:
                starts[tip] = parents[0]
        found = entries_of(repo, [f"{tip} {start}" for tip, start in starts.items()])
        for tip, start in starts.items():
            survey.diffs[repo.tree(start), repo.tree(tip)] = tuple(found[tip])


def entries_of(repo: Repo, commits: Sequence[str]) -> dict[str, list[Entry]]:
    """What each commit changes. "COMMIT PARENT" picks the parent; a merge alone gives an entry for each parent."""
    if all(oid in repo.survey.edits for oid in commits):
        return {oid: repo.survey.edits[oid] for oid in commits}
    return _parse_raw(repo.fields(*RAW_DIFF, "--stdin", "--root", "-c", input=lines(commits)))


def _parse_raw(output: list[bytes]) -> dict[str, list[Entry]]:
    """The entries under each commit's id, and an empty list for any other. Those of two trees have no id."""
    found, fields, commit = defaultdict(list), iter(output), ""
    for field in fields:
        if not field.startswith(b":"):
            commit = field.decode()
            continue
        words, path = field.lstrip(b":").decode().split()[:-1], next(fields)
        count = len(words) // 2
        *olds, new = map(Side, words[:count], words[count:])
        for old in olds:
            found[commit].append(Entry(path, old, new))
    return found


def commit_ids(repo: Repo, tip: str, known: Sequence[str]) -> list[str]:
    """The commits under `tip` that no known commit holds, parents first."""
    return list(read_nodes(repo, [repo.objects.require(tip).oid], known))


def read_commit(repo: Repo, oid: str) -> Commit:
    header, _, message = decode(repo.objects.read(oid)).partition("\n\n")
    parents = re.findall("^parent (.*)", header, re.MULTILINE)
    return Commit(oid, header.split()[1], tuple(parents), message.strip())


def new_commits(repo: Repo, tip: str, known: Sequence[str]) -> tuple[Commit, ...]:
    return tuple(read_commit(repo, oid) for oid in commit_ids(repo, tip, known))


def last_edit_is_own(repo: Repo, path: str) -> bool:
    """Whether the user wrote the last commit that touches a file."""
    author = repo.text("rev-list", "-1", *FORMATTED, "--format=%ae", "HEAD", "--", path)
    return f"<{author}>".lower() in repo.text("var", "GIT_AUTHOR_IDENT", ok=(0, 128)).lower()


def built_on(commits: Sequence[Commit]) -> tuple[str, ...]:
    """The parents of these commits that are not among them, in the order of their ids."""
    own, parents = set(), set[str]()
    for commit in commits:
        own.add(commit.oid)
        parents.update(commit.parents)
    return tuple(sorted(parents - own))


def ancestor_with_tree(repo: Repo, tip: str, tree: str) -> str | None:
    """The nearest first-parent ancestor that has this tree, however far back."""
    for row in repo.text("rev-list", *FORMATTED, "--format=%T %H", "--first-parent", tip).splitlines():
        if row.startswith(tree):
            return row.split()[1]
    return None


def base_of(repo: Repo, commits: Sequence[Commit]) -> str | None:
    """The commit that holds all the known work which these commits build on; None where they build on nothing.

    Several known parents are merged, so that the difference to the tip is the new work
    plus whatever was decided, or slipped in, while merging.
    """
    boundaries = list(filter(repo.objects.info, built_on(commits)))  # a shallow clone lacks some
    return _fold(repo, sorted(repo.independent(boundaries))) if boundaries else None


def merged_tree(git: Git, ours: str, theirs: str) -> tuple[str, bool]:
    """The tree that merging two commits gives, and whether it is free of conflicts."""
    merge = ("merge-tree", "--write-tree", "--allow-unrelated-histories", "--name-only", "--no-messages")
    tree, _, conflicts = git.text(*merge, ours, theirs, ok=(0, 1)).partition("\n")
    if not tree:
        raise GitError(f"git could not merge {ours[:12]} and {theirs[:12]}", MISSING_HINT)
    return tree, not conflicts


def _fold(repo: Repo, commits: Sequence[str]) -> str:
    """Merge with none of the user's settings: a merge driver could drop one side unseen, and only on this machine."""
    base, *others = commits
    for other in others:
        if repo.promisors:
            merged_tree(repo, base, other)  # only the repository itself can fetch the blobs that this needs
        with scratch(repo) as git:
            tree, _ = merged_tree(git, base, other)
            fold = git.using(**FOLD_IDENTITY).text("commit-tree", "-m", "Review base", "-p", base, "-p", other, tree)
            base = git.hand_over(fold, parents=[base, other])
    return base


def earlier_commits(rules: BranchRules, change: Change, *, mentioning: str) -> list[Commit]:
    """The commits under a change that are pushed but on no protected branch, and mention a word. Parents first."""
    repo = rules.repo
    if change.protected or not change.tip or not (change.branch or change.kind == "push"):
        return []
    remote = push_remote(repo, change.branch)
    protected = {*rules.known(remote, protected_only=True), *rules.tips(remote, protected_only=True)}
    if not protected:  # a bare clone has no tracking refs, so its own branches are used
        protected = set(rules.tips(None, protected_only=True))
    starts: Sequence[str] = [change.tip]
    if change.commits and change.kind != "merge":
        starts = built_on(change.commits)
    if protected.issuperset(starts):
        return []  # a branch's first push needs no call of git

    if (surveyed := repo.survey.between([change.tip], protected)) is not None:
        found = [oid for oid in surveyed if mentioning.lower() in read_commit(repo, oid).message.lower()]
    else:
        search = ("--regexp-ignore-case", "--fixed-strings", f"--grep={mentioning}")
        unprotected = revisions([change.tip], protected)
        found = repo.text("rev-list", "--reverse", "--topo-order", *search, "--stdin", input=unprotected).split()
    left_out = {commit.oid for commit in change.commits}
    if found and change.kind != "push":  # a push holds all that is not pushed yet, but a range or an index does not
        left_out.update(commit_ids(repo, change.tip, rules.known(remote, protected_only=False)))
    return [read_commit(repo, oid) for oid in found if oid not in left_out]
