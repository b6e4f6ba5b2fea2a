"""What `ask` and `plan` share: the project that advisers read, what counts as advice, and how such a run ends."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from panelkit.assist.session import Complaint, Session
from panelkit.bundle.instructions import fenced, prompt
from panelkit.gate.command_name import program
from panelkit.gate.context import ReviewContext
from panelkit.gate.redacted import RedactedChange
from panelkit.gate.workspaces import Workspaces
from panelkit.git.branches import read_branch_setting, write_branch_setting
from panelkit.git.history import entries_between
from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch, scratch
from panelkit.git.worktree import current_tree
from panelkit.model.change import printable
from panelkit.model.decision import Decision, Obstacle, Step
from panelkit.model.errors import UsageError
from panelkit.model.review import Criterion
from panelkit.model.words import count, listed
from panelkit.notes.parse import parse_notes
from panelkit.notes.patterns import BULLET, role_of_name, tidy
from panelkit.notes.sources import PLAN_KEY, fingerprints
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


# Independent advice from each seat.


def ask(context: ReviewContext, question: str, *, deep: bool = False) -> Decision:
    with advising(context, f"ask: {question}", question) as session:
        if session.obstacles:
            return conclude(session, None)
        text = f"# The question\n\n{question}"
        if deep:
            return conclude(session, _deep(session, text))
        replies = session.ask(context.seats, build_instructions("ask"), text, complaint=banner)
        return conclude(session, f"{listed(replies)} answered" if replies else None)


def assign_slices(seats: Sequence[str]) -> dict[str, list[str]]:
    """Every slice goes to a seat, and every seat gets a slice."""
    slices = prompt("slices").split("\n")
    return {seat: slices[n :: len(seats)] or [slices[n % len(slices)]] for n, seat in enumerate(seats)}


def _deep(session: Session, text: str) -> str | None:
    seats = session.context.seats
    dealt = assign_slices([seat.name for seat in seats])
    own = {seat: text + "\n\n" + prompt("slice", slice="\n".join(slices)) for seat, slices in dealt.items()}
    replies = session.ask(seats, build_instructions("ask"), text, own=own, complaint=banner)
    if not replies:
        return None
    covered = {piece for seat in replies for piece in dealt[seat]}
    omitted = list(dict.fromkeys(piece for slices in dealt.values() for piece in slices if piece not in covered))
    text += quoted("The answer of", replies)
    if omitted:  # said by us too, as a model may not
        session.notices.append(f"Nobody answered on {listed(piece.partition(':')[0].lower() for piece in omitted)}.")
        text += "\n\n## Slices that went unanswered\n\n" + "\n".join(omitted)
    synthesis = ask_one(session, replies, build_instructions("synthesis"), text, "synthesis", banner)
    return synthesis and f"{listed(replies)} answered, and the synthesis comes last"


# Acceptance criteria for a goal: a draft from each seat, then one merge.


HEADING = "## Acceptance criteria"
_QUESTIONS = re.compile(r"^[^\w\n]*(?:\d\. )?(?:open )?questions(?:[^\w\n]*$|[*_]*:[*_]*)", re.I | re.M)
_NONE = re.compile(r"\W*(?:none|n/a|no open questions)?\W*", re.I)
_WRAPPED = re.compile(r"^```(?:markdown|md)?\n(\W*acceptance.*)^```$", re.I | re.M | re.S)


class Plan(NamedTuple):
    criteria: list[str]
    questions: list[str]

    def __str__(self) -> str:
        """As Markdown that `--notes` reads back as the same criteria."""
        return f"{HEADING}\n{bullets(self.criteria)}\n## Open questions\n{bullets(self.questions or ['None'])}"


def read_plan(reply: str) -> Plan:
    """Criteria come from under their heading, else from a list. Bare prose, such as an apology, holds none."""
    reply = "\n".join(reply.splitlines())
    wrapped = _WRAPPED.search(reply)
    criteria: list[str] = []
    questions: list[str] = []
    into = criteria
    for line in (wrapped[1] if wrapped else reply).split("\n"):
        if role_of_name(line) == "criteria":
            into, line = criteria, HEADING
        elif opening := _QUESTIONS.match(line):
            into, line = questions, line[opening.end() :]
        into.append(line)
    if HEADING not in criteria or any(map(BULLET.match, criteria)):
        criteria = _lists_only(criteria)
    return Plan(parse_notes("\n".join(criteria))[0], _items(questions))


def _lists_only(lines: list[str]) -> list[str]:
    """Drop the paragraphs with which a model opens and closes."""
    kept, in_list = [], False
    for line in lines:
        in_list = bool(line.strip()) and (in_list or line[0].isspace() or bool(BULLET.match(line)))
        kept.append(line if in_list or line.startswith("#") else "")
    return kept if any(map(BULLET.match, kept)) else []


def _items(lines: list[str]) -> list[str]:
    """An indented line goes on from the one before."""
    items: list[str] = []
    for line in filter(str.strip, lines):
        bullet = BULLET.match(line)
        if items and line[0].isspace() and not bullet:
            items[-1] += f" {tidy(line)}"
        else:
            items.append(tidy(line[bullet.end() :] if bullet else line))
    return [item for item in items if not _NONE.fullmatch(item)]


def bullets(items: list[str]) -> str:
    return "".join(f"- {item}\n" for item in items)


def with_criteria(description: str, criteria: list[str]) -> str:
    """Add to a description, so that its text is kept and each criterion that it had is still one.

    A new heading would turn plain criteria into context, and a bare list could land under "Later".
    """
    kept, old = description.rstrip(), parse_notes(printable(description))[0]
    new = [text for text in criteria if text not in old]
    if not new:
        return description
    for addition in (f"{HEADING}\n{bullets(new)}", bullets(new)):
        text = f"{kept}\n\n{addition}" if kept else addition
        if parse_notes(printable(text))[0] == [*old, *new]:
            return text
    return f"{HEADING}\n{bullets([*old, *new])}" + (f"\n## Earlier notes\n{kept}\n" if kept else "")


# Asking the board


class Planned(NamedTuple):
    decision: Decision
    plan: Plan | None


def plan(context: ReviewContext, goal: str, *, save: bool = False) -> Planned:
    branch = context.repo.branch
    if save and not branch:
        raise UsageError("--save needs a branch, and HEAD is detached", "Start one: `git switch -c NAME`.")
    with advising(context, f"plan: {goal}", goal) as session:
        made = None if session.obstacles else _make(session, f"# The goal\n\n{goal}")
        if made is None:
            return Planned(conclude(session, None), None)
        session.run.write("plan.md", str(made))
        if save and branch:
            _save_criteria(context.repo, branch, made.criteria)
            session.notices.append(f"Saved in the description of {printable(branch)}: `git panel notes --edit`.")
        criteria = [Criterion(f"A{number}", text, "plan") for number, text in enumerate(made.criteria, 1)]
        summary = f"a plan with {count(len(made.questions), 'open question')}"
        return Planned(conclude(session, summary, criteria), made)


def _save_criteria(repo: Repo, branch: str, criteria: list[str]) -> None:
    """Add them to the branch's description, where reviews find them."""
    description = with_criteria(read_branch_setting(repo, branch, "description"), criteria)
    write_branch_setting(repo, branch, "description", description)
    write_branch_setting(repo, branch, PLAN_KEY, " ".join(fingerprints(description)))


def _make(session: Session, text: str) -> Plan | None:
    drafts = session.ask(session.context.seats, build_instructions("plan", "criteria"), text, complaint=_complaint)
    reply = next(iter(drafts.values()), None)
    if len(drafts) > 1:
        text += quoted("The draft of", drafts)
        reply = ask_one(session, drafts, build_instructions("merge", "criteria"), text, "merge", _complaint)
    return read_plan(reply) if reply else None


def _complaint(reply: str) -> str | None:
    return None if read_plan(reply).criteria else "the reply holds no list of acceptance criteria"
