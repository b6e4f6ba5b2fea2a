"""Turning what releases before the record kept into rows and ids. The same input always gives the same rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from panelkit.config.load import Config
from panelkit.config.policy import Policy
from panelkit.config.schema import Settings
from panelkit.findings.code import Text
from panelkit.findings.old_files import Ledger, OldRecords, Part, Place, Settlement, StoredAnswer, Tracked
from panelkit.findings.replies import Question, completed_findings, prose_finding
from panelkit.findings.work import Work, thread_marks
from panelkit.git.changes import change_between
from panelkit.git.history import FORMATTED
from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch, scratch
from panelkit.git.versions import Versions
from panelkit.model.change import printable
from panelkit.model.decision import SAME_SEATS, Decision, Leg, Override
from panelkit.model.review import Criterion, Finding, Remark, worst_first
from panelkit.model.rows import (
    Answer,
    AnyRow,
    Code,
    Overridden,
    Raised,
    Remarked,
    Resolved,
    Reviewed,
    Round,
    Scripted,
    Settled,
    Version,
)
from panelkit.store.files import digest
from panelkit.store.record import Record


class Converted(NamedTuple):
    rows: list[AnyRow]
    ids: dict[str, int]
    runs: list[Decision]  # those whose findings had no keys, now with them


def convert(record: Record, repo: Repo, old: OldRecords, thread: str = "") -> Converted:
    """Hold the record's lock until `record.add(rows, ids)`. With `thread`, all of it is about that work.

    `old` comes from `read_files` or `read_comment` in old_files.py.
    A finding's code is taken from the tree in which it was raised or, where git lacks that, from its excerpt.
    """
    with scratch(repo) as git:
        past = Past(record, git, old, thread)
        findings = Findings(past)
        ids, formerly = findings.ids(record)
        rows: list[AnyRow] = [*_answers(past), *_reviews(past, record), *_overrides(old)]
        for key, said in findings.raised.items():
            rows += [replace(each, words=replace(each.words, formerly=formerly.get(key, ""))) for each in said]
        rows += [*findings.resolutions(), *findings.settlements(), *findings.remarks_and_scripts()]
        return Converted(rows, ids, [findings.with_keys(run) for run in past.runs if _has_no_keys(run)])


def _has_no_keys(run: Decision) -> bool:
    return not run.ledger and bool(run.legs) and all(leg.calls is None for leg in run.legs)


# What is known of the changes


@dataclass
class Known:
    """Of one change. Its runs may have been pruned, so any of this can be missing."""

    base: str = ""
    head: str = ""
    builds_on: tuple[str, ...] = ()
    ledger: str = ""
    criteria: Sequence[Criterion] = ()


class Past:
    def __init__(self, record: Record, git: Scratch, old: OldRecords, thread: str) -> None:
        self.repo = git.repo
        self.old = old
        self.runs = sorted((run for run in old.runs.values() if run.change.kind != "question"), key=lambda r: r.time)
        self.answers = sorted(old.answers.values(), key=lambda answer: answer.time)
        self.approvals = [approval for each in old.approvals.values() for approval in each.newest_first]
        self.changes: dict[str, Known] = defaultdict(Known)
        self._git = git
        self._thread = thread
        self._config = Config(self.repo, record.store, Policy(self.repo, None), Settings(), [], [], [])
        self._versions = Versions(self.repo, [])
        self._works: dict[tuple[str, str], Work | None] = {}
        names = [*filter(None, (run.change.branch for run in self.runs)), *self.repo.branches()]
        self._branches = {digest(printable(name)): name for name in names}
        self.steps = {ledger.key: self._steps_of(ledger) for ledger in old.ledgers.values()}
        self._gather()

    def _gather(self) -> None:
        """The surest source comes last."""
        for ledger in self.old.ledgers.values():
            for change, head in self.steps[ledger.key].values():
                self.changes[change] = Known(head=head, ledger=ledger.key)
        for name, refused in self.old.refused.items():
            known = self.changes[refused.change]
            known.head, known.builds_on = name.split("/")[2], refused.builds_on
            if len(refused.builds_on) == 1 and self.repo.objects.info(refused.builds_on[0]):
                known.base = self.repo.tree(refused.builds_on[0])
        for approval in self.approvals:
            known = self.changes[approval.change]
            known.base, known.head = approval.base, approval.head
        for ledger in self.old.ledgers.values():
            for tracked in ledger.findings:
                known = self.changes[tracked.change]
                if known.head in ("", tracked.origin.tree):
                    known.base, known.head, known.ledger = tracked.base, tracked.origin.tree, ledger.key
        for round_ in self.old.rounds.values():
            if round_.heads:
                self.changes[round_.change] = Known(round_.base, round_.heads[-1], ledger=round_.key)
        for run in self.runs:
            self.changes[run.change.id] = known_of(run)

    def _steps_of(self, ledger: Ledger) -> dict[int, tuple[str, str]]:
        """The change and the tree of each step, oldest first. A ledger does not say which is which."""
        by_step = defaultdict(list)
        for name, step in sorted(ledger.versions.items(), key=lambda version: version[1]):
            by_step[step].append(name)
        steps = {}
        for step, names in by_step.items():
            trees = [name for name in names if len(name) < 64 or self.repo.objects.info(name)]
            changes = [name for name in names if name not in trees]
            steps[step] = (next(iter(changes), ""), next(iter(trees), ""))
        return steps

    @cached_property
    def _commits(self) -> dict[str, str]:
        """By tree."""
        listing = self.repo.text("rev-list", "--all", "--reflog", *FORMATTED, "--format=%T %H", ok=(0, 128))
        return dict(line.split() for line in listing.splitlines())

    def version(self, run: str, change: str, known: Known | None = None, *, is_objection: bool = False) -> Version:
        known = known or self.changes[change]
        branch = self._branches.get(known.ledger)
        thread = thread_marks(self.repo, self._thread, branch)
        builds_on = known.builds_on
        if not builds_on and known.base and known.base in self._commits:
            builds_on = (self._commits[known.base],)
        marks = [known.head, *thread]
        if is_objection:
            marks.append(f"change:{change}")
            if branch and not thread and known.head not in self._commits:
                marks += self._marks_on(branch, builds_on)
        marked = tuple(filter(None, marks))
        return Version(run=run, change=change, base=known.base, head=known.head, marks=marked, builds_on=builds_on)

    def _marks_on(self, branch: str, builds_on: Sequence[str]) -> list[str]:
        """For work that no commit holds: what was made on its branch afterwards follows it."""
        moves = self._versions.moves_on(branch)
        marks = [move.mark for move in moves if move.commit in builds_on][:1]
        if marks:
            return marks
        tip = self.repo.branches().get(branch)  # the reflog no longer goes back that far
        if tip and tip not in builds_on and not self.repo.text("for-each-ref", "--contains", tip, "refs/remotes"):
            return [tip]
        return [move.mark for move in moves[-1:]]

    def work(self, version: Version) -> Work | None:
        """None where git no longer has it."""
        trees = (version.base, version.head)
        if trees not in self._works:
            self._works[trees] = None
            if all(tree and self.repo.objects.info(tree) for tree in trees):
                change = change_between(self.repo, *trees, kind="range", label="")
                self._works[trees] = Work(self._config, self._git, change)
        return self._works[trees]


def known_of(run: Decision) -> Known:
    change = run.change
    ledger = run.ledger or (digest(change.branch) if change.branch else digest(None, change.base))
    return Known(change.base, change.head, tuple(change.builds_on), ledger, run.criteria)


# Answers, passes and overrides


def _answers(past: Past) -> Iterator[Answer]:
    round_keys: dict[tuple[str, str], str] = {}
    for ledger in past.old.ledgers.values():
        round_keys |= {(seat_key, seen.head): seen.round_key for seat_key, seen in ledger.seen.items()}
    for stored in past.answers:
        for number, part in [*stored.parts.items(), *((None, part) for part in stored.follow_ups)]:
            version = past.version(part.leg.run or stored.run, stored.change)
            yield Answer(
                version=version,
                seat_key=stored.seat,
                question=stored.question,
                round_key=round_keys.get((stored.seat, version.head), ""),
                split=stored.split,
                part=number,
                parts=stored.count,
                leg=part.leg,
            )
    for name, unsettled in past.old.unsettled.items():
        version, leg = past.version("", name.split("/")[1]), Leg(seat="", vendor="", status="DEGRADED")
        for number, reply in unsettled.replies.items():
            yield Answer(version=version, seat_key=unsettled.seat, question="", part=number, leg=leg, handback=reply)


def _reviews(past: Past, record: Record) -> Iterator[Reviewed]:
    """One for each run, and for each pass whose run was pruned."""
    approvals = {(approval.change, approval.pass_key): approval for approval in reversed(past.approvals)}
    overridden = {override.run for override in past.old.overrides.values()}
    on_record = {row.version.run for row in record.find(Reviewed)}
    blank = Reviewed(
        version=past.version("", ""), kind="push", reason="approved", passed=False, rules="", criteria={}, span=0
    )
    for span in past.old.spans:  # they were kept apart from their changes, and only tell where to look for a pass
        yield replace(blank, span=span)

    rows = []
    judged = {run.run: _criteria_of(run) for run in past.runs}
    for passed in sorted(past.old.passes.values(), key=lambda passed: passed.run):
        if passed.run not in judged or set(judged[passed.run]) != set(passed.criteria):
            version, criteria = past.version(passed.run, passed.change), dict.fromkeys(passed.criteria, "")
            rows.append(replace(blank, version=version, passed=True, rules=passed.rules, criteria=criteria))
    for run in past.runs:
        if run.run not in on_record and (run.change.files or run.change.commit):
            row = Reviewed(
                version=past.version(run.run, run.change.id, known_of(run), is_objection=run.outcome != "pass"),
                kind=run.change.kind,
                reason=run.reason,
                passed=run.outcome == "pass",
                rules=run.rules,
                criteria=judged[run.run],
                span=0,
                round="resets" if run.run in overridden else _round_of(run),
            )
            rows.append(row)
    for row in rows:
        if row.passed and (approval := approvals.get((row.version.change, row.rules))):
            row = replace(row, shown=approval.shown, criteria=approval.criteria | row.criteria)
        yield row


def _criteria_of(run: Decision) -> dict[str, str]:
    """The digest of each, as passes had it, with its id."""
    return {digest("earlier", each.text) if each.earlier else digest(each.text): each.id for each in run.criteria}


def _round_of(run: Decision) -> Round:
    if all(leg.reused for leg in run.legs):
        return ""
    if run.reason == "disagree" and run.mode == "block" and not run.background:
        return "counts"
    return "resets" if run.outcome == "pass" else ""


def _overrides(old: OldRecords) -> Iterator[Overridden]:
    """An accepted secret was stored a second time, which counts only where the whole override is lost."""
    whole = {each.run for name, each in old.overrides.items() if not name.startswith("overrides/secrets/")}
    for name, stored in sorted(old.overrides.items(), key=lambda item: item[1].time):
        if name.startswith("overrides/secrets/") and stored.run in whole:
            continue
        override = msgspec.json.decode(msgspec.json.encode(stored), type=Override)
        if stored.findings is None and stored.rules:  # it was made under other instructions
            override.rules = SAME_SEATS
        yield Overridden(override=override)


# Findings


class Findings:
    """The seats' answers say where each finding was raised. The ledgers say what became of it."""

    def __init__(self, past: Past) -> None:
        self._past = past
        self.raised: dict[str, list[Raised]] = defaultdict(list)
        self._scripts: dict[str, str] = {}
        self._keyless: set[str] = set()
        self._seat_keys: dict[tuple[str, str], str] = {}  # by finding and seat
        self._own_key: dict[str, str] = {}  # by the key of any copy
        self._tracked = [(ledger, each) for ledger in past.old.ledgers.values() for each in ledger.findings]
        for _, tracked in self._tracked:
            self._own_key |= {key: tracked.keys[0] for key in tracked.keys if key not in self._own_key}
            self._own_key[tracked.keys[0]] = tracked.keys[0]

        self._raised_in: dict[str, list[Raised]] = defaultdict(list)  # by change, from the answers
        for stored in past.answers:
            self._raise_from_answer(stored)
        self._tracked += self._from_rounds()
        for ledger, tracked in self._tracked:
            self._raise_from_ledger(ledger, tracked)
        self._add_code()

    def _raise(self, key: str, seat: str, words: Finding, version: Version, criteria: Sequence[str]) -> Raised:
        if words.script:
            self._scripts[key] = words.script
        words = replace(words, id="", key="", seats=[], script="", remarks=[], repro=None)
        raised = Raised(
            finding=key,
            seat=seat,
            seat_key=self._seat_keys.get((key, seat), ""),
            version=version,
            words=words,
            code=(),
            criteria=tuple(criteria),
        )
        self.raised[key].append(raised)
        return raised

    def _add_code(self) -> None:
        """Anchors are looked for in the whole project, so that is done once for each change."""
        words_in: dict[Work, list[Finding]] = defaultdict(list)
        for said in self.raised.values():
            for raised in said:
                if work := self._past.work(raised.version):
                    words_in[work].append(_as_located(raised.words, work))
        anchors = {work: work.anchors(words) for work, words in words_in.items()}
        for said in self.raised.values():
            for index, raised in enumerate(said):
                if work := self._past.work(raised.version):
                    words = _as_located(raised.words, work)
                    blob = work.texts.blob(work.change.head, words.path) if words.path and words.located else ""
                    code, lines = work.code_of(words, anchors[work]), work.named_lines(words)
                    said[index] = replace(raised, code=code, lines=lines, blob=blob)
                elif quoted := _quoted_code(raised.words):
                    said[index] = replace(raised, code=(quoted,), lines=quoted)

    def _raise_from_answer(self, stored: StoredAnswer) -> None:
        known = self._past.changes[stored.change]
        texts = {criterion.id: digest(criterion.text) for criterion in known.criteria}
        standing: list[tuple[Leg, Finding]] = []
        for number, part in stored.parts.items():
            standing += [(part.leg, finding) for finding in self._findings_of(part, number, stored.change)]
        for part in stored.follow_ups:
            standing = [(leg, finding) for leg, finding in standing if finding.key not in part.resolved_keys]
            standing += [(part.leg, finding) for finding in part.findings]
        for leg, finding in standing:
            key = self._own_key.get(finding.key, finding.key)
            self._seat_keys[key, leg.seat] = stored.seat
            version = self._past.version(leg.run or stored.run, stored.change, is_objection=True)
            criteria = [texts[name] for name in finding.criteria if name in texts]
            self._raised_in[stored.change].append(self._raise(key, leg.seat, finding, version, criteria))

    def _findings_of(self, part: Part, number: int, change: str) -> list[Finding]:
        """With keys. Before there were ledgers, a refusal could have no blocking finding."""
        if part.findings and all(finding.key for finding in part.findings):
            return part.findings
        known = self._past.changes[change]
        findings = completed_findings(part.leg, part.findings, [], Question("", (), (), known.criteria))
        keyed = _keyed_by_words(findings, known.ledger or change)
        for index, finding in enumerate(keyed):
            in_a_ledger = digest(part.leg.run, part.leg.seat, str(number), index)[:16]
            if in_a_ledger in self._own_key:
                finding.key = in_a_ledger
            else:
                self._keyless.add(finding.key)
        return keyed

    def _from_rounds(self) -> Iterator[tuple[Ledger, Tracked]]:
        for round_ in self._past.old.rounds.values():
            answered = [each for each in self._raised_in[round_.change] if each.words.severity == "blocking"]
            findings = list(round_.findings)
            for seat, prose in round_.prose.items():
                if not any(each.seat == seat for each in answered):
                    findings.append(replace(prose_finding(prose), seats=[seat]))
            findings = _keyed_by_words(findings, round_.key)
            findings += [replace(each.words, key=each.finding, seats=[each.seat]) for each in answered]
            for finding in findings if round_.heads else ():
                tracked = Tracked(
                    finding=finding,
                    keys=[finding.key],
                    raised_by=dict.fromkeys(finding.seats, finding.severity),
                    origin=Place(round_.heads[-1], finding.path, finding.line, finding.end_line),
                    change=round_.change,
                    base=round_.base,
                    run=answered[-1].version.run if answered else "",
                )
                yield Ledger(round_.key), tracked

    def _raise_from_ledger(self, ledger: Ledger, tracked: Tracked) -> None:
        """What is open in a ledger stands against the latest version of that branch too."""
        key, origin, past = tracked.keys[0], tracked.origin, self._past
        words = tracked.finding
        if origin.path:
            words = replace(words, path=origin.path, line=origin.line, end_line=origin.end_line, located=True)
        known = Known(tracked.base, origin.tree, past.changes[tracked.change].builds_on, ledger.key)
        version = past.version(tracked.run, tracked.change, known, is_objection=True)
        latest = [head for _, head in past.steps.get(ledger.key, {}).values() if head][-1:]
        for seat, severity in tracked.raised_by.items():
            own = replace(words, severity=severity)
            if seat not in tracked.resolved_by:
                marks = tuple(dict.fromkeys([*version.marks, *latest]))
                self._raise(key, seat, own, replace(version, marks=marks), tracked.criteria)
            elif not any(raised.seat == seat for raised in self.raised[key]):
                self._raise(key, seat, own, version, tracked.criteria)

    def resolutions(self) -> Iterator[Resolved]:
        past = self._past
        for ledger, tracked in self._tracked:
            steps = past.steps.get(ledger.key, {})
            for seat, resolution in tracked.resolved_by.items():
                since = [version for step, version in steps.items() if step >= resolution.step and version[1]]
                change, head = since[0] if since else ("", "")
                known = Known(past.changes[change].base or tracked.base, head, ledger=ledger.key)
                version = past.version(tracked.run, change, known)
                version = replace(version, marks=tuple(dict.fromkeys([*version.marks, *(h for _, h in since)])))
                yield self._resolved(tracked.keys[0], seat, resolution.state, version)
        in_a_ledger = {tracked.keys[0] for _, tracked in self._tracked}
        for key in sorted(self.raised.keys() - in_a_ledger):
            for last in {raised.seat: raised for raised in self.raised[key]}.values():
                if answer := self._answer_that_ended(last):
                    yield self._resolved(key, last.seat, "fixed", past.version(answer.run, answer.change))

    def _answer_that_ended(self, last: Raised) -> StoredAnswer | None:
        """For a finding that no ledger has. One without a key lasted until its seat's next answer on the branch."""
        past = self._past
        ledger = past.changes[last.version.change].ledger
        own = [stored for stored in past.answers if any(p.leg.seat == last.seat for p in stored.parts.values())]
        start = max((n for n, stored in enumerate(own) if stored.change == last.version.change), default=len(own))
        for stored in own[start + 1 :]:
            is_next = last.finding in self._keyless and ledger and past.changes[stored.change].ledger == ledger
            if is_next or any(last.finding in part.resolved_keys for part in stored.parts.values()):
                return stored
        return None

    def _resolved(self, key: str, seat: str, state: Literal["fixed", "withdrawn"], version: Version) -> Resolved:
        raised = self.raised[key]
        code = {code for each in raised for code in each.code}
        resolved = Resolved(id=digest(key, seat, version.head)[:16], findings={key: state}, seat=seat, version=version)
        if work := self._past.work(version):
            own = [each for each in raised if each.seat == seat and each.version.head]
            fix = work.fix_since(own[-1:]) if own else work.hunks
            resolved = replace(resolved, work=tuple(work.hunks), fix=tuple(fix))
            code = set(filter(work.head_alone().holds, code))
        elif state == "fixed":
            code = set()
        return replace(resolved, remaining=tuple(sorted(each.digest for each in code)))

    def settlements(self) -> Iterator[Settled]:
        """A person's decision held for every finding that shared a key with that one."""
        decided: dict[str, set[Settlement]] = defaultdict(set)
        for _, tracked in self._tracked:
            for key in tracked.keys:
                decided[key].update(tracked.settlements)
        for override in self._past.old.overrides.values():
            by = Settlement(
                state="dismissed",
                reason=override.reason,
                who=override.who,
                time=override.time,
                agent=override.agent,
                change=override.change,
                this_change_only=True,
            )
            keys = override.findings
            if keys is None:  # it names whole refusals
                seats = {obstacle.seat for obstacle in override.accepted if obstacle.reason == "disagree"}
                keys = [each.finding for each in self._blocking_in(override.change, override.run) if each.seat in seats]
            for key in keys:
                decided[key].add(by)
        for _, tracked in self._tracked:
            decided[tracked.keys[0]].update(*(decided[key] for key in tracked.keys))

        for key, raised in self.raised.items():
            for each in sorted(decided[key], key=lambda each: each.time):
                settled = Settled(
                    finding=key,
                    state=each.state,
                    reason=each.reason,
                    who=each.who,
                    time=each.time,
                    agent=each.agent,
                    change=each.change,
                )
                if each.this_change_only:
                    ids = tuple(filter(None, [each.change, self._past.changes[each.change].head]))
                    settled = replace(settled, only_for=ids, seats=tuple(sorted({said.seat for said in raised})))
                yield settled

    def _blocking_in(self, change: str, run: str) -> list[Raised]:
        """What had been raised against a change by the time of a run. The ids of runs begin with their time."""
        found = [each for said in self.raised.values() for each in said if each.version.change == change]
        return [each for each in found if each.words.severity == "blocking" and each.version.run[:15] <= run[:15]]

    def remarks_and_scripts(self) -> Iterator[Remarked | Scripted]:
        """They were kept in order, with no times. The number in place of a time tells two equal remarks apart."""
        for key, script in self._scripts.items():
            yield Scripted(finding=key, script=script, time="")
        for _, tracked in self._tracked:
            key, finding = tracked.keys[0], tracked.finding
            first_words = {raised.seat: raised.words for raised in reversed(self.raised[key])}
            shown = [Remark(seat, f"{own.title}\n{own.scenario}".strip(), True) for seat, own in first_words.items()]
            has_reply = False
            for number, remark in enumerate(finding.remarks):
                has_reply |= not remark.from_seat
                if has_reply or remark not in shown:
                    yield Remarked(finding=key, remark=remark, time=str(number))
            if finding.repro:
                yield Scripted(finding=key, repro=finding.repro, time="")

    def ids(self, record: Record) -> tuple[dict[str, int], dict[str, str]]:
        """By key: each finding's number, and the other ids that it has had.

        An id that stood for several unresolved findings goes to none of them, or it might settle the wrong one.
        """
        had: dict[int, dict[str, bool]] = defaultdict(dict)  # by number, whether each finding is unresolved
        for _, tracked in self._tracked:
            key, name = tracked.keys[0], tracked.finding.id
            if name[1:].isdecimal():
                is_unresolved = not tracked.raised_by.keys() <= tracked.resolved_by.keys()
                had[int(name[1:])][key] = is_unresolved or had[int(name[1:])].get(key, False)

        ids = record.ids(self.raised)
        for number, findings in sorted(had.items()):
            heirs = [key for key, is_unresolved in findings.items() if is_unresolved] or list(findings)
            if len(heirs) == 1 and heirs[0] not in ids and record.key_of(number) is None:
                ids[heirs[0]] = number
        last = max([record.last_id(), *had])
        new = worst_first(replace(said[0].words, key=key) for key, said in self.raised.items() if key not in ids)
        ids |= {finding.key: number for number, finding in enumerate(new, last + 1)}

        formerly = defaultdict(list)
        for number, findings in sorted(had.items()):
            for key in findings:
                if ids[key] != number:
                    formerly[key].append(f"F{number}")
        return ids, {key: ", ".join(names) for key, names in formerly.items()}

    def with_keys(self, run: Decision) -> Decision:
        """With the findings that its refusals have become, so that it can be overridden like any other run."""
        ledger = known_of(run).ledger
        raised = {(each.words.path, each.words.title): each.finding for each in self._raised_in[run.change.id]}
        findings = {}
        for finding in _keyed_by_words(run.findings, ledger):
            if finding.key not in self.raised:
                finding.key = raised.get((finding.path, finding.title), finding.key)
            findings[finding.key] = finding
        for each in self._blocking_in(run.change.id, run.run) if run.reason == "disagree" else ():
            finding = findings.setdefault(each.finding, replace(each.words, key=each.finding, seats=[]))
            finding.severity, finding.seats = "blocking", sorted({*finding.seats, each.seat})
        builds_on = self._past.version(run.run, run.change.id, known_of(run)).builds_on
        change = replace(run.change, builds_on=list(builds_on))
        return replace(run, change=change, findings=list(findings.values()), rules=SAME_SEATS)


def _keyed_by_words(findings: Sequence[Finding], ledger: str) -> list[Finding]:
    """On one branch, the same title in the same file is the same finding."""
    seen: Counter[tuple[str | None, str]] = Counter()
    keyed = []
    for finding in findings:
        words = (finding.path, finding.title)
        seen[words] += 1
        keyed.append(replace(finding, key=digest(ledger, words, seen[words])[:16]))
    return keyed


def _as_located(finding: Finding, work: Work) -> Finding:
    """One that was raised again kept its old place, which this tree may lack."""
    lines = work.texts.at(work.change.head, finding.path or "").lines
    if finding.line and (finding.end_line or finding.line) > len(lines) - 2:
        return replace(finding, located=False)
    return finding


def _quoted_code(finding: Finding) -> Code | None:
    if not (finding.path and finding.line):
        return None
    lines = [each.text for each in finding.excerpt if each.line in finding.lines]
    code = Text("\n".join(lines).encode()).code(finding.path, range(1, len(lines) + 1))
    return code if lines and code.size else None
