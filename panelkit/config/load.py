"""The configuration in force: the user's own files, and between them the policy as far as it is trusted."""

import os
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from panelkit.config.guidelines import Guidelines
from panelkit.config.layers import Layer, parse_layer, read_layer, readable_keys, without
from panelkit.config.policy import (
    FILE,
    SIGNERS,
    BrokenPolicy,
    OwnLayers,
    Policy,
    edits,
    policy_layer,
    problems_on_any_machine,
)
from panelkit.config.schema import Settings
from panelkit.config.trust import Grant, Trust, edit_in_force, follow_draft, grants, load_trust, rewritten_programs
from panelkit.git.branches import BranchRules, Tip, policy_tip
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.errors import ConfigError, PanelError, UsageError
from panelkit.model.texts import MAX_BYTES
from panelkit.store.files import Store


class Config(Struct, eq=False, dict=True):
    repo: Repo
    store: Store
    policy: Policy
    settings: Settings
    sources: list[str]  # the files that were read, weakest first
    untrusted: list[Grant]
    notices: list[str]
    own: OwnLayers = field(default_factory=OwnLayers)
    broken: BrokenPolicy | None = None  # the settings are then the fallback's, not the policy commit's
    untrusted_boards: dict[str, list[Grant]] = {}  # those that only a flag would choose
    stands_in: bool = False  # `broken` only for lack of trust, so the settings hold nothing of `untrusted`

    @property
    def branch_rules(self) -> BranchRules:
        settings = self.settings
        return BranchRules(self.repo, settings.protected, settings.trusted_remotes, settings.skip_branches)

    @cached_property
    def house_rules(self) -> Guidelines:
        return Guidelines(self.policy, self.store, self.settings)

    def require_trust(self, change: Change | None = None) -> None:
        """Call this before anything that the configuration names is run or contacted.

        Under a broken policy that may happen only for a change that repairs it.
        """
        if self.broken and self.stands_in:
            with suppress(ConfigError):
                self.broken.require_repair(change)
                return
        elif self.broken:
            self.broken.require_repair(change)
        self.refuse_untrusted(self.untrusted)

    def refuse_untrusted(self, lacking: list[Grant]) -> None:
        if lacking:
            message = "the configuration runs programs or sends text in ways that this clone has not accepted:"
            raise ConfigError("\n  ".join([message, *map(str, lacking)]), self._trust_hint())

    def _trust_hint(self) -> str:
        if self.repo.root is None:
            return (
                "An administrator must read them, then run `git panel trust` in the server's repository. "
                f"Until then, only a push that takes them out of {FILE} is reviewed."
            )
        tip = self.policy.tip
        remote = f" {tip.name.partition('/')[0]}" if tip and tip != policy_tip(self.repo) else ""
        return f"Read them, then run `git panel trust{remote}`. Or push a commit that takes them out of {FILE}."


def load_config(
    repo: Repo,
    *,
    remote: str | None = None,
    file: Path | None = None,
    at: Tip | None = None,
    board_given: bool = False,
    trusted_only: bool = False,
) -> Config:
    """All the layers. `remote` is the one pushed to; `at` names the policy commit outright, with no edit over it.

    `board_given` says that --board or --seat chooses the board, so that the configured one need not work.
    With `trusted_only`, a policy that waits for trust counts as broken, so the last trusted one stands in.
    A clone does that by itself, so that nobody has to trust an unwanted program to get rid of it.
    """
    policy = Policy(repo, at or policy_tip(repo, remote))
    load = partial(_load, policy, file, is_named=at is not None, board_given=board_given)
    config = load(trusted_only=trusted_only)
    is_own_clone = at is None and repo.root is not None
    if not is_own_clone or all(grant.is_edited_program for grant in config.untrusted):
        return config
    stand_in = load(trusted_only=True)
    if stand_in.untrusted or not stand_in.broken:
        return config
    notice = f"{policy.source()} waits for `git panel trust`, so the last policy that was trusted here stands in."
    return replace(stand_in, untrusted=config.untrusted, notices=[notice], own=config.own, stands_in=True)


