"""A ruling in words: what happened, and what to do next."""

from panelkit.gate.decide import Ruling
from panelkit.gate.program import program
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


def advise(decision: Decision) -> list[Step]:
    if decision.outcome == "pass":
        return []
    panel, again = program(), AGAIN.get(decision.change.kind, "review again")
    accept = Step("accept the risk, on record", f'{panel} override --reason "..."')
    match decision.reason:
        case "secret":
            committed = any(secret.commit for secret in decision.secrets)
            remove = Step("take it out of the commits that hold it; a later commit is not enough", "git rebase -i")
            return [
                remove if committed else Step(f"take it out and {again}"),
                Step("if it is no secret, say so", accept.command),
            ]
        case "disagree" if any(leg.refuses and leg.reused for leg in decision.legs):
            fresh = Step("this was refused before; to ask again", f"{panel} review --fresh")
            return [Step(f"fix it and {again}, or read more", f"{panel} show"), fresh, accept]
        case "disagree" | "check":
            return [Step(f"fix it and {again}, or read more", f"{panel} show"), accept]
        case "no_notes":
            return [
                Step("write them, or add an `Acceptance:` line to a commit message", f"{panel} notes --edit"),
                accept,
            ]
        case "rounds":
            return [Step("think it over with a person, then ask once more", f"{panel} review --fresh"), accept]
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
        case _:
            retry = Step(f"{again}: only the seats that failed are asked")
            return [Step("find out what is wrong", f"{panel} doctor"), retry, accept]
