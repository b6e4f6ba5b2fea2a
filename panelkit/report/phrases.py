"""The phrases and groupings that every format shares. They hold untrusted text, which each format escapes its way."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Literal

from panelkit.model.change import FileChange
from panelkit.model.decision import CheckResult, Decision, Leg, Secret
from panelkit.model.review import CodeLine, Finding, Remark
from panelkit.model.words import count, listed
from panelkit.spawn.causes import in_words

Tone = Literal["good", "bad", "warn", "quiet"]

_TONES: dict[str, Tone] = {
    **dict.fromkeys(("pass", "passed", "met", "AGREE", "OK"), "good"),
    **dict.fromkeys(("blocked", "unmet", "blocking", "DISAGREE"), "bad"),
    **dict.fromkeys(("nit", "-"), "quiet"),
}
_REPRO_LABELS = {"reproduced": "reproduced", "preexisting": "also on the base", "not_reproduced": "not reproduced"}
_SUBJECTS = {"push": "Push", "merge": "Merge", "commit": "Commit", "range": "Change", "document": "Document"}
_ENDINGS = {"pass": "passed", "blocked": "blocked", "incomplete": "blocked, review incomplete"}


def tone(word: str) -> Tone:
    """The colour of an outcome, verdict, status, severity or judgement."""
    return _TONES.get(word, "warn")


def joined(separator: str, *parts: str | None) -> str:
    """Those of the parts that say anything."""
    return separator.join(filter(None, parts))


def optional(template: str, value: object) -> str:
    """The template with the value in its braces, or nothing where there is no value."""
    return template.format(value) if value else ""


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    if minutes:
        return f"{minutes}m{rest:02}s"
    return f"{rest}s"


def _first_of(items: list[str], separator: str, limit: int | None) -> str:
    shown = items[:limit]
    return separator.join(shown) + optional(" and {:,} more", len(items) - len(shown))


# A run


def scope(decision: Decision) -> str:
    """What was decided on, such as "2 commits to origin/feature, 3 files (+41 -7), 2 criteria"."""
    files = decision.change.files
    added, removed = sum(file.added or 0 for file in files), sum(file.removed or 0 for file in files)
    parts = [decision.change.label]
    if files:
        parts.append(count(len(files), "file"))
    if added or removed:
        parts[-1] += f" (+{added} -{removed})"
    if decision.criteria:
        parts.append(count(len(decision.criteria), "criterion", "criteria"))
    if decision.round > 1:
        parts.append(f"round {decision.round}")
    return joined(", ", *parts)


def conclusion(decision: Decision) -> str:
    """The sentence that ends a report, such as "Push blocked: codex disagrees."."""
    summary, kind = _summary(decision), decision.change.kind
    if kind == "question":
        return f"{'Done' if decision.outcome == 'pass' else 'Not done'}: {summary}."
    if decision.manual and kind != "document":
        kind = "range"
    subject, ending = _SUBJECTS[kind], _ENDINGS[decision.outcome]
    if was_let_through(decision):
        return f'{subject} would be {ending}: {summary}. It goes ahead, as mode is "warn".'
    return f"{subject} {ending}: {summary}."


def was_let_through(decision: Decision) -> bool:
    """Whether only warn mode keeps it from stopping the change."""
    return decision.outcome != "pass" and decision.exit_code == 0


def _summary(decision: Decision) -> str:
    """A seat whose objection is not this change's has not approved it."""
    summary = (decision.summary or decision.reason).rstrip(".")
    if summary != "approved" or not decision.legs:
        return summary
    approvers = []
    for leg in decision.legs:
        if leg.status == "OK" and leg.verdict != "DISAGREE":
            approvers.append(f"{leg.fallback} (for {leg.seat})" if leg.fallback else leg.seat)
    if not approvers:
        return "no objection stands against it"
    return f"approved by {listed(approvers)}"


def provenance(decision: Decision) -> str:
    parts = [
        f"run {decision.run}",
        optional("{} UTC", decision.time[:16].replace("T", " ")),
        optional("board {}", decision.board),
        f"took {duration(decision.seconds)}",
    ]
    if decision.fresh:
        parts.append("with --fresh")
    if decision.background:
        parts.append("in the background")
    return joined(", ", *parts)


def notes(decision: Decision, limit: int | None = None) -> list[str]:
    """All that a page says besides the seats and their findings."""
    said = [*decision.notices, *lifted(decision), *overrides(decision), *other_obstacles(decision)]
    if hidden := not_reviewed(decision, limit):
        said.append(f"not reviewed: {hidden}")
    return said


def not_reviewed(decision: Decision, limit: int | None = None) -> str:
    """The files that no reviewer was shown, each with why. Where the whole change is too large, the outcome says so."""
    hidden = []
    for file in decision.change.files:
        if not file.reviewed and file.why != "too large":
            hidden.append(f"{file.path} ({file.why})")
    return _first_of(hidden, ", ", limit)


