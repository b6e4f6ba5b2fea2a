"""Shims as files: writing and recognising them, and keeping the hooks they replace and the lines others add."""

import filecmp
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
from msgspec.structs import asdict, replace

SHEBANG = "#!/bin/sh\n"
MARK = re.compile(r"^# git-panel shim, format (\d+)\. .*\n", re.M)
INCLUDE = '. "${0%/*}/shared.sh"\n'
SETTINGS = re.compile(r"(?<=^# settings\n).*?(?=^# end of settings\n)", re.M | re.S)
SETTING = re.compile(r"""^(?:program|options|kept|framework|arguments)=(?:'[^']*'|"[^"]*"|[^'"\n])*\n""", re.M)
# Code of released shims, with what it has become. A line that leaves hooks/ is else taken for somebody's edit.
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
    framework: str = ""  # "yes" where our ids in the pre-commit framework placed it, and not `install`
    arguments: str = ""  # the `args` of the id, quoted for a shell


class AddedLines(Struct, frozen=True):
    """What somebody has added to a shim, by whether it runs before our code or after it."""

    shebang: str = SHEBANG
    before: str = ""
    after: str = ""

    def __bool__(self) -> bool:
        return bool(self.before.strip() or self.after.strip())

    def around(self, code: str) -> str:
        return self.shebang + self.before + code + self.after


def shipped(path: str) -> Path:
    """A file that the wheel carries from outside the package: inside it once built, beside it in a checkout."""
    package = Path(__file__).parents[1]
    built = package / "_data" / path
    return built if built.exists() else package.parent / path


def own_program() -> str:
    """The path that we were started by. Links stay unresolved, as they are what survives an upgrade."""
    started = Path(sys.argv[0])
    if started.name == "git-panel":
        return str(started.absolute())
    return os.path.join(sysconfig.get_path("scripts"), "git-panel")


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
    return is_executable(program) and (named is None or is_executable(Path(named[1])))


def write_shim(path: Path, hook: str, settings: ShimSettings) -> None:
    """Lines that somebody added to the shim at this path stay."""
    assignments = "".join(f"{name}={shlex.quote(value)}\n" for name, value in asdict(settings).items())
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
        while start < end < len(theirs) and theirs[start] == theirs[end]:  # their `}` was taken for ours above it
            start, end = start + 1, end + 1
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


def write_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """By rename, so that git never runs half a script, and a full disk cannot cost one. By default the mode stays."""
    if mode is None and path.exists():
        mode = path.stat().st_mode
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.new")
    try:
        draft.touch(0o600 if mode else 0o666)  # an agent's settings may hold keys
        draft.write_bytes(data)
        if mode:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_script(path: Path, text: str) -> None:
    write_file(path, os.fsencode(text), 0o755)


def rewrite_script(path: Path, text: str) -> None:
    """It keeps its mode, and a symlink stays one."""
    write_file(path.resolve(), os.fsencode(text))


def read_script(path: Path) -> str:
    return os.fsdecode(path.read_bytes())


