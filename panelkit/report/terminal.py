"""What is printed for people. A pass is brief. Anything else is told as a good compiler tells of an error."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import TextIO

from panelkit.config.guidelines import Guideline
from panelkit.model.decision import Decision, Leg, Override, Step
from panelkit.model.review import Finding, Notes, Severity
from panelkit.model.versioned import BranchState
from panelkit.model.words import count, listed, size
from panelkit.report import phrases
from panelkit.report.escape import plain_lines
from panelkit.report.phrases import joined, optional
from panelkit.report.screen import Part, Screen, column_widths, heads, padded, width_of

# Unless everything is asked for, at most so many:
LINES = 20  # of any one text
LINE_LENGTH = 2000
ITEMS = 10  # of any one list
NAMED_IN_A_PASS = 5
NAMED_IN_THE_LOG = 3
WARNINGS_IN_A_PASS = 50

INDENT = "   "
NO_CRITERIA = """No acceptance criteria, so a review looks for defects only. To add some, use any of:
  git panel notes --edit
  ACCEPTANCE.md, edited on this branch
  an "Acceptance: ..." line in a commit message"""


def print_decision(decision: Decision, stream: TextIO, *, full: bool = False) -> None:
    """Print a pass in brief and anything else with its reasons. `full` prints all that is known."""
    screen = Screen(stream)
    if decision.outcome == "pass" and not full:
        for line in _brief(decision):
            screen.line(f"panel: {line}")
    else:
        Account(screen, decision, full).print()


# A pass


def _brief(decision: Decision) -> Iterator[str]:
    """Two lines at most, and one more for each open warning and each thing that did not go as the board was set up."""
    yield from decision.notices
    for leg in decision.legs:
        is_worth_a_line = leg.detail if leg.status == "OK" else leg.optional
        if leg.fallback or leg.model_mismatch or is_worth_a_line:
            yield f"{leg.seat} {phrases.answer(leg)}: {joined('; ', *phrases.remarks(leg), leg.remedy)}"
    for finding in [*decision.findings, *decision.settled]:
        if phrases.was_answered(finding, decision):
            state = finding.state.replace("open", "still open")
            yield f"{finding.id} is {state}. {' '.join(phrases.remark(finding.remarks[-1]).split())}"
    if decision.lifted:
        yield from phrases.dismissals(decision.findings, NAMED_IN_A_PASS)
    yield from phrases.overrides(decision, NAMED_IN_A_PASS)

    warnings = _open(decision, "warning")
    for finding in warnings[:WARNINGS_IN_A_PASS]:
        credit = f"({phrases.credit(finding)})"
        yield joined("  ", f"{finding.id} warning", phrases.place(finding), finding.title, credit)
    if rest := warnings[WARNINGS_IN_A_PASS:]:
        yield f"{count(len(rest), 'more warning')}: git panel findings"

    scope = phrases.scope(decision)
    if decision.legs and all(leg.reused for leg in decision.legs):
        scope = joined(", ", scope, "reused")
    yield f"{phrases.conclusion(decision).removesuffix('.')}{optional(' ({})', scope)}."
    if aside := _aside(decision):
        yield aside


def _open(decision: Decision, severity: Severity) -> list[Finding]:
    return [finding for finding in decision.findings if (finding.state, finding.severity) == ("open", severity)]


def _aside(decision: Decision) -> str:
    hidden = phrases.not_reviewed(decision, NAMED_IN_A_PASS)
    aside = optional("not reviewed: {}", hidden)
    if nits := _open(decision, "nit"):
        aside = joined("; ", aside, f"{count(len(nits), 'finding')} to read")
    if nits or hidden != phrases.not_reviewed(decision):
        aside += ": git panel show"
    return aside


# Findings, and a decision at length


def print_findings(findings: Sequence[Finding], stream: TextIO, *, full: bool = False) -> None:
    """No text is cut short. `full` adds their scripts."""
    printer = FindingPrinter(Screen(stream), full=True)
    for group in phrases.by_line(findings):
        printer.group(group, with_scripts=full)


class FindingPrinter:
    def __init__(self, screen: Screen, full: bool) -> None:
        self.screen = screen
        self.full = full

    def limit(self, number: int) -> int | None:
        return None if self.full else number

    def tell_of_rest(self, rest: int, noun: str, indent: str = "") -> None:
        if rest:
            self.screen.line(indent, (f"{count(rest, noun)}: git panel show", "quiet"))

    def paragraphs(self, text: str, indent: str = INDENT) -> None:
        if not text:
            return
        lines = plain_lines(text)
        shown = lines[: self.limit(LINES)]
        for line in shown:
            if len(line) > LINE_LENGTH and not self.full:
                line = f"{line[:LINE_LENGTH]}…"
            self.screen.prose(line, lead=[indent])
        self.tell_of_rest(len(lines) - len(shown), "more line", indent)

    def quote(self, lines: Sequence[str]) -> None:
        for line in lines:
            self.screen.line((f"{INDENT}| ", "quiet"), line)

    def headline(self, finding: Finding) -> None:
        self.screen.prose(
            (f"{finding.id} {phrases.grade(finding)}  ", phrases.finding_tone(finding)),
            (optional("{}  ", phrases.place(finding)), "code"),
            (finding.title, "strong"),
            (optional("  ({})", phrases.credit(finding)), "quiet"),
            hang=len(INDENT),
        )
        if settlement := phrases.settlement(finding):
            self.screen.prose((settlement, "quiet"), lead=[INDENT])

    def group(self, group: list[Finding], *, with_scripts: bool) -> None:
        """Findings on one line, with the code under the first."""
        for finding in group:
            self.headline(finding)
            if finding is group[0]:
                self._excerpt(group)
            self.paragraphs(phrases.scenario(finding))
            if defect := phrases.defect(finding):
                self.screen.prose((defect, phrases.finding_tone(finding)), lead=[INDENT])
            if with_scripts:
                for caption, text in phrases.script_texts(finding):
                    self.screen.line((f"{INDENT}{caption}:", "quiet"))
                    self.quote(plain_lines(text))
            for remark in finding.remarks:
                self.paragraphs(phrases.remark(remark))
        self.screen.gap()

    def _excerpt(self, group: list[Finding]) -> None:
        excerpt, marked = phrases.shared_excerpt(group), phrases.lines_of(group)
        for code in excerpt:
            number, text = f"{INDENT}{code.line:>{len(str(excerpt[-1].line))}} | ", code.text.expandtabs(4)
            if code.line in marked:
                self.screen.line((number, phrases.finding_tone(group[0])), text)
            else:
                self.screen.line((number + text, "quiet"))


class Account(FindingPrinter):
    """A decision with its reasons."""

    def __init__(self, screen: Screen, decision: Decision, full: bool) -> None:
        super().__init__(screen, full)
        self.decision = decision

    def print(self) -> None:
        screen, decision = self.screen, self.decision
        screen.prose(phrases.scope(decision) or decision.change.kind, lead=[("panel: ", "strong")])
        if self.full:
            screen.prose((phrases.provenance(decision), "quiet"), lead=[" " * len("panel: ")])
        answers = (self._seats, self._criteria, self._findings, self._prose)
        for section in (*answers, self._secrets, self._checks, self._files, self._notices, self._conclusion):
            screen.gap()
            section()

    def _seats(self) -> None:
        legs = self.decision.legs
        widths = column_widths((leg.seat, phrases.answer(leg)) for leg in legs)
        for leg in legs:
            columns = padded([leg.seat, (phrases.answer(leg), phrases.answer_tone(leg))], widths, gap=3)
            usage = phrases.usage(leg) if self.full else ""
            self.screen.prose((usage, "quiet"), lead=["  ", *columns, (f"{phrases.effort(leg):9}", "quiet")])
            self._remarks(leg, indent=" " * width_of("  ", *columns[:2]))
        listed_seats = {leg.seat for leg in legs}
        others = [seat for seat in self.decision.unasked if seat not in listed_seats]
        if legs and others:
            self.screen.prose((f"not asked: {', '.join(others)}", "quiet"), lead=["  "])

    def _remarks(self, leg: Leg, indent: str) -> None:
        for remark in phrases.remarks(leg):
            self.paragraphs(remark, indent)
        if leg.cause == "cancelled":
            return
        if leg.remedy:
            self.screen.line(indent, ("to do: ", "quiet"), leg.remedy)
        if leg.status != "OK" and not leg.outage:
            self.screen.line(indent, (f"reply and log: {self.decision.artifacts}/legs/{leg.seat}", "quiet"))

    def _criteria(self) -> None:
        """Of a long list, those that every seat finds met are only counted."""
        criteria, (judges, said) = self.decision.criteria, phrases.judgements(self.decision)
        if not judges and not self.full:
            return
        rows: list[list[Part]] = []
        for criterion in criteria:
            words = said[criterion.id]
            if self.full or len(criteria) <= ITEMS or set(words) != {"met"}:
                rows.append([criterion.id, *((word, phrases.tone(word)) for word in words), criterion.text])
        met = len(criteria) - len(rows)
        if rows and judges:
            rows.insert(0, heads("", *judges, ""))
        self.screen.table(rows)
        if met:
            self.screen.line((f"  {count(met, 'criterion', 'criteria')} met for every seat", "quiet"))

    def _findings(self) -> None:
        """Each that blocks or was just answered in full, with those on its line. The others take a line each."""
        still_open, settled = phrases.open_and_settled(self.decision)
        briefly = []
        for group in [*still_open, *settled]:
            if self.full or any(finding.blocks or phrases.was_answered(finding, self.decision) for finding in group):
                self.group(group, with_scripts=self.full)
            else:
                briefly += [finding for finding in group if finding.state not in ("fixed", "withdrawn")]
        for finding in briefly[:ITEMS]:
            self.headline(finding)
        if rest := briefly[ITEMS:]:
            self.screen.line((f"{len(rest):,} more that do not block: git panel show", "quiet"))

    def _prose(self) -> None:
        speakers = phrases.unexplained(self.decision)
        if self.full:
            speakers = [leg for leg in self.decision.legs if leg.prose]
        for leg in speakers:
            self.screen.line((f"{leg.seat} says:", "strong"))
            self.paragraphs(leg.prose or "(it gave no reason)")
            self.screen.gap()

    def _secrets(self) -> None:
        shown = self.decision.secrets[: self.limit(LINES)]
        for secret in shown:
            place = (phrases.secret_place(secret), "code")
            self.screen.prose(("secret  ", "bad"), place, f"  {secret.rule}  ", (secret.masked, "strong"), hang=3)
        self.tell_of_rest(len(self.decision.secrets) - len(shown), "more secret")

    def _checks(self) -> None:
        for check in self.decision.checks:
            if self.full or not check.passed:
                self.screen.line((f"check {check.name} ", "strong"), phrases.check_state(check))
            if check.passed:
                continue
            if check.output:
                lines = plain_lines(check.output)
                last = lines if self.full else lines[-LINES:]
                self.tell_of_rest(len(lines) - len(last), "earlier line", INDENT)
                self.quote(last)
            self.screen.gap()

    def _files(self) -> None:
        files = self.decision.change.files
        if self.full and files:
            self.screen.line(("files:", "strong"))
            self.screen.table([[file.path, phrases.file_state(file)] for file in files])
        elif hidden := phrases.not_reviewed(self.decision, ITEMS):
            self.screen.prose(hidden, lead=[("not reviewed: ", "warn")], hang=3)

    def _notices(self) -> None:
        decision = self.decision
        for notice in (*decision.notices, *phrases.lifted(decision), *phrases.overrides(decision, self.limit(ITEMS))):
            self.screen.line(("note: ", "warn"), notice)  # unbroken, as it may end in a command
        for text in phrases.other_obstacles(decision):
            self.screen.prose(text, lead=[("also: ", "bad")], hang=3)
        if self.full:
            self.screen.line(("artifacts: ", "quiet"), decision.artifacts)

    def _conclusion(self) -> None:
        decision = self.decision
        tone = "warn" if phrases.was_let_through(decision) else phrases.tone(decision.outcome)
        self.screen.prose((phrases.conclusion(decision), tone), hang=2)
        print_steps(self.screen, decision.steps)
        if not decision.steps and decision.next and decision.outcome != "pass":  # as the first stored runs have it
            self.screen.line("  ", decision.next)


def print_steps(screen: Screen, steps: Sequence[Step]) -> None:
    """The commands stand in a column, or each on a line of its own where that would be too wide."""
    widths = column_widths((f"  {step.text}:", step.command) for step in steps if step.command)
    is_narrow = not screen.fits(" " * (sum(widths) + 2))
    for step in steps:
        if not step.command:
            screen.prose(step.text, lead=["  "])
        elif is_narrow:
            screen.prose(f"{step.text}:", lead=["  "])
            screen.line("    ", (step.command, "code"))
        else:
            screen.line(*padded([f"  {step.text}:"], widths), (step.command, "code"))


# The criteria and the rules files in force


def print_notes(notes: Notes, stream: TextIO, guidelines: Sequence[Guideline] = ()) -> None:
    sections: dict[str, list[str]] = {}
    for criterion in notes.criteria:
        heading = f"From {criterion.source}"
        if criterion.earlier:
            heading += ", already pushed (judged only for whether this change breaks them)"
        sections.setdefault(f"{heading}:", []).append(f"{criterion.id}  {criterion.text}")
    if notes.context:
        sections["Context, not judged:"] = plain_lines(notes.context)
    for guideline in guidelines:
        sections.setdefault("House rules:", []).append(describe_guideline(guideline))
    for notice in notes.notices:
        sections[notice] = []

    screen = Screen(stream)
    if not notes.criteria:
        for line in NO_CRITERIA.splitlines():
            screen.line(line)
    for heading, lines in sections.items():
        screen.gap()
        screen.line(heading)
        for line in lines:
            screen.line("  ", line)


def describe_guideline(guideline: Guideline) -> str:
    details = [size(guideline.size)]
    if guideline.applies_to:
        details.append(f"for {', '.join(guideline.applies_to)}")
    if guideline.copies:
        details.append(f"the same as {listed(guideline.copies)}")
    if guideline.sent == "as_file":
        details.append("offered as a file to open")
    return f"{guideline.path} ({'; '.join(details)})"


# The overview and the log


def print_overview(rows: Sequence[BranchState], stream: TextIO) -> None:
    """As `git branch -v` does it. Where a terminal is too narrow, a row's command goes on a line of its own."""
    table: list[list[Part]] = []
    for row in rows:
        mark, style, detail = " ", "", row.detail
        if row.current:
            mark, style = "*", "strong"
        elif row.worktree:
            folder = min(os.path.relpath(row.worktree), row.worktree, key=len)
            mark, detail = "+", joined(", ", detail, f"in {folder}")
        name = (f"{mark} {row.branch or '(detached)'}", style)
        table.append([name, (row.state, phrases.tone(row.state)), detail, (row.next, "code")])
    Screen(stream).table_or_lines(table)


