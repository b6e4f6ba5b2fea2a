"""Decisions and findings at a terminal. A pass is brief. Anything else is told as a good compiler tells of an error."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import TextIO

from panelkit.config.guidelines import Guideline
from panelkit.model.decision import Decision, Leg, Override
from panelkit.model.review import Finding, Notes, Severity
from panelkit.model.versioned import BranchState
from panelkit.model.words import count, listed, size
from panelkit.report import phrases
from panelkit.report.escape import plain, plain_lines
from panelkit.report.phrases import all_groups, by_line, shared_excerpt
from panelkit.report.screen import Part, Screen, width_of

_LINES = 20  # of any one text, unless everything is asked for
_ITEMS = 10
_MORE = "git panel show"
_NAMED = 5
_WARNINGS = 50


def print_decision(decision: Decision, stream: TextIO, *, full: bool = False) -> None:
    """Print a pass in brief and anything else with its reasons. `full` prints all that is known."""
    if decision.outcome == "pass" and not full:
        stream.write("".join(f"panel: {plain(line)}\n" for line in _brief(decision)))
    else:
        _print_account(decision, stream, full=full)
    stream.flush()


# A pass


def _brief(decision: Decision) -> list[str]:
    """Two lines at most, and one more for each open warning and each thing that did not go as the board was set up."""
    lines = [*decision.notices, *_unusual_legs(decision), *_answers(decision)]
    if decision.lifted:
        lines += phrases.dismissals(decision.findings, _NAMED)
    lines += [*phrases.overrides(decision, _NAMED), *_warnings(decision), _outcome(decision)]
    if aside := _aside(decision):
        lines.append(aside)
    return lines


def _unusual_legs(decision: Decision) -> Iterator[str]:
    for leg in decision.legs:
        is_worth_a_line = leg.detail if leg.status == "OK" else leg.optional
        if leg.fallback or leg.model_mismatch or is_worth_a_line:
            yield f"{leg.seat} {phrases.answer(leg)}: {phrases.joined('; ', *phrases.remarks(leg), leg.remedy)}"


def _outcome(decision: Decision) -> str:
    scope = phrases.scope(decision)
    if decision.legs and all(leg.reused for leg in decision.legs):
        scope = phrases.joined(", ", scope, "reused")
    if not scope:
        return phrases.conclusion(decision)
    return f"{phrases.conclusion(decision).removesuffix('.')} ({scope})."


def _answers(decision: Decision) -> Iterator[str]:
    """What the seats have just said to the author's reply."""
    for finding in [*decision.findings, *decision.settled]:
        if phrases.was_answered(finding, decision):
            said = " ".join(phrases.remark(finding.remarks[-1]).split())
            yield f"{finding.id} is {'still open' if finding.state == 'open' else finding.state}. {said}"


def _warnings(decision: Decision) -> Iterator[str]:
    warnings = _open(decision, "warning")
    for finding in warnings[:_WARNINGS]:
        credit = f"({phrases.credit(finding)})"
        yield phrases.joined("  ", f"{finding.id} warning", phrases.place(finding), finding.title, credit)
    if rest := warnings[_WARNINGS:]:
        yield f"{count(len(rest), 'more warning')}: git panel findings"


def _open(decision: Decision, severity: Severity) -> list[Finding]:
    return [finding for finding in decision.findings if (finding.state, finding.severity) == ("open", severity)]


def _aside(decision: Decision) -> str:
    hidden, nits = phrases.not_reviewed(decision, _NAMED), _open(decision, "nit")
    more = hidden != phrases.not_reviewed(decision)
    parts = [f"not reviewed: {hidden}"] if hidden else []
    if nits:
        parts.append(f"{count(len(nits), 'finding')} to read")
    return "; ".join(parts) + (": git panel show" if more or nits else "")


# A decision at length


def _print_account(decision: Decision, stream: TextIO, *, full: bool) -> None:
    screen = Screen(stream)
    screen.prose(phrases.scope(decision) or decision.change.kind, lead=[("panel: ", "strong")])
    if full:
        screen.prose((phrases.provenance(decision), "quiet"), lead=[" " * 7])
    for section in (_seats, _criteria, _findings, _prose, _secrets, _checks, _files, _notices, _conclusion):
        screen.gap()
        section(screen, decision, full)