class HooksFolder:
    """A hook that we replace moves to a folder at the same depth, so its name and its relative paths still hold."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.keep = path.with_name(f"{path.name}.before-panel")

    def slot(self, hook: str) -> Path:
        """The file that must be our shim for git to reach it."""
        if framework_at(self.path / hook):
            return self.path / f"{hook}.legacy"
        return self.path / hook

    def shims(self, hook: str) -> list[Path]:
        """The one that git reaches, then those that another tool has moved: to NAME.old, or into NAME.d/."""
        places = [self.slot(hook), *sorted(self.path.glob(f"{hook}*")), *sorted(self.path.glob(f"{hook}*/*"))]
        return list(filter(read_shim, dict.fromkeys(places)))

    def kept(self, hook: str) -> Path | None:
        path = self.keep / hook
        return path if os.path.lexists(path) and not self._is_neighbour_link(path) else None

    def has_lefthook(self) -> bool:
        """Lefthook sets aside whatever it finds under the names in its configuration, which can grow at any time."""
        files = [*self.path.glob("*"), *self.keep.glob("*")]
        return any(is_lefthook(path) and not path.suffix for path in files)

    def links_to(self, hook: str) -> set[str]:
        """The other hooks that are links to this one, and so would run whatever took its place."""
        names = set()
        for path in self.path.glob("*"):
            if path.is_symlink() and os.path.normpath(self.path / path.readlink()) == str(self.slot(hook)):
                names.add(path.name)
        return names

    def place(self, hook: str, settings: ShimSettings) -> None:
        slot = self.slot(hook)
        if os.path.lexists(slot) and read_shim(slot) is None:
            for moved in self.shims(hook):  # the tool that took its place may call it
                self._give_back(hook, moved)
            self._keep(hook, slot)
        kept = self.path.name if self.kept(hook) else ""
        try:
            write_shim(slot, hook, replace(settings, kept=kept))
        finally:
            self._restore(hook)
            self._tidy()

    def remove(self, hook: str) -> None:
        """Take our shim out wherever it is."""
        self._restore(hook)
        for shim in self.shims(hook):
            self._give_back(hook, shim)
        self._tidy()

    def _keep(self, hook: str, slot: Path) -> None:
        self.keep.mkdir(exist_ok=True)
        earlier = self.kept(hook)
        is_same = earlier and earlier.exists() and slot.exists() and filecmp.cmp(earlier, slot, shallow=False)
        if earlier and not is_same and not is_lefthook(earlier):
            earlier.rename(self.place_aside(hook))  # the tool that wrote over our shim would have written over this
        slot.replace(self.keep / hook)

    def place_aside(self, hook: str) -> Path:
        number = 1
        while os.path.lexists(self.keep / f"{hook}.replaced-{number}"):
            number += 1
        return self.keep / f"{hook}.replaced-{number}"

    def _give_back(self, hook: str, shim: Path) -> None:
        """Leave at this path what would be there had we never been installed, with the lines that others added."""
        kept, added = self.kept(hook), added_lines(shim, hook)
        if kept and is_lefthook(kept) and is_lefthook(self.path / hook):  # lefthook has written itself anew
            kept.unlink()
            kept = None
        if kept and added and not _add_to_script(kept, added):
            write_script(self.place_aside(hook), added.around(""))
        if kept:
            kept.replace(shim)
        elif added:
            write_script(shim, added.around(""))
        else:
            shim.unlink()

    def _restore(self, hook: str) -> None:
        """Put a kept hook back into an empty slot: our shim was deleted by hand, or could not be written."""
        if (kept := self.kept(hook)) and not os.path.lexists(slot := self.slot(hook)):
            kept.rename(slot)

    def _is_neighbour_link(self, path: Path) -> bool:
        """Whether it is one of the links by which the shims show a kept hook its old neighbours."""
        return path.is_symlink() and path.readlink() == Path("..", self.path.name, path.name)

    def _tidy(self) -> None:
        if not self.keep.is_dir():
            return
        for link in filter(self._is_neighbour_link, list(self.keep.iterdir())):
            link.unlink()
        if not any(self.keep.iterdir()):
            self.keep.rmdir()


def _add_to_script(script: Path, added: AddedLines) -> bool:
    """Returns whether it can take them. Its own code goes into a subshell, so that its `exit 0` skips no line."""
    if script.is_symlink() or not is_executable(script) or not is_shell_script(text := read_script(script)):
        return False
    if text.startswith("#!"):
        shebang, _, text = text.partition("\n")
        added = replace(added, shebang=f"{shebang}\n")
    rewrite_script(script, added.around(f"(:\n{text}\n) || exit\n" if added.after else text))
    return True


def framework_at(hook: Path) -> str | None:
    """Which of pre-commit and prek owns this hook, if either. Both run NAME.legacy first, with all of stdin."""
    text = script_text(hook)
    found = re.search(r"^# File generated by (pre-commit|prek):", text, re.M)
    if found and f"--hook-type={hook.name}" in text and is_executable(hook):
        return found[1]
    return None


def is_lefthook(hook: Path) -> bool:
    return "call_lefthook run" in script_text(hook)


def is_husky(folder: Path) -> bool:
    """Husky 9 generates `_`, which a fresh work tree lacks; the user's scripts are in the folder above."""
    return folder.name == "_" and (folder.parent.name == ".husky" or (folder / "h").exists())