def print_log(decisions: Sequence[Decision], overrides: Sequence[Override], stream: TextIO) -> None:
    """A line for each run, and under it who overrode it or dismissed its findings, and why."""
    screen, by_run = Screen(stream), {override.run: override for override in overrides}
    widths = column_widths((decision.run, _outcome(decision)) for decision in decisions)
    for decision in decisions:
        lead = padded([(decision.run, "code"), (_outcome(decision), phrases.tone(decision.outcome))], widths)
        summary = decision.summary or decision.reason
        if phrases.was_let_through(decision):
            summary += " (warn mode)"
        screen.prose((f"{_label(decision)}: ", "quiet"), summary, lead=lead)
        for line in _who_accepted(decision, by_run.get(decision.run)):
            screen.prose((line, "warn"), lead=[" " * width_of(*lead)])


def _outcome(decision: Decision) -> str:
    if decision.change.kind == "question" and decision.outcome == "pass":
        return "advice"
    return decision.outcome


def _label(decision: Decision) -> str:
    label, branch = decision.change.label or decision.change.kind, decision.change.branch
    if branch and not re.search(rf"[/. ]{re.escape(branch)}(,|$)", label):
        label += f", on {branch}"
    if decision.fresh and decision.agent:
        label += f", asked again with --fresh by {decision.agent}"
    return label


def _who_accepted(decision: Decision, override: Override | None) -> Iterator[str]:
    """An override stands under the run that it was made for, and not under those that it let through."""
    if override:
        yield f"overridden by {override.who}{optional(', through {}', override.agent)}: {override.reason}"
    elif decision.reason != "overridden" or decision.lifted:
        yield from phrases.dismissals(decision.findings, NAMED_IN_THE_LOG)