def _seats(screen: Screen, decision: Decision, full: bool) -> None:
    names = max((width_of(leg.seat) for leg in decision.legs), default=0)
    answers = max((len(phrases.answer(leg)) for leg in decision.legs), default=0)
    for leg in decision.legs:
        name = f"  {leg.seat}{' ' * (names - width_of(leg.seat))}   "
        lead: list[Part] = [name, (phrases.answer(leg).ljust(answers + 3), phrases.answer_tone(leg))]
        screen.prose((phrases.usage(leg) if full else "", "quiet"), lead=[*lead, (f"{phrases.effort(leg):9}", "quiet")])
        _remarks(screen, leg, " " * width_of(name), full)
        if leg.status != "OK" and not leg.outage and leg.cause != "cancelled":
            screen.line(" " * width_of(name), (f"reply and log: {decision.artifacts}/legs/{leg.seat}", "quiet"))
    unlisted = [seat for seat in decision.unasked if seat not in {leg.seat for leg in decision.legs}]
    if decision.legs and unlisted:
        screen.prose((f"not asked: {', '.join(unlisted)}", "quiet"), lead=["  "])


def _remarks(screen: Screen, leg: Leg, indent: str, full: bool) -> None:
    for remark in phrases.remarks(leg):
        _print_paragraphs(screen, remark, indent, full)
    if leg.remedy and leg.cause != "cancelled":
        screen.line(indent, ("to do: ", "quiet"), leg.remedy)


def _criteria(screen: Screen, decision: Decision, full: bool) -> None:
    judges = phrases.judges(decision)
    if not decision.criteria or not (judges or full):
        return
    rows: list[list[Part]] = [["", *((leg.seat, "quiet") for leg in judges), ""]] if judges else []
    quiet = 0
    for criterion in decision.criteria:
        said = [leg.criteria.get(criterion.id, "-") for leg in judges]
        if not full and len(decision.criteria) > _ITEMS and set(said) == {"met"}:
            quiet += 1
        else:
            rows.append([criterion.id, *((word, phrases.tone(word)) for word in said), criterion.text])
    screen.table(rows if quiet < len(decision.criteria) else [])
    if quiet:
        screen.line((f"  {count(quiet, 'criterion', 'criteria')} met for every seat", "quiet"))


def _findings(screen: Screen, decision: Decision, full: bool) -> None:
    """Every open blocking finding in full, with those on its line. Unless all is asked for, others take a line each."""
    briefly = []
    for group in all_groups(decision):
        if full or any(finding.blocks or phrases.was_answered(finding, decision) for finding in group):
            _print_group(screen, group, full=full)
        else:
            briefly += [finding for finding in group if finding.state not in ("fixed", "withdrawn")]
    for finding in briefly[:_ITEMS]:
        _print_headline(screen, finding)
    if briefly[_ITEMS:]:
        screen.line((f"{len(briefly) - _ITEMS:,} more that do not block: {_MORE}", "quiet"))


def _prose(screen: Screen, decision: Decision, full: bool) -> None:
    for leg in [leg for leg in decision.legs if leg.prose] if full else phrases.unexplained(decision):
        screen.line((f"{leg.seat} says:", "strong"))
        _print_paragraphs(screen, leg.prose or "(it gave no reason)", "   ", full)
        screen.gap()


def _secrets(screen: Screen, decision: Decision, full: bool) -> None:
    shown = decision.secrets if full else decision.secrets[:_LINES]
    for secret in shown:
        place = (phrases.secret_place(secret), "code")
        screen.prose(("secret  ", "bad"), place, f"  {secret.rule}  ", (secret.masked, "strong"), hang=3)
    if len(shown) < len(decision.secrets):
        screen.line((f"{count(len(decision.secrets) - len(shown), 'more secret')}: {_MORE}", "quiet"))


def _checks(screen: Screen, decision: Decision, full: bool) -> None:
    for check in decision.checks:
        if full or not check.passed:
            screen.line(
                (f"check {check.name} ", "strong"), (phrases.check_state(check), "good" if check.passed else "bad")
            )
        if not check.passed:
            lines = plain_lines(check.output) if check.output else []
            if not full and len(lines) > _LINES:
                screen.line((f"   {count(len(lines) - _LINES, 'earlier line')}: {_MORE}", "quiet"))
            for line in lines if full else lines[-_LINES:]:
                screen.line(("   | ", "quiet"), line)
            screen.gap()


