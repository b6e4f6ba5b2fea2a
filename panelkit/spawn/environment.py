"""What a reviewer may know of our environment: an allow-list, and a key only where the seat asks for one."""

import os
import re
from collections.abc import Iterable, Mapping

from .seats import API_KEYS, HARNESSES, Seat, vendor_of

SEAT_MARKER = "PANEL_SEAT"  # tells the hooks of a coding agent that it is at work as a seat
NETWORK = (
    r"(?i:(?:https?|all|no)_proxy)|SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL)_CA_BUNDLE"
    r"|NODE_(?:EXTRA_CA_CERTS|USE_SYSTEM_CA|USE_ENV_PROXY)"
)
_SECRET = r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL"
_ALLOWED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LANGUAGE|LC_[A-Z]+|__CF_USER_TEXT_ENCODING"
    r"|XDG_(?:CONFIG|DATA|CACHE|STATE)_HOME|XDG_RUNTIME_DIR|DBUS_SESSION_BUS_ADDRESS"  # logins live in keyrings
    rf"|(?:ASDF|MISE|NODENV|VOLTA)_(?!\w*(?:{_SECRET}))\w+"  # the shims of version managers
    rf"|{NETWORK}"
)
_SECRET_NAME = re.compile(_SECRET, re.IGNORECASE)
_TOKEN_IN_HEADER = re.compile(r"([^\s,:]{16,})[ \t]*(?:,|$)", re.MULTILINE)  # a shorter value may be a team's name
_SHORTEST_SECRET = 8  # masking a value such as "1" would shred the reply


def key_names(seat: Seat) -> tuple[str, ...]:
    """The variables that may hold this seat's API key: none unless it asks for one, and never a rival's."""
    if seat.auth != "api_key":
        return ()
    if seat.key_env:
        return (seat.key_env,)
    if seat.harness == "openai":
        return ("OPENAI_API_KEY",)  # the endpoint need not be the model's maker, who alone may see the maker's key
    return API_KEYS.get(HARNESSES[seat.harness].vendor or vendor_of(seat), ())


def child_environment(seat: Seat, inherits: Iterable[str] = ()) -> dict[str, str]:
    """The allow-list, the harness's own variables (`inherits`), the seat's key, its `pass_env` and its `env`."""
    named = {*inherits, *key_names(seat), *seat.pass_env}
    env = {name: value for name, value in os.environ.items() if name in named or _ALLOWED.fullmatch(name)}
    env[SEAT_MARKER] = seat.name
    return env | {name: os.path.expanduser(value) for name, value in seat.env.items()}


def api_key(seat: Seat) -> str | None:
    """The seat's API key, where it asks for one and has one."""
    env = child_environment(seat)
    return next((env[name].strip() for name in key_names(seat) if env.get(name)), None)


def masked(text: str, seat: Seat, env: Mapping[str, str], others: Iterable[str] = ()) -> str:
    """The text without the keys that we handed over, which servers and crashing programs like to repeat."""
    secrets = {value.strip() for name, value in env.items() if name == seat.key_env or _SECRET_NAME.search(name)}
    secrets.update(others)
    for name, value in env.items():
        if "HEADER" in name:
            secrets.update(_TOKEN_IN_HEADER.findall(value))
    secrets.update(re.findall(r"://[^/:@\s]*:([^/@\s]+)@", " ".join([seat.url or "", *env.values()])))
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[masked]")
    return text
