"""Finding the commits that a later commit message blames for a regression, or reverts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from panelkit.model.change import Commit

_SHORTEST_HASH = 7
_HASH = rf"\b(?P<hash>[0-9a-f]{{{_SHORTEST_HASH},64}})\b"
_COMMIT = rf"(?:(?:the )?commit )?[`'\"]?(?:https?://\S+/commit/)?{_HASH}"
_DEFECT = r"(?:regression|bug|breakage|breaking change|crash|segfault|leak|mistake|error|issue)s?"
_LINKING_WORDS = r"(?:,? (?:that|which|was|were|is|has|been|first|accidentally))*"

_ANY_HASH = re.compile(_HASH, re.I)
_REVERT = re.compile(rf"\bThis reverts {_COMMIT}", re.I)
_BLAME = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"\bFixes:? {_COMMIT}",
        rf"(?<!not a )\bregress(?:ion|ed) (?:in v?[\d.]+ )?(?:in|by|from|since|after|with) {_COMMIT}",
        rf"\b{_DEFECT}{_LINKING_WORDS} (?:introduced|caused) (?:in|by|with) {_COMMIT}",
        rf"\b{_DEFECT}{_LINKING_WORDS} (?:comes from|(?:goes|dates|dating) back to) {_COMMIT}",
        rf"\b(?:broke|broken) (?:in|by|since|with) {_COMMIT}",
        # The hash may be followed by its subject in brackets, as `git log --format=reference` writes it.
        rf"{_HASH}(?: \(.{{1,120}}?\))?\"? (?:broke (?!up|out|down)|(?:introduced|caused) an? (?:\w+ )?{_DEFECT}\b)",
    )
]


class Regression(NamedTuple):
    commit: Commit
    named_by: Commit
    reverted: bool  # False where the message blames it in so many words


class Mentions:
    """What the messages of these commits, newest first, say about each other."""

    def __init__(self, commits: Sequence[Commit]) -> None:
        self._by_prefix: dict[str, list[Commit]] = defaultdict(list)
        for commit in commits:
            self._by_prefix[commit.oid[:_SHORTEST_HASH]].append(commit)
        self._with_hashes = [commit for commit in commits if _ANY_HASH.search(commit.message)]

    def regressions(self) -> list[Regression]:
        """Blamed commits come first, since a commit may be reverted for other reasons than a bug."""
        blamed, reverted = [], []
        for later in self._with_hashes:
            for pattern in _BLAME:
                blamed += [Regression(commit, later, False) for commit in self._named(pattern, later)]
            undone = self._named(_REVERT, later)
            if len(undone) == 1:  # of several, we cannot tell which was at fault
                reverted.append(Regression(undone[0], later, True))
        return blamed + reverted

    def mentioned(self) -> set[str]:
        """The ids of the commits whose hash is in any message, for whatever reason."""
        return {commit.oid for later in self._with_hashes for commit in self._named(_ANY_HASH, later)}

    def _named(self, pattern: re.Pattern[str], later: Commit) -> list[Commit]:
        """A hash that fits no commit, or several, names none."""
        named = []
        for match in pattern.finditer(" ".join(later.message.split())):
            prefix = match["hash"].lower()
            fitting = [commit for commit in self._by_prefix[prefix[:_SHORTEST_HASH]] if commit.oid.startswith(prefix)]
            if len(fitting) == 1:
                named += fitting
        return named
