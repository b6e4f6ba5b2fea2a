"""Answering a `/panel` comment on GitHub, by running the pull request's own job again.

A job that a comment starts belongs to the default branch's last commit, and has the repository's secrets. A review
there would report on the wrong commit, and would bring a fork's code next to those secrets.
"""

import time

from msgspec import Struct

from panelkit.model.errors import PanelError
from panelkit.teams.forge.pull_request import PullRequest

POLL_SECONDS = 20
MAX_POLLS = 180


class _Run(Struct):
    id: int
    status: str
    run_attempt: int = 1


class _Runs(Struct):
    workflow_runs: list[_Run]


def rerun_workflow(pull: PullRequest, workflow: str, commenter: str) -> str:
    """Run the latest run of a workflow file on the pull request's head again. Returns what was done, for the log."""
    if not pull.may_write(commenter):
        return f"{commenter} may not write to this repository, so their comment changes nothing."
    runs_path = f"{pull.repo_path}/actions/workflows/{workflow}/runs"
    awaited = None
    for _ in range(MAX_POLLS):
        head = pull.details().head.sha
        runs = pull.api.get(runs_path, _Runs, event="pull_request", head_sha=head).workflow_runs
        if not runs:
            raise PanelError(f"{workflow} has not run on {head[:12]}", "Push to the pull request, or reopen it.")
        run = max(runs, key=lambda run: run.id)
        if awaited not in (None, (run.id, run.run_attempt)):
            return f"A new attempt has begun on {head[:12]} meanwhile, and reads the comment."
        if run.status == "completed":
            pull.api.request("POST", f"{pull.repo_path}/actions/runs/{run.id}/rerun", repeatable=False)
            return f"The review of {head[:12]} runs again, and reads the comment."
        awaited = (run.id, run.run_attempt)  # it may have read the comments already, and cannot be restarted yet
        time.sleep(POLL_SECONDS)
    raise PanelError("the review that is under way did not end within an hour", "Run it again by hand once it has.")
