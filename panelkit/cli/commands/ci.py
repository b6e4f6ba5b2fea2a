"""git panel ci"""

import os
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

import click
from msgspec import structs

from panelkit.cli import options
from panelkit.cli.commands.verify import chosen_remote, remote_option
from panelkit.cli.errors import report
from panelkit.cli.output import emit
from panelkit.config.boards import choose_board
from panelkit.config.load import Config, load_config
from panelkit.gate.context import ReviewContext
from panelkit.git import receipts
from panelkit.git.branches import Tip, push_remote
from panelkit.git.changes import change_for_range, whole_range, without_work_tree
from panelkit.git.repo import Repo
from panelkit.git.runner import GitError
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.words import listed
from panelkit.report import render
from panelkit.report.escape import plain
from panelkit.report.progress import Progress
from panelkit.report.sarif import annotations
from panelkit.teams.check import Check
from panelkit.teams.forge import ForgeDown, PullRequest, open_pull_request, rerun_workflow
from panelkit.teams.job import PullRequestJob
from panelkit.teams.verify import Demand, verifier

REPORTS = {"decision.json": "json", "report.md": "markdown", "report.sarif": "sarif", "report.html": "html"}


def _base_config(repo: Repo, base: Tip, file: Path | None, *, board_given: bool) -> Config:
    """To run the job is to trust the base. Checks would run the change's own code beside the keys, so none runs."""
    config = load_config(repo, file=file, at=base, board_given=board_given)
    if names := [check.name for check in config.settings.checks]:
        config.notices.append(f"Checks do not run beside the keys; give {listed(names)} a job of its own.")
    settings = structs.replace(config.settings, checks=())
    return structs.replace(config, settings=settings, untrusted=[], untrusted_boards={})


def _target_branch(pull: PullRequest | None) -> str | None:
    with suppress(ForgeDown):  # the job meets that again, and then passes nothing
        if pull and (base := pull.first_details().base) and base.ref:
            return base.ref
    return os.environ.get("GITHUB_BASE_REF") or os.environ.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")


def _without_a_page(check: Check) -> Decision:
    check.import_receipts()
    decision = check.conclude(check.review(os.environ.get("CI_MERGE_REQUEST_DESCRIPTION", "")))
    if os.environ.get("CI_MERGE_REQUEST_DESCRIPTION_IS_TRUNCATED") == "true":
        decision.notices.append("GitLab gave only the start of the description, so later criteria were not judged.")
    return decision


def _request_name(pull: PullRequest | None) -> str:
    if pull:
        return pull.name
    if number := os.environ.get("CI_MERGE_REQUEST_IID"):
        return f"{os.environ.get('CI_MERGE_REQUEST_PROJECT_PATH', '')}!{number}"
    return ""


def _attest(check: Check, decision: Decision, clone: Repo, remote: str, request: str, key: str) -> int:
    """A pass with no receipt would leave a hole in the audit, so that fails the job. The verdict is still reported."""
    try:
        attested = check.attest(request, key)
        attested.send(clone, remote)
        decision.notices += attested.lines(check.change.label)
    except PanelError as error:
        decision.notices.append(f"It passed, but the job fails for want of its receipt: {error.message}")
        return report(error) if decision.mode == "block" else 0
    return 0


