"""The seats that edit: choosing them, what each is told, and what of its edits may go into a patch."""

import glob
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from pathlib import Path

from panelkit.assist.documents import name_in_project
from panelkit.bundle.instructions import as_a_test, fenced, name
from panelkit.bundle.rendering import BundleInputs, render
from panelkit.bundle.splitting import split
from panelkit.config.boards import choose_board, seat_from
from panelkit.config.policy import FILE, SIGNERS
from panelkit.gate.context import ReviewContext
from panelkit.gate.redacted import MAX_FILE_BYTES, RedactedChange
from panelkit.git.generated import GeneratedFiles
from panelkit.git.repo import Objects
from panelkit.git.scratch import Scratch
from panelkit.git.snapshot import INERT, Copy, inert
from panelkit.model.change import ABSENT, SUBMODULE, SYMLINK, Change, Entry, Side, decode
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.review import Finding
from panelkit.model.texts import is_pointer, is_source, looks_binary
from panelkit.notes.sources import gather_notes
from panelkit.secrets.masking import unmasked
from panelkit.spawn.seats import BUILTIN_BOARDS, Board, BoardError, Seat, can_write, validate_board
from panelkit.store.work_folders import lease


def choose_fixers(context: ReviewContext, wanted: Sequence[str], number: int | None) -> Sequence[Seat]:
    """One for each `--with`, or `number` of them. Where there are too few seats, they run more than once."""
    groups = [(one, _named(context, one)) for one in wanted]
    firsts, others = [], []
    for asked, seats in groups or [(f"the board {context.choice.board.name}", context.seats)]:
        able = [_as_fixer(seat) for seat in seats if can_write(seat)]
        if not able:
            hint = "Name one with --with: codex, claude, or a `command` seat."
            raise UsageError(f"{asked} has no seat that can edit files", hint)
        firsts.append(able[0])
        others += able[1:]
    return Board("fixers", list(islice(cycle(firsts + others), number or len(firsts)))).seats


def _named(context: ReviewContext, wanted: str) -> Sequence[Seat]:
    if wanted.lower() in (*context.settings.boards, *BUILTIN_BOARDS):
        return choose_board(context.config, wanted).board.seats
    seats = [seat_from(context.choice.board, wanted)]
    try:
        validate_board(Board("fixers", seats))
    except BoardError as error:
        raise UsageError(str(error), "--with takes a board, a seat's name or harness[:model][@effort].") from None
    return seats


def _as_fixer(seat: Seat) -> Seat:
    """A lens is for reviewing, and a fallback that only reads is of no use here."""
    if seat.fallback and can_write(seat.fallback):
        return replace(seat, lens=None, fallback=_as_fixer(seat.fallback))
    return replace(seat, lens=None, fallback=None)


@contextmanager
def throw_away_copy(git: Scratch) -> Iterator[Copy]:
    with lease(git.repo, "fixer") as slot, tempfile.TemporaryDirectory(dir=slot, ignore_cleanup_errors=True) as place:
        yield Copy(git, Path(place))


@dataclass
class Fixer:
    seat: Seat
    change: Change  # the user's, with this fixer's edits so far
    decision: Decision  # on that change
    to_mend: list[Finding]
    dropped: list[str] = field(default_factory=list)
    tried: set[tuple[str, ...]] = field(default_factory=set)

    def is_new(self, tree: str, dropped: list[str]) -> bool:
        """Whether this attempt differs from its start and from every earlier one."""
        self.tried.add((self.change.head,))
        attempt = (tree, *dropped)
        known, self.dropped = attempt in self.tried, dropped
        self.tried.add(attempt)
        return not known

    def brief(self, context: ReviewContext, redacted: RedactedChange) -> str:
        """The bundle that the board read, with what is wrong now. One part of the diff will do beside the files."""
        decision, diffs = self.decision, redacted.diffs() or []
        wanted, by_people = {finding.key for finding in self.to_mend}, []
        for finding in (*decision.findings, *decision.settled):
            if finding.reason is not None and finding.key not in wanted:
                by_people.append(finding)
        inputs = BundleInputs(
            notes=gather_notes(context.config, self.change, context.options.accept, context.options.notes),
            guidelines=context.config.house_rules.texts(redacted.shown_paths),
            commits=self.change.commits,
            checks=(),
            files=redacted.files(diffs),
            findings=self.to_mend,
            settled=by_people,
        )
        first_part, *other_parts = split(diffs, context.settings.part_bytes) or [[]]
        sections = []
        for check in decision.checks:
            if not check.passed and not check.reused:
                sections.append(f"## Check {name(check.name)} failed: {check.detail}\n\n{fenced(check.output)}")
        sections += [as_a_test(finding) for finding in self.to_mend if finding.is_reproduced]
        if self.dropped:
            sections.append("## Left out of your last attempt\n\n" + fenced("\n".join(self.dropped)))
        if other_parts:
            sections.append("The diff is long, so only its start is below.")
        return render(inputs, first_part, "\n\n".join(sections))


