"""From a seat's reply to the record that is stored."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.findings.events import Answered
from panelkit.findings.matching import match_findings, may_repeat
from panelkit.findings.refusals import findings_of_refusal, with_criteria_findings
from panelkit.model.change import Change
from panelkit.model.decision import Leg
from panelkit.model.ledger import Ledger, TrackedFinding
from panelkit.model.review import Criterion, Finding, ParsedReply
from panelkit.store.answers import PartAnswer
from panelkit.store.files import digest


class Question(NamedTuple):
    """What one prompt put to a seat."""

    name: str  # tells it from the seat's other prompts in this run
    change: Change
    criteria: Sequence[Criterion]
    ledger: Ledger  # as it was when the prompt was written
    shown: Sequence[TrackedFinding]  # the open findings in the prompt
    approval_resolves: bool  # whether an approval resolves the seat's blocking findings without naming them
    strict: bool = False
    follows: Sequence[Finding] | None = None  # in a follow-up: the findings of the answer that it follows


def part_answer(leg: Leg, reply: ParsedReply, question: Question) -> PartAnswer:
    """A refusal comes out with all that the seat objects to, including its open findings that it did not resolve."""
    asked = {criterion.id for criterion in question.criteria}
    judged = {name: judgement for name, judgement in reply.criteria.items() if name in asked or judgement == "unmet"}
    refuses = leg.verdict == "DISAGREE" or reply.objects or (question.strict and leg.verdict != "AGREE")
    leg = replace(leg, refuses=refuses, criteria=judged, prose=reply.prose)

    own = [tracked for tracked in question.shown if tracked.is_blocking_for(leg.seat)]
    resolved_keys = _resolved(leg, reply, question, own)
    resolved, named = set(resolved_keys), set(reply.resolved)
    unresolved = [tracked for tracked in own if tracked.key not in resolved]
    by_id = {tracked.finding.id: tracked for tracked in question.shown}
    findings = [_with_claimed_key(finding, by_id.get(finding.id), named) for finding in reply.findings]
    if question.follows is not None:
        findings = [_in_full(finding, by_id.get(finding.id)) for finding in findings]
    if refuses:
        findings = _completed(leg, findings, question, resolved, unresolved)
    findings = with_keys(findings, leg, question.name)
    if question.follows is not None:
        findings = _with_keys_of_repeated(findings, leg, question, resolved)
    elif refuses:
        findings += _not_repeated(unresolved, findings, leg, question, resolved)
    return PartAnswer(
        leg=leg,
        findings=findings,
        resolved=reply.resolved,
        resolved_keys=resolved_keys,
        shown_keys=[tracked.key for tracked in question.shown],
    )


def with_keys(findings: Sequence[Finding], leg: Leg, prompt_name: str) -> list[Finding]:
    return [
        replace(finding, key=finding.key or digest(leg.run, leg.seat, prompt_name, index)[:16], seats=[leg.seat])
        for index, finding in enumerate(findings)
    ]


def _resolved(leg: Leg, reply: ParsedReply, question: Question, own: Sequence[TrackedFinding]) -> list[str]:
    """Every key of the findings that this reply resolves."""
    named = set(reply.resolved)
    resolved = [tracked for tracked in question.shown if tracked.finding.id in named]
    for tracked in question.ledger.settled_by_people:
        if tracked.state == "deferred" and tracked.edited == "lines" and tracked.finding.id in named:
            resolved.append(tracked)
    if question.approval_resolves and not leg.refuses:
        resolved += [tracked for tracked in own if is_same_work(tracked, question.change)]
    return list(dict.fromkeys(key for tracked in resolved for key in tracked.keys))


def is_same_work(tracked: TrackedFinding, change: Change) -> bool:
    """An approval of one more commit on top of refused work says nothing about that work."""
    trees = {commit.tree for commit in change.commits}
    return change.kind == "push" or change.base == tracked.base or tracked.origin.tree in trees


def _with_claimed_key(finding: Finding, old: TrackedFinding | None, resolved_ids: set[str]) -> Finding:
    """A finding that repeats an open one under its id gets that one's key."""
    is_another = finding.severity == "blocking" and finding.id in resolved_ids
    return replace(finding, key=old.key if old and not is_another and may_repeat(old, finding) else "")


def _in_full(finding: Finding, old: TrackedFinding | None) -> Finding:
    """Asked for scripts, a seat may give only the id with each. That changes neither its words nor its severity."""
    if old and finding.key and finding.script and not (finding.path or finding.scenario):
        return replace(_repeated(old), severity=old.severity, script=finding.script)
    return finding


def _completed(
    leg: Leg, findings: list[Finding], question: Question, resolved: set[str], unresolved: list[TrackedFinding]
) -> list[Finding]:
    unmet = [name for name, judgement in leg.criteria.items() if judgement == "unmet"]
    if standing := _still_blocking(question, resolved):  # a follow-up only explains why those stand
        cited = {name for old in standing for name in old.criteria}
        newly_unmet = [name for name in unmet if name not in cited]
        return with_criteria_findings(findings, newly_unmet, question.criteria, "Not met", leg.prose)
    uncited = set(unmet).difference(name for finding in findings for name in finding.criteria)
    about_those = [tracked for tracked in unresolved if uncited.intersection(tracked.finding.criteria)]
    return findings_of_refusal(leg, [*findings, *map(_repeated, about_those)], question.criteria)


def _still_blocking(question: Question, resolved: set[str]) -> list[Finding]:
    """Of the answer that a follow-up follows. What a person has settled cannot explain a new refusal."""
    blocking = [old for old in question.follows or () if old.severity == "blocking" and old.key not in resolved]
    known = question.ledger.by_key() if blocking else {}
    return [old for old in blocking if old.key not in known or not known[old.key].settlement_for(question.change.id)]


def _matches(findings: list[Finding], leg: Leg, question: Question, resolved: set[str]) -> dict[str, str]:
    change = question.change
    answer = Answered(leg.seat, "", leg.run, change.id, change.base, change.head, findings, resolved)
    return match_findings(question.ledger, answer)


def _with_keys_of_repeated(findings: list[Finding], leg: Leg, question: Question, resolved: set[str]) -> list[Finding]:
    """A follow-up joins the answer that it follows. There, a finding under a second key would be a second defect."""
    matches = _matches(findings, leg, question, resolved)
    standing = {tracked.key for tracked in question.shown}.difference(resolved)
    return [replace(each, key=matches[each.key]) if matches.get(each.key) in standing else each for each in findings]


def _not_repeated(
    unresolved: list[TrackedFinding], findings: list[Finding], leg: Leg, question: Question, resolved: set[str]
) -> list[Finding]:
    matches = _matches(findings, leg, question, resolved)
    repeated = {matches.get(finding.key) for finding in findings if finding.severity == "blocking"}
    return [_repeated(tracked) for tracked in unresolved if tracked.key not in repeated]


def _repeated(tracked: TrackedFinding) -> Finding:
    return replace(tracked.finding, key=tracked.key, severity="blocking", remarks=[], repro=None)
