"""Reading the configuration that a user has given to a vendor's CLI, to learn how it reaches its model."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from . import Call, Failure

# What each cloud's SDK reads to find its account, its region and its credentials.
AWS = r"AWS_\w+"
AZURE = r"AZURE_\w+|IDENTITY_(?:ENDPOINT|HEADER)|MSI_(?:ENDPOINT|SECRET)"
GOOGLE_CLOUD = (
    r"GOOGLE_CLOUD_\w+|GOOGLE_APPLICATION_CREDENTIALS|GCLOUD_PROJECT|CLOUDSDK_\w+"
    r"|GCE_METADATA_\w+|METADATA_SERVER_DETECTION"
)

_JSON_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_JSON_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_JSON_STRING}|,(?=\s*[}}\]])")
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*["']?([^"'\s#]*)""", re.MULTILINE)


def home(call: Call) -> Path:
    """The home folder, as the program will see it."""
    return Path(call.env.get("HOME") or Path.home())


def exported(call: Call) -> dict[str, str]:
    """The user's whole environment, with the seat's `env` on top."""
    return {**os.environ, **call.env}


def seat_variables(call: Call) -> dict[str, str]:
    """The seat's `env`, which outranks what the user has configured."""
    return {name: call.env[name] for name in call.seat.env}


def matching(pattern: str, variables: Mapping[str, str]) -> dict[str, str]:
    """The variables whose whole name matches."""
    return {name: value for name, value in variables.items() if re.fullmatch(pattern, name)}


def picked(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Those of these names that are set, and not empty."""
    return {name: values[name] for name in names if values.get(name) not in (None, "")}


def named_in(text: str, variables: Mapping[str, str]) -> dict[str, str]:
    """The variables that a command or a setting refers to: $NAME, ${NAME}, {env:NAME} or `printenv NAME`."""
    return picked(variables, re.findall(r"(?:\$\{?|\{env:|\bprintenv\W+)(?!GIT_)(\w+)", text))


def table(settings: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """The table under these nested keys, or an empty one."""
    for key in keys:
        if not isinstance(settings.get(key), dict):
            return {}
        settings = settings[key]
    return dict(settings)


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Settings from several files, weakest first. Tables are merged, and other values are replaced."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            result[key] = merged(table(result, key), value) if isinstance(value, dict) else value
    return result


def parse_json(text: str) -> Any:
    """JSON as settings files have it, with comments and trailing commas."""
    for ignored in (_COMMENT, _TRAILING_COMMA):
        text = ignored.sub(lambda found: found[1] or "", text)
    return json.loads(text.strip() or "{}")


def read_json(path: Path) -> dict[str, Any]:
    return _read(path, parse_json)


def read_state(path: Path) -> dict[str, Any]:
    """A file that the program writes, perhaps just now. It reads it itself too, so no route is lost if we cannot."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def read_toml(path: Path) -> dict[str, Any]:
    return _read(path, tomllib.loads)


def read_dotenv(path: Path) -> dict[str, str]:
    """The one-word values of a `.env` file. Some projects have a virtual environment of that name."""
    return _read(path, lambda text: dict(_ASSIGNMENT.findall(text))) if os.path.isfile(path) else {}


def _read(path: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    """A missing file is empty. One that cannot be understood may name a gateway, so nothing is sent."""
    try:
        settings = parse(path.read_text("utf-8-sig", errors="replace"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise refusal(f"{path}, which may name a gateway, cannot be read: {error}", f"correct {path}") from error
    if not isinstance(settings, dict):
        raise refusal(f"{path}, which may name a gateway, holds no table of settings", f"correct {path}")
    return settings


def refusal(detail: str, remedy: str) -> Failure:
    """The user's route cannot be followed. That is no outage, so `optional` and `fallback` do not hide it."""
    return Failure("crashed", detail, remedy)


def bypass_refusal(setup: str) -> Failure:
    detail = f"{setup}, which the seat's API key would go round"
    return refusal(detail, "remove the seat's `auth`, or name the endpoint in its url")


def refuse_project_route(call: Call, names: tuple[str, ...], has_route: Callable[[Path], bool], remedy: str) -> None:
    """Stop a review from going straight to the vendor where a file of the current project routes the CLI elsewhere.

    That route cannot be followed either: the change under review could have written the file.
    """
    for folder in _project_folders(call):
        for name in names:
            try:
                routed = has_route(folder / name)
            except Failure:
                continue  # the CLI could not read it either, and a project's broken file must not block its own repair
            if routed:
                detail = f"{folder / name} sets a gateway or cloud, and a review does not obey a project's files"
                raise refusal(detail, f"{remedy}, or name the endpoint in the seat's url")


def _project_folders(call: Call) -> list[Path]:
    """From the current folder up to the root of its repository, if it is in one."""
    here = Path.cwd()
    folders = []
    for folder in (here, *here.parents):
        if folder == home(call).resolve():
            break
        folders.append(folder)
        if os.path.exists(folder / ".git"):
            return folders
    return []


def is_gateway(url: str | None, vendor_host: str) -> bool:
    """Whether this address is set, and is not the vendor's own."""
    return bool(url) and not re.match(rf"https://{re.escape(vendor_host)}(?::443)?(?:/|$)", str(url))


def same_address(one: str | None, other: str | None) -> bool:
    """Whether two base URLs differ at most by a slash at the end."""
    return str(one or "").rstrip("/") == str(other or "").rstrip("/")
