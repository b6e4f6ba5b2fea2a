"""Jobs on a pull request. Each runs in a clone of its own, as on a runner, so only the comment connects them."""

import itertools
import json

import yaml

from tests.support.in_process import in_process
from tests.support.sandbox import ROOT
from tests.teams.team import RECEIPTS, Team

NUMBERS = itertools.count()
SAMPLES = ROOT / "docs/workflows"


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


def run_sample(box, url, forge, env, branch="feature", *, expect):
    """The same for the last line of a sample workflow, in a shell, on a detached HEAD."""
    sample = yaml.safe_load((SAMPLES / f"{forge}.yml").read_text())
    line = sample["panel"]["script"][-1] if forge == "gitlab" else sample["jobs"]["check"]["steps"][-1]["run"]
    clone = box.clone(url, f"job-{next(NUMBERS)}")
    clone.git("switch", "-q", "--detach", f"origin/{branch}")
    return json.loads(clone.run("sh", "-ec", f"{line} --format json", env=env, expect=expect).stdout)


def states(decision):
    return {finding["id"]: finding["state"] for finding in decision["findings"]}


def notices(decision):
    return "\n".join(decision["notices"])


def team_and_ci(box):
    """The two boards of the guide."""
    return {name: {"seats": [box.seat("ann")]} for name in ("team", "ci")}


class Project:
    def __init__(self, box, github, **policy):
        self.box, self.github = box, github
        self.team = Team(box, boards=team_and_ci(box), **policy)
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
