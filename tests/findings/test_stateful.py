"""Any history of edits, outages and decisions, through the pure ledger and the pure decision.

A version of the code is a set of files. Each `bug` file holds a marked line, which a seat refuses only if it is shown
that line or its own finding about it.
"""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule
from msgspec.structs import replace
from panelkit.findings.ledger import last_read
from panelkit.findings.overrides import lifted_refusals
from panelkit.findings.part_answers import Question, part_answer
from panelkit.findings.seat_answers import seat_answer
from panelkit.model.ledger import Ledger, Seen
from panelkit.store.answers import Answer

from panelkit.findings import events
from panelkit.gate.decide import Evidence, decide, is_stopped
from panelkit.model.change import Change
from panelkit.model.decision import Leg
from panelkit.model.review import ParsedReply
from tests.findings.world import NUMBERS, after, found, settled

SEES = {"ann": {"bug1", "bug2"}, "bob": {"bug2", "bug3"}}
BUGS = {"bug1", "bug2", "bug3"}
FILES = st.sampled_from(sorted(BUGS | {"fine1", "fine2"}))
STYLES = ["blocking", "warning", "prose", "silent about earlier ones"]
DOWN = st.sampled_from([(), (), (), ("ann",), ("bob",)])


def name(files):
    return "+".join(sorted(files))


class Branch(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.files, self.history = frozenset(), [frozenset()]
        self.ledger, self.stored = Ledger(key="branch"), {}
        self.dismissed, self.overridden, self.printed = set(), set(), []

    @rule(files=st.sets(FILES, min_size=1, max_size=2), down=DOWN, style=st.sampled_from(STYLES))
    def edit_and_push(self, files, down, style):
        self.files ^= files
        self.history.append(self.files)
        self.push(down, style)

    @rule(data=st.data(), extra=st.sets(FILES, max_size=1), down=DOWN)
    def go_back_and_push(self, data, extra, down):
        self.files = data.draw(st.sampled_from(self.history)) | extra
        self.push(down, "blocking")

    @rule(down=DOWN)
    def push_again(self, down):
        self.push(down, "blocking")

    @precondition(lambda self: self.ledger.blocking)
    @rule(data=st.data(), state=st.sampled_from(["dismissed", "deferred"]))
    def dismiss(self, data, state):
        tracked = data.draw(st.sampled_from(self.ledger.blocking))
        self.ledger = after(settled(tracked.key, state=state), ledger=self.ledger)
        if tracked.has_place:
            self.dismissed.add(tracked.finding.path)
        else:
            self.overridden |= {(tracked.change, bug) for bug in BUGS if bug in tracked.finding.scenario}

    @precondition(lambda self: self.printed)
    @rule()
    def override(self):
        change = f"c{name(self.files)}"
        keys = [finding.key for finding in self.printed]
        self.ledger = after(settled(*keys, change=change, this_change_only=True), ledger=self.ledger)
        self.overridden |= {(change, bug) for bug in BUGS for each in self.printed if bug in each.title + each.scenario}

    def push(self, down, style):
        version = name(self.files)
        change = Change(id=f"c{version}", kind="push", label="", base="base", head=f"t{version}", entries=())
        moves = {
            each.key: events.Move(each.origin, each.finding, "nothing" if each.finding.path in self.files else "lines")
            for each in self.ledger.findings
        }
        opening = [events.Moved(change.head, moves), events.Reviewed(change.id, change.head)]
        at_start = self.ledger = after(opening, ledger=self.ledger)
        evidence = self.record(change)
        if not is_stopped(evidence):
            for seat in SEES.keys() - down - {leg.seat for leg in evidence.legs}:
                self.stored[seat, change.id] = self.ask(seat, change, at_start, style)
            evidence = self.record(change)

        passed = decide(evidence).outcome == "pass"
        accepted = self.dismissed | {bug for overridden, bug in self.overridden if overridden == change.id}
        assert not passed or self.files & BUGS <= accepted, "a marked line has passed"
        assert passed or down or self.files & BUGS, "a clean change is stuck"

    def record(self, change):
        stored = [self.stored[seat, change.id] for seat in SEES if (seat, change.id) in self.stored]
        answers = [seat_answer(each) for each in stored]
        for answer in answers:
            seat, seen = answer.leg.seat, Seen(change.base, change.head, "")
            said = (change.id, change.base, change.head, answer.findings, answer.resolved, seen)
            self.ledger = after([events.Answered(seat, seat, "run", *said)], ledger=self.ledger)
        self.printed = [finding for answer in answers for finding in answer.blocking]
        lifted = lifted_refusals(self.ledger, answers, change.id)
        return Evidence(list(SEES), legs=[answer.leg for answer in answers], accepted=lifted)

    def ask(self, seat, change, ledger, style):
        seen = last_read(ledger, seat, seat)
        shown = self.files - set(seen.head[1:].split("+")) if seen else self.files
        own = [tracked for tracked in ledger.open if seat in tracked.holders]
        about = {each.key: {bug for bug in BUGS if bug in each.finding.title + each.finding.scenario} for each in own}
        standing = {bug for bugs in about.values() for bug in bugs & self.files}
        bugs = sorted((shown & SEES[seat]) | standing)

        reply = ParsedReply(resolved=[each.finding.id for each in own if not about[each.key] & self.files])
        if style == "prose":
            reply.prose = " ".join(bugs)
        else:
            told = [bug for bug in bugs if style != "silent about earlier ones" or bug not in standing]
            severity = "warning" if style == "warning" else "blocking"
            reply.findings = [replace(found(bug, 1, severity, bug), key="") for bug in told]
            reply.prose = "" if told else " ".join(bugs)
        leg = Leg(seat=seat, vendor=seat, status="OK", verdict="DISAGREE" if bugs else "AGREE", run=str(next(NUMBERS)))
        part = part_answer(leg, reply, Question("0", change, (), ledger, ledger.open, approval_resolves=False))
        return Answer(change=change.id, seat=seat, answer_key="", run="", time="", split="", count=1, parts={0: part})


TestBranch = Branch.TestCase
TestBranch.settings = settings(max_examples=120, stateful_step_count=20)
