"""Acceptance criteria for a goal: a draft from each seat, then one merge."""

from typing import NamedTuple

from panelkit.assist.advising import advising, ask_one, build_instructions, conclude, quoted
from panelkit.assist.drafts import Plan, read_plan, with_criteria
from panelkit.assist.session import Session
from panelkit.gate.context import ReviewContext
from panelkit.git.branches import read_branch_setting, write_branch_setting
from panelkit.git.repo import Repo
from panelkit.model.change import printable
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.review import Criterion
from panelkit.model.words import count
from panelkit.notes import saved_plan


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
    write_branch_setting(repo, branch, saved_plan.KEY, " ".join(saved_plan.fingerprints(description)))


def _make(session: Session, text: str) -> Plan | None:
    drafts = session.ask(session.context.seats, build_instructions("plan", "criteria"), text, complaint=_complaint)
    reply = next(iter(drafts.values()), None)
    if len(drafts) > 1:
        text += quoted("The draft of", drafts)
        reply = ask_one(session, drafts, build_instructions("merge", "criteria"), text, "merge", _complaint)
    return read_plan(reply) if reply else None


def _complaint(reply: str) -> str | None:
    return None if read_plan(reply).criteria else "the reply holds no list of acceptance criteria"
