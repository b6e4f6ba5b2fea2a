"""The policy commit. Its files hold the rules, so that a change cannot loosen its own gate."""

from collections.abc import Iterable
from contextlib import closing
from functools import cached_property

from panelkit.config.layers import Layer, parse_layer
from panelkit.git.branches import Tip
from panelkit.git.history import last_edit_is_own
from panelkit.git.repo import Repo
from panelkit.model.errors import ConfigError, UsageError
from panelkit.model.texts import MAX_BYTES, as_text, check_size, read_text

FILE = ".panel.toml"
PATHSPEC = f":(top,icase){FILE}"
SIGNERS = {"SSH": ".panel-signers", "PGP": ".panel-signers.asc"}  # who may sign a receipt, by the signature's scheme
REPAIR = f"Fix {FILE} in a commit and push that. It is reviewed under the last policy that worked."


def blob_text(repo: Repo, oid: str, source: str) -> str:
    check_size(repo.objects.require(oid).size, source)
    return as_text(repo.objects.read(oid), source)


def _lenient_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


class Policy:
    def __init__(self, repo: Repo, tip: Tip | None) -> None:
        self.repo = repo
        self.tip = tip
        self._layer: Layer | None = None

    @classmethod
    def of_tree(cls, repo: Repo, tree: str) -> "Policy":
        """The policy that a tree or commit would have, were it in force."""
        return cls(repo, Tip("", tree))

    def blobs(self, pattern: str) -> dict[str, str]:
        return self.repo.objects.find(self.tip.oid, pattern) if self.tip else {}

    def files(self, patterns: Iterable[str]) -> dict[str, str]:
        """Path to text, for the files of the policy commit that match. An odd byte in one does not spoil the rest."""
        found = {path: oid for pattern in patterns for path, oid in self.blobs(pattern).items()}
        return {path: _lenient_text(self.repo.objects.read(oid)) for path, oid in found.items()}

    def source(self, path: str = FILE) -> str:
        return f"{path} on {self.tip.name}" if self.tip and self.tip.name else path

    @cached_property
    def blob(self) -> str:
        """The id of its `.panel.toml`; empty where it has none."""
        return self._blob_in(self.tip and self.tip.oid)

    def layer(self) -> Layer:
        """The keys of its `.panel.toml`. Raises ConfigError where that cannot be read."""
        if self._layer is None:
            try:
                text = blob_text(self.repo, self.blob, self.source()) if self.blob else ""
                self._layer = parse_layer(text, self.source())
            except UsageError as error:
                raise ConfigError(error.message, REPAIR) from None
        return self._layer

    def first_bytes(self) -> bytes:
        """Its `.panel.toml` as it is, up to the size that such a file may have."""
        if not self.blob:
            return b""
        with closing(self.repo.objects.chunks(self.blob)) as chunks:
            return next(chunks, b"")[:MAX_BYTES]

    def _blob_in(self, commit: str | None) -> str:
        found = self.repo.objects.find(commit, FILE) if commit else {}
        return found.get(FILE) or next(iter(found.values()), "")

    def _holds(self, blob: str, text: str) -> bool:
        return bool(blob) and self.repo.objects.read(blob).decode("utf-8-sig", "replace").split() == text.split()

    def was_edited_since(self, commit: str) -> bool:
        """Whether its `.panel.toml` has been touched since then. An empty `commit` stands for the start of history."""
        if self.tip is None or self.tip.oid == commit:
            return False
        since = [f"^{commit}"] if commit else []
        return bool(self.repo.maybe("rev-list", "-1", "--first-parent", self.tip.oid, *since, "--", PATHSPEC))

    def another_branch_holds(self, text: str) -> bool:
        for name, commit in self.repo.branches().items():
            if name != self.repo.branch and self._holds(self._blob_in(commit), text):
                return True
        return False

    def own_edit(self) -> str | None:
        """The work tree's `.panel.toml`, unless it is the policy's, an older branch point's or somebody else's."""
        repo = self.repo
        if repo.root is None or not (repo.root / FILE).is_file():
            return None
        text = read_text(repo.root / FILE)
        if self._holds(self.blob, text):
            return None
        fork = repo.merge_base(self.tip.oid, repo.head) if self.tip and repo.head else None
        is_theirs = self._holds(self._blob_in(repo.head), text) and not last_edit_is_own(repo, FILE)
        return None if is_theirs or self._holds(self._blob_in(fork), text) else text
