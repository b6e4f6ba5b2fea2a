"""Acceptance criteria for a goal: a draft from each seat, then one merge."""

import re
from typing import NamedTuple

from panelkit.assist.advising import advising, ask_one, build_instructions, conclude, quoted
from panelkit.assist.session import Session
from panelkit.gate.context import ReviewContext
from panelkit.git.branches import read_branch_setting, write_branch_setting
from panelkit.git.repo import Repo
from panelkit.model.change import printable
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.review import Criterion
from panelkit.model.words import count
from panelkit.notes.parse import parse_notes
from panelkit.notes.patterns import BULLET, role_of_name, tidy
from panelkit.notes.sources import PLAN_KEY, fingerprints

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
