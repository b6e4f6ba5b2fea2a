"""A quick first pass that clears most content, so that the full scanner need not be loaded.

Most of the time that kingfisher takes to load goes into the filters with which its rules drop false alarms. The screen
is kingfisher with the same patterns and no filters. It finds all that the full rules find, and more; so where it finds
nothing, there is nothing. Whatever it does find is left to the full rules to judge.
"""

from typing import TYPE_CHECKING

import msgspec

from panelkit.store.files import Store, digest

if TYPE_CHECKING:
    import kingfisher_sdk

# What decides whether a rule matches. Its other fields can only drop a match.
MATCHING_FIELDS = ("id", "pattern", "path", "betterleaks_secret_group", "min_entropy", "confidence", "authoritative")


class Screen:
    """Its rules are copied from the full ones, and kept in the store for later runs. No store, no screen."""

    def __init__(self, store: Store | None, engine_version: str) -> None:
        self._store = store
        self._name = f"screen/{digest(engine_version, MATCHING_FIELDS)}.yml"
        self._engine: kingfisher_sdk.Scanner | None = None

    def load(self) -> bool:
        """Whether there is a screen to use. A damaged one is deleted, to be made again."""
        if self._engine is None and self._store and self._store.read(self._name) is not None:
            import kingfisher_sdk

            try:
                rules = kingfisher_sdk.Rules([self._store.path(self._name)], builtins=False)
            except (ValueError, RuntimeError):
                self._store.delete(self._name)
            else:
                self._engine = kingfisher_sdk.Scanner(rules)
        return self._engine is not None

    def clears(self, data: bytes) -> bool:
        """Whether the full rules are sure to find no secret here. Until it is loaded, it clears nothing."""
        return self._engine is not None and not self._engine.scan(data)

    def save(self, full_rules: "kingfisher_sdk.Rules") -> None:
        """Make the screen, unless there is one."""
        if self._store is None or self._store.read(self._name) is not None:
            return
        rules = []
        for summary in full_rules.metadata():
            if summary["visible"]:  # the others find the second half of a key pair, which alone is no secret
                rule = full_rules.detail(summary["id"])
                rules.append({"name": rule["id"], **{field: rule[field] for field in MATCHING_FIELDS}})
        self._store.write(self._name, msgspec.json.encode({"rules": rules}))  # kingfisher reads JSON as YAML
