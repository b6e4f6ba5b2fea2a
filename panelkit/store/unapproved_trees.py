"""Trees that must not count as reviewed just because a remote has their commit."""

from panelkit.model.record import Record
from panelkit.store.files import Store


class RefusedTree(Record, kw_only=True):
    """The head of a change that a seat has refused. Under refused/, which is never pruned."""

    change: str
    builds_on: list[str]  # the commits from which that change starts


class UnreadTree(Record, kw_only=True):
    """The tree of a commit in the middle of a push. Reviewers read only what the push came to. Under unread/."""

    base: str
    head: str
    builds_on: list[str]


def save_refusal(store: Store, tree: str, span: int, refused: RefusedTree) -> None:
    store.save(f"refused/trees/{tree}/{refused.change}.json", refused)
    store.write(f"refused/spans/{span}-{refused.change}", b"")


def refusals_of_tree(store: Store, tree: str) -> list[RefusedTree]:
    """One tree can be refused from several bases."""
    return store.load_all(f"refused/trees/{tree}", RefusedTree)


def refused_spans(store: Store) -> dict[str, int]:
    """The id of each refused change, with its span."""
    spans = {}
    for name in store.names("refused/spans"):
        span, _, change = name.partition("-")
        if span.isdecimal():
            spans[change] = int(span)
    return spans


def save_unread(store: Store, tree: str, unread: UnreadTree) -> None:
    if not store.path(f"unread/{tree}.json").exists():
        store.save(f"unread/{tree}.json", unread)


def load_unread(store: Store, tree: str) -> UnreadTree | None:
    return store.load(f"unread/{tree}.json", UnreadTree)


def forget_tree(store: Store, tree: str) -> None:
    """A push of this very tree has passed."""
    store.delete(f"unread/{tree}.json")
    for name in store.names(f"refused/trees/{tree}"):
        store.delete(f"refused/trees/{tree}/{name}")