def overrides(decision: Decision, limit: int | None = None) -> Iterator[str]:
    """A line for each reason given, which names at most `limit` of the things that it accepted."""
    accepted: dict[str, list[str]] = {}
    for obstacle in decision.obstacles:
        if obstacle.override is not None and obstacle.key not in decision.lifted:
            accepted.setdefault(obstacle.override, []).append(obstacle.text)
    for reason, texts in accepted.items():
        yield f'overridden: {_first_of(list(dict.fromkeys(texts)), "; ", limit)} (reason: "{reason}")'


def acceptances(decision: Decision) -> dict[str, str]:
    """Why a person has accepted each obstacle: by the seat's name for a refusal, and otherwise by its key."""
    reasons = {}
    for obstacle in decision.obstacles:
        if obstacle.override and obstacle.reason == "disagree":
            reasons[obstacle.seat or obstacle.key] = obstacle.override
        elif obstacle.override:
            reasons[obstacle.key] = obstacle.override
    return reasons


def lifted(decision: Decision) -> Iterator[str]:
    """A line for each seat whose refusal no longer counts."""
    for seat in dict.fromkeys(obstacle.seat for obstacle in decision.obstacles if obstacle.key in decision.lifted):
        yield f"{seat}'s refusal is lifted: its blocking findings are dismissed or deferred"


def other_obstacles(decision: Decision) -> Iterator[str]:
    """What else is in the way, where neither the conclusion nor a seat, a check or a secret says it."""
    seats = {leg.seat for leg in decision.legs}
    for obstacle in decision.obstacles:
        has_own_section = obstacle.seat in seats or obstacle.reason in ("secret", "check")
        if obstacle.override is None and not has_own_section and obstacle.text not in decision.summary:
            yield obstacle.text


def secret_place(secret: Secret) -> str:
    separator = ":" if secret.in_file else ", line "
    return f"{secret.where}{separator}{secret.line}" + optional(" in commit {:.10}", secret.commit)


def check_state(check: CheckResult) -> tuple[str, Tone]:
    details = joined(", ", check.detail, effort(check))
    if check.passed:
        return f"passed ({details})", "good"
    return f"failed ({details})", "bad"


def file_state(file: FileChange) -> tuple[str, Tone]:
    state = optional("renamed from {}", file.old_path) or file.status
    if not file.reviewed:
        return f"{state}, not reviewed: {file.why}", "warn"
    if file.added is not None:
        state += f", +{file.added} -{file.removed or 0}"
    return state, "quiet"


# A seat's answer


def answer(leg: Leg) -> str:
    """A leg in brief: its verdict, or the cause of its failure."""
    if leg.status == "OK":
        return leg.verdict or "OK"
    return in_words(leg.status, leg.cause)


def answer_tone(leg: Leg) -> Tone:
    return "bad" if leg.refuses else tone(answer(leg))


def effort(done: Leg | CheckResult) -> str:
    return "reused" if done.reused else duration(done.seconds)


def remarks(leg: Leg) -> Iterator[str]:
    """What a reader must know of a leg besides its answer."""
    if leg.status == "OK" and leg.refuses and leg.verdict != "DISAGREE":
        unmet = [name for name, judgement in leg.criteria.items() if judgement == "unmet"]
        yield f"counts as a refusal: {listed(unmet)} unmet" if unmet else "counts as a refusal"
    if leg.status != "OK" and leg.optional and leg.outage:
        yield "optional seat, left out"
    if leg.fallback and leg.fallback not in (leg.detail or ""):
        yield f"its fallback {leg.fallback} was asked"
    if leg.model_mismatch:
        yield f"asked for {leg.model}, answered by {leg.answered_model}"
    if leg.detail and leg.detail != answer(leg):
        yield leg.detail


def usage(leg: Leg) -> str:
    """Who answered, and at what price, as far as it is known."""
    tokens = joined(", ", optional("{:,} in", leg.input_tokens), optional("{:,} out", leg.output_tokens))
    parts = [leg.answered_model or leg.model, optional("tokens {}", tokens), optional("${:.2f}", leg.cost_usd)]
    if leg.vendor != leg.seat:
        parts.insert(0, leg.vendor)
    if leg.reused:
        parts.append(optional("from run {}", leg.run))
    return joined(", ", *parts)


def unexplained(decision: Decision) -> list[Leg]:
    """The refusals that no blocking finding explains, whose prose must speak for them."""
    explained: set[str] = set()
    for finding in decision.findings:
        if finding.severity == "blocking":
            explained.update(finding.seats)
    return [leg for leg in decision.legs if leg.refuses and leg.seat not in explained]


def judgements(decision: Decision) -> tuple[list[str], dict[str, list[str]]]:
    """The seats that have a column in the table of criteria, and what they say of each criterion, by its id."""
    judges = [leg for leg in decision.legs if leg.criteria]
    said = {}
    for criterion in decision.criteria:
        said[criterion.id] = [leg.criteria.get(criterion.id, "-") for leg in judges]
    return [leg.seat for leg in judges], said


