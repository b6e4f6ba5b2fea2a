"""Shims as files: filling one in, writing it, and recognising one of any release."""

import os
import re
import shlex
import sys
import sysconfig
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from panelkit.install.package_data import shipped

MARK = "#!/bin/sh\n# git-panel shim, format "
INCLUDE = '. "${0%/*}/shared.sh"\n'
SETTINGS = re.compile(r"(?<=^# settings\n).*?(?=^# end of settings\n)", re.M | re.S)


class ShimSettings(Struct, frozen=True):
    """The shell variables at the top of a shim."""

    program: str = ""
    options: str = ""  # the flags that `install` was given
    kept: str = ""  # the hooks folder's name, where the shim took the place of another hook


def own_program() -> str:
    """The path that we were started by. Links stay unresolved, as they are what survives an upgrade."""
    started = Path(sys.argv[0])
    return str(started.absolute() if started.name == "git-panel" else Path(sysconfig.get_path("scripts"), "git-panel"))


def script_text(path: Path) -> str:
    """The start of a hook, or nothing where there is no file to read."""
    try:
        with path.open("rb") as file:
            return os.fsdecode(file.read(65536))
    except OSError:
        return ""


def read_shim(path: Path) -> ShimSettings | None:
    """The settings of the shim at this path; None for anything else, a link to a shim included."""
    text = script_text(path)
    if path.is_symlink() or not text.startswith(MARK):
        return None
    try:
        values = dict(word.split("=", 1) for word in shlex.split("".join(SETTINGS.findall(text))))
    except ValueError:  # damaged by an edit, and still ours to replace
        values = {}
    return ShimSettings(*(values.get(field, "") for field in ShimSettings.__struct_fields__))


def looks_on_path(shim: Path) -> bool:
    """Whether this shim uses the `git-panel` on PATH once its own has gone. Those of format 1 do not."""
    return not script_text(shim).startswith(f"{MARK}1.")


def is_executable(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


def can_start(program: Path) -> bool:
    """The same test as the shims make: the program is executable, and so is the interpreter that it names."""
    named = re.match(r"#!(/\S+)", script_text(program))
    needed = [program, Path(named[1])] if named else [program]
    return all(is_executable(path) for path in needed)


def write_shim(path: Path, hook: str, settings: ShimSettings) -> None:
    assignments = "".join(f"{key}={shlex.quote(value)}\n" for key, value in asdict(settings).items())
    shared = SETTINGS.sub(lambda _: assignments, script_text(shipped("hooks/shared.sh")))
    write_script(path, shipped(f"hooks/{hook}").read_text("utf-8").replace(INCLUDE, f"\n{shared}"))


def write_script(path: Path, text: str) -> None:
    """By rename, so that git never runs half a script."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_bytes(os.fsencode(text))
        draft.chmod(0o755)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
