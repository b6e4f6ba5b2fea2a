"""The phrases that every format shares. They hold untrusted text: each format escapes them in its own way."""

from collections.abc import Hashable, Iterable
from typing import Literal

from panelkit.model.change import FileChange
from panelkit.model.decision import CheckResult, Decision, Leg, Secret
from panelkit.model.review import CodeLine, Finding, Remark
from panelkit.model.words import count, listed
from panelkit.spawn.causes import in_words

Tone = Literal["good", "bad", "warn", "quiet"]

TONES: dict[str, Tone] = {
    **dict.fromkeys(("pass", "passed", "met", "AGREE", "OK"), "good"),
    **dict.fromkeys(("blocked", "unmet", "blocking", "DISAGREE"), "bad"),
    **dict.fromkeys(("nit", "-"), "quiet"),
}
_REPRO_LABELS = {"reproduced": "reproduced", "preexisting": "also on the base", "not_reproduced": "not reproduced"}
_SUBJECTS = {"push": "Push", "merge": "Merge", "commit": "Commit", "range": "Change", "document": "Document"}


def tone(word: str) -> Tone:
    """The colour of an outcome, verdict, status, severity or judgement."""
    return TONES.get(word, "warn")


def joined(separator: str, *parts: str | None) -> str:
    """Those of the parts that say anything."""
    return separator.join(filter(None, parts))


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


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
    summary = (decision.summary or decision.reason).rstrip(".")
    if summary == "approved" and (seats := [_voice(leg) for leg in decision.legs if leg.status == "OK"]):
        summary = f"approved by {listed(seats)}"
    if decision.change.kind == "question":
        return f"{'Done' if decision.outcome == 'pass' else 'Not done'}: {summary}."
    kind = decision.change.kind
    subject = _SUBJECTS["range" if decision.manual and kind != "document" else kind]
    if decision.outcome == "pass":
        return f"{subject} passed: {summary}."
    state = "blocked" if decision.outcome == "blocked" else "blocked, review incomplete"
    if decision.exit_code == 0:
        return f'{subject} would be {state}: {summary}. It goes ahead, as mode is "warn".'
    return f"{subject} {state}: {summary}."


def _voice(leg: Leg) -> str:
    return f"{leg.fallback} (for {leg.seat})" if leg.fallback else leg.seat


def answer(leg: Leg) -> str:
    """A leg in brief: its verdict, or the cause of its failure."""
    return (leg.verdict or "OK") if leg.status == "OK" else in_words(leg.status, leg.cause)


def answer_tone(leg: Leg) -> Tone:
    return "bad" if leg.refuses else tone(answer(leg))


def effort(leg: Leg) -> str:
    return "reused" if leg.reused else duration(leg.seconds)


def remarks(leg: Leg) -> list[str]:
    """What a reader must know of a leg besides its answer."""
    said = []
    if leg.refuses and leg.status == "OK" and leg.verdict != "DISAGREE":
        unmet = [name for name, judgement in leg.criteria.items() if judgement == "unmet"]
        said.append("counts as a refusal" + (f": {listed(unmet)} unmet" if unmet else ""))
    if leg.status != "OK" and leg.optional and leg.outage:
        said.append("optional seat, left out")
    if leg.fallback and leg.fallback not in (leg.detail or ""):
        said.append(f"its fallback {leg.fallback} was asked")
    if leg.model_mismatch:
        said.append(f"asked for {leg.model}, answered by {leg.answered_model}")
    return [*said, leg.detail] if leg.detail and leg.detail != answer(leg) else said


def usage(leg: Leg) -> str:
    """Who answered, and at what price, as far as it is known."""
    tokens = [f"{number:,} {way}" for number, way in ((leg.input_tokens, "in"), (leg.output_tokens, "out")) if number]
    parts = [
        leg.vendor if leg.vendor != leg.seat else "",
        leg.answered_model or leg.model,
        f"tokens {', '.join(tokens)}" if tokens else "",
        f"${leg.cost_usd:.2f}" if leg.cost_usd else "",
        f"from run {leg.run}" if leg.reused and leg.run else "",
    ]
    return joined(", ", *parts)


