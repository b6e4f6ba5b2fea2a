"""The figures of docs/teams.md: `python -m tests.teams.measure`. CPU time counts every process that verify starts."""

import os
import tempfile
import time

from tests.support.sandbox import Sandbox
from tests.teams.team import Team, long_history


def cpu():
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    for each in (1000, 10, 1):
        with tempfile.TemporaryDirectory() as folder:
            team = Team(Sandbox(folder))
            long_history(team, 1000, each)
            began, used = time.monotonic(), cpu()
            team.verify("origin/main..long", expect=0)
            print(f"| {1000 // each:,} | {cpu() - used:.1f} s | {time.monotonic() - began:.1f} s |")