def _write_reports(decision: Decision, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, kind in REPORTS.items():
        (folder / name).write_text(render(decision, kind), encoding="utf-8")
    (folder / "annotations.txt").write_text(annotations(decision), encoding="utf-8")


@click.command("ci")
@click.argument("span", metavar="A..B", required=False)
@options.board
@options.seats
@options.config
@click.option(
    "--reports",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"A folder for {', '.join(REPORTS)} and GitHub's annotations.txt.",
)
@click.option(
    "--receipts", "takes_receipts", is_flag=True, help="Accept what receipts cover, and review only the rest."
)
@click.option(
    "--attest",
    is_flag=True,
    help=f"After a pass, sign and send a receipt, with the key in ${receipts.KEY_VARIABLE} or git's.",
)
@click.option("--fetch", is_flag=True, help="Fetch the receipts first. --receipts and --pull-request do that too.")
@remote_option
@click.option("--pull-request", "number", type=click.IntRange(min=1), metavar="N", help="The pull request of B.")
@click.option(
    "--merge-queue", is_flag=True, help="B is a merge queue's commit: read the comment, and leave it as it is."
)
@click.option(
    "--rerun",
    metavar="WORKFLOW",
    help="Review nothing. If GITHUB_ACTOR may write, restart the pull request's run of this workflow file on GitHub.",
)
@options.formats()
def command(
    span: str | None,
    board: str | None,
    seats: tuple[str, ...],
    config_file: Path | None,
    reports: Path | None,
    takes_receipts: bool,
    attest: bool,
    fetch: bool,
    remote: str | None,
    number: int | None,
    merge_queue: bool,
    rerun: str | None,
    format: str,
) -> int:
    """Check a range in CI, with the rules and programs of A alone.

    With --receipts it is the one check that a team requires. It needs no API key while receipts cover everything, and
    takes its rules from the target branch as that is now. Without, the board reads all of the range, and receipts
    bring only their dismissals and overrides. Nothing is read from the work tree and nothing of B is run, the checks
    included. It needs no `git panel trust`.

    With --pull-request it talks to GitHub, Gitea or Forgejo through GITHUB_API_URL, GITHUB_REPOSITORY and GITHUB_TOKEN.
    It takes the request's body as notes and keeps one comment up to date, which carries the findings and answers to the
    next job. Whoever may write to the repository can answer there with `/panel` commands.

    \b
    Examples:
      git panel ci --receipts origin/main..HEAD --pull-request 12
      git panel ci origin/main..HEAD --board ci --reports /tmp/panel
    """
    if number is None and (rerun or merge_queue):
        raise UsageError("--rerun and --merge-queue need --pull-request", "Add the pull request's number.")
    if rerun and number:
        with open_pull_request(number) as pull:
            click.echo(plain(rerun_workflow(pull, rerun, os.environ.get("GITHUB_ACTOR", ""))))
        return 0
    if span is None:
        raise UsageError("ci needs a range", "For instance: git panel ci origin/main..HEAD")

    key = os.environ.pop(receipts.KEY_VARIABLE, "")  # so that no program of ours inherits it
    clone = Repo.discover()  # only to reach the remote, whose address may be a path from the work tree
    repo = without_work_tree(clone)
    remote = remote or push_remote(repo, repo.branch)
    base, end = whole_range(repo, span)
    change, code, outage = change_for_range(repo, span), 0, ""
    with open_pull_request(number) if number else nullcontext() as pull, Progress() as progress:
        if takes_receipts and remote and (branch := _target_branch(pull)):
            try:  # a forge's event names that branch as it was at the push
                target = Tip(f"{remote}/{branch}", receipts.fetch_branch(clone, remote, branch))
            except GitError as error:
                target, outage = base, f"{remote}/{branch} could not be fetched ({error.message.splitlines()[0]})"
            if not merge_queue and target.oid != base.oid:
                change = change_for_range(repo, f"{target.oid[:12]}..{end.name}")
            base = target
        if pull:
            change = structs.replace(change, thread=f"pull request {pull.number}")  # no branch can have that name
        config = _base_config(repo, base, config_file, board_given=bool(board or seats))
        if fetch or (remote and (pull or takes_receipts)):
            try:
                receipts.fetch(clone, chosen_remote(repo, remote))
            except GitError as error:  # they can only lift a block, so the review goes on without them
                config.notices.append(f"Receipts may be missing, as {error.message}")
        context = ReviewContext(config, choose_board(config, board, seats), progress)
        demand: Demand = "board" if takes_receipts else "signature"
        with verifier(config.policy, demand=demand) as checker:
            check = Check(context, checker, change, outage)
            if pull:
                decision = PullRequestJob(pull, check, remote, in_queue=merge_queue).run()
            else:
                decision = _without_a_page(check)
            if attest and decision.outcome == "pass":
                code = _attest(check, decision, clone, chosen_remote(repo, remote), _request_name(pull), key)
    if reports:
        _write_reports(decision, reports)
    emit(decision, format, sys.stdout)
    return code or decision.exit_code