def _load(policy: Policy, file: Path | None, *, is_named: bool, board_given: bool, trusted_only: bool) -> Config:
    store = Store.of(policy.repo)
    trust, edit, notices = load_trust(store), None, []
    if not is_named:
        trust = follow_draft(store, policy, trust)
        edit = edit_in_force(policy, trust)
        notices = _edit_notices(policy, edit)
    own = own_layers(store, file)._replace(board_given=board_given)
    is_shared_machine = is_named or policy.repo.root is None  # a server or CI, where keys are near
    untrusted_in = partial(_untrusted_in, policy, trust, own, is_shared_machine=is_shared_machine)
    if trusted_only:
        own = own._replace(untrusted_in=untrusted_in)

    layer, broken, source = {}, None, []
    if edit is not None:
        layer = parse_layer(edit, FILE)
        source = [f"your own {FILE}" if trust.drafting else f"your trusted edit of {FILE}"]
    elif policy.blob:
        layer, broken = policy_layer(policy, own)
        source = [policy.source()]
    if broken:
        source = [f"the last working {policy.source()}"]
        notices = [f"The last policy that worked stands in, as this one is broken: {broken.problem}"]

    untrusted = untrusted_in(layer)
    if not is_named:
        untrusted += trust.lacking(rewritten_programs(own.layers, policy))
    if is_shared_machine and source:  # only the machine's own files turn scripts on, or name a notifier
        layer = layer | {"repro": without(layer.get("repro", {}), ["enabled"]), "notify": ()}
    settings = own.around(layer)
    by_board = {}
    for name, board in without(layer.get("boards", {}), settings.boards_in_use).items():
        by_board[name] = trust.lacking(grants({"boards": {name: board}}, policy))
    below, above = _own_files(store, file)
    sources = [*map(str, below), *source, *map(str, above)]
    return Config(policy.repo, store, policy, settings, sources, untrusted, notices, own, broken, by_board)


def _untrusted_in(
    policy: Policy, trust: Trust, own: OwnLayers, layer: Layer, *, is_shared_machine: bool
) -> list[Grant]:
    """What would run under this `.panel.toml` with no flag, and has not been accepted."""
    boards = layer.get("boards", {})
    unused = boards.keys() - own.around(layer).boards_in_use
    layer = layer | {"boards": without(boards, unused)}
    if is_shared_machine:
        layer = without(layer, ["notify"])
        if not own.around({}).repro.enabled:
            layer = without(layer, ["repro"])
    return trust.lacking(grants(layer, policy))


def _own_files(store: Store, file: Path | None = None) -> tuple[list[Path], list[Path]]:
    """The user's own files: the one below the policy, and those above it."""
    user_file = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git-panel", "config.toml")
    below, above = [], []
    if user_file.exists():
        below.append(user_file)
    if (store.root / "config.toml").exists():
        above.append(store.root / "config.toml")
    if named := file or os.environ.get("PANEL_CONFIG"):
        above.append(Path(named))
    return below, above


def own_layers(store: Store, file: Path | None = None) -> OwnLayers:
    below, above = _own_files(store, file)
    return OwnLayers(list(map(read_layer, below)), list(map(read_layer, above)))


def _edit_notices(policy: Policy, in_force: str | None) -> list[str]:
    try:
        edit = policy.own_edit()
    except UsageError as error:
        return [f"{error.message}, so it is not in force."]
    if edit == in_force:
        return []
    if in_force is None:
        return [f"Your edit of {FILE} is not in force; `git panel trust` puts it in force."]
    if edit is None:
        return [f"An edit of {FILE} that you trusted earlier is still in force; `git panel trust` drops it."]
    return [f"{FILE} has changed since you trusted it; `git panel trust` takes up those changes."]


def config_in_warn_mode(repo: Repo, *, remote: str | None = None, at: Tip | None = None) -> Config | None:
    """None in block mode. Where a file is broken, the result has the default settings, which do for a secret scan."""
    try:
        config = load_config(repo, remote=remote, at=at)
    except PanelError:
        store, policy = Store.of(repo), Policy(repo, at or policy_tip(repo, remote))
        config = Config(repo, store, policy, _written_mode(store, policy, with_edit=at is None), [], [], [])
    return config if config.settings.mode == "warn" else None


def _written_mode(store: Store, policy: Policy, *, with_edit: bool) -> Settings:
    """The defaults, with the `mode` that can still be read in the files."""
    shared = policy.first_bytes()
    with suppress(PanelError):
        if with_edit and (edit := edit_in_force(policy, load_trust(store))) is not None:
            shared = edit.encode()
    below, above = _own_files(store)
    keys: Layer = {}
    for data in (*map(_first_bytes, below), shared, *map(_first_bytes, above)):
        keys |= readable_keys(data)
    return Settings(mode=keys.get("mode", "block"))


def _first_bytes(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(MAX_BYTES)
    return b""


def problems_in(config: Config, change: Change) -> list[str]:
    """Why later pushes could not pass, were this change's `.panel.toml` in force. Empty where it leaves that alone."""
    if not edits(change, FILE, *SIGNERS.values()):
        return []
    arriving = Policy.of_tree(config.repo, change.head)
    try:
        layer = arriving.layer
    except ConfigError as error:
        return [error.message]
    problems = problems_on_any_machine(layer, config.own) if edits(change, FILE) else []
    if layer.get("server") == "verify" and not any(map(arriving.blobs, SIGNERS.values())):
        problems.append(f'`server` is "verify", but there is no {SIGNERS["SSH"]}, so no receipt could count')
    return [f"{FILE}: {problem}" for problem in problems]
