"""Whether a shell command would skip the git hooks. It stops a short cut, not an agent that hides."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

# For `grep -Ei` on the hook's input. Python is started only where it matches, so it must cover all that is found below.
SUSPECT = (
    r"no-veri|hookspath|send-pack|jj git|husky=|lefthook=|skip=|hook\.(git|pre)-|\.git/(panel-)?hooks|commit.* -[a-z]*n"
)

HOOKS_OF = {
    "push": ("pre-push",),
    "commit": ("pre-commit",),
    "merge": ("pre-merge-commit",),
    "pull": ("pre-merge-commit",),
}
ALL_HOOKS = ("pre-push", "pre-commit", "pre-merge-commit")
OUR_HOOKS = "|".join(ALL_HOOKS)
SWITCH = re.compile(r"HUSKY=0|LEFTHOOK=(0|false)|SKIP=.*panel-.*|GIT_CONFIG_\w+=.*(?i:core\.hookspath).*")
SETTING = re.compile(rf"core\.hookspath|hook\.(?:git-panel|{OUR_HOOKS})[\w.-]*", re.IGNORECASE)
OUR_HOOK_FILE = re.compile(rf"(.*)\.git/(?:panel-hooks.*|hooks(?:/|/\*|/(?:{OUR_HOOKS})(?:\.legacy|\*)?)?)")
GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--config-env", "--git-dir", "--work-tree", "--namespace")
TAKES_VALUE = re.compile(r"-[aeqsv]*[mFCct]|--(message|file|push-option|author|trailer)")
SHORT_NO_VERIFY = re.compile(r"-[aeiopqsvz]*n\w*")  # of `git commit` only

# What can stand before the program's name.
PREFIX = re.compile(
    r"\w+=.*|-.*|[\d.]+[smh]?|[{!]|if|then|else|elif|do|while|until|env|export|command|exec|time|timeout|nohup|nice"
    r"|sudo|xargs|uv|poetry|pipenv|pdm|pixi|run",
    re.DOTALL,
)
HERE_DOCUMENT = re.compile(r"""<<-?\s*['"\\]?(\w+)['"]?([^\n]*)\n.*?^\t*\1$""", re.DOTALL | re.MULTILINE)
TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
      | (?P<word>(?:'[^']*' | "(?:\\.|[^"\\])*" | \\. | [<>]& | [^\s;&|()`'"\\])+)
      | [;&|()`\n]""",
    re.DOTALL | re.VERBOSE,
)


class Skip(NamedTuple):
    how: str
    hooks: Sequence[str]
    folder: Path


def skipped_hooks(line: str, folder: Path) -> Iterator[Skip]:
    exported = None
    for words in _simple_commands(line):
        switch = exported
        while words and PREFIX.fullmatch(words[0]):
            word = words.pop(0)
            if SWITCH.fullmatch(word):
                switch = word
        if not words:
            exported = switch
            continue
        name, args = os.path.basename(words[0]), words[1:]
        if name == "cd" and args:
            folder = _moved(folder, args[-1])
        elif name in ("git", "git-panel"):
            yield from _in_git(args, folder, switch)
        elif [name, *args[:2]] == ["jj", "git", "push"]:
            yield Skip("jj git push", HOOKS_OF["push"], folder)
        elif name in ("sh", "bash", "zsh", "eval"):
            yield from skipped_hooks(" ".join([switch or "", *args]), folder)
        elif name in ("rm", "mv", "chmod", "unlink") and "+x" not in args:
            for file in filter(None, map(OUR_HOOK_FILE.fullmatch, args)):
                yield Skip(f"{name} {file[0]}", ALL_HOOKS, _moved(folder, file[1]))


def _simple_commands(line: str) -> list[list[str]]:
    """The words of each, without their quotes. Nothing is expanded."""
    commands: list[list[str]] = [[]]
    for token in TOKEN.finditer(HERE_DOCUMENT.sub(r"\2", line).replace("\\\n", "")):
        if token["word"]:
            commands[-1] += shlex.split(token["word"])
        else:
            commands.append([])
    return commands


def _moved(folder: Path, to: str) -> Path:
    """A path that only the shell could work out is taken to stay in the project."""
    return folder if "$" in to else folder / os.path.expanduser(to)


def _in_git(args: list[str], folder: Path, switch: str | None) -> Iterator[Skip]:
    while args and (args[0].startswith("-") or args[0] == "panel"):
        option = args.pop(0)
        value = args.pop(0) if args and option in GIT_OPTIONS_WITH_VALUE else option.partition("=")[2]
        if option == "-C":
            folder = _moved(folder, value)
        elif SETTING.match(value):
            switch = value
    if not args:
        return
    verb, *rest = args
    if verb == "send-pack":
        yield Skip("git send-pack", HOOKS_OF["push"], folder)
    elif verb == "config" and (setting := _changed_setting(rest)):
        yield Skip(f"git config {setting}", ALL_HOOKS, folder)
    elif verb in HOOKS_OF and (how := switch or _no_verify(verb, rest)):
        yield Skip(how, HOOKS_OF[verb], folder)


def _changed_setting(args: Sequence[str]) -> str | None:
    for position, word in enumerate(args):
        has_value = any(not re.match(r"\d*[<>]", later) for later in args[position + 1 :])
        is_removed = any(re.match(r"-*(unset|remove-section)", earlier) for earlier in args[:position])
        if SETTING.fullmatch(word) and (has_value or is_removed):
            return word
    return None


def _no_verify(verb: str, args: Sequence[str]) -> str | None:
    """git takes any abbreviation that is not ambiguous. To `push`, `merge` and `pull`, -n means something else."""
    words = iter(args)
    for word in words:
        if word in ("--no-veri", "--no-verif", "--no-verify"):
            return word
        if verb == "commit" and SHORT_NO_VERIFY.fullmatch(word):
            return word
        if TAKES_VALUE.fullmatch(word):
            next(words, None)
    return None
