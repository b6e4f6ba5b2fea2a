"""`ask` and `plan`: each seat answers alone, and where needed one of them goes on from all the answers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from panelkit.assist.documents import redacted_project
from panelkit.assist.session import Complaint, Session
from panelkit.bundle.instructions import fenced, prompt
from panelkit.gate.command_name import program
from panelkit.gate.context import ReviewContext
from panelkit.gate.workspaces import Workspaces
from panelkit.git.branches import read_branch_setting, write_branch_setting
from panelkit.git.scratch import scratch
from panelkit.model.change import printable
from panelkit.model.decision import Decision, Obstacle, Step
from panelkit.model.errors import UsageError
from panelkit.model.review import Criterion
from panelkit.model.words import count, listed
from panelkit.notes.parse import parse_notes
from panelkit.notes.patterns import BULLET, role_of_name, tidy
from panelkit.notes.sources import PLAN_KEY, fingerprints
from panelkit.report.phrases import joined, optional
from panelkit.secrets.detect import secrets_in

BANNER_LENGTH = 400
# Only how a short reply opens counts: advice may well speak of errors, logins and rate limits.
_BANNER = re.compile(
    r"\W*(?:(?:api |fatal |\w+(?=error))?error(?: \d+)?\s*[:\]]|fatal:|not (?:logged|signed) in\b|invalid api key\b"
    r"|please (?:run /?)?(?:log|sign) ?in\b|you(?:.ve| have) (?:hit|reached|exceeded) your\b)",
    re.I,
)


@contextmanager
def advising(context: ReviewContext, label: str, text: str) -> Iterator[Session]:
    """A session over the project. It already has obstacles where this text cannot be sent."""
    with scratch(context.repo) as git:
        redacted = redacted_project(context, git)
        with Workspaces(git, redacted.snapshot) as workspaces:
            session = Session(context, label, redacted.head, workspaces)
            for secret in secrets_in(context.scanner, text, "what you asked"):
                if not context.record.overrides(secret.key):
                    said = f"a secret in {secret.where} ({secret.rule})"
                    session.obstacles.append(Obstacle(reason="secret", key=secret.key, text=said))
                    session.secrets.append(secret)
            if not context.seats:
                session.obstacles.append(Obstacle(reason="no_board", key="no_board", text="no adviser is installed"))
            yield session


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


# Advice


def ask(context: ReviewContext, question: str, *, deep: bool = False) -> Decision:
    with advising(context, f"ask: {question}", question) as session:
        text = f"# The question\n\n{question}"
        if session.obstacles:
            return conclude(session, None)
        if deep:
            return conclude(session, _deep(session, text))
        if replies := session.ask(context.seats, build_instructions("ask"), text, complaint=banner):
            return conclude(session, f"{listed(replies)} answered")
        return conclude(session, None)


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
    omitted = prompt("slices").split("\n")
    for seat in replies:
        omitted = [piece for piece in omitted if piece not in dealt[seat]]
    text += quoted("The answer of", replies)
    if omitted:  # said by us too, as a model may not
        session.notices.append(f"Nobody answered on {listed(piece.partition(':')[0].lower() for piece in omitted)}.")
        text += "\n\n## Slices that went unanswered\n\n" + "\n".join(omitted)
    synthesis = ask_one(session, replies, build_instructions("synthesis"), text, "synthesis", banner)
    return synthesis and f"{listed(replies)} answered, and the synthesis comes last"


# Acceptance criteria for a goal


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
    if wrapped := _WRAPPED.search(reply):
        reply = wrapped[1]
    criteria: list[str] = []
    questions: list[str] = []
    into = criteria
    for line in reply.split("\n"):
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
        if bullet := BULLET.match(line):
            items.append(tidy(line[bullet.end() :]))
        elif items and line[0].isspace():
            items[-1] += f" {tidy(line)}"
        else:
            items.append(tidy(line))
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
        text = joined("\n\n", kept, addition)
        if parse_notes(printable(text))[0] == [*old, *new]:
            return text
    return f"{HEADING}\n{bullets([*old, *new])}" + optional("\n## Earlier notes\n{}\n", kept)


def plan(context: ReviewContext, goal: str, *, save: bool = False) -> tuple[Decision, Plan | None]:
    """A draft from each seat, then one merge. `save` adds the criteria to the branch's description."""
    repo, branch = context.repo, context.repo.branch
    if save and not branch:
        raise UsageError("--save needs a branch, and HEAD is detached", "Start one: `git switch -c NAME`.")
    with advising(context, f"plan: {goal}", goal) as session:
        if session.obstacles or not (reply := _merged_drafts(session, f"# The goal\n\n{goal}")):
            return conclude(session, None), None
        made = read_plan(reply)
        session.run.write("plan.md", str(made))
        if save and branch:
            description = with_criteria(read_branch_setting(repo, branch, "description"), made.criteria)
            write_branch_setting(repo, branch, "description", description)
            write_branch_setting(repo, branch, PLAN_KEY, " ".join(fingerprints(description)))
            session.notices.append(f"Saved in the description of {printable(branch)}: `git panel notes --edit`.")
        criteria = [Criterion(f"A{number}", text, "plan") for number, text in enumerate(made.criteria, 1)]
        return conclude(session, f"a plan with {count(len(made.questions), 'open question')}", criteria), made


def _merged_drafts(session: Session, text: str) -> str | None:
    drafts = session.ask(session.context.seats, build_instructions("plan", "criteria"), text, complaint=_complaint)
    if len(drafts) < 2:
        return next(iter(drafts.values()), None)
    text += quoted("The draft of", drafts)
    return ask_one(session, drafts, build_instructions("merge", "criteria"), text, "merge", _complaint)


def _complaint(reply: str) -> str | None:
    return None if read_plan(reply).criteria else "the reply holds no list of acceptance criteria"
