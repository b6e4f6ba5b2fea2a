"""The seats that edit: choosing them, and each one's way from attempt to attempt."""

import glob
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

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

HINT = "Name one with --with: codex, claude, or a `command` seat."


def choose_fixers(context: ReviewContext, wanted: Sequence[str], number: int | None) -> Sequence[Seat]:
    """One for each `--with`, or `number` of them. Where there are too few seats, they run more than once."""
    groups = [_named(context, one) for one in wanted] or [context.seats]
    able = [[seat for seat in map(_as_fixer, group) if can_write(seat)] for group in groups]
    for asked, group in zip(wanted or [f"the board {context.choice.board.name}"], able, strict=True):
        if not group:
            raise UsageError(f"{asked} has no seat that can edit files", HINT)
    seats = [group[0] for group in able] + [seat for group in able for seat in group[1:]]
    return Board("fixers", list(islice(cycle(seats), number or len(groups)))).seats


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
    fallback = seat.fallback and _as_fixer(seat.fallback)
    return replace(seat, lens=None, fallback=fallback if fallback and can_write(fallback) else None)


@contextmanager
def throw_away_copy(git: Scratch) -> Iterator[Copy]:
    with lease(git.repo, "fixer") as slot, tempfile.TemporaryDirectory(dir=slot, ignore_cleanup_errors=True) as place:
        yield Copy(git, Path(place))


class Goal(NamedTuple):
    """The findings that the user has named, and the keys of the others that blocked then, which may stay."""

    named: Sequence[Finding] = ()
    spared: Collection[str] = ()

    def left_by(self, decision: Decision) -> list[Finding]:
        """A seat says whether a blocking finding or a warning is mended. It is not asked about a nit again."""
        keys = {finding.key for finding in self.named if finding.severity != "nit"}
        wanted = [each for each in decision.findings if each.blocks or (each.key in keys and each.state == "open")]
        return [finding for finding in wanted if finding.key not in self.spared]

    def is_met_by(self, decision: Decision) -> bool:
        only_findings_block = all(each.override or each.reason == "disagree" for each in decision.obstacles)
        is_judged = decision.outcome == "pass" or (only_findings_block and not decision.unasked)
        return is_judged and not self.left_by(decision)


@dataclass
class Fixer:
    seat: Seat
    change: Change  # the user's, with this fixer's edits so far
    decision: Decision  # on that change
    goal: Goal
    dropped: list[str] = field(default_factory=list)
    tried: set[tuple[str, ...]] = field(default_factory=set)
    has_learnt: bool = False

    def is_new(self, tree: str, dropped: list[str]) -> bool:
        """Whether this attempt differs from its start and from every earlier one."""
        self.tried.add((self.change.head,))
        attempt = (tree, *dropped)
        known, self.dropped = attempt in self.tried, dropped
        self.tried.add(attempt)
        return not known

    def learn(self, change: Change, decision: Decision) -> None:
        """Go on from a candidate that was refused."""
        self.change, self.decision, self.has_learnt = change, decision, True

    def brief(self, context: ReviewContext, redacted: RedactedChange) -> str:
        """The bundle that the board read, with what is wrong now. One part of the diff will do beside the files."""
        decision, diffs = self.decision, redacted.diffs() or []
        wanted = {finding.key: finding for finding in self.goal.named if not self.has_learnt}
        wanted |= {finding.key: finding for finding in self.goal.left_by(decision)}
        findings = list(wanted.values())
        by_people = [each for each in (*decision.findings, *decision.settled) if each.reason is not None]
        by_people = [finding for finding in by_people if finding.key not in wanted]
        notes = gather_notes(context.config, self.change, context.options.accept, context.options.notes)
        inputs = BundleInputs(
            notes,
            context.config.house_rules.texts(redacted.shown_paths),
            self.change.commits,
            (),
            redacted.files(diffs),
            findings,
            by_people,
        )
        parts = split(diffs, context.settings.part_bytes)
        sections = [
            f"## Check {name(check.name)} failed: {check.detail}\n\n{fenced(check.output)}"
            for check in decision.checks
            if not check.passed and not check.reused
        ]
        sections += [as_a_test(finding) for finding in findings if finding.is_reproduced]
        if self.dropped:
            sections.append("## Left out of your last attempt\n\n" + fenced("\n".join(self.dropped)))
        if len(parts) > 1:
            sections.append("The diff is long, so only its start is below.")
        return render(inputs, parts[0] if parts else [], "\n\n".join(sections))


