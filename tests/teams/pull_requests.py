"""Jobs on a pull request. Each runs in a clone of its own, as on a runner, so only the comment connects them."""

import itertools
import json

from tests.support.in_process import in_process

NUMBERS = itertools.count()


def run_job(box, url, env, *flags, span="origin/main..HEAD", expect):
    """The decision of `git panel ci`, with its stderr under "stderr"."""
    clone = in_process(box.clone(url, f"job-{next(NUMBERS)}", "-b", "feature"))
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
