"""A ruling in words: what happened, and what to do next."""

import shlex

from panelkit.gate.decide import Ruling
from panelkit.gate.program import program
from panelkit.git.repo import Repo
from panelkit.model.change import Change, printable
from panelkit.model.decision import Decision, Step
from panelkit.model.words import listed

PASSES = {
    "approved": "approved",
    "covered": "every part of it has passed before",
    "overridden": "accepted by an override",
    "nothing_to_review": "nothing to review",
}
AGAIN = {"push": "push again", "merge": "merge again", "commit": "commit again"}
NAMED = 3


def summarise(ruling: Ruling) -> str:
    if ruling.outcome == "pass":
        return PASSES[ruling.reason]
    texts = [found.text for found in ruling.obstacles if found.reason == ruling.reason and not found.override]
    texts = list(dict.fromkeys(texts))
    if len(texts) > 1 and all(text.endswith(" disagrees") for text in texts):
        return f"{listed(text.removesuffix(' disagrees') for text in texts)} disagree"
    return listed([*texts[:NAMED], f"{len(texts) - NAMED} more"] if len(texts) > NAMED else texts)


def _review_arguments(repo: Repo, change: Change) -> list[str]:
    """What `git panel review` needs in order to mean this very change."""
    if change.kind == "document":
        return ["--file", change.label]
    last = change.commits[-1] if change.commits else None
    if last is None or (change.kind == "push" and last.oid == repo.head and not change.protected):
        return []
    parents = (parent for commit in change.commits for parent in commit.parents)
    base = next((oid for oid in parents if repo.resolve(oid, "tree") == change.base), None)
    end = change.branch if repo.branches().get(change.branch or "") == last.oid else last.oid[:12]
    return [printable(f"{base[:12]}..{end}")] if base and last.tree == change.head else []


def advise(decision: Decision, repo: Repo, change: Change, *, elsewhere: bool) -> list[Step]:
    """`elsewhere`: a seat that this board lacks has refused, so asking this one again cannot help."""
    panel = program()
    again = "review again" if decision.manual else AGAIN.get(decision.change.kind, "review again")
    afresh = f"{panel} review {shlex.join(['--fresh', *_review_arguments(repo, change)])}"
    accept = Step("accept the risk, on record", f'{panel} override --reason "..."')
    match decision.reason:
        case "secret":
            oldest = next((secret.commit for secret in decision.secrets if secret.commit), None)
            start = f"{oldest[:12]}~1" if oldest and repo.resolve(f"{oldest}~1") else "--root"
            remove = Step("take it out of its commits; a later commit is not enough", f"git rebase -i {start}")
            return [
                remove if oldest else Step(f"take it out and {again}"),
                Step("if it is no secret, say so", accept.command),
            ]
        case "disagree" if elsewhere:
            why = Step("this was refused under another board or other settings, and only that seat can take it back")
            return [Step(f"fix it and {again}, or read more", f"{panel} show"), why, accept]
        case "disagree" if any(leg.refuses and leg.reused for leg in decision.legs):
            fresh = Step("this was refused before; to ask again", afresh)
            return [Step(f"fix it and {again}, or read more", f"{panel} show"), fresh, accept]
        case "disagree" | "check":
            return [Step(f"fix it and {again}, or read more", f"{panel} show"), accept]
        case "no_notes":
            return [
                Step("write them, or add an `Acceptance:` line to a commit message", f"{panel} notes --edit"),
                accept,
            ]
        case "rounds":
            return [Step("think it over with a person, then ask once more", afresh), accept]
        case "too_large":
            return [Step("split the change, list generated files under `exclude`, or raise `max_parts`"), accept]
        case "budget":
            return [Step("split the change, or raise `budget_tokens`"), accept]
        case "no_board" if not decision.unasked:
            return [Step("install codex, claude or gemini and log in, then", f"{panel} install"), accept]
        case "no_board" if decision.board == "auto":
            return [Step("add another vendor's CLI, or settle for those you have", f"{panel} install"), accept]
        case "no_board":
            return [Step("seat another vendor, or lower `min_vendors`; the boards", f"{panel} boards"), accept]
        case "fault":
            return [Step(f"mend that and {again}; to look for the cause", f"{panel} doctor"), accept]
        case _:
            retry = Step(f"{again}: only the seats that failed are asked")
            return [Step("find out what is wrong", f"{panel} doctor"), retry, accept]
