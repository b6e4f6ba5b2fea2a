"""The seats that this clone goes without, under pauses/."""

from panelkit.model.pause import Pause
from panelkit.store.files import Store, digest
from panelkit.store.runs import now


def active_pauses(store: Store) -> list[Pause]:
    return [pause for pause in store.load_all("pauses", Pause) if now() < pause.until]


def save_pause(store: Store, pause: Pause) -> None:
    """It replaces an earlier pause of that seat."""
    store.save(_name(pause), pause)


def end_pause(store: Store, pause: Pause) -> None:
    store.delete(_name(pause))


def _name(pause: Pause) -> str:
    return f"pauses/{digest(pause.seat)}.json"
