"""From a seat's reply to what the record says of it: the findings that it raises, keeps and resolves."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from msgspec.structs import replace

from panelkit.findings import matching
from panelkit.findings.standing import Standing, blocking, is_under, keys_of, latest_by_seat, resolves
from panelkit.findings.work import Place, Work, load_cases
from panelkit.model.decision import Leg
from panelkit.model.review import SEVERITIES, Criterion, Finding, ParsedReply, Remark
from panelkit.model.rows import Code, Raised, Remarked, Resolved, Scripted, Settled, Statement, path_label
from panelkit.model.words import shortened
from panelkit.store.files import digest
from panelkit.store.record import Record
from panelkit.store.runs import now

TITLE_LENGTH = 100
CANDIDATES = 50  # at one line; this keeps the time linear where thousands of findings name the same place


class Question(NamedTuple):
    """What one prompt put to a seat."""

    seat_key: str
    speaks_for: Collection[str]  # the seat's own name, and those of seats that have left the board
    shown: Sequence[Standing]  # the findings in the prompt
    criteria: Sequence[Criterion] = ()
    approval_resolves: bool = False  # whether an approval resolves its blocking findings without naming them
    is_follow_up: bool = False
    strict: bool = False
    met_elsewhere: Collection[str] | None = None  # under `strict`, in its last part: the criteria judged in the others
    left_open: Collection[str] = ()  # the keys of the findings that another part has kept, or is still to answer about

    @property
    def owed(self) -> list[Standing]:
        """The blocking findings that the seat must keep or resolve."""
        own = set(self.speaks_for)
        return [standing for standing in blocking(self.shown) if not own.isdisjoint(standing.objectors)]


def new_key() -> str:
    return os.urandom(8).hex()


def statements_of(
    leg: Leg, reply: ParsedReply, question: Question, work: Work, record: Record
) -> tuple[Leg, list[Statement]]:
    """The leg as it is stored, and the statements. Hold the record's lock until they are added."""
    asked = {criterion.id for criterion in question.criteria}
    judged = {name: judgement for name, judgement in reply.criteria.items() if name in asked or judgement == "unmet"}
    refuses = leg.verdict == "DISAGREE" or reply.objects or (question.strict and leg.verdict != "AGREE")
    leg = replace(leg, refuses=refuses, criteria=judged, prose=reply.prose)

    resolved = _resolved(leg, reply, question, work)
    resolved_keys = keys_of(resolved)
    kept = [standing for standing in question.owed if standing.key not in resolved_keys]
    held_back = resolved_keys.intersection(question.left_open)
    resolved = [standing for standing in resolved if standing.key not in held_back]
    statements: list[Statement] = list(_resolutions(leg, resolved, question, work))

    by_id = {standing.case.id: standing for standing in question.shown}
    findings = []
    for finding in reply.findings:
        is_only_a_script = finding.script and finding.id in by_id and not (finding.path or finding.scenario)
        if is_only_a_script:
            statements.append(Scripted(finding=by_id[finding.id].key, script=finding.script, time=now()))
        else:
            findings.append(finding)
    findings = completed_findings(leg, findings, kept, question)

    raiser = Raiser(work, leg.run, leg.seat, question.seat_key, question.criteria)
    statements += raiser.raise_all(findings, _Earlier(work, record, findings, by_id, resolved_keys, leg.seat))
    for standing in kept:
        is_on_record = not standing.kept_by(work.change.head).isdisjoint(question.speaks_for)
        is_its_own = any(raised.seat_key == question.seat_key for raised in standing.objections)
        concerns_other_parts = is_its_own and not question.is_follow_up
        if standing.key not in raiser.blocking and (concerns_other_parts or not is_on_record):
            statements.append(raiser.keep(standing))
    for standing in question.shown:
        if leg.seat in standing.unanswered_by and standing.key not in held_back:
            text = reply.prose or " ".join(finding.scenario for finding in findings) or "It gave no reason."
            statements.append(Remarked(finding=standing.key, remark=Remark(leg.seat, text, True), time=now()))
    return replace(leg, refuses=bool(raiser.blocking or kept)), statements


# What it resolves


def _resolved(leg: Leg, reply: ParsedReply, question: Question, work: Work) -> list[Standing]:
    named, owed = set(reply.resolved), keys_of(question.owed)
    approves = question.approval_resolves and not leg.refuses
    resolved = []
    for standing in question.shown:
        own = standing.raised_by(question.speaks_for)
        is_implied = approves and standing.key in owed and _is_about(standing, work)
        if not own or not (standing.case.id in named or is_implied):
            continue
        is_still_deferred = standing.state == "deferred" and work.place(own[-1]).is_intact
        if standing.state == "dismissed" or is_still_deferred:
            continue
        if all(_may_take_back(raised, leg, question, work) for raised in own):
            resolved.append(standing)
    return resolved


