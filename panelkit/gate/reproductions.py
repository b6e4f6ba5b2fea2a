"""The stages of a review that run the scripts of findings. A script can make a finding block, but never lifts one."""

from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.bundle.scripts import results_request, script_request
from panelkit.findings.events import ScriptRan
from panelkit.findings.part_answers import is_same_work
from panelkit.findings.seat_answers import SeatAnswer, seat_answer
from panelkit.gate.recording import save_answer, with_answers
from panelkit.gate.review import Results, Review
from panelkit.model.decision import Obstacle
from panelkit.model.ledger import TrackedFinding
from panelkit.model.review import Finding, Repro
from panelkit.model.words import count
from panelkit.repro.runner import Runner, ScriptJob
from panelkit.repro.sandbox import NoSandbox
from panelkit.repro.status import repro_of
from panelkit.store.answers import PartAnswer
from panelkit.store.files import digest

UNPROVEN = ("preexisting", "not_reproduced")


def rerun_scripts(review: Review, results: Results) -> Results:
    """Before the board is asked: while a reproduced finding's script still shows the defect, nobody need be."""
    assert results.ledger is not None
    answered = {answer.leg.seat for answer in results.board}
    to_be_asked = {seat.name for seat in review.context.seats} - answered
    due = []
    for tracked in results.ledger.blocking:
        is_awaited = not to_be_asked.isdisjoint(tracked.holders) and is_same_work(tracked, review.change)
        if tracked.finding.is_reproduced and is_awaited and not tracked.unanswered_by:  # a reply must reach its seat
            due.append(tracked)
    if not due:
        return results

    head = review.change.head
    review.context.progress.say(f"running {count(len(due), 'script')} again")
    try:
        runs = _runner(review).run(ScriptJob(tracked.finding.script, head) for tracked in due)
    except NoSandbox as error:
        return _with_no_sandbox(results, error)
    happened, obstacles = [], []
    for tracked in due:
        finding, run = tracked.finding, runs[ScriptJob(tracked.finding.script, head)]
        if finding.repro and run.shows_defect:
            repro = replace(finding.repro, defect=run.defect, head_output=run.output, tree=head)
            happened.append(ScriptRan(tracked.key, repro))
            text = f"the script of {finding.id} still shows the defect"
            obstacles.append(Obstacle(reason="disagree", key=f"script:{tracked.key}", text=text))
    return replace(results, ledger=review.ledger.record(*happened)).with_obstacles(*obstacles)


def reproduce_findings(review: Review, results: Results) -> Results:
    """After the board has answered. Each seat gets two more calls at most."""
    runner = _runner(review)
    on_demand = bool(review.context.options.reproduce)
    try:
        results = _ask_for_scripts(review, results, runner)
        results = _run_scripts(review, results, runner, retry_crashes=on_demand)
        results = _show_unproven(review, results)
        results = _run_scripts(review, results, runner, retry_crashes=False)  # a seat may have corrected one
    except NoSandbox as error:
        results = _with_no_sandbox(results, error)
    return results


def _runner(review: Review) -> Runner:
    context = review.context
    return Runner(context.config, context.scanner, review.change.entries, context.stop)


def _with_no_sandbox(results: Results, error: NoSandbox) -> Results:
    notice = f"No script was run, as no sandbox works here: {error.problem}. {error.remedy}".strip()
    return results if notice in results.notices else replace(results, notices=(*results.notices, notice))


def _chosen(review: Review, results: Results) -> list[TrackedFinding]:
    """The open findings that the user named, or else those that the seats raise about this change."""
    assert results.ledger is not None
    keys = set(review.context.options.reproduce)
    if not keys:
        for answer in results.answers:
            keys.update(finding.key for finding in answer.findings if finding.script or finding.severity != "nit")
    return [tracked for tracked in results.ledger.open if not keys.isdisjoint(tracked.keys)]


def _answers_of(results: Results, tracked: TrackedFinding) -> list[SeatAnswer]:
    """What the seats that hold a finding have answered about this change."""
    return [answer for answer in results.answers if answer.leg.seat in tracked.holders and answer.stored.parts]


