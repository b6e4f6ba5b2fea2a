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
from panelkit.model.change import Entry, Side, decode
from panelkit.model.texts import as_utf8

LINES_FOR_A_HOST = 10  # a new mirror is on thousands

# The scheme and any user count as part of the host, as tools differ on where those end.
URLS = (
    re.compile(r"""(://[^/\s"',]*)[^\s"',]*"""),
    re.compile(r"""(git@[\w.-]+:|git(?:hub|lab):)[^\s"',]*"""),
    re.compile(r"""(bitbucket:)[^\s"',]*"""),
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
    """Their numbers, by the path of each lock file that has any and that no pattern of the user's own excludes.

    A list is empty where the host is spelled with escapes, so that no line shows it.
    """
    found = {}
    for entry in entries:
        name = entry.path.rpartition("/")[2]
        if not entry.new.is_blob or not any(fnmatchcase(name, pattern) for pattern in LOCK_FILES):
            continue
        if name.endswith(".lockb"):  # binary, so there is no line to show
            continue
        old, new = _text(git, entry.old), _text(git, entry.new)
        known = set(_hosts(_for_tools(name, old)).values())
        hosts = {url: host for url, host in _hosts(_for_tools(name, new)).items() if host not in known}
        own_patterns = [pattern for pattern in exclude if pattern not in LOCK_FILES]
        if hosts and not git.matching(own_patterns, [entry.raw_path]):
            found[entry.raw_path] = _lines_naming(hosts, new)
    return found


def _text(git: Scratch, side: Side) -> str:
    if not side.is_blob:
        return ""
    return decode(as_utf8(git.repo.objects.read(side.oid))).removeprefix("\ufeff")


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
        return json.dumps(json.loads(text, object_hook=without_links), ensure_ascii=False)
    return text


def _hosts(text: str) -> dict[str, str]:
    """Each address in a text, with its host."""
    text = text.replace("\\/", "/").lower()
    hosts = {}
    for pattern in URLS:
        for url in pattern.finditer(text):
            scheme = SCHEME.findall(text, max(0, url.start() - 12), url.start())[0]
            hosts[scheme + url[0]] = scheme + url[1]
    return hosts


def _lines_naming(hosts: dict[str, str], text: str) -> list[int]:
    numbers = []
    seen: Counter[str] = Counter()
    for number, line in enumerate(text.split("\n"), 1):
        named = {hosts[url] for url in _hosts(line) if url in hosts}
        seen.update(named)
        if any(seen[host] <= LINES_FOR_A_HOST for host in named):
            numbers.append(number)
    return numbers if seen.keys() == set(hosts.values()) else []
