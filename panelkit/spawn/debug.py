"""The log that `PANEL_DEBUG=1` turns on. It is in the spawn core because every layer may import that."""

import os

FORMAT = "panel debug %(relativeCreated)6.0f ms %(name)s: %(message)s"


def is_debugging() -> bool:
    return os.environ.get("PANEL_DEBUG") == "1"


def debug(topic: str, message: str, *values: object) -> None:
    """Log to stderr. People paste this into bug reports, so pass no text from a change, a prompt or a key."""
    if not is_debugging():
        return
    import logging  # an approved push is spared this import

    logging.basicConfig(format=FORMAT)  # other libraries stay at the level WARNING: httpx would log its addresses
    logger = logging.getLogger(f"panelkit.{topic}")
    logger.setLevel(logging.DEBUG)
    logger.debug(message, *values)


def debug_cache(what: str, found: object) -> None:
    debug("cache", "%s: %s", "hit" if found else "miss", what)
