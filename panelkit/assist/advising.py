"""What `ask` and `plan` share: the project that advisers read, what counts as advice, and how such a run ends."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from panelkit.assist.session import Complaint, Session
from panelkit.bundle.instructions import fenced, prompt
from panelkit.gate.command_name import program
from panelkit.gate.context import ReviewContext
from panelkit.gate.redacted import RedactedChange
from panelkit.gate.workspaces import Workspaces
from panelkit.git.history import entries_between
from panelkit.git.scratch import Scratch, scratch
from panelkit.git.worktree import current_tree
from panelkit.model.decision import Decision, Obstacle, Step
from panelkit.model.review import Criterion
from panelkit.model.words import listed
from panelkit.secrets.detect import secrets_in

BANNER_LENGTH = 400
# Only how a short reply opens counts: advice may well speak of errors, logins and rate limits.
_BANNER = re.compile(
    r"\W*(?:(?:api |fatal |\w+(?=error))?error(?: \d+)?\s*[:\]]|fatal:|not (?:logged|signed) in\b|invalid api key\b"
    r"|please (?:run /?)?(?:log|sign) ?in\b|you(?:.ve| have) (?:hit|reached|exceeded) your\b)",
    re.I,
)


def redacted_project(context: ReviewContext, git: Scratch) -> RedactedChange:
    """What is committed or staged. What differs from the default branch counts as the change."""
    repo, policy = context.repo, context.config.policy.tip
    tree = current_tree(repo)
    fork = repo.merge_base(policy.oid, repo.head) if policy and repo.head else None
    return RedactedChange(git, context.scanner, context.settings, entries_between(repo, repo.tree(fork), tree), tree)


@contextmanager
def advising(context: ReviewContext, label: str, text: str) -> Iterator[Session]:
    """A session over the project. It already has obstacles where this text cannot be sent."""
    with scratch(context.repo) as git:
        redacted = redacted_project(context, git)
        with Workspaces(git, redacted.snapshot) as workspaces:
            session = Session(context, label, redacted.head, workspaces)
            _screen(session, text)
            if not context.seats:
                session.obstacles.append(Obstacle(reason="no_board", key="no_board", text="no adviser is installed"))
            yield session


def _screen(session: Session, text: str) -> None:
    for secret in secrets_in(session.context.scanner, text, "what you asked"):
        if not session.context.record.overrides(secret.key):
            said = f"a secret in {secret.where} ({secret.rule})"
            session.obstacles.append(Obstacle(reason="secret", key=secret.key, text=said))
            session.secrets.append(secret)


def build_instructions(*names: str) -> str:
    """These instructions, with what an adviser must know of its folder after the first."""
    return "\n\n".join(map(prompt, (names[0], "project", *names[1:])))


def banner(text: str) -> str | None:
    """Some programs print an error and exit 0."""
    if len(text) <= BANNER_LENGTH and _BANNER.match(text):
        return f"it printed an error, not advice: {' '.join(text.split())}"
    return None


def quoted(title: str, replies: Mapping[str, str]) -> str:
    return "".join(f"\n\n## {title} {seat}\n\n{fenced(reply)}" for seat, reply in replies.items())


def ask_one(
    session: Session, replies: Mapping[str, str], instructions: str, text: str, stage: str, complaint: Complaint
) -> str | None:
    """Have the first seat that answered go on from all the answers. Where it fails, the next one does."""
    for seat in session.context.seats:
        if seat.name in replies and not session.out_of_budget:
            session.context.progress.say(f"{seat.name} writes the {stage}")
            if said := session.ask([seat], instructions, text, stage=stage, complaint=complaint):
                return said[seat.name]
    return None


def conclude(session: Session, summary: str | None, criteria: Sequence[Criterion] = ()) -> Decision:
    """`summary` says what came of it, and is None where that fell short. It passes only if nothing is missing."""
    session.obstacles += session.failures()
    if summary and not session.obstacles:
        return session.close("pass", "answered", summary, [], criteria)
    if not session.obstacles:
        session.obstacles.append(Obstacle(reason="leg", key="leg", text="no seat was there to answer"))
    reason, panel = session.obstacles[0].reason, program()
    steps = {
        "secret": [
            Step("take it out and ask again"),
            Step("if it is no secret, say so", f'{panel} override --reason "..." {session.run.id}', person_only=True),
        ],
        "budget": [Step("ask fewer seats, or raise `budget_tokens`")],
        "no_board": [Step("install codex, claude or gemini and log in, then", f"{panel} install")],
        "leg": [Step("find out what is wrong", f"{panel} doctor")],
    }[reason]
    texts = listed(dict.fromkeys(found.text for found in session.obstacles if found.reason == reason))
    return session.close("blocked" if reason == "secret" else "incomplete", reason, texts, steps, criteria)