def _is_about(standing: Standing, work: Work) -> bool:
    """An approval of one more commit on top of refused work says nothing about that work."""
    head, base = work.position.head, work.position.base
    is_untouched = any(head.holds(code) and base.holds(code) for code in standing.case.code)
    is_earlier_work = any(base.follows(raised.version.marks) for raised in standing.raised)
    return work.change.is_layer or not (is_untouched and is_earlier_work)


def _may_take_back(raised: Raised, leg: Leg, question: Question, work: Work) -> bool:
    """Without an edit, only the very seat can: not its fallback, a namesake with other settings, or a successor."""
    if raised.version.head != work.change.head and raised.version.change != work.change.id:
        return True
    return raised.seat_key in ("", question.seat_key) and not leg.fallback


def _resolutions(leg: Leg, resolved: Sequence[Standing], question: Question, work: Work) -> Iterator[Resolved]:
    """One for each seat that it speaks for, and each tree in which those findings were last raised."""
    groups: dict[tuple[str, str], list[tuple[Standing, Raised]]] = defaultdict(list)
    for standing in resolved:
        for seat, raised in latest_by_seat(standing.raised_by(question.speaks_for)).items():
            groups[seat, raised.version.head].append((standing, raised))
    for (seat, _), group in groups.items():
        fix = work.fix_since([raised for _, raised in group])
        code = {code for standing, _ in group for code in standing.case.code}
        yield Resolved(
            id=new_key(),
            findings={standing.key: _how_resolved(raised, fix, work) for standing, raised in group},
            seat=seat,
            version=work.version_with_fix(leg.run),
            work=tuple(work.hunks),
            fix=tuple(fix),
            remaining=tuple(sorted(each.digest for each in code if work.position.head.holds(each))),
        )


def _how_resolved(raised: Raised, fix: Sequence[Code], work: Work) -> Literal["fixed", "withdrawn"]:
    """A finding that no edit touched is withdrawn."""
    touched = {raised.words.path, *(code.path for code in raised.code)}
    is_gone = not all(map(work.position.head.holds, raised.code))
    return "fixed" if is_gone or any(hunk.path in touched for hunk in fix) else "withdrawn"


# Every refusal is made of blocking findings, so that a person can answer it one finding at a time


def completed_findings(
    leg: Leg, findings: list[Finding], kept: Sequence[Standing], question: Question
) -> list[Finding]:
    cited = {name for standing in kept for name in standing.latest.words.criteria}
    unmet = [name for name, judgement in leg.criteria.items() if judgement == "unmet"]
    is_explained = (bool(unmet) and leg.verdict != "DISAGREE") or (question.is_follow_up and bool(kept))
    has_a_blocking_one = any(finding.severity == "blocking" for finding in findings)
    if leg.refuses and not is_explained and not has_a_blocking_one:
        findings = [replace(finding, severity="blocking") for finding in findings]
        if not findings and not unmet:
            findings = [prose_finding(leg.prose)]
    findings = _with_criteria(findings, [name for name in unmet if name not in cited], "Not met", leg, question)

    if question.met_elsewhere is not None:
        judged = {*question.met_elsewhere, *cited, *(name for name, how in leg.criteria.items() if how != "unclear")}
        unclear = [criterion.id for criterion in question.criteria if criterion.id not in judged]
        findings = _with_criteria(findings, unclear, "Not shown to be met", leg, question)
    return findings


def _with_criteria(findings: list[Finding], names: list[str], how: str, leg: Leg, question: Question) -> list[Finding]:
    """The findings, with a blocking one for each of the named criteria."""
    texts = {criterion.id: criterion.text for criterion in question.criteria}
    completed = list(findings)
    for name in names:
        about_it = [index for index, finding in enumerate(completed) if name in finding.criteria]
        if not about_it:
            title = f"{how}: {texts.get(name, name)}"
            completed.append(Finding(severity="blocking", title=title, scenario=leg.prose, criteria=[name]))
        elif not any(completed[index].severity == "blocking" for index in about_it):
            for index in about_it:
                completed[index] = replace(completed[index], severity="blocking")
    return completed


