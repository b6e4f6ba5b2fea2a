"""A run's decision. These records are the public JSON: add to them, never rename."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from panelkit.model.change import FileChange, Kind
from panelkit.model.review import Criterion, Finding, Judgement
from panelkit.model.versioned import Pause, Versioned

Outcome = Literal["pass", "blocked", "incomplete"]
# Why a run did not pass. gate/reasons.py has the outcome and the next steps of each.
Failure = Literal[
    "secret",
    "check",
    "no_notes",
    "needs_person",
    "policy",
    "disagree",
    "paused",
    "rounds",
    "receipts",
    "second_person",
    "interrupted",
    "fault",
    "too_large",
    "budget",
    "no_board",
    "leg",
    "vendors",
]
Excuse = Literal["covered", "nothing_to_review"]  # why no seat had to be asked
AssistResult = Literal["answered", "attempts", "no_progress", "fixer_failed", "incomplete", "not_applied"]
Reason = Literal[Failure, Excuse, "approved", "overridden", "not_pushed", AssistResult]
SAME_SEATS = "same seats"  # as an override's rules: it settles for any board whose seats have all answered
EXIT_CODES: dict[Outcome, int] = {"pass": 0, "blocked": 1, "incomplete": 3}


class ChangeSummary(Struct, kw_only=True):
    """What was decided on. `base` and `head` are tree ids; `commit` is the tip, where the change has commits."""

    id: str
    base: str
    head: str
    files: list[FileChange]
    kind: Kind = "range"
    label: str = ""
    branch: str | None = None
    commit: str | None = None
    builds_on: list[str] = []  # the commits that it starts from


class Leg(Struct, kw_only=True):
    """One seat's answer. `refuses` is also true for an approval with a blocking finding or an unmet criterion."""

    seat: str
    vendor: str
    status: str
    verdict: str | None = None
    reused: bool = False
    detail: str | None = None
    refuses: bool = False
    cause: str | None = None
    outage: bool = False
    remedy: str | None = None
    optional: bool = False
    harness: str = ""
    model: str | None = None
    answered_model: str | None = None
    model_mismatch: bool = False
    fallback: str | None = None  # the SPEC that answered in this seat's place
    calls: int | None = None  # those that this run made: parts, retries and follow-ups. Older runs lack it
    seconds: float = 0.0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    criteria: dict[str, Judgement] = {}
    prose: str = ""
    run: str = ""  # the run that asked
    carried_from: list[str] = []  # the changes that it was given for, where this one is those on another base


class CheckResult(Struct, kw_only=True):
    """A configured check, with the end of its output."""

    name: str
    passed: bool
    detail: str = ""
    output: str = ""
    seconds: float = 0.0
    reused: bool = False

    @property
    def key(self) -> str:
        """The key of its obstacle, by which an override accepts it."""
        return f"check:{self.name}"


class Secret(Struct, kw_only=True):
    """A new secret. `where` is a path, or words such as "the commit message". Its value is never kept."""

    rule: str
    fingerprint: str
    masked: str
    where: str
    line: int
    in_file: bool = True
    commit: str | None = None

    @property
    def key(self) -> str:
        """The key of its obstacle, by which an override accepts it."""
        return f"secret:{self.fingerprint}"


class Obstacle(Struct, kw_only=True):
    """One thing in the way of a pass. An override accepts obstacles by `key`."""

    reason: Failure
    key: str
    text: str
    seat: str | None = None
    override: str | None = None  # the recorded reason, once it is accepted


class Step(Struct, frozen=True):
    """Something to do next, with its command where there is one."""

    text: str
    command: str = ""
    person_only: bool = False  # a coding agent is not offered it


def in_one_line(steps: Iterable[Step]) -> str:
    return "; ".join(f"{step.text}: {step.command}" if step.command else step.text for step in steps)


class Decision(Versioned, kw_only=True):
    """One decision about one change."""

    run: str
    outcome: Outcome
    reason: Reason
    next: str
    change: ChangeSummary
    criteria: list[Criterion]
    legs: list[Leg]
    findings: list[Finding]
    artifacts: str
    summary: str = ""  # the reason in words, such as "codex disagrees"
    steps: list[Step] = []
    time: str = ""  # when it began: ISO 8601, UTC
    seconds: float = 0.0
    board: str = ""  # where `[[rules]]` chose several, their names joined by "+"
    routed: bool = False  # whether `[[rules]]` had a say in the board
    paused: list[Pause] = []  # the seats that it went without
    rules: str = ""  # a digest of the board and of all but the criteria that it judged by
    mode: Literal["block", "warn"] = "block"
    round: int = 1
    fresh: bool = False
    background: bool = False
    manual: bool = False  # asked for with `git panel review`, so no push, merge or commit waited on it
    agent: str | None = None  # the coding agent whose command this was
    unasked: list[str] = []  # seats that gave no answer because the run ended before they were needed
    obstacles: list[Obstacle] = []
    secrets: list[Secret] = []
    checks: list[CheckResult] = []
    notices: list[str] = []  # one line each, shown whatever the outcome
    settled: list[Finding] = []  # earlier findings about this work that a seat or a person has settled
    lifted: list[str] = []  # the keys of the refusals that `dismiss` has lifted, as opposed to an override
    ledger: str = ""  # the name of work that is no branch, such as "pull request 12"

    @property
    def blocking_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.blocks]

    @property
    def unaccepted(self) -> list[Obstacle]:
        """The obstacles that no person has accepted."""
        return [obstacle for obstacle in self.obstacles if not obstacle.override]

    @property
    def exit_code(self) -> int:
        if self.mode == "warn" and self.reason != "secret":
            return 0
        return EXIT_CODES[self.outcome]


class Override(Versioned, kw_only=True):
    """A person's acceptance of the obstacles of one run."""

    change: str
    run: str
    time: str
    who: str
    reason: str
    accepted: list[Obstacle]
    settles: bool = False  # whether it leaves nothing for a board to do
    rules: str | None = None  # those of the board that it settles for; None where it accepts the change unread
    criteria: list[str] = []  # digests of those in force
    agent: str | None = None  # the coding agent that did it in this person's name
    signer: str = ""  # where it comes from a receipt, the listed key that signed for it