def unexplained(decision: Decision) -> list[Leg]:
    """The refusals that no blocking finding explains, whose prose must speak for them."""
    explained = {seat for finding in decision.findings if finding.severity == "blocking" for seat in finding.seats}
    return [leg for leg in decision.legs if leg.refuses and leg.seat not in explained]


def judges(decision: Decision) -> list[Leg]:
    """The legs that have a column in the table of criteria."""
    return [leg for leg in decision.legs if leg.criteria]


def place(finding: Finding) -> str:
    lines = "-".join(str(number) for number in (finding.line, finding.end_line) if number)
    where = joined(":", finding.path, lines)
    if lines and not finding.path:
        where = f"line {lines}"
    return where if finding.located else f"{where} (no such place)".lstrip()


def headline(finding: Finding, separator: str) -> str:
    return joined(separator, finding.id, place(finding), finding.title)


def grade(finding: Finding) -> str:
    """Its severity, with what its script showed and its state, such as "blocking, reproduced"."""
    shown = _REPRO_LABELS.get(finding.repro.status) if finding.repro else None
    return ", ".join(filter(None, [finding.severity, shown, "" if finding.state == "open" else finding.state]))


def finding_tone(finding: Finding) -> Tone:
    return tone(finding.severity) if finding.state == "open" else "quiet"


def scenario(finding: Finding) -> str:
    """Nothing where it only repeats the title, as for a refusal of one line."""
    return "" if finding.scenario.strip() == finding.title.strip() else finding.scenario


def settlement(finding: Finding) -> str:
    """Who settled it and why, such as 'dismissed by Ann <ann@example.com>: "The caller holds the lock"'."""
    if finding.state == "open":
        return ""
    if finding.state == "fixed":
        return f"fixed, according to {finding.who}"
    through = f", through {finding.agent}" if finding.agent else ""
    return f"{finding.state} by {finding.who}{through}" + (f': "{finding.reason}"' if finding.reason else "")


def dismissals(findings: list[Finding], limit: int) -> list[str]:
    """A line for each reason for which a person has settled some of these, with at most `limit` lines and ids."""
    ids: dict[str, list[str]] = {}
    for finding in findings:
        if finding.state in ("dismissed", "deferred"):
            ids.setdefault(settlement(finding), []).append(finding.id)
    lines = [f"{_first_of(names, ', ', limit)} {words}" for words, names in ids.items()]
    if rest := sum(len(names) for names in list(ids.values())[limit:]):
        return [*lines[:limit], f"{rest:,} more dismissed or deferred: git panel show"]
    return lines


def remark(said: Remark) -> str:
    return f"{said.who} {'says' if said.from_seat else 'replied'}: {said.text}"


def was_answered(finding: Finding, decision: Decision) -> bool:
    """Whether a seat that this run asked has had the last word on the author's reply to it."""
    asked = {leg.seat for leg in decision.legs if not leg.reused}
    has_reply = any(not said.from_seat for said in finding.remarks)
    return has_reply and finding.remarks[-1].from_seat and finding.remarks[-1].who in asked


def defect(finding: Finding) -> str:
    """The `DEFECT:` line of its script, where that counts."""
    repro = finding.repro
    return repro.defect if repro and repro.status in ("reproduced", "preexisting") else ""


def script_texts(finding: Finding) -> dict[str, str]:
    """Its script and what that printed, by their captions."""
    if not finding.script:
        return {}
    if finding.repro is None:
        return {"script, not run": finding.script}
    return {
        f"script, {finding.repro.status.replace('_', ' ')}": finding.script,
        f"after the change, {finding.repro.head_ending}": finding.repro.head_output or "(no output)",
        f"before the change, {finding.repro.base_ending}": finding.repro.base_output or "(no output)",
    }


def script_result(finding: Finding) -> str:
    """What came of its script, in one line."""
    repro = finding.repro
    if not finding.script or repro is None:
        return "was not run" if finding.script else "has no script"
    result = f"{repro.status.replace('_', ' ')}: {repro.defect or repro.head_ending}"
    return result if finding.state == "open" else f"{result} (now {finding.state})"