def prose_finding(prose: str) -> Finding:
    """A finding that holds all of a refusal's prose."""
    first_line = " ".join(prose.strip().partition("\n")[0].split())
    title = shortened(first_line, TITLE_LENGTH)
    return Finding(severity="blocking", title=title or "Refused without a reason", scenario=prose)


# What it raises


class _Earlier:
    """The findings that a reply may repeat: those that stand here, and those that a person has settled anywhere."""

    def __init__(
        self,
        work: Work,
        record: Record,
        findings: Sequence[Finding],
        shown: dict[str, Standing],
        resolved: set[str],
        seat: str,
    ) -> None:
        self._work = work
        self._seat = seat
        self._taken = set(resolved)  # a reply's own findings are different defects, so each repeats another one
        self._new_since = cache(work.new_since)
        self._known: dict[str, Standing] = {}
        self._places: dict[str, Place] = {}
        self._by_line: dict[tuple[str | None, int | None], list[Standing]] = defaultdict(list)
        if findings:  # another seat may have answered since the prompt was written
            self._load(record, {finding.path for finding in findings})
        self._by_id = {name: self._known[each.key] for name, each in shown.items() if each.key in self._known}

    def _load(self, record: Record, paths: set[str | None]) -> None:
        for case in load_cases(record, map(path_label, filter(None, paths)), give_ids=False):
            if settlement := case.settlement():
                self._known[case.key] = Standing(case, case.raised, settlement)
        for standing in self._work.findings(record, give_ids=False):
            if standing.raised:
                self._known[standing.key] = standing
        for standing in self._known.values():
            place = self._places[standing.key] = self._work.place(standing.latest)
            for line in _lines_of(place.finding) if place.is_intact else [None]:
                self._by_line[place.finding.path, line].append(standing)

    def reopened_by(self, new: Finding) -> Standing | None:
        old = self._by_id.get(new.reopens)
        if old and old.settlement and new.severity == "blocking" and old.key not in self._taken:
            self._taken.add(old.key)
            return old
        return None

    def named_by(self, new: Finding) -> Standing | None:
        old = self._by_id.get(new.id)
        if old and not new.reopens and matching.may_repeat(self._places[old.key].finding, new):
            return self._take([old], new, is_named=True)
        return None

    def like(self, new: Finding) -> Standing | None:
        """The closest in place, and then in words."""
        if new.reopens and new.severity == "blocking":
            return None
        candidates: dict[str, Standing] = {}
        for line in [None, *_lines_of(new, matching.NEAR)]:
            candidates |= {old.key: old for old in self._by_line.get((new.path, line), [])[:CANDIDATES]}

        def distance(old: Standing) -> tuple[int, float]:
            finding = self._places[old.key].finding
            return matching.gap(finding, new), -matching.likeness(finding, new)

        return self._take(sorted(candidates.values(), key=distance), new, is_named=False)

    def _take(self, candidates: Sequence[Standing], new: Finding, *, is_named: bool) -> Standing | None:
        for old in candidates:
            if old.key not in self._taken and self._is_same(old, new, is_named):
                self._taken.add(old.key)
                return old
        return None

    def _is_same(self, old: Standing, new: Finding, is_named: bool) -> bool:
        place = self._places[old.key]
        same_words = any(matching.same_words(raised.words, new) for raised in old.case.raised)
        if old.state == "open" and not old.is_landed:
            has_moved = not place.is_intact and self._seat in old.holders  # so its line is only a guess
            return is_named or (same_words and (has_moved or matching.is_near(place.finding, new)))
        is_repeated = is_named and (same_words or new.path is None) and not self._work.has_written(new)
        if old.is_landed and old.state == "open" and is_repeated and not self._names_something_new(old, new):
            return not _is_worse(new, old)
        return same_words and self._is_unchanged(old, new) and not _is_worse(new, old)

    def _is_unchanged(self, old: Standing, new: Finding) -> bool:
        """For a finding that does not block, a wrong match would hide a defect. So nothing about it may be new."""
        place, work = self._places[old.key], self._work
        if not old.latest.blob:  # it names no lines by which to know it in other work
            seen = {old.latest.version.change, old.latest.version.head, old.settlement and old.settlement.change}
            return not seen.isdisjoint(work.ids) and matching.is_near(place.finding, new)
        if not (place.is_intact and new.located and matching.is_near(place.finding, new)):
            return False
        is_within = place.finding.line is None or set(new.lines) <= set(place.finding.lines)
        names_older_lines = is_within or work.is_in(new, old.latest.blob)
        return names_older_lines and not self._names_something_new(old, new)

    def _names_something_new(self, old: Standing, new: Finding) -> bool:
        """A file or an identifier that its earlier words lack, and that has come since it was last raised."""
        before = "\n".join(matching.text_of(raised.words) for raised in old.case.raised)
        text = matching.text_of(new)
        if text in before:
            return False
        paths, words = self._new_since(old.latest.version.head)
        names = [path.rpartition("/")[2] for path in paths if path != new.path]
        names += matching.identifiers(text) & words
        return any(name in text and name not in before for name in names)


