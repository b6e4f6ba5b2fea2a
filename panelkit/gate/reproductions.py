"""The stages of a review that run the scripts of findings. A script can make a finding block, but never lifts one."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from panelkit.bundle.instructions import results_request, script_request
from panelkit.findings.replies import Raiser
from panelkit.findings.standing import Standing
from panelkit.gate.ask import Batch, ask
from panelkit.gate.budget import estimate
from panelkit.gate.plan import Plan, is_stopped_early, plan
from panelkit.gate.prompts import Errand, prompt_builder
from panelkit.gate.review import Review
from panelkit.model.decision import Obstacle
from panelkit.model.review import Finding, Repro
from panelkit.model.rows import Raised, Scripted
from panelkit.model.words import count
from panelkit.repro.runner import Runner, ScriptJob, repro_of
from panelkit.repro.sandbox import NoSandbox
from panelkit.store.files import digest
from panelkit.store.runs import now

UNPROVEN = ("preexisting", "not_reproduced")

AtIssue = dict[str, list[Standing]]  # by seat name


def rerun_scripts(review: Review, planned: Plan) -> None:
    """Before the board is asked: while a reproduced finding's script still shows the defect, nobody need be."""
    if review.context.options.fresh or review.change.kind == "document":
        return
    due = {}
    for call in planned.ruling.calls:
        for standing in call.findings:
            finding = standing.as_finding()
            if finding.blocks and finding.is_reproduced and not standing.unanswered_by:
                due[standing.key] = standing, finding
    if not due:
        return

    head = review.change.head
    review.context.progress.say(f"running {count(len(due), 'script')} again")
    try:
        runs = _runner(review).run(ScriptJob(finding.script, head) for _, finding in due.values())
    except NoSandbox as error:
        _note_no_sandbox(review, error)
        return
    for standing, finding in due.values():
        run = runs[ScriptJob(finding.script, head)]
        if finding.repro and run.shows_defect:
            repro = replace(finding.repro, defect=run.defect, head_output=run.output, tree=head)
            review.context.record.add([_ran(standing, repro), *_kept_by_its_script(review, standing)])


def reproduce_findings(review: Review) -> None:
    """After the board has answered. Each seat gets two more calls at most."""
    if review.change.kind == "document" or is_stopped_early(review, plan(review).evidence.accepted):
        return
    runner = _runner(review)
    try:
        _ask_for_scripts(review, runner)
        _run_scripts(review, runner, retry_crashes=bool(review.context.options.reproduce))
        _show_unproven(review)
        _run_scripts(review, runner, retry_crashes=False)  # a seat may have corrected one
    except NoSandbox as error:
        _note_no_sandbox(review, error)


def _runner(review: Review) -> Runner:
    context = review.context
    return Runner(context.config, context.scanner, review.change.entries, context.stop)


def _note_no_sandbox(review: Review, error: NoSandbox) -> None:
    review.notices.append(f"No script was run, as no sandbox works here: {error.problem}. {error.remedy}".strip())


def _ran(standing: Standing, repro: Repro) -> Scripted:
    return Scripted(finding=standing.key, repro=repro, time=now())


def _kept_by_its_script(review: Review, standing: Standing) -> list[Raised]:
    """The finding as blocking for this tree, in the name of each seat that holds it."""
    holders = {raised.seat: raised.seat_key for raised in standing.raised}
    return [Raiser(review.work, review.run.id, seat, seat_key).keep(standing) for seat, seat_key in holders.items()]


def is_worth_reproducing(standing: Standing) -> bool:
    """Nobody is asked for the script of a nit."""
    is_own = standing.state == "open" and not standing.is_landed
    return is_own and (standing.severity != "nit" or bool(standing.as_finding().script))


def _chosen(review: Review) -> list[Standing]:
    """The open findings that the user named, or else those that the seats raise about this change."""
    named, chosen = review.context.options.reproduce, []
    for standing in review.findings():
        is_raised_here = any(raised.version.head == review.change.head for raised in standing.raised)
        is_named = standing.key in named and standing.state == "open"
        if is_named or (not named and is_raised_here and is_worth_reproducing(standing)):
            chosen.append(standing)
    return chosen


