"""Jobs on a pull request. Each runs in a clone of its own, as on a runner, so only the comment connects them."""

import itertools
import json

from tests.support.in_process import in_process
from tests.teams.team import RECEIPTS, Team

NUMBERS = itertools.count()


def run_job(box, url, env, *flags, span="origin/main..HEAD", branch="feature", prepare=None, expect):
    """The decision of `git panel ci`, with its stderr under "stderr"."""
    clone = in_process(box.clone(url, f"job-{next(NUMBERS)}", "-b", branch))
    if prepare:
        prepare(clone)
    before = dict(box.env)
    box.env |= env
    try:
        done = clone.panel("ci", span, "--format", "json", *flags, expect=expect)
    finally:
        box.env = before
    return {**json.loads(done.stdout or "{}"), "stderr": done.stderr}


def states(decision):
    return {finding["id"]: finding["state"] for finding in decision["findings"]}


def notices(decision):
    return "\n".join(decision["notices"])


class Project:
    def __init__(self, box, github, **policy):
        self.box, self.github = box, github
        self.team = Team(box, boards=Team.boards(box.seat("ann")), **policy)
        self.work = in_process(self.team.work)
        github.head = lambda: self.team.origin.git("rev-parse", "feature")

    def push(self, files=None):
        if files:
            self.work.commit(files)
        self.work.push("-f", "origin", "HEAD", f"{RECEIPTS}*", expect=0)

    def job(self, *flags, expect, **options):
        url, env = self.team.origin.path.as_uri(), self.github.job_env()
        return run_job(self.box, url, env, "--pull-request", "1", *flags, expect=expect, **options)

    def plain_job(self, expect):
        return run_job(self.box, self.team.origin.path.as_uri(), {}, "--fetch", expect=expect)