# A finding


def place(finding: Finding) -> str:
    lines = joined("-", optional("{}", finding.line), optional("{}", finding.end_line))
    where = joined(":", finding.path, lines) if finding.path else optional("line {}", lines)
    if not finding.located:
        return joined(" ", where, "(no such place)")
    return where


def headline(finding: Finding, separator: str) -> str:
    return joined(separator, finding.id, place(finding), finding.title)


def grade(finding: Finding) -> str:
    """Its severity, with what its script showed and its state, such as "blocking, reproduced"."""
    words: list[str | None] = [finding.severity]
    if finding.repro:
        words.append(_REPRO_LABELS.get(finding.repro.status))
    if finding.state != "open":
        words.append(finding.state)
    return joined(", ", *words)


def finding_tone(finding: Finding) -> Tone:
    if finding.state != "open":
        return "quiet"
    if finding.severity == "blocking" and not finding.blocks:
        return "warn"
    return tone(finding.severity)


def credit(finding: Finding) -> str:
    return joined(", ", *finding.seats, *finding.criteria, optional("formerly {}", finding.formerly))


def scenario(finding: Finding) -> str:
    """Nothing where it only repeats the title, as for a refusal of one line."""
    if finding.scenario.strip() == finding.title.strip():
        return ""
    return finding.scenario


def settlement(finding: Finding) -> str:
    """Who settled it and why, such as 'dismissed by Ann <ann@example.com>: "The caller holds the lock"'."""
    if finding.state == "open":
        return ""
    if finding.state == "fixed":
        return f"fixed, according to {finding.who}"
    through, why = optional(", through {}", finding.agent), optional(': "{}"', finding.reason)
    return f"{finding.state} by {finding.who}{through}{why}"


def dismissals(findings: list[Finding], limit: int) -> Iterator[str]:
    """A line for each reason for which a person has settled some of these, with at most `limit` lines and ids."""
    ids: dict[str, list[str]] = {}
    for finding in findings:
        if finding.state in ("dismissed", "deferred"):
            ids.setdefault(settlement(finding), []).append(finding.id)
    for words in list(ids)[:limit]:
        yield f"{_first_of(ids.pop(words), ', ', limit)} {words}"
    if rest := sum(map(len, ids.values())):
        yield f"{rest:,} more dismissed or deferred: git panel show"


def remark(said: Remark) -> str:
    return f"{said.who} {'says' if said.from_seat else 'replied'}: {said.text}"


def was_answered(finding: Finding, decision: Decision) -> bool:
    """Whether a seat that this run asked has had the last word on the author's reply to it."""
    if all(said.from_seat for said in finding.remarks):
        return False
    last = finding.remarks[-1]
    return last.from_seat and any(leg.seat == last.who and not leg.reused for leg in decision.legs)


def defect(finding: Finding) -> str:
    """The `DEFECT:` line of its script, where that counts."""
    if finding.repro and finding.repro.status in ("reproduced", "preexisting"):
        return finding.repro.defect
    return ""


def script_texts(finding: Finding) -> Iterator[tuple[str, str]]:
    """Its script and what that printed, each after its caption."""
    if finding.script and (repro := finding.repro):
        yield f"script, {repro.status.replace('_', ' ')}", finding.script
        yield f"after the change, {repro.head_ending}", repro.head_output or "(no output)"
        yield f"before the change, {repro.base_ending}", repro.base_output or "(no output)"
    elif finding.script:
        yield "script, not run", finding.script


# Findings on the same line are shown together, with one excerpt


def by_line(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Each group stands where its first finding did. Settled findings are kept apart from open ones."""
    groups: dict[Hashable, list[Finding]] = {}
    for number, finding in enumerate(findings):
        if finding.path and finding.line and finding.located:
            # A fixed finding quotes the code as it was, so the line's number is not enough.
            code = tuple(code.text for code in finding.excerpt if code.line == finding.line)
            groups.setdefault((finding.path, finding.line, code, finding.state == "open"), []).append(finding)
        else:
            groups[number] = [finding]
    return list(groups.values())


def open_and_settled(decision: Decision) -> tuple[list[list[Finding]], list[list[Finding]]]:
    """Every finding of a run, in such groups."""
    still_open, settled = [], []
    for group in by_line([*decision.findings, *decision.settled]):
        if group[0].state == "open":
            still_open.append(group)
        else:
            settled.append(group)
    return still_open, settled


def lines_of(group: list[Finding]) -> range:
    """The numbers of the lines that these findings are about."""
    first = group[0].line or 0
    return range(first, max(finding.end_line or first for finding in group) + 1)


def shared_excerpt(group: list[Finding]) -> list[CodeLine]:
    return max((finding.excerpt for finding in group), key=len)
