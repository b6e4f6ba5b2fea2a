"""What one policy commit makes of receipts: whose keys count, what they must say, and which files need none."""

from collections.abc import Iterable, Sequence

from panelkit.config.layers import merge
from panelkit.config.lock_files import lines_with_new_hosts
from panelkit.config.policy import FILE, SIGNERS, OwnLayers, Policy, policy_layer
from panelkit.config.schema import Settings
from panelkit.git.generated import GeneratedFiles
from panelkit.git.scratch import Scratch
from panelkit.git.signatures import PROGRAMS, Keys
from panelkit.model.change import ABSENT, SUBMODULE, Entry, Hidden
from panelkit.model.texts import is_source, looks_binary
from panelkit.teams.receipt import Signed, Waiver
from panelkit.teams.requirements import Requirements

# These say who may sign and for what. Nobody without a key may change them, whatever a pattern or their content says.
ALWAYS_SIGNED_FOR = {name.encode() for name in (FILE, *SIGNERS.values())}


class Judge:
    """Each fault is in words that follow "the receipt"."""

    def __init__(self, policy: Policy, git: Scratch) -> None:
        layer, self.broken = policy_layer(policy, OwnLayers())
        self.policy = policy
        self.settings = merge([layer])
        self.forbids_agents = layer.get("agent_overrides") is False  # under the default, a member may allow theirs
        self.requirements = Requirements(self.settings, git, policy.tip.oid if policy.tip else None)
        self.hidden = HiddenFiles(git, self.settings, self.requirements.generated)
        self.signers = {scheme: "\n".join(policy.files([path]).values()) for scheme, path in SIGNERS.items()}
        self.keys = Keys(git, self.signers["SSH"], self.signers["PGP"])

    def signer(self, signed: Signed) -> str | None:
        """None unless a listed key has signed it."""
        signature = self.keys.signature(signed.envelope)
        return signature.signer if signature.state == "good" else None

    def signature_fault(self, signed: Signed) -> str | None:
        """A signature that has not been checked yet is presumed to be good."""
        scheme, signature = signed.envelope.scheme, self.keys.presume(signed.envelope)
        source = self.policy.source(SIGNERS[scheme])
        lacking = "does not list" if self.signers[scheme] else "would have to list, and there is no such file"
        return {
            "good": None,
            "bad": "has a signature that does not match it, so it was altered",
            "expired": f"is signed by the key {signature.key}, which has expired or was revoked",
            "unknown": f"is signed by the key {signature.key}, which {source} {lacking}",
            "unchecked": f"cannot be checked here, as {PROGRAMS[scheme]} is not on PATH",
        }[signature.state]

    def agent_fault(self, signed: Signed) -> str | None:
        for waiver in signed.receipt.waivers(""):
            if waiver.agent and self.forbids_agents:
                return f"has something {waiver.kind} by the agent {waiver.agent}, which `agent_overrides` forbids"
        return None

    def waivers(self, signed: Signed, of_its_change: Iterable[Signed]) -> list[Waiver]:
        """Another listed key's receipt for the same change confirms them."""
        if not signed.receipt.dismissals and not signed.receipt.overrides:
            return []
        signer = self.signer(signed) or ""
        others = {self.signer(other) or signer for other in of_its_change} - {signer}
        return signed.receipt.waivers(signer, signed.receipt.confirmed_by or min(others, default=""))


class HiddenFiles:
    """The files that a policy shows to no reviewer. A commit that changes only such files needs no receipt."""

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