def credit(finding: Finding) -> str:
    formerly = [f"formerly {finding.formerly}"] if finding.formerly else []
    return ", ".join([*finding.seats, *finding.criteria, *formerly])


def secret_place(secret: Secret) -> str:
    where = f"{secret.where}:{secret.line}" if secret.in_file else f"{secret.where}, line {secret.line}"
    return f"{where} in commit {secret.commit[:10]}" if secret.commit else where


def check_state(check: CheckResult) -> str:
    state = "passed" if check.passed else "failed"
    return f"{state} ({', '.join(filter(None, [check.detail, 'reused' if check.reused else duration(check.seconds)]))})"


def file_state(file: FileChange) -> str:
    state = f"renamed from {file.old_path}" if file.old_path else file.status
    if not file.reviewed:
        return f"{state}, not reviewed: {file.why}"
    return state if file.added is None else f"{state}, +{file.added} -{file.removed or 0}"


def not_reviewed(decision: Decision, limit: int | None = None) -> str:
    """The files that no reviewer was shown, each with why. Where the whole change is too large, the outcome says so."""
    hidden = [file for file in decision.change.files if not file.reviewed and file.why != "too large"]
    files = [f"{file.path} ({file.why})" for file in hidden]
    return _first_of(files, ", ", limit)


def _first_of(items: list[str], separator: str, limit: int | None) -> str:
    shown = items[:limit]
    return separator.join(shown) + (f" and {len(items) - len(shown):,} more" if len(shown) < len(items) else "")


def overrides(decision: Decision, limit: int | None = None) -> list[str]:
    """A line for each reason given, which names at most `limit` of the things that it accepted."""
    accepted: dict[str, list[str]] = {}
    for obstacle in decision.obstacles:
        if obstacle.override is not None and obstacle.key not in decision.lifted:
            accepted.setdefault(obstacle.override, []).append(obstacle.text)
    return [
        f'overridden: {_first_of(list(dict.fromkeys(texts)), "; ", limit)} (reason: "{reason}")'
        for reason, texts in accepted.items()
    ]


def lifted(decision: Decision) -> list[str]:
    """A line for each seat whose refusal no longer counts."""
    seats = dict.fromkeys(obstacle.seat for obstacle in decision.obstacles if obstacle.key in decision.lifted)
    return [f"{seat}'s refusal is lifted: its blocking findings are dismissed or deferred" for seat in seats]


def other_obstacles(decision: Decision) -> list[str]:
    """What else is in the way, where neither the conclusion nor a seat, a check or a secret says it."""
    seats = {leg.seat for leg in decision.legs}
    return [
        obstacle.text
        for obstacle in decision.obstacles
        if obstacle.override is None
        and obstacle.seat not in seats
        and obstacle.reason not in ("secret", "check")
        and obstacle.text not in decision.summary
    ]


def notes(decision: Decision, limit: int | None = None) -> list[str]:
    """All that a page says besides the seats and their findings."""
    hidden = not_reviewed(decision, limit)
    said = [*decision.notices, *lifted(decision), *overrides(decision), *other_obstacles(decision)]
    return [*said, f"not reviewed: {hidden}"] if hidden else said


def provenance(decision: Decision) -> str:
    parts = [
        f"run {decision.run}",
        decision.time and f"{decision.time[:16].replace('T', ' ')} UTC",
        decision.board and f"board {decision.board}",
        f"took {duration(decision.seconds)}",
        "with --fresh" if decision.fresh else "",
        "in the background" if decision.background else "",
    ]
    return joined(", ", *parts)


# Findings on the same line are shown together, with one excerpt.


def all_groups(decision: Decision) -> list[list[Finding]]:
    """Every finding of a run: the open ones, then the settled ones."""
    findings = [*decision.findings, *decision.settled]
    return by_line(sorted(findings, key=lambda finding: finding.state != "open"))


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


def shared_excerpt(group: list[Finding]) -> list[tuple[CodeLine, bool]]:
    """The longest excerpt. With each line, whether a finding is about it, and not just near it."""
    excerpt = max((finding.excerpt for finding in group), key=len)
    first = group[0].line or 0
    last = max(finding.end_line or first for finding in group)
    return [(code, first <= code.line <= last) for code in excerpt]