def _ask_for_scripts(review: Review, results: Results, runner: Runner) -> Results:
    """One seat is asked for each, once. A finding that it gives none is inconclusive."""
    at_issue: dict[str, list[TrackedFinding]] = {}
    for tracked in _chosen(review, results):
        answers = _answers_of(results, tracked)
        if answers and not tracked.finding.script and tracked.finding.repro is None:
            at_issue.setdefault(answers[0].leg.seat, []).append(tracked)
    if not at_issue:
        return results
    runner.require_sandbox()  # no call is spent on scripts that could not be run
    from panelkit.gate.follow_ups import follow_up

    def mark_as_asked(seat: str, _said: PartAnswer) -> list[ScriptRan]:
        return [ScriptRan(each.key, Repro(status="inconclusive", tree=review.change.head)) for each in at_issue[seat]]

    review.context.progress.say("asking for scripts that show the findings")
    request = script_request(review.context.settings.repro)
    return follow_up(review, results, at_issue, lambda _seat: request, mark_as_asked, approval_resolves=False)


def _run_scripts(review: Review, results: Results, runner: Runner, *, retry_crashes: bool) -> Results:
    """On demand, a script that crashed gets another try, as the user may have installed what it lacked."""
    change = review.change
    scripted = [tracked for tracked in _chosen(review, results) if tracked.finding.script]
    due = [tracked for tracked in scripted if retry_crashes or not _has_run(tracked.finding, change.head)]
    if due:
        review.context.progress.say(f"running {count(len(due), 'script')}")
        jobs = [ScriptJob(tracked.finding.script, tree) for tracked in due for tree in (change.head, change.base)]
        runs = runner.run(jobs, retry_crashes=retry_crashes)
        happened = []
        for tracked in due:
            script, earlier = tracked.finding.script, tracked.finding.repro
            repro = repro_of(runs[ScriptJob(script, change.head)], runs[ScriptJob(script, change.base)])
            shown = bool(earlier and earlier.shown)
            repro = replace(repro, tree=change.head, script_id=digest(script), shown=shown)
            happened.append(ScriptRan(tracked.key, repro))
        results = replace(results, ledger=review.ledger.record(*happened))
    return _block_reproduced(review, results)


def _has_run(finding: Finding, head: str) -> bool:
    return finding.repro is not None and (finding.repro.tree, finding.repro.script_id) == (head, digest(finding.script))


def _block_reproduced(review: Review, results: Results) -> Results:
    """A reproduced warning is added to its seat's answer as blocking, which makes that a refusal like any other."""
    reproduced = [tracked for tracked in _chosen(review, results) if tracked.finding.is_reproduced]
    changed = []
    for answer in results.board:
        blocking = {finding.key for finding in answer.blocking}
        own = [tracked for tracked in reproduced if answer in _answers_of(results, tracked)]
        if milder := [tracked for tracked in own if blocking.isdisjoint(tracked.keys)]:
            changed.append(_with_blocking(review, answer, milder))
            save_answer(review, changed[-1])
    return with_answers(review, results, changed) if changed else results


def _with_blocking(review: Review, answer: SeatAnswer, raised: Sequence[TrackedFinding]) -> SeatAnswer:
    findings = [replace(each.as_finding(), severity="blocking", remarks=[], repro=None) for each in raised]
    addition = PartAnswer(leg=replace(answer.leg, refuses=True), findings=findings)
    stored = replace(answer.stored, follow_ups=[*answer.stored.follow_ups, addition])
    refusal = seat_answer(stored, review.notes.criteria, strict=review.context.settings.strict)
    return refusal._replace(leg=replace(answer.leg, refuses=True))


def _show_unproven(review: Review, results: Results) -> Results:
    """Show each seat, once, the scripts that did not prove its findings. It keeps or withdraws them."""
    at_issue: dict[str, list[TrackedFinding]] = {}
    for tracked in _chosen(review, results):
        repro = tracked.finding.repro
        if repro and repro.status in UNPROVEN and not repro.shown:
            for seat in tracked.holders:
                at_issue.setdefault(seat, []).append(tracked)
    if not at_issue:
        return results
    from panelkit.gate.follow_ups import follow_up

    def request(seat: str) -> str:
        return results_request(tracked.finding for tracked in at_issue[seat])

    def mark_as_shown(seat: str, _said: PartAnswer) -> list[ScriptRan]:
        repros = {tracked.key: tracked.finding.repro for tracked in at_issue[seat]}
        return [ScriptRan(key, replace(repro, shown=True)) for key, repro in repros.items() if repro]

    review.context.progress.say("showing the reviewers the scripts that proved nothing")
    return follow_up(review, results, at_issue, request, mark_as_shown)
