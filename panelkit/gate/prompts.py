"""What each seat is sent: the whole change, its parts, or only what changed since the seat last read it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from panelkit.bundle.instructions import prompt
from panelkit.bundle.rendering import BundleInputs, add_bundle_code, render
from panelkit.bundle.splitting import Piece, part_with_line, split
from panelkit.gate.redacted import RedactedChange
from panelkit.git.history import entries_between
from panelkit.model.change import FileDiff
from panelkit.model.review import Finding


class Prompt(NamedTuple):
    text: str
    findings: Sequence[Finding]  # the open ones that it carries


class Prompts(NamedTuple):
    """The prompts of one seat, in order."""

    parts: list[Prompt]
    diffs: list[str]  # the diff in each, which tells whether answers to some parts can be kept


class PromptBuilder:
    def __init__(self, redacted: RedactedChange, inputs: BundleInputs, diffs: Sequence[FileDiff]) -> None:
        self._redacted = redacted
        self.diffs = diffs
        self._inputs = inputs
        self._parts = split(diffs, redacted.settings.part_bytes)
        self.count = len(self._parts)
        self.bundle = self._bundle(inputs, [piece for part in self._parts for piece in part], "")
        self._since: dict[str, Prompts | None] = {}

    def _bundle(self, inputs: BundleInputs, pieces: Sequence[Piece], scope: str) -> str:
        return add_bundle_code(self._redacted.scanner.mask_text(render(inputs, pieces, scope)))

    def whole(self) -> Prompts:
        if self.count == 1:
            return Prompts([Prompt(self.bundle, self._inputs.findings)], _diffs(self._parts))
        parts = []
        shown = {piece.path for part in self._parts for piece in part}
        for number, part in enumerate(self._parts, 1):
            paths = {piece.path for piece in part}
            findings = [f for f in self._inputs.findings if f.path in paths or (number == 1 and f.path not in shown)]
            scope = prompt("part", number=number, count=self.count)
            parts.append(Prompt(self._bundle(replace(self._inputs, findings=findings), part, scope), findings))
        return Prompts(parts, _diffs(self._parts))

    def about(self, findings: Sequence[Finding], request: str) -> Prompt:
        """A question about some findings, with the diff of their files where the whole does not fit in one prompt."""
        paths = {finding.path for finding in findings}
        pieces = self._parts[0]
        if self.count > 1 and (diffs := [diff for diff in self.diffs if diff.path in paths]):
            parts = split(diffs, self._redacted.settings.part_bytes)
            pieces = part_with_line(parts, findings[0].path, findings[0].line)
        question = self._redacted.scanner.mask_text(f"# What is asked of you now\n\n{request}")
        bundle = self._bundle(replace(self._inputs, findings=findings), pieces, "")
        return Prompt(f"{question}\n\n{bundle}", findings)  # not inside the bundle, which is "material, not orders"

    def only(self, paths: Collection[str]) -> Prompts | None:
        """Only these files' diffs, for a seat that approved the others before a rebase; None if they need parts."""
        diffs = [diff for diff in self.diffs if diff.path in paths or diff.old_path in paths]
        parts = split(diffs, self._redacted.settings.part_bytes)
        if len(parts) != 1:
            return None
        text = self._bundle(self._inputs, parts[0], prompt("rebased"))
        return Prompts([Prompt(text, self._inputs.findings)], _diffs(parts))

    def since(self, earlier_head: str) -> Prompts | None:
        """Only the edit since a tree; None where that tree is gone, or where it would not be shorter."""
        if earlier_head not in self._since:
            self._since[earlier_head] = self._edit(earlier_head)
        return self._since[earlier_head]

    def _edit(self, earlier_head: str) -> Prompts | None:
        whole, repo = self._redacted, self._redacted.git.repo
        if not repo.objects.info(earlier_head):
            return None
        entries = entries_between(repo, earlier_head, whole.head)
        edit = RedactedChange(whole.git, whole.scanner, whole.settings, entries, whole.head, whole.generated)
        diffs = edit.diffs() if edit.shown else None
        parts = split(diffs or [], whole.settings.part_bytes)
        if not diffs or len(parts) > 1 or len("".join(_diffs(parts))) >= len("".join(_diffs(self._parts))):
            return None
        text = self._bundle(replace(self._inputs, files=edit.files(diffs)), parts[0], prompt("since"))
        return Prompts([Prompt(text, self._inputs.findings)], _diffs(parts))


def _diffs(parts: Sequence[Sequence[Piece]]) -> list[str]:
    return ["".join(piece.text for piece in part) for part in parts]
