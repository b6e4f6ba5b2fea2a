"""Lock files are not shown, but for the lines that fetch from a host which the file did not name before."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from panelkit.config.schema import LOCK_FILES
from panelkit.git.scratch import Scratch
from panelkit.model.change import SYMLINK, Entry, Side, decode
from panelkit.model.texts import as_utf8

LINES_FOR_A_HOST = 10  # a new mirror is on thousands

# Each gives a host and a path. Tools differ on where a host starts and ends, so it takes in the scheme, any user,
# and all else up to a slash.
_PATH = r"""([^\s"',]{0,300})"""
ADDRESSES = (
    re.compile(rf":(?=(//[^/\n]*){_PATH})"),
    re.compile(rf"(@[\w-]+\.[\w.-]*[a-z]:)(?=[\w/~]){_PATH}"),  # as ssh has it
    re.compile(rf"""((?:https?|ssh|git|github|gitlab|gist|bitbucket|sourcehut):)(?!//|[\s"']){_PATH}"""),
    re.compile(r'("host": ?"[^"]*|"resolved": ?"[^":/]*/[^":]*)(")'),  # Nix's, and npm's short form for GitHub
    re.compile(r"""((?:file:|link:|path = "|url = "(?![^"\n]*:))[^\s"',]+)()"""),  # an archive there is read by no seat
    re.compile(r"(\\(?:x|u00|u000000)[0-7].*|\\\r?\n)()"),  # escapes of YAML or TOML, which could spell any of these
)
SCHEME = re.compile(r"[\w+.-]*\Z")
# Fields that link to pages for people. A bump often adds some, and nothing is fetched from them.
FOR_PEOPLE = {
    "package-lock.json": ("funding", "deprecated"),
    "npm-shrinkwrap.json": ("funding", "deprecated"),
    "composer.lock": ("funding", "homepage", "support", "authors", "description", "_readme"),
}
PNPM_REMARK = re.compile(r"\n    deprecated: \w.*")


def lines_with_new_hosts(git: Scratch, entries: Iterable[Entry], exclude: Sequence[str]) -> dict[bytes, list[int]]:
    """Of the files that are left out, those to show all the same, each with the numbers of its lines.

    An empty list stands for the whole diff. A pattern of the user's own hides a file altogether.
    """
    found: dict[bytes, list[int]] = {}
    for entry in entries:
        *folders, name = entry.path.split("/")
        if not _has_a_lock_files_name(name):
            if any(map(_has_a_lock_files_name, folders)):  # to git, `*.lock` also matches com.example.lock/Door.java
                found[entry.raw_path] = []
        elif entry.new.mode == SYMLINK:
            found[entry.raw_path] = []
        elif entry.new.is_blob and not name.endswith(".lockb"):  # which is binary, so it has no line to show
            new = _text(git, entry.new)
            if addresses := _on_new_hosts(name, _text(git, entry.old), new):
                found[entry.raw_path] = _lines_naming(addresses, new)
    own_patterns = [pattern for pattern in exclude if pattern not in LOCK_FILES]
    for path in git.matching(own_patterns, found):
        del found[path]
    return found


def _has_a_lock_files_name(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in LOCK_FILES)


def _text(git: Scratch, side: Side) -> str:
    if not side.is_blob:
        return ""
    return decode(as_utf8(git.repo.objects.read(side.oid))).removeprefix("\ufeff")


def _on_new_hosts(name: str, old: str, new: str) -> dict[str, str]:
    old, new = _for_tools(name, old), _for_tools(name, new)
    added = set(new.split("\n")).difference(old.split("\n"))
    known = set(_addresses(old).values())
    return {address: host for address, host in _addresses("\n".join([*added, ""])).items() if host not in known}


def _for_tools(name: str, text: str) -> str:
    """The text without JSON's escapes, and without the fields that are for people."""

    def without_links(fields: dict[str, Any]) -> dict[str, Any]:
        for key in FOR_PEOPLE.get(name, ()):
            is_a_package = isinstance(fields.get(key), dict) and fields[key].keys() & {"version", "resolved"}
            if not is_a_package:
                fields.pop(key, None)
        return fields

    if name == "pnpm-lock.yaml":
        return PNPM_REMARK.sub("", text)
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(text, object_hook=without_links), ensure_ascii=False, separators=(",\n", ": "))
    return text


def _addresses(text: str) -> dict[str, str]:
    """Each address in a text, with its host."""
    text = text.replace("\\/", "/").lower()
    hosts = {}
    for pattern in ADDRESSES:
        for found in pattern.finditer(text):
            scheme = SCHEME.findall(text, max(0, found.start() - 12), found.start())[0]
            host = scheme + found[1].rstrip("\"',]}) \r")
            hosts[host + found[2]] = host
    return hosts


def _lines_naming(addresses: dict[str, str], text: str) -> list[int]:
    """None at all where a host is on no line, as it is spelled with escapes."""
    numbers = []
    seen: Counter[str] = Counter()
    for number, line in enumerate(text.split("\n"), 1):
        hosts = {addresses[address] for address in _addresses(line).keys() & addresses.keys()}
        seen.update(hosts)
        if any(seen[host] <= LINES_FOR_A_HOST for host in hosts):
            numbers.append(number)
    return numbers if seen.keys() == set(addresses.values()) else []