def _files(screen: Screen, decision: Decision, full: bool) -> None:
    if full and decision.change.files:
        screen.line(("files:", "strong"))
        screen.table(
            [[f.path, (phrases.file_state(f), "quiet" if f.reviewed else "warn")] for f in decision.change.files]
        )
    elif hidden := phrases.not_reviewed(decision, _ITEMS):
        screen.prose(hidden, lead=[("not reviewed: ", "warn")], hang=3)


def _notices(screen: Screen, decision: Decision, full: bool) -> None:
    for notice in [
        *decision.notices,
        *phrases.lifted(decision),
        *phrases.overrides(decision, None if full else _ITEMS),
    ]:
        screen.line(("note: ", "warn"), notice)  # unbroken, as it may end in a command
    for text in phrases.other_obstacles(decision):
        screen.prose(text, lead=[("also: ", "bad")], hang=3)
    if full:
        screen.line(("artifacts: ", "quiet"), decision.artifacts)


def _conclusion(screen: Screen, decision: Decision, full: bool) -> None:
    stopped = decision.exit_code or decision.outcome == "pass"
    screen.prose((phrases.conclusion(decision), phrases.tone(decision.outcome) if stopped else "warn"), hang=2)
    commands = [step for step in decision.steps if step.command]
    column = max((width_of(step.text) for step in commands), default=0) + 5
    fits = screen.width is None or all(column + width_of(step.command) <= screen.width for step in commands)
    for step in decision.steps:
        if step.command and fits:
            screen.line(f"  {step.text}:", " " * (column - width_of(step.text) - 3), (step.command, "code"))
            continue
        screen.prose(step.text + (":" if step.command else ""), lead=["  "])
        if step.command:
            screen.line("    ", (step.command, "code"))
    if not decision.steps and decision.next and decision.outcome != "pass":
        screen.line("  ", decision.next)


# Findings


def print_findings(findings: Sequence[Finding], stream: TextIO, *, full: bool = False) -> None:
    screen = Screen(stream)
    for group in by_line(findings):
        _print_group(screen, group, full=full, whole_texts=True)


def _print_group(screen: Screen, group: list[Finding], *, full: bool, whole_texts: bool = False) -> None:
    """Findings on one line, with the code under the first. `full` adds their scripts, and cuts no text short."""
    for finding in group:
        _print_headline(screen, finding)
        if finding is group[0]:
            _excerpt(screen, group)
        _print_paragraphs(screen, phrases.scenario(finding), "   ", full or whole_texts)
        _reproduction(screen, finding, full)
        for remark in finding.remarks:
            _print_paragraphs(screen, phrases.remark(remark), "   ", full or whole_texts)
    screen.gap()


def _print_headline(screen: Screen, finding: Finding) -> None:
    place, credit = phrases.place(finding), phrases.credit(finding)
    screen.prose(
        (f"{finding.id} {phrases.grade(finding)}  ", phrases.finding_tone(finding)),
        (f"{place}  " if place else "", "code"),
        (finding.title, "strong"),
        (f"  ({credit})" if credit else "", "quiet"),
        hang=3,
    )
    if settlement := phrases.settlement(finding):
        screen.prose((settlement, "quiet"), lead=["   "])


def _excerpt(screen: Screen, group: list[Finding]) -> None:
    excerpt = shared_excerpt(group)
    digits = max((len(str(code.line)) for code, _ in excerpt), default=0)
    for code, marked in excerpt:
        number = (f"   {code.line:>{digits}} | ", phrases.finding_tone(group[0]) if marked else "quiet")
        screen.line(number, (code.text.expandtabs(4), "" if marked else "quiet"))


def _reproduction(screen: Screen, finding: Finding, full: bool) -> None:
    if defect := phrases.defect(finding):
        screen.prose((defect, "bad" if finding.state == "open" else "quiet"), lead=["   "])
    if not full:
        return
    for caption, text in phrases.script_texts(finding).items():
        screen.line((f"   {caption}:", "quiet"))
        for line in plain_lines(text):
            screen.line(("   | ", "quiet"), line)


