"""Overrides, under overrides/. They are never pruned."""

from msgspec.structs import replace

from panelkit.model.decision import Override
from panelkit.store.files import Store


def save_override(store: Store, override: Override) -> None:
    store.save(f"overrides/{override.change}/{override.run}.json", override)
    for obstacle in override.accepted:
        if obstacle.reason == "secret":  # accepted wherever it turns up again
            store.save(_secret_name(obstacle.key), replace(override, accepted=[obstacle]))


def overrides_of(store: Store, change: str) -> list[Override]:
    return [found for found in store.load_all(f"overrides/{change}", Override) if found.change == change]


def accepted_for(store: Store, change: str) -> dict[str, str]:
    """The key of each accepted obstacle, with the reason given. Of a refusal, the ledger has the last word."""
    accepted: dict[str, str] = {}
    for override in overrides_of(store, change):
        accepted |= {obstacle.key: override.reason for obstacle in override.accepted if obstacle.reason != "disagree"}
    return accepted


def secret_override(store: Store, key: str) -> Override | None:
    return store.load(_secret_name(key), Override)


def all_overrides(store: Store) -> list[Override]:
    return [found for change in store.names("overrides") for found in overrides_of(store, change)]


def _secret_name(key: str) -> str:
    return f"overrides/secrets/{key.removeprefix('secret:')}.json"