# From a fixer's snapshot to a patch. There, private files are missing, agent files renamed, symlinks plain and
# secrets masked


class _Unfit(Exception):
    """An edit that stays out of the patch."""


def denied(context: ReviewContext) -> dict[str, list[str]]:
    """The gitignore patterns that a fixer may not touch, by the reason. Letter case does not count."""
    settings = context.settings
    files = []
    for check in settings.checks:
        if "/" in check.run[0] and not check.run[0].startswith("/"):
            files.append(check.run[0])
    if context.options.notes:
        files.append(decode(name_in_project(context.config, context.options.notes)))
    rules = (FILE, *SIGNERS.values(), *settings.notes, *settings.guidelines, *map(glob.escape, files))
    return {
        "it sets the terms of the review": ["/" + path.removeprefix("./").strip("/") for path in rules],
        "it is under `fix_deny`": list(settings.fix_deny),
        "it is `private`": list(settings.private),
        "it is under `exclude`, so no reviewer would see the edit": list(settings.exclude),
    }


def take_edits(context: ReviewContext, redacted: RedactedChange, copy: Copy) -> tuple[str, list[str]]:
    """The change's head with the edits made to this copy of its snapshot, and each path left out, with why."""
    git, blobs = redacted.git, redacted.git.tree_files(redacted.head)
    real_names = {inert(path): path for path in blobs}
    edits = {real_names.get(edit.raw_path, edit.raw_path): edit for edit in copy.edits()}
    sides, dropped = {}, _forbidden(context, git, list(edits))
    for path, edit in edits.items():
        try:
            if path not in dropped:
                sides[path] = _side(redacted, edit, blobs.get(path))
        except _Unfit as unfit:
            dropped[path] = str(unfit)
    for path in _displacing(sides, set(blobs)):
        del sides[path]
        dropped[path] = "it would replace something that must stay"
    lines = [redacted.scanner.mask_text(f"{decode(path)}: {why}") for path, why in sorted(dropped.items())]
    return git.edit_tree(redacted.head, sides), lines


def _forbidden(context: ReviewContext, git: Scratch, paths: list[bytes]) -> dict[bytes, str]:
    """Those of the paths that a fixer may not touch, each with the first reason."""
    lowered, reasons = {path: decode(path).lower().encode() for path in paths}, dict[bytes, str]()
    for why, patterns in denied(context).items():
        matched = git.matching([pattern.lower() for pattern in patterns], lowered.values())
        for path in paths:
            if lowered[path] in matched:
                reasons.setdefault(path, why)
    for path in GeneratedFiles(git, context.config.policy.commit).among(paths):
        reasons.setdefault(path, "it is marked as generated, so no reviewer would see the edit")
    return reasons


def _displacing(sides: dict[bytes, Side], present: set[bytes]) -> list[bytes]:
    """New files in the place of a folder that stays, or the reverse. Git would delete what is there."""
    staying = present - {path for path, side in sides.items() if side.mode == ABSENT}
    holding = set[bytes]().union(*map(_folders, staying))
    new = sides.keys() - present
    return [path for path in new if path in holding or not staying.isdisjoint(_folders(path))]


def _folders(path: bytes) -> Iterator[bytes]:
    while path := path.rpartition(b"/")[0]:
        yield path


def _side(redacted: RedactedChange, edit: Entry, original: Side | None) -> Side:
    """What the project is to hold in place of `original`."""
    if SUBMODULE in (edit.old.mode, edit.new.mode):
        raise _Unfit("it is a submodule")
    if SYMLINK in (edit.old.mode, edit.new.mode):
        raise _Unfit("it is a symlink")
    live = edit.raw_path.replace(INERT.encode(), b"")
    if edit.status == "added" and inert(live) != live:
        raise _Unfit("it is a new file for coding agents")
    objects = redacted.git.objects
    shown, written = _text(objects, edit.path, edit.old), _text(objects, edit.path, edit.new)
    if edit.status == "deleted":
        return edit.new
    real = objects.read(original.oid) if original else b""
    if (restored := unmasked(real, shown, written)) is None:
        raise _Unfit("it rewrites or moves a masked secret")
    known = {hit.fingerprint for hit in redacted.scanner.text(decode(real)).hits}
    if any(hit.fingerprint not in known for hit in redacted.scanner.text(decode(restored)).hits):
        raise _Unfit("it adds a secret")
    return Side(edit.new.mode, redacted.git.write_blob(restored))


def _text(objects: Objects, path: str, side: Side) -> bytes:
    if not side.is_blob:
        return b""
    if objects.require(side.oid).size > MAX_FILE_BYTES:
        raise _Unfit("it is too large to review")
    data = objects.read(side.oid)
    if looks_binary(data) and (not is_source(path) or is_pointer(data)):
        raise _Unfit("it is binary, so no reviewer would see the edit")
    return data
