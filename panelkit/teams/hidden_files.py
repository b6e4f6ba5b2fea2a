"""The files that a policy shows to no reviewer. A commit that changes only such files needs no receipt."""

from collections.abc import Iterable, Sequence

from panelkit.config.lock_files import lines_with_new_hosts
from panelkit.config.policy import FILE, SIGNERS
from panelkit.config.schema import Settings
from panelkit.git.generated import GeneratedFiles
from panelkit.git.scratch import Scratch
from panelkit.model.binary import is_source, looks_binary
from panelkit.model.change import ABSENT, SUBMODULE, Entry, Hidden

# These say who may sign and for what. Nobody without a key may change them, whatever a pattern or their content says.
ALWAYS_SIGNED_FOR = {name.encode() for name in (FILE, *SIGNERS.values())}


class HiddenFiles:
    """It needs neither the secret scanner nor a store, so it works wherever `verify` does."""

    def __init__(self, git: Scratch, settings: Settings, generated: GeneratedFiles) -> None:
        self.generated = generated
        self.git = git
        self.settings = settings
        self.by_pattern: dict[bytes, Hidden] = {}  # of the paths that were matched so far
        self._matched: set[bytes] = set()

    def match(self, entries: Iterable[Entry]) -> None:
        """Match paths against the patterns. Each call with new paths runs git, so give many at once."""
        paths = {entry.raw_path for entry in entries if entry.raw_path.lower() not in ALWAYS_SIGNED_FOR}
        paths -= self._matched
        if paths:
            self.by_pattern |= dict.fromkeys(self.generated.among(paths), "generated")
            self.by_pattern |= dict.fromkeys(self.git.matching(self.settings.exclude, paths), "excluded")
            self.by_pattern |= dict.fromkeys(self.git.matching(self.settings.private, paths), "private")
            self._matched |= paths

    def among(self, entries: Sequence[Entry]) -> dict[Entry, Hidden]:
        """The hidden ones, each with the reason."""
        self.match(entries)
        left_out = [entry for entry in entries if self.by_pattern.get(entry.raw_path) in ("excluded", "generated")]
        partly_shown = lines_with_new_hosts(self.git, left_out, self.settings.exclude)
        hidden = {}
        for entry in entries:
            if entry.raw_path.lower() in ALWAYS_SIGNED_FOR or entry.raw_path in partly_shown:
                continue
            if why := self.by_pattern.get(entry.raw_path) or self._not_text(entry):
                hidden[entry] = why
        return hidden

    def _not_text(self, entry: Entry) -> Hidden | None:
        side = entry.old if entry.new.mode == ABSENT else entry.new
        if side.mode == SUBMODULE:
            return "submodule"
        if is_source(entry.path):
            return None
        start = next(self.git.repo.objects.chunks(side.oid), b"")
        return "binary" if looks_binary(start) else None
