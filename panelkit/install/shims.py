"""Shims as files: writing one, recognising one of any release, and finding the lines that others added to it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from panelkit.install.package_data import shipped

SHEBANG = "#!/bin/sh\n"
MARK = re.compile(r"^# git-panel shim, format (\d+)\. .*\n", re.M)
INCLUDE = '. "${0%/*}/shared.sh"\n'
SETTINGS = re.compile(r"(?<=^# settings\n).*?(?=^# end of settings\n)", re.M | re.S)
SETTING = re.compile(r"""^(?:program|options|kept)=(?:'[^']*'|"[^"]*"|[^'"\n])*\n""", re.M)
# Code of earlier formats, with what it has become. It must not be taken for somebody's edit.
REWORDED = {
    'command -v "$program" >/dev/null && exec': "choose_program && exec",
    '"$refs"; } | "$kept_hook" "$@"': '"$refs"; } | "$@"',
    "</dev/null >/dev/null 2>&1 &\nexit 0\n": "</dev/null >/dev/null 2>&1 &\n",
}
# Above the review, such a line could take the pushed refs from it, or end the hook.
PREEMPTS = re.compile(r"^[^#\n]*\b(?:read|cat|exec|git[ -]lfs|exit(?! +[1-9]))\b", re.M)
NEEDS_SHIM = re.compile(r"^(?!#)(?=.*(?:\brun_panel|\brun_kept_hook|\$program\b|\$kept_hook\b))", re.M)


class ShimSettings(Struct, frozen=True):
    """The shell variables at the top of a shim."""

    program: str = ""
    options: str = ""  # the flags that `install` was given
    kept: str = ""  # the hooks folder's name, where the shim took the place of another hook


class AddedLines(Struct, frozen=True):
    """What somebody has added to a shim, by whether it runs before our code or after it."""

    shebang: str = SHEBANG
    before: str = ""
    after: str = ""

    def __bool__(self) -> bool:
        return bool(self.before.strip() or self.after.strip())

    def around(self, code: str) -> str:
        return self.shebang + self.before + code + self.after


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
    if path.is_symlink() or not MARK.search(text):
        return None
    values = {}
    for setting in SETTING.findall("".join(SETTINGS.findall(text))):
        name, _, value = setting.partition("=")
        with suppress(ValueError):  # damaged by an edit, and still ours to replace
            values[name] = " ".join(shlex.split(value, comments=True))
    return ShimSettings(**values)


def looks_on_path(shim: Path) -> bool:
    """Whether this shim uses the `git-panel` on PATH once its own has gone. Those of format 1 do not."""
    return MARK.findall(script_text(shim)) != ["1"]


def is_executable(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


def can_start(program: Path) -> bool:
    """The same test as the shims make: the program is executable, and so is the interpreter that it names."""
    named = re.match(r"#!(/\S+)", script_text(program))
    needed = [program, Path(named[1])] if named else [program]
    return all(is_executable(path) for path in needed)


def write_shim(path: Path, hook: str, settings: ShimSettings) -> None:
    """Lines that somebody added to the shim at this path stay."""
    assignments = ""
    for name, value in asdict(settings).items():
        assignments += f"{name}={shlex.quote(value)}\n"
    code = SETTINGS.sub(lambda _: assignments, _template(hook))
    write_script(path, added_lines(path, hook).around(code))


def _template(hook: str) -> str:
    """The shim, less its first line."""
    own, shared = script_text(shipped(f"hooks/{hook}")), script_text(shipped("hooks/shared.sh"))
    return own.removeprefix(SHEBANG).replace(INCLUDE, f"\n{shared}")


def added_lines(shim: Path, hook: str) -> AddedLines:
    """Those that cannot run apart from the code that they were written into become comments."""
    if read_shim(shim) is None:
        return AddedLines()
    text = read_script(shim).replace("\r\n", "\n").rstrip("\n") + "\n"
    shebang = text[: text.index("\n") + 1] if text.startswith("#!") else SHEBANG
    ours, theirs = _comparable(_template(hook)), _comparable(text.removeprefix(shebang))
    before = after = ""
    for kind, _, _, start, end in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        lines = NEEDS_SHIM.sub("# ", "".join(theirs[start:end]))
        if end == len(theirs) or after or PREEMPTS.search(lines):
            after += lines
        else:
            before += lines
    return AddedLines(shebang, _runnable(before), _runnable(after))


def _comparable(text: str) -> list[str]:
    """A shim's lines, less those that differ from one install or release to the next."""
    for old, new in REWORDED.items():
        text = text.replace(old, new)
    text = SETTINGS.sub(lambda block: SETTING.sub("", block[0]), MARK.sub("", text))
    return text.splitlines(keepends=True)


def _runnable(lines: str) -> str:
    if not lines:
        return lines
    parsed = subprocess.run([shutil.which("bash") or "/bin/sh", "-n"], input=os.fsencode(lines), capture_output=True)
    return textwrap.indent(lines, "# ") if parsed.returncode else lines


def is_shell_script(text: str) -> bool:
    if text.startswith("#!"):
        return bool(re.match(r"#!.*\b(ba|da|k|z)?sh\b", text))
    return "\0" not in text


def write_script(path: Path, text: str, mode: int = 0o755) -> None:
    """By rename, so that git never runs half a script, and a full disk cannot cost one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_bytes(os.fsencode(text))
        draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_script(path: Path) -> str:
    return os.fsdecode(path.read_bytes())


def rewrite_script(path: Path, text: str) -> None:
    """It keeps its mode, and a symlink stays one."""
    write_script(path.resolve(), text, path.stat().st_mode)
