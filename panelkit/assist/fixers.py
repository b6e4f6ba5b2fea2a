"""The seats that edit: choosing them, and each one's way from attempt to attempt."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from panelkit.bundle.instructions import as_a_test, fenced, name
from panelkit.bundle.rendering import BundleInputs, render
from panelkit.bundle.splitting import split
from panelkit.config.boards import choose_board, seat_from
from panelkit.gate.context import ReviewContext
from panelkit.gate.redacted import RedactedChange
from panelkit.git.scratch import Scratch
from panelkit.git.snapshot import Copy
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.review import Finding
from panelkit.notes.sources import gather_notes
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
