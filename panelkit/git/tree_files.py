"""Looking up files at any depth of a tree, with one git call."""

import re
from typing import NamedTuple

from panelkit.git.runner import Git
from panelkit.model.change import Side, decode


class TreeFile(NamedTuple):
    path: str
    side: Side


def files_matching(git: Git, tree: str, pattern: re.Pattern[str]) -> list[TreeFile]:
    rows = decode(git.run("ls-tree", "-r", "-z", "--full-tree", tree)).split("\0")[:-1]
    files = [_parse(row) for row in rows if pattern.fullmatch(row, row.index("\t") + 1)]
    return [file for file in files if file.side.is_blob]


def _parse(row: str) -> TreeFile:
    details, _, path = row.partition("\t")
    mode, _, oid = details.split()
    return TreeFile(path, Side(mode, oid))