def repeated_by(finding: Finding, work: Work, record: Record) -> Standing | None:
    """The finding on record that this one is, and that is no worse than it."""
    old = _Earlier(work, record, [finding], {}, set(), "").like(finding)
    return old if old and SEVERITIES.index(old.severity) >= SEVERITIES.index(finding.severity) else None


def _lines_of(finding: Finding, margin: int = 0) -> Sequence[int | None]:
    if finding.line is None:
        return [None]
    return range(finding.line - margin, min(finding.end_line or finding.line, finding.line + CANDIDATES) + margin + 1)


def _is_worse(new: Finding, old: Standing) -> bool:
    return SEVERITIES.index(new.severity) < SEVERITIES.index(old.severity)


class Raiser:
    """It writes what one seat raises against one head. `blocking` has the keys of those that block."""

    def __init__(self, work: Work, run: str, seat: str, seat_key: str, criteria: Sequence[Criterion] = ()) -> None:
        self._work = work
        self._run = run
        self._seat = seat
        self._seat_key = seat_key
        self._criteria = {criterion.id: digest(criterion.text) for criterion in criteria}
        self._anchors: set[bytes] = set()
        self.blocking: set[str] = set()

    def raise_all(self, findings: Sequence[Finding], earlier: _Earlier) -> list[Statement]:
        self._anchors = self._work.anchors(findings)
        reopened = [earlier.reopened_by(finding) for finding in findings]
        named = [old or earlier.named_by(finding) for finding, old in zip(findings, reopened, strict=True)]
        statements: list[Statement] = []
        for finding, old, is_reopened in zip(findings, named, reopened, strict=True):
            raised = self.raised(finding, old or earlier.like(finding), is_reopened=bool(is_reopened))
            statements.append(raised)
            if is_reopened:
                statements.append(Settled(finding=raised.finding, state="open", who=self._seat, time=now()))
            if finding.script:
                statements.append(Scripted(finding=raised.finding, script=finding.script, time=now()))
        return statements

    def keep(self, standing: Standing) -> Raised:
        """The finding as blocking, in its own words, at its place in this head. It quotes no file that has changed."""
        work = self._work
        finding = replace(work.place(standing.latest).finding, severity="blocking")
        if finding.path and work.texts.blob(work.change.head, finding.path) != standing.latest.blob:
            finding.excerpt = []
        return self.raised(finding, standing)

    def raised(self, finding: Finding, old: Standing | None = None, *, is_reopened: bool = False) -> Raised:
        work, key = self._work, old.key if old else new_key()
        if finding.severity == "blocking":
            self.blocking.add(key)
        has_place = finding.path is not None and finding.located
        return Raised(
            finding=key,
            seat=self._seat,
            seat_key=self._seat_key,
            version=work.version_objected_to(self._run),
            words=replace(finding, id="", reopens="", script=""),
            code=self._code(finding, None if is_reopened else old),
            lines=work.named_lines(finding),
            blob=work.texts.blob(work.change.head, finding.path or "") if has_place else "",
            undoes=tuple(self._undone(old)) if old else (),
            criteria=tuple(self._criteria[name] for name in finding.criteria if name in self._criteria),
        )

    def _code(self, finding: Finding, old: Standing | None) -> tuple[Code, ...]:
        """What a seat has given as its code before need not be given again."""
        work = self._work
        if old is None:
            return work.code_of(finding, self._anchors)
        own = old.raised_by([self._seat]) or old.raised
        held = [code for raised in own for code in raised.code if work.position.head.holds(code)]
        is_own = self._seat in old.holders
        if held and is_own and SEVERITIES.index(finding.severity) >= SEVERITIES.index(old.severity):
            return ()
        if old.is_landed:
            return ()
        return tuple(dict.fromkeys(held)) or work.code_of(finding, self._anchors)

    def _undone(self, old: Standing) -> Iterator[str]:
        head = self._work.position.head
        for resolved in old.case.resolved:
            if resolved.seat == self._seat and (is_under(resolved, head) or resolves(resolved, old.case, head)):
                yield resolved.id
