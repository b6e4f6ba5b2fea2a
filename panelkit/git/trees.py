"""Trees of our own making. They are built in a scratch directory, and enter the repository only when adopted."""

from collections.abc import Mapping

from msgspec.structs import replace

from panelkit.git.changes import index_tree
from panelkit.git.history import entries_between
from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch
from panelkit.model.change import Change, Side, change_id
from panelkit.model.errors import UsageError


def current_tree(repo: Repo) -> str:
    """What is committed or staged; HEAD alone where there is no index, or it has conflicts."""
    try:
        return index_tree(repo)
    except UsageError:
        return repo.tree(repo.head)


def edited(git: Scratch, tree: str, sides: Mapping[bytes, Side]) -> str:
    """A tree with these paths replaced. An absent side removes its path."""
    git.run("read-tree", tree)
    rows = (f"{side.mode} {side.oid}\t".encode() + path + b"\0" for path, side in sides.items())
    git.run("update-index", "-z", "--index-info", input=b"".join(rows))
    return git.text("write-tree")


def adopt(git: Scratch, tree: str) -> str:
    """Give the repository the objects of a tree that it lacks. No ref holds them, so git prunes them in time."""
    pack = git.run("pack-objects", "--revs", "--local", "--stdout", "--quiet", input=f"{tree}\n".encode())
    git.repo.run("unpack-objects", "-q", input=pack)
    return tree


def with_head(repo: Repo, change: Change, head: str, label: str) -> Change:
    """The change as it will be once this tree is committed. Its commits and branch stay, and so do its criteria."""
    entries = entries_between(repo, change.base, head)
    return replace(change, id=change_id(entries), head=head, entries=entries, label=label)
