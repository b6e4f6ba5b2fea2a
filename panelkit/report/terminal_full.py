"""A decision at length, in the manner of a good compiler error: the evidence, then the outcome and what to do."""

from typing import TextIO

from panelkit.model.decision import Decision, Leg
from panelkit.model.words import count
from panelkit.report import phrases
from panelkit.report.escape import plain_lines
from panelkit.report.grouping import all_groups
from panelkit.report.screen import Part, Screen, width_of
from panelkit.report.terminal_findings import print_group, print_headline, print_paragraphs

_LINES = 20  # of any one text, unless everything is asked for
_ITEMS = 10
_MORE = "git panel show"


def print_account(decision: Decision, stream: TextIO, *, full: bool) -> None:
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
        print_paragraphs(screen, remark, indent, full)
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
            print_group(screen, group, full=full)
        else:
            briefly += [finding for finding in group if finding.state not in ("fixed", "withdrawn")]
    for finding in briefly[:_ITEMS]:
        print_headline(screen, finding)
    if briefly[_ITEMS:]:
        screen.line((f"{len(briefly) - _ITEMS:,} more that do not block: {_MORE}", "quiet"))


def _prose(screen: Screen, decision: Decision, full: bool) -> None:
    for leg in [leg for leg in decision.legs if leg.prose] if full else phrases.unexplained(decision):
        screen.line((f"{leg.seat} says:", "strong"))
        print_paragraphs(screen, leg.prose or "(it gave no reason)", "   ", full)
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
