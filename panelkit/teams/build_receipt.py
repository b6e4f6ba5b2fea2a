"""From this clone's store to the text of a receipt. It states only what a run on record bears out."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import quote

from msgspec.structs import replace

from panelkit.gate.cache import is_contested, pass_key, passed_criteria
from panelkit.gate.context import ReviewContext
from panelkit.gate.reasons import is_unread
from panelkit.gate.routing import Router
from panelkit.git.coverage import CommitRange, span
from panelkit.git.scratch import Scratch
from panelkit.model.change import Change, raw_paths
from panelkit.model.decision import Decision, Obstacle, Override
from panelkit.model.pause import Pause
from panelkit.spawn.seats import Seat
from panelkit.store.answers import Answers
from panelkit.store.files import digest
from panelkit.store.ledgers import ledger_key_of_run, load_ledger
from panelkit.store.overrides import overrides_of, secret_override
from panelkit.store.passes import check_key, load_check
from panelkit.store.runs import all_runs
from panelkit.teams.receipt import Accepted, Dismissal, Receipt, Seated, file_lines, seated
from panelkit.teams.receipt_findings import dismissals_of, findings_of
from panelkit.teams.requirements import hidden_by

WITHHELD = ("excluded", "private", "generated")


class ReceiptBuilder:
    def __init__(self, context: ReviewContext, git: Scratch) -> None:
        self.context, self.store, self.git = context, context.store, git
        self.router = Router(context, git)

    @cached_property
    def runs(self) -> dict[str, list[Decision]]:
        """The runs on each change, newest first."""
        found = defaultdict(list)
        for decision in filter(is_about_code, all_runs(self.store)):
            found[decision.change.id].append(decision)
        return dict(found)

    def refusal(self, change: str) -> Decision | None:
        """The latest run on a change, where it was blocked and nobody has settled that."""
        runs = self.runs.get(change)
        if not runs or runs[0].outcome != "blocked" or self._is_overridden(runs[0]):
            return None
        return None if self._is_lifted(runs[0]) else runs[0]

    def _context_of(self, run: Decision, paths: Sequence[bytes]) -> ReviewContext:
        """The present settings for these files, with the pauses of that run, and any seat that it called back."""
        named = [*(leg.seat for leg in run.legs), *(pause.seat for pause in run.paused)]
        return self.router.context_for(paths, pauses=run.paused, recalled=named)

    def has_passed(self, change: str) -> bool:
        return any(run.outcome == "pass" for run in self.runs.get(change, ()))

    def receipt(self, commits: CommitRange) -> Receipt | None:
        """None where this board has not itself passed the change: it may be refused, or pass only by its parts."""
        change = Change(id=commits.change, kind="push", label="", base="", head="", entries=tuple(commits.entries))
        runs = self.runs.get(change.id)
        if not runs or self.refusal(change.id):
            return None
        is_lifted = self._is_lifted(runs[0])
        passed = runs[:1] if is_lifted else [run for run in runs if run.outcome == "pass" or self._is_overridden(run)]
        for run in sorted(filter(_is_first_hand, passed), key=lambda run: len(run.paused)):
            context = self._context_of(run, raw_paths(change.entries))
            has_passed = is_lifted or passed_criteria(context, change.id, "push") is not None
            if has_passed and self._fits(context, run, change):
                return self._receipt_of(context, run, change)
        return None

    def _is_overridden(self, run: Decision) -> bool:
        overrides = overrides_of(self.store, run.change.id)
        return any(override.settles and override.run == run.run for override in overrides)

    def _is_lifted(self, run: Decision) -> bool:
        """Whether only findings blocked this run of the present board, and people have settled them all since."""
        if {obstacle.reason for obstacle in run.obstacles if not obstacle.override} != {"disagree"}:
            return False
        context = self._context_of(run, [file.path.encode() for file in run.change.files])
        return not run.unasked and run.rules == pass_key(context, "push") and not is_contested(context, run.change.id)

    def _fits(self, context: ReviewContext, decision: Decision, change: Change) -> bool:
        """Whether the run had the seats, and hid no more than the patterns, that the receipt is about to name."""
        asked = self._asked(context, change.id)
        if any(leg.status == "OK" and not leg.refuses and (leg.seat, leg.run) not in asked for leg in decision.legs):
            return False
        withheld = {file.path for file in decision.change.files if file.why in WITHHELD}
        paths = [entry.raw_path for entry in change.entries if entry.path in withheld]
        paths = [path for path in paths if path not in context.generated]
        return not paths or hidden_by(self.git, context.settings.exclude, context.settings.private, paths) == set(paths)

    def _asked(self, context: ReviewContext, change: str) -> set[tuple[str, str]]:
        """Seat name and run, for each answer that a seat gave with the settings that it has now."""
        names = [(context.seat_key(seat), seat.name) for seat in context.seats]
        answers = Answers(self.store, change).all()
        return {
            (name, part.leg.run)
            for answer in answers
            for key, name in names
            for part in answer.parts.values()
            if key == answer.seat
        }

    def _receipt_of(self, context: ReviewContext, decision: Decision, change: Change) -> Receipt:
        settings, asked = context.settings, self._asked(context, change.id)
        heads = {run.change.head for run in self.runs[change.id]}
        passed = [
            check
            for check in settings.checks
            if any(load_check(self.store, check_key(head, check.run, check.link)) for head in heads)
        ]
        ledger = load_ledger(self.store, ledger_key_of_run(decision))
        dismissals = dismissals_of(self.git, decision, ledger)
        accepted = [self._accepted(obstacle, change.id, dismissals) for obstacle in decision.obstacles]
        attributes = self.router.generated.attribute_files(raw_paths(change.entries)) if context.generated else {}
        return Receipt(
            change=change.id,
            span=f"{span(change.entries):016x}",
            base=decision.change.base,
            head=decision.change.head,
            run=decision.run,
            board=context.choice.board.name,
            seats=[self._answer(seat, decision, asked) for seat in context.seats_with_paused],
            readable=_readable(decision),
            criteria=len(decision.criteria),
            exclude=list(settings.exclude),
            private=list(settings.private),
            guidelines=list(settings.guidelines),
            checks={check.name: digest(check.run) for check in passed},
            overrides=[*accepted, *map(_as_override, decision.paused)],
            attributes={quote(name): blob for name, blob in attributes.items()},
            artifacts=dict(self._hashes(decision)),
            files=file_lines(change.entries),
            carried_from=sorted({origin for leg in decision.legs for origin in leg.carried_from}),
            dismissals=dismissals,
            findings=findings_of(decision, ledger),
        )

    def _answer(self, seat: Seat, decision: Decision, asked: set[tuple[str, str]]) -> Seated:
        held = seated(seat, f"{self.context.repo.cwd}/")
        leg = next((leg for leg in decision.legs if leg.seat == seat.name), None)
        if leg is None or (leg.verdict and (leg.seat, leg.run) not in asked):
            return held  # such a leg is the standing refusal of a namesake on another board
        answer = {"verdict": leg.verdict, "refuses": leg.refuses, "outage": leg.outage, "fallback": leg.fallback}
        return replace(held, vendor=leg.vendor, **answer)

    def _accepted(self, obstacle: Obstacle, change: str, dismissals: list[Dismissal]) -> Accepted:
        """A refusal that was lifted finding by finding has no override. Its dismissals say who did it, and why."""
        accepted = Accepted(
            obstacle=obstacle.reason,
            about=obstacle.key.removeprefix("check:") if obstacle.reason == "check" else obstacle.seat,
            text=obstacle.text,
            reason=obstacle.override or "",
            who="",
            key=obstacle.key if obstacle.reason == "secret" else "",
        )
        if override := self._override_of(obstacle, change):
            return replace(accepted, reason=override.reason, who=override.who, agent=override.agent)
        own = [each for each in dismissals if obstacle.seat in each.seats and each.severity == "blocking"]
        return replace(
            accepted,
            reason=accepted.reason or "; ".join(dict.fromkeys(each.reason for each in own)),
            who=", ".join(dict.fromkeys(each.who for each in own)),
            agent=next((each.agent for each in own if each.agent), None),
        )

    def _override_of(self, obstacle: Obstacle, change: str) -> Override | None:
        for override in overrides_of(self.store, change):
            if any(obstacle.key == accepted.key for accepted in override.accepted):
                return override
        return secret_override(self.store, obstacle.key)

    def _hashes(self, decision: Decision) -> Iterator[tuple[str, str]]:
        replies = (f"legs/{leg.seat}/reply.md" for leg in decision.legs)
        for name in ("decision.json", "instructions.md", "bundle.md", *replies):
            if (data := self.store.read(f"runs/{decision.run}/{name}")) is not None:
                yield name, hashlib.sha256(data).hexdigest()


def _as_override(pause: Pause) -> Accepted:
    text = f"{pause.seat} was paused"
    return Accepted(
        obstacle="pause", about=pause.seat, text=text, reason=pause.reason, who=pause.who, agent=pause.agent
    )


def is_about_code(decision: Decision) -> bool:
    return decision.change.kind in ("push", "merge", "commit", "range") and bool(decision.change.files)


def _readable(decision: Decision) -> bool:
    return any(file.why not in (*WITHHELD, "binary", "encrypted", "submodule") for file in decision.change.files)


def _is_first_hand(decision: Decision) -> bool:
    """Whether the run itself accounts for every seat, rather than resting on earlier passes."""
    return is_unread(decision) or not _readable(decision) or (bool(decision.legs) and not decision.unasked)
