"""The configuration in force."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from panelkit.config.guidelines import Guidelines
from panelkit.config.layers import Layer, merge, parse_layer, read_layer, readable_keys
from panelkit.config.policy import (
    FILE,
    SIGNERS,
    BrokenPolicy,
    OwnLayers,
    Policy,
    board_problem,
    limit_problems,
    policy_layer,
    rule_problems,
)
from panelkit.config.schema import Settings
from panelkit.config.trust import Grant, edit_in_force, follow_draft, grants, load_trust, rewritten_programs
from panelkit.git.branches import BranchRules, Tip, policy_tip
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.errors import ConfigError, PanelError, UsageError
from panelkit.model.texts import MAX_BYTES
from panelkit.store.files import Store


@dataclass(frozen=True, eq=False, repr=False)
class Config:
    repo: Repo
    store: Store
    policy: Policy
    settings: Settings
    sources: list[str]  # the files that were read, weakest first
    untrusted: list[Grant]
    notices: list[str]
    own: OwnLayers = field(default_factory=OwnLayers)
    broken: BrokenPolicy | None = None  # the settings are then the fallback's, not the policy commit's
    stands_in: bool = False  # `broken` only for lack of trust, so the settings hold nothing of `untrusted`
    untrusted_boards: dict[str, list[Grant]] = field(default_factory=dict)  # those that only a flag would choose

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
            if change and self.broken.is_repaired_by(change):
                return
        elif self.broken:
            if change is None:
                raise self.broken.error
            self.broken.require_repair(change)
        self.refuse_untrusted(self.untrusted)

    def refuse_untrusted(self, lacking: list[Grant]) -> None:
        if lacking:
            shown = "".join(f"\n  {grant}" for grant in lacking)
            message = f"the configuration runs programs or sends text in ways that this clone has not accepted:{shown}"
            raise ConfigError(message, self._trust_hint())

    def _trust_hint(self) -> str:
        if self.repo.root is None:
            return (
                "An administrator must read them, then run `git panel trust` in the server's repository. "
                f"Until then, only a push that takes them out of {FILE} is reviewed."
            )
        tip = self.policy.tip
        remote = f" {tip.name.partition('/')[0]}" if tip and tip != policy_tip(self.repo) else ""
        return f"Read them, then run `git panel trust{remote}`. Or push a commit that takes them out of {FILE}."


def user_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git-panel", "config.toml")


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
    if board_given or not is_own_clone or all(grant.is_edited_program for grant in config.untrusted):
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
    before, after = own_layers(store, file)
    is_shared_machine = is_named or policy.repo.root is None  # a server or CI, where keys are near
    scripts_are_off = is_shared_machine and not merge((before | after).values()).repro.enabled

    def untrusted_in(layer: Layer) -> list[Grant]:
        if is_shared_machine:  # nothing runs in the background there
            layer = layer | {"notify": ()}
        in_use = _boards_in_use(merge([*before.values(), layer, *after.values()]))
        boards = {name: board for name, board in layer.get("boards", {}).items() if name in in_use}
        needed = grants(layer | {"boards": boards}, policy)
        needed = [grant for grant in needed if not (scripts_are_off and grant.what == "repro")]
        return trust.lacking(needed)

    own = OwnLayers(list(before.values()), list(after.values()), board_given)
    if trusted_only:
        own = own._replace(lacks_trust=lambda layer: bool(untrusted_in(layer)))
    shared, broken = {}, None
    if edit is not None:
        shared[f"your own {FILE}" if trust.drafting else f"your trusted edit of {FILE}"] = parse_layer(edit, FILE)
    elif policy.blob:
        layer, broken = policy_layer(policy, own)
        shared[f"the last working {policy.source()}" if broken else policy.source()] = layer
    if broken:
        notices = [f"The last policy that worked stands in, as this one is broken: {broken.problem}"]

    untrusted, by_board = [], {}
    for name, layer in shared.items():
        untrusted += untrusted_in(layer)
        for board in layer.get("boards", {}).keys() - _boards_in_use(merge([*before.values(), layer, *after.values()])):
            by_board[board] = trust.lacking(grants({"boards": {board: layer["boards"][board]}}, policy))
        if is_shared_machine:  # only the machine's own files turn scripts on
            shared[name] = _without_repro_switch(layer) | {"notify": ()}
    if not is_named:
        untrusted += trust.lacking(rewritten_programs((before | after).values(), policy))
    layers = before | shared | after
    config = Config(policy.repo, store, policy, merge(layers.values()), list(layers), untrusted, notices, own, broken)
    return replace(config, untrusted_boards=by_board)


def _boards_in_use(settings: Settings) -> set[str]:
    return {settings.board, *(rule.board for rule in settings.rules if rule.board)}


def _without_repro_switch(layer: Layer) -> Layer:
    repro = {key: value for key, value in layer.get("repro", {}).items() if key != "enabled"}
    return layer | {"repro": repro}


def own_files(store: Store, file: Path | None = None) -> tuple[list[Path], list[Path]]:
    """The user's own files: the one below the policy, and those above it."""
    named = file or os.environ.get("PANEL_CONFIG")
    before = [path for path in [user_file()] if path.exists()]
    after = [path for path in [store.root / "config.toml"] if path.exists()] + ([Path(named)] if named else [])
    return before, after