def _print_paragraphs(screen: Screen, text: str, indent: str, full: bool) -> None:
    lines = plain_lines(text) if text else []
    shown = lines if full else lines[:_LINES]
    for line in shown:
        screen.prose(line if full or len(line) <= 2000 else line[:2000] + "…", lead=[indent])
    if len(shown) < len(lines):
        screen.line(indent, (f"{count(len(lines) - len(shown), 'more line')}: git panel show", "quiet"))


# The criteria and the rules files in force, for `git panel notes` and `git panel doctor`.


NONE = """No acceptance criteria, so a review looks for defects only. To add some, use any of:
  git panel notes --edit
  ACCEPTANCE.md, edited on this branch
  an "Acceptance: ..." line in a commit message"""


def print_notes(notes: Notes, stream: TextIO, guidelines: Sequence[Guideline] = ()) -> None:
    sections: dict[str, list[str]] = {}
    for criterion in notes.criteria:
        remark = ", already pushed (judged only for whether this change breaks them)" if criterion.earlier else ""
        heading = f"From {plain(criterion.source)}{remark}:"
        sections.setdefault(heading, []).append(f"  {criterion.id}  {plain(criterion.text)}")
    if not notes.criteria:
        sections[NONE] = []
    if notes.context:
        sections["Context, not judged:"] = [f"  {line}".rstrip() for line in plain_lines(notes.context)]
    if guidelines:
        sections["House rules:"] = [f"  {describe_guideline(guideline)}" for guideline in guidelines]
    blocks = ["\n".join([heading, *lines]) for heading, lines in sections.items()]
    blocks += [plain(notice) for notice in notes.notices]
    stream.write("\n\n".join(blocks) + "\n")


def describe_guideline(guideline: Guideline) -> str:
    details = [size(guideline.size)]
    if guideline.applies_to:
        details.append(f"for {', '.join(guideline.applies_to)}")
    if guideline.copies:
        details.append(f"the same as {listed(guideline.copies)}")
    if guideline.sent == "as_file":
        details.append("offered as a file to open")
    return plain(f"{guideline.path} ({'; '.join(details)})")


def print_overview(rows: Sequence[BranchState], stream: TextIO) -> None:
    """As `git branch -v` does it. Where a terminal is too narrow, a row's command goes on a line of its own."""
    screen = Screen(stream)
    table: list[list[Part]] = []
    for row in rows:
        mark, place = " ", ""
        if row.current:
            mark = "*"
        elif row.worktree:
            mark, place = "+", f"in {_from_here(row.worktree)}"
        name = (f"{mark} {row.branch or '(detached)'}", "strong" if row.current else "")
        detail = ", ".join(filter(None, [row.detail, place]))
        table.append([name, (row.state, phrases.tone(row.state)), detail, (row.next, "code")])
    screen.table_or_lines(table)


def _from_here(folder: str) -> str:
    return min(os.path.relpath(folder), folder, key=len)


def print_log(decisions: Sequence[Decision], overrides: Sequence[Override], stream: TextIO) -> None:
    """A line for each run, and under it who overrode it or dismissed its findings, and why."""
    screen = Screen(stream)
    by_run = {override.run: override for override in overrides}
    outcomes = ["advice" if d.change.kind == "question" and d.outcome == "pass" else d.outcome for d in decisions]
    width = max(map(len, outcomes), default=0)
    for decision, outcome in zip(decisions, outcomes, strict=True):
        lead: list[Part] = [(decision.run, "code"), "  ", (outcome.ljust(width + 2), phrases.tone(decision.outcome))]
        let_through = " (warn mode)" if decision.outcome != "pass" and decision.exit_code == 0 else ""
        label = decision.change.label or decision.change.kind
        if decision.change.branch and not re.search(rf"[/. ]{re.escape(decision.change.branch)}(,|$)", label):
            label += f", on {decision.change.branch}"
        if decision.fresh and decision.agent:
            label += f", asked again with --fresh by {decision.agent}"
        screen.prose((f"{label}: ", "quiet"), (decision.summary or decision.reason) + let_through, lead=lead)
        if override := by_run.get(decision.run):
            through = f", through {override.agent}" if override.agent else ""
            accepted = [f"overridden by {override.who}{through}: {override.reason}"]
        elif decision.reason == "overridden" and not decision.lifted:
            accepted = []  # the override stands under the run that it was made for
        else:
            accepted = phrases.dismissals(decision.findings, 3)
        for line in accepted:
            screen.prose((line, "warn"), lead=[" " * (len(decision.run) + width + 4)])
