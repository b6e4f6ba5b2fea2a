"""git panel repro"""

import sys
from collections.abc import Sequence

import click
from msgspec.structs import replace

from panelkit.cli import options
from panelkit.cli.commands.findings import repeat_review, run_to_repeat
from panelkit.cli.reviewing import review_and_report, worst
from panelkit.findings.standing import Standing
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.reproductions import is_worth_reproducing
from panelkit.gate.selection import Selection, select
from panelkit.git.history import entries_between
from panelkit.git.repo import Repo
from panelkit.git.worktree import current_tree
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.review import Finding
from panelkit.model.words import listed
from panelkit.report.escape import plain, plain_lines
from panelkit.repro.runner import Runner, ScriptJob
from panelkit.repro.sandbox import NoSandbox, find_sandbox


@click.command("repro")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--print", "only_print", is_flag=True, help="Show the scripts, and run nothing.")
@options.run
@options.reviewers
def command(ids: tuple[str, ...], only_print: bool, run: str | None, reviewers: options.Reviewers) -> int:
    """Run the scripts that show findings, in a sandbox.

    Without an ID it takes every open finding but the nits. Their seats are asked for the scripts that they have not
    given. It exits as a review does. If you have committed or staged something since the review, the scripts are run
    on that, and it exits 1 while one of them shows its defect.

    \b
    Examples:
      git panel repro
      git panel repro F1 --print > refund_test.sh
    """
    with select(reviewers.load_config(Repo.discover()), run) as selection:
        if only_print:
            _print_scripts(selection, ids)
            return 0
        chosen = selection.find_open(ids) or _worth_reproducing(selection)
        if not chosen:
            click.echo("There are no open findings to reproduce.")
            return 0
        try:
            return _reproduce(selection, chosen, reviewers)
        except NoSandbox as error:
            raise PanelError(f"no script was run, as no sandbox works here: {error.problem}", error.remedy) from None


def _worth_reproducing(selection: Selection) -> list[Standing]:
    return [standing for standing in selection.findings() if is_worth_reproducing(standing)]


def _print_scripts(selection: Selection, ids: Sequence[str]) -> None:
    """One script comes out as it is, to be saved. A terminal gets its control characters as visible escapes."""
    found = [standing.as_finding() for standing in selection.find(ids) or _worth_reproducing(selection)]
    chosen = [finding for finding in found if finding.script]
    hint = "`git panel repro` asks the reviewers for scripts."
    if ids and (lacking := [finding.id for finding in found if not finding.script]):
        raise UsageError(f"there is no script for {listed(lacking)}", hint)
    if not chosen:
        raise UsageError("there is no script for any open finding", hint)
    for finding in chosen:
        if len(chosen) > 1:
            click.echo(plain(f"# {finding.id}: {finding.title}"))
        for line in finding.script.removesuffix("\n").split("\n"):
            click.echo("\t".join(map(plain, line.removesuffix("\r").split("\t"))))


def _reproduce(selection: Selection, chosen: list[Standing], reviewers: options.Reviewers) -> int:
    config = selection.config
    if config.repo.root is None and not config.settings.repro.enabled:
        hint = "An administrator can set `enabled = true` under [repro] in the server's panel/config.toml."
        raise UsageError("scripts do not run on a server unless its own configuration turns them on", hint)
    run = run_to_repeat(selection, chosen)
    if run.change.kind == "document":
        raise UsageError("the findings of a document have nothing to run", "Answer them with `git panel reply`.")
    context, change = repeat_review(selection, run, reviewers)
    find_sandbox()
    context.options = replace(context.options, reproduce=[standing.key for standing in chosen])

    is_own_branch = selection.run is None and config.repo.root is not None
    if is_own_branch and (tree := current_tree(config.repo)) != change.head:
        if not all(standing.as_finding().script for standing in chosen):
            with context.progress:
                review(context, change)
        return _run_on_newer_code(context, _as_they_are_now(selection, chosen), run, tree)

    decision = review_and_report(context, change, sys.stdout)
    click.echo()
    for finding in _as_they_are_now(selection, chosen):
        click.echo(plain(f"{finding.id} {_script_result(finding)}"))
    return decision.exit_code


def _script_result(finding: Finding) -> str:
    if not finding.script:
        return "has no script"
    if finding.repro is None:
        return "was not run"
    result = f"{finding.repro.status.replace('_', ' ')}: {finding.repro.defect or finding.repro.head_ending}"
    if finding.state != "open":
        result += f" (now {finding.state})"
    return result


def _as_they_are_now(selection: Selection, chosen: list[Standing]) -> list[Finding]:
    return [standing.as_finding() for standing in selection.find([each.case.id for each in chosen])]


def _run_on_newer_code(context: ReviewContext, findings: list[Finding], run: Decision, tree: str) -> int:
    """No seat has read this tree, so the results are only shown."""
    context.config.require_trust()
    changed = entries_between(context.repo, run.change.base, tree)
    jobs = [ScriptJob(finding.script, tree) for finding in findings if finding.script]
    runs = Runner(context.config, context.scanner, changed).run(jobs, retry_crashes=True)
    click.echo("On what is now committed or staged:")
    codes = []
    for finding in findings:
        done = runs.get(ScriptJob(finding.script, tree))
        if done is None:
            click.echo(f"{finding.id} has no script")
        elif done.shows_defect:
            click.echo(plain(f"{finding.id} still shows: {done.defect}"))
            codes.append(1)
        elif done.passed:
            click.echo(f"{finding.id} passes its script, and stays open until the next review confirms the fix")
        else:
            click.echo(plain(f"{finding.id} inconclusive ({done.ending})"))
            click.echo("\n".join(f"   | {line}" for line in plain_lines(done.output)))
            codes.append(3)
    return worst(codes)
