"""What a change gets by its paths: its seats, its checks, and which of its files count as generated."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from msgspec import structs

from panelkit.config.boards import ResolvedBoard, routed_boards, seat_boards
from panelkit.config.rules import PathRules, Route, top_route
from panelkit.gate.context import ReviewContext
from panelkit.git.generated import GeneratedFiles, marks_any_file
from panelkit.git.scratch import Scratch
from panelkit.model.change import Kind
from panelkit.model.errors import PanelError
from panelkit.model.versioned import Pause
from panelkit.store.activity import active_pauses

WITHOUT_MARKS = "nothing-generated"  # a file in the store, which holds the id of a commit


class Router:
    """Rules and marks come from the policy commit, so a change cannot route or mark its own files."""

    def __init__(self, context: ReviewContext, git: Scratch, kind: Kind = "push") -> None:
        self._context = context
        is_code = kind != "document"
        self.rules = PathRules(context.settings, git)
        self.generated = GeneratedFiles(git, _commit_with_marks(context) if is_code else None)
        self.follows_rules = is_code and context.choice.follows_rules and bool(context.settings.rules)
        self.pauses = active_pauses(context.store) if context.choice.takes_pauses else []

    @cached_property
    def _boards(self) -> dict[Route, ResolvedBoard]:
        context = self._context
        return routed_boards(context.config) if self.follows_rules else {top_route(context.settings): context.choice}

    def context_for(
        self, paths: Sequence[bytes], *, pauses: Sequence[Pause] | None = None, recalled: Collection[str] = ()
    ) -> ReviewContext:
        """The command's context, for a change of these files. `pauses` replace those that are in force now."""
        configured = list(self._boards.values())
        wanted = [self._boards[route] for route in self.rules.routes(paths)] if self.follows_rules else configured
        by_seat = {pause.seat: pause for pause in (self.pauses if pauses is None else pauses)}
        choice = seat_boards(wanted, configured, by_seat, recalled)
        choice = structs.replace(
            choice, follows_rules=self.follows_rules, takes_pauses=self._context.choice.takes_pauses
        )
        context = replace(self._context, choice=choice, generated=self.generated.among(paths))
        context.scanner, context.record = self._context.scanner, self._context.record
        return context


def _commit_with_marks(context: ReviewContext) -> str | None:
    """The policy commit, unless it marks no file as generated. That is remembered, to spare a look at every folder."""
    policy = context.config.policy.tip
    if policy is None or context.store.read(WITHOUT_MARKS) == policy.oid.encode():
        return None
    if marks_any_file(context.repo, policy.oid):
        return policy.oid
    with suppress(PanelError):  # it only saves time
        context.store.write(WITHOUT_MARKS, policy.oid)
    return None
