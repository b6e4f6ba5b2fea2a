"""git panel ci"""

import os
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import click
from msgspec import structs

from panelkit.cli import options
from panelkit.cli.commands.verify import chosen_remote, remote_option
from panelkit.cli.output import emit
from panelkit.config.boards import choose_board
from panelkit.config.load import Config, load_config
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.git import receipts
from panelkit.git.branches import Tip, push_remote
from panelkit.git.changes import change_for_range, whole_range, without_work_tree
from panelkit.git.repo import Repo
from panelkit.git.runner import GitError
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.words import listed
from panelkit.report import render
from panelkit.report.escape import plain
from panelkit.report.progress import Progress
from panelkit.teams.annotations import annotations
from panelkit.teams.check import import_receipts
from panelkit.teams.forge.job import PullRequestJob
from panelkit.teams.forge.pull_request import open_pull_request
from panelkit.teams.forge.rerun import rerun_workflow
from panelkit.teams.next_steps import for_the_job

REPORTS = {"decision.json": "json", "report.md": "markdown", "report.sarif": "sarif", "report.html": "html"}


def _base_config(repo: Repo, base: Tip, file: Path | None, *, board_given: bool) -> Config:
    """To run the job is to trust the base. Checks would run the change's own code beside the keys, so none runs."""
    config = load_config(repo, file=file, at=base, board_given=board_given)
    names = [check.name for check in config.settings.checks]
    notices = list(config.notices)
    if names:
        notices.append(f"Checks do not run beside the keys; give {listed(names)} a job of its own.")
    return replace(config, settings=structs.replace(config.settings, checks=()), untrusted=[], notices=notices)


def _with_receipts(config: Config, remote: str) -> Config:
    """Receipts can only lift a block, so the review goes on without them."""
    try:
        receipts.fetch(config.repo, remote)
    except GitError as error:
        notice = f"Signed dismissals and overrides may be missing, as {error.message}"
        return replace(config, notices=[*config.notices, notice])
    return config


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
@click.option("--fetch", is_flag=True, help="Fetch the receipts first. --pull-request does that too.")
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
    fetch: bool,
    remote: str | None,
    number: int | None,
    merge_queue: bool,
    rerun: str | None,
    format: str,
) -> int:
    """Review a range in CI, with the rules and programs of A alone.

    Nothing is read from the work tree and nothing of B is run, the checks included. It needs no `git panel trust`.
    Dismissals and overrides count where they are in receipts that a listed key has signed.

    With --pull-request it talks to GitHub, Gitea or Forgejo through GITHUB_API_URL, GITHUB_REPOSITORY and GITHUB_TOKEN.
    It takes the request's body as notes and keeps one comment up to date, which carries the findings and answers to the
    next job. Whoever may write to the repository can answer there with `/panel dismiss`, `later` or `reply`.

    \b
    Examples:
      git panel ci origin/main..HEAD --board ci --reports /tmp/panel
      git panel ci origin/main..HEAD --pull-request 12
    """
    if number is None and (rerun or merge_queue):
        raise UsageError("--rerun and --merge-queue need --pull-request", "Add the pull request's number.")
    if rerun and number:
        with open_pull_request(number) as pull:
            click.echo(plain(rerun_workflow(pull, rerun, os.environ.get("GITHUB_ACTOR", ""))))
        return 0
    if span is None:
        raise UsageError("ci needs a range", "For instance: git panel ci origin/main..HEAD")

    repo = without_work_tree(Repo.discover())
    config = _base_config(repo, whole_range(repo, span)[0], config_file, board_given=bool(board or seats))
    change = change_for_range(repo, span)
    remote = remote or push_remote(repo, repo.branch)
    with open_pull_request(number) if number else nullcontext() as pull_request, Progress() as progress:
        if fetch or (pull_request and remote):
            config = _with_receipts(config, chosen_remote(repo, remote))
        context = ReviewContext(config, choose_board(config, board, seats), progress)
        if pull_request:
            decision = PullRequestJob(pull_request, context, change, remote, in_queue=merge_queue).run()
        else:
            import_receipts(context, change)
            decision = for_the_job(review(context, change))
    if reports:
        _write_reports(decision, reports)
    emit(decision, format, sys.stdout)
    return decision.exit_code