# From what a fixer did to its snapshot to what may go into a patch.
#
# A snapshot is not the project: private files are missing, agent files renamed, symlinks plain, secrets masked.


class Edited(NamedTuple):
    tree: str
    dropped: list[str]  # each a path, with why its edit was left out


class _Unfit(Exception):
    """An edit that stays out of the patch."""


def denied(context: ReviewContext) -> dict[str, list[str]]:
    """The gitignore patterns that a fixer may not touch, by the reason. Letter case does not count."""
    settings = context.settings
    files = [check.run[0] for check in settings.checks if "/" in check.run[0] and not check.run[0].startswith("/")]
    if context.options.notes:
        files.append(decode(name_in_project(context.config, context.options.notes)))
    rules = (FILE, *SIGNERS.values(), *settings.notes, *settings.guidelines, *map(glob.escape, files))
    return {
        "it sets the terms of the review": ["/" + path.removeprefix("./").strip("/") for path in rules],
        "it is under `fix_deny`": list(settings.fix_deny),
        "it is `private`": list(settings.private),
        "it is under `exclude`, so no reviewer would see the edit": list(settings.exclude),
    }


def take_edits(context: ReviewContext, redacted: RedactedChange, copy: Copy) -> Edited:
    """The change's head, with the edits made to this copy of its snapshot."""
    git, edits, blobs = redacted.git, copy.edits(), redacted.git.tree_files(redacted.head)
    names = {inert(path): path for path in blobs}
    paths = [names.get(edit.raw_path, edit.raw_path) for edit in edits]
    rules = {
        why: git.matching([pattern.lower() for pattern in patterns], map(_lower, paths))
        for why, patterns in denied(context).items()
    }
    policy = context.config.policy.tip
    generated = GeneratedFiles(git, policy.oid if policy else None).among(paths)
    rules["it is marked as generated, so no reviewer would see the edit"] = set(map(_lower, generated))
    sides, dropped, objects = {}, [], Objects(git)
    try:
        for path, edit in zip(paths, edits, strict=True):
            try:
                if why := next((why for why, matched in rules.items() if _lower(path) in matched), None):
                    raise _Unfit(why)
                sides[path] = _side(redacted, objects, edit, blobs.get(path))
            except _Unfit as unfit:
                dropped.append(redacted.scanner.mask_text(f"{decode(path)}: {unfit}"))
    finally:
        objects.close()
    for path in _displacing(sides, set(blobs)):
        del sides[path]
        dropped.append(redacted.scanner.mask_text(f"{decode(path)}: it would replace something that must stay"))
    return Edited(git.edit_tree(redacted.head, sides), dropped)


def _lower(path: bytes) -> bytes:
    return decode(path).lower().encode()


def _displacing(sides: dict[bytes, Side], present: set[bytes]) -> list[bytes]:
    """New files in the place of a folder that stays, or the reverse. Git would delete what is there."""

    def folders(path: bytes) -> set[bytes]:
        return {path[:at] for at, byte in enumerate(path) if byte == ord("/")}

    staying = present - {path for path, side in sides.items() if side.mode == ABSENT}
    new = sides.keys() - present
    holding = {folder for path in staying for folder in folders(path)} if new else set()
    return sorted(path for path in new if path in holding or folders(path) & staying)


def _side(redacted: RedactedChange, objects: Objects, edit: Entry, original: Side | None) -> Side:
    """What the project is to hold in place of `original`."""
    if SUBMODULE in (edit.old.mode, edit.new.mode):
        raise _Unfit("it is a submodule")
    if SYMLINK in (edit.old.mode, edit.new.mode):
        raise _Unfit("it is a symlink")
    live = edit.raw_path.replace(INERT.encode(), b"")
    if edit.status == "added" and inert(live) != live:
        raise _Unfit("it is a new file for coding agents")
    shown, written = (_text(objects, edit.path, side) for side in (edit.old, edit.new))
    if edit.status == "deleted":
        return edit.new
    real = objects.read(original.oid) if original else b""
    if (restored := unmasked(real, shown, written)) is None:
        raise _Unfit("it rewrites or moves a masked secret")
    before, after = ({hit.fingerprint for hit in redacted.scanner.text(decode(data)).hits} for data in (real, restored))
    if after - before:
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
