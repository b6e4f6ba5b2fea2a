"""The figures of docs/performance.md, on Linux: `python -m tests.benchmarks [NAME ...]`.

The two sides of each ratio take turns, so that both see the same machine.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.rigs import Rig

TURNS = 9
NONE, ONE, THREE = [0], [1], [3]
THREE_A_PART = range(3, 25, 3)


def take_turns(*sides, turns=TURNS):
    """Each side's samples, after one turn to warm up."""
    return list(zip(*[[side() for side in sides] for _ in range(turns + 1)][1:], strict=True))


def seconds(samples):
    return median(sample.seconds for sample in samples)


def row(case, ours, other, note=""):
    print(f"| {case} | {ours:.3f} s | {other:.3f} s | {ours / other:.2f} | {note} |", flush=True)


def first(rig, files, calls=THREE_A_PART, notes=False):
    def side():
        rig.change(files, notes)
        return rig.hook(calls)

    return side


def passed(rig, files, notes=False):
    def side():
        rig.change(files, notes)
        rig.repo.panel("review", expect=0)
        return rig.hook(NONE)

    return side


def peer(folder):
    ours, theirs = Rig(folder / "ours").ours(), Rig(folder / "peer").peers()
    earlier = None
    for files, notes in ((1, False), (50, False), (50, True), (100, False), (1000, False)):
        sides = passed(ours, files, notes), first(ours, files, notes=notes), first(theirs, files, ONE, notes)
        again, new, other = map(seconds, take_turns(*sides))
        size = f"{files} files{' and notes' * notes}"
        row(f"already passed, {size} / the peer", again, other)
        row(f"first review, {size} / the peer", new, other)
        if files == 1000:
            row("already passed, 1000 files / 100 files", again, earlier[0])
            row("first review, 1000 files / 100 files", new, earlier[1])
        earlier = again, new


def seats(folder):
    rig = Rig(folder).ours(delays=(20, 25, 30))
    rig.change(50)
    row("seats of 20, 25 and 30 s / the slowest alone", rig.hook(THREE).seconds, rig.timed("sleep", "30").seconds)


def commit(folder):
    rigs = Rig(folder / "hooks", files=50).ours(), Rig(folder / "none", files=50)
    sides = [lambda rig=rig: rig.timed("git", "commit", "--allow-empty", "-qm", "Empty") for rig in rigs]
    hooks, none = map(seconds, take_turns(*sides, turns=100))
    row("ordinary commit / without hooks", hooks, none, f"{(hooks - none) * 1000:.1f} ms added")


def store(folder):
    rigs = []
    for runs in (3000, 300):
        rigs.append(rig := Rig(folder / str(runs)).ours())
        first(rig, 50)()
        for name in ("runs", "changes"):
            (real,) = (rig.repo.store / name).iterdir()
            for number in range(runs):
                shutil.copytree(real, real.with_name(f"{real.name[:-4]}{number:04}"), dirs_exist_ok=True)
    row("already passed, 3000 runs stored / 300", *map(seconds, take_turns(*(passed(rig, 50) for rig in rigs))))
    row("first review, 3000 runs stored / 300", *map(seconds, take_turns(*(first(rig, 50) for rig in rigs))))


def repository(folder):
    rigs = Rig(folder / "large", files=50_000).ours(), Rig(folder / "small", files=100).ours()
    large, small = take_turns(*(first(rig, 20, THREE) for rig in rigs))
    peak = max(sample.megabytes for sample in large)
    row("20 files changed of 50,000 / of 100", seconds(large), seconds(small), f"{peak:.0f} MB at most")


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (peer, seats, commit, store, repository)}

print("| case / compared with | time | compared with | ratio | |\n|---|---|---|---|---|")
for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as scratch:
        BENCHMARKS[name](Path(scratch))
