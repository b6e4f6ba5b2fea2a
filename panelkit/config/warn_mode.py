"""Telling whether the configuration asks for warn mode, even where it cannot be loaded."""

from contextlib import suppress
from pathlib import Path

from panelkit.config.layers import readable_keys
from panelkit.config.load import Config, load_config, own_files
from panelkit.config.policy import Policy
from panelkit.config.schema import Settings
from panelkit.config.trust import load_trust
from panelkit.git.branches import Tip, policy_tip
from panelkit.git.repo import Repo
from panelkit.model.errors import PanelError
from panelkit.model.texts import MAX_BYTES
from panelkit.store.files import Store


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
