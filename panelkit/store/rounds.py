"""What is still open on a branch after a block, under rounds/."""

from msgspec import Struct

from panelkit.model.change import printable
from panelkit.model.record import Record
from panelkit.model.review import Finding
from panelkit.store.files import Store, digest


class Seen(Struct, frozen=True):
    """The change that a seat last answered in full."""

    base: str
    head: str
    question: str


class Round(Record, kw_only=True):
    key: str
    time: str = ""
    change: str = ""
    base: str = ""
    heads: list[str] = []  # the refused trees: a branch that holds one descends from the block
    paths: list[str] = []  # digests of those last refused
    number: int = 0
    refusals: int = 0  # newly asked, in the foreground, in a row
    next_finding: int = 1
    findings: list[Finding] = []
    prose: dict[str, str] = {}  # by seat, for refusals without a blocking finding
    seen: dict[str, Seen] = {}  # by the digest of a seat

    @property
    def open(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "blocking"]

    @property
    def holders(self) -> set[str]:
        """The seats that have an objection open."""
        return {*self.prose, *(seat for finding in self.open for seat in finding.seats)}


def round_key(branch: str | None, base: str) -> str:
    """Work without a branch is told apart by what it builds on."""
    return digest(printable(branch)) if branch else digest(None, base)


def load_round(store: Store, key: str) -> Round | None:
    return store.load(f"rounds/{key}.json", Round)


def all_rounds(store: Store) -> list[Round]:
    return store.load_all("rounds", Round)


def save_round(store: Store, record: Round) -> None:
    store.save(f"rounds/{record.key}.json", record)