def own_layers(store: Store, file: Path | None = None) -> tuple[dict[str, Layer], dict[str, Layer]]:
    """The keys of `own_files`, by the file's name."""
    before, after = own_files(store, file)
    return {str(path): read_layer(path) for path in before}, {str(path): read_layer(path) for path in after}


def _edit_notices(policy: Policy, in_force: str | None) -> list[str]:
    try:
        edit = policy.own_edit()
    except UsageError as error:
        return [f"{error.message}, so it is not in force."]
    if edit is not None and in_force is None:
        return [f"Your edit of {FILE} is not in force; `git panel trust` puts it in force."]
    if edit is not None and edit != in_force:
        return [f"{FILE} has changed since you trusted it; `git panel trust` takes up those changes."]
    if edit is None and in_force is not None:
        return [f"An edit of {FILE} that you trusted earlier is still in force; `git panel trust` drops it."]
    return []


# Telling whether the configuration asks for warn mode, even where it cannot be loaded.


def config_in_warn_mode(repo: Repo, *, remote: str | None = None, at: Tip | None = None) -> Config | None:
    """None in block mode. Where a file is broken, the result has the default settings, which do for a secret scan."""
    try:
        config = load_config(repo, remote=remote, at=at)
    except PanelError:
        store, policy = Store.of(repo), Policy(repo, at or policy_tip(repo, remote))
        if _written_mode(store, policy, with_edit=at is None) != "warn":
            return None
        return Config(repo, store, policy, Settings(mode="warn"), [], [], [])
    return config if config.settings.mode == "warn" else None


def _written_mode(store: Store, policy: Policy, *, with_edit: bool) -> str | None:
    shared = policy.first_bytes()
    with suppress(PanelError):
        trust = load_trust(store)
        if with_edit and trust.edit is not None and trust.edit_of == policy.blob:
            shared = trust.edit.encode()
    below, above = own_files(store)
    mode = None
    for data in (*map(_first_bytes, below), shared, *map(_first_bytes, above)):
        mode = readable_keys(data).get("mode", mode)
    return mode


def _first_bytes(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(MAX_BYTES)
    return b""


# Keeping a policy that would stop every later push from arriving.


def problems_in(config: Config, change: Change) -> list[str]:
    """Why later pushes could not pass, were this change's `.panel.toml` in force. Empty where it leaves that alone."""
    if not _edits(change, FILE, *SIGNERS.values()):
        return []
    arriving = Policy.of_tree(config.repo, change.head)
    try:
        layer = arriving.layer()
    except ConfigError as error:
        return [error.message]
    problems = _problems_of_layer(config, layer) if _edits(change, FILE) else []
    if layer.get("server") == "verify" and not any(arriving.blobs(name) for name in SIGNERS.values()):
        problems.append(f'`server` is "verify", but there is no {SIGNERS["SSH"]}, so no receipt could count')
    return [f"{FILE}: {problem}" for problem in problems]


def _problems_of_layer(config: Config, layer: Layer) -> list[str]:
    """The file may name a board that this machine defines. No other key of this machine hides a fault from others."""
    own_boards = [{"boards": own.get("boards", {})} for own in (*config.own.below, *config.own.above)]
    settings = merge([*own_boards, layer])
    names = dict.fromkeys([settings.board, *layer.get("boards", {})])
    problems = [problem for name in names if (problem := board_problem(settings, name))]
    if problems:
        return problems
    keys = set(layer) if "board" in layer else set(layer) - {"min_vendors"}  # each machine may choose its own board
    return [*limit_problems(settings, keys), *rule_problems(settings)]


def _edits(change: Change, *names: str) -> bool:
    return any(entry.path.lower() in names for entry in change.entries)