def _ask_for_scripts(review: Review, runner: Runner) -> None:
    """One seat is asked for each, once. A finding that it gives none is inconclusive."""
    at_issue: AtIssue = {}
    for standing in _chosen(review):
        finding = standing.as_finding()
        seats = [seat.name for seat in review.context.seats if seat.name in standing.holders]
        if seats and not finding.script and finding.repro is None:
            at_issue.setdefault(seats[0], []).append(standing)
    if not at_issue:
        return
    runner.require_sandbox()  # no call is spent on scripts that could not be run
    review.context.progress.say("asking for scripts that show the findings")
    request = script_request(review.context.settings.repro)
    answered = _follow_up(review, at_issue, lambda _findings: request, approval_resolves=False)
    review.context.record.add(_ran(each, Repro(status="inconclusive", tree=review.change.head)) for each in answered)


def _run_scripts(review: Review, runner: Runner, *, retry_crashes: bool) -> None:
    """On demand, a script that crashed gets another try, as the user may have installed what it lacked."""
    change, record = review.change, review.context.record
    due, jobs = [], []
    for standing in _chosen(review):
        finding = standing.as_finding()
        if finding.script and (retry_crashes or not _has_run(finding, change.head)):
            due.append((standing, finding))
            jobs += [ScriptJob(finding.script, change.head), ScriptJob(finding.script, change.base)]
    if not due:
        return
    review.context.progress.say(f"running {count(len(due), 'script')}")
    runs = runner.run(jobs, retry_crashes=retry_crashes)
    for standing, finding in due:
        repro = repro_of(runs[ScriptJob(finding.script, change.head)], runs[ScriptJob(finding.script, change.base)])
        was_shown = bool(finding.repro and finding.repro.shown)
        repro = replace(repro, tree=change.head, script_id=digest(finding.script), shown=was_shown)
        rows: list[Scripted | Raised] = [_ran(standing, repro)]
        if repro.status == "reproduced" and standing.severity != "blocking":
            rows += _kept_by_its_script(review, standing)
        record.add(rows)


def _has_run(finding: Finding, head: str) -> bool:
    return finding.repro is not None and (finding.repro.tree, finding.repro.script_id) == (head, digest(finding.script))


def _show_unproven(review: Review) -> None:
    """Show each seat, once, the scripts that did not prove its findings. It keeps or withdraws them."""
    at_issue: AtIssue = {}
    for standing in _chosen(review):
        repro = standing.as_finding().repro
        if repro and repro.status in UNPROVEN and not repro.shown:
            for seat in standing.holders:
                at_issue.setdefault(seat, []).append(standing)
    if not at_issue:
        return
    review.context.progress.say("showing the reviewers the scripts that proved nothing")
    for standing in _follow_up(review, at_issue, results_request):
        if repro := standing.as_finding().repro:
            review.context.record.add([_ran(standing, replace(repro, shown=True))])


def _follow_up(
    review: Review,
    at_issue: AtIssue,
    request_for: Callable[[Sequence[Finding]], str],
    *,
    approval_resolves: bool = True,
) -> list[Standing]:
    """Send each seat a request with its findings. Returns those whose seat has answered."""
    builder = prompt_builder(review, review.findings())
    if isinstance(builder, Obstacle):
        return []
    errands = []
    for seat in review.context.seats:
        if seat.name not in review.unreachable and (findings := at_issue.get(seat.name)):
            request = request_for([standing.as_finding() for standing in findings])
            errands.append(Errand(seat, {None: builder.about(findings, request)}, is_needed=False))
    if not review.budget.allows(estimate(errand.prompts[None].text for errand in errands)):
        review.notices.append("`budget_tokens` leaves nothing for a follow-up question.")
        return []
    if errands:
        review.diffs = builder.diffs
        ask(review.context, [Batch(review, builder.bundle, errands, approval_resolves=approval_resolves)])
    answered = [errand.seat.name for errand in errands if errand.seat.name not in review.unreachable]
    return [standing for seat in answered for standing in at_issue[seat]]
