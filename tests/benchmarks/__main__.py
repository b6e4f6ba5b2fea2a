"""The figures of docs/reference/performance.md, on Linux: `python -m tests.benchmarks [NAME ...]`.

The two sides of each ratio take turns, so that both see the same machine.
"""

import gzip
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks import many_findings, ordinary_week
from tests.benchmarks.rigs import Rig, path_of, source
from tests.support.sandbox import Sandbox
from tests.teams.team import Team, long_history

TURNS = 15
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


def passed(rig, files, notes=False, is_new_branch=True):
    def side():
        rig.change(files, notes)
        rig.repo.panel("review", expect=0)
        return rig.hook(NONE, is_new_branch)

    return side


def reworded(folder):
    """The commit's message is new to the scanner. The second has a word that only kingfisher can tell from a key."""
    ours, theirs = Rig(folder / "ours").ours(), Rig(folder / "peer").peers()

    def with_message(body):
        def side():
            ours.change(50)
            ours.repo.panel("review", expect=0)
            ours.repo.git("commit", "--amend", "-m", f"Fix step_1() in src/pkg1 (#{next(ours.editions)})", "-m", body)
            return ours.hook(NONE)

        return side

    ordinary = with_message(f"This reverts commit {'9fceb02d' * 5}.\n\nSigned-off-by: Test <test@example.invalid>")
    doubtful = with_message("See settings.a_rather_long_name_for_an_option")
    *times, other = map(seconds, take_turns(ordinary, doubtful, first(theirs, 50, ONE)))
    for case, time_taken in zip(("new message", "new message that needs the screen"), times, strict=True):
        row(f"already passed, 50 files, {case} / the peer", time_taken, other)


def peer(folder):
    ours, theirs = Rig(folder / "ours").ours(), Rig(folder / "peer").peers()
    earlier = None
    for files, notes in ((1, False), (50, False), (50, True), (100, False), (1000, False)):
        sides = passed(ours, files, notes), first(ours, files, notes=notes), first(theirs, files, ONE, notes)
        existing = passed(ours, files, notes, is_new_branch=False)
        later, again, new, other = map(seconds, take_turns(existing, *sides, turns=TURNS if files > 100 else 45))
        size = f"{files} files{' and notes' * notes}"
        row(f"already passed, to an existing branch, {size} / the peer", later, other)
        row(f"already passed, to a new branch, {size} / the peer", again, other)
        row(f"first review, {size} / the peer", new, other)
        if files == 1000:
            row("already passed, 1000 files / 100 files", again, earlier[0])
            row("first review, 1000 files / 100 files", new, earlier[1])
        earlier = again, new


def seats(folder):
    rig = Rig(folder).ours(delays=(20, 25, 30))
    rig.change(50)
    row("seats of 20, 25 and 30 s / the slowest alone", rig.hook(THREE).seconds, rig.timed("sleep", "30").seconds)


def parts(folder):
    """Two seats, so that four parts fit into the default of --jobs."""
    rig = Rig(folder, files=50).ours(delays=(20, 20))

    def push(count):
        rig.repo.git("reset", "-q", "--hard", "origin/main")
        line = f"value = {next(rig.editions)}  # a line that is here to take up room\n"
        rig.repo.commit({f"large{number}.py": line * 3000 for number in range(count)})
        return rig.hook([2 * count])

    row("four parts, seats of 20 s / one part", *map(seconds, take_turns(lambda: push(4), lambda: push(1), turns=1)))


def moved(folder):
    def side(files):
        rig = Rig(folder / str(files), files=files)
        rig.box.board("ann")
        rig.repo.git("mv", "src", "lib")
        rig.repo.git("commit", "-qm", "Move")
        return rig, lambda: rig.timed("git-panel", "review", "--fresh")

    (rig, many), (_, few) = side(3000), side(300)
    times = map(seconds, take_turns(many, few, turns=3))
    largest = max(len(prompt.encode()) for prompt in rig.box.prompts("ann"))
    row("3000 moved files / 300", *times, f"the largest prompt has {largest:,} bytes")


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
        (real,) = (rig.repo.store / "runs").iterdir()
        for number in range(runs):
            shutil.copytree(real, real.with_name(f"{real.name[:-4]}{number:04}"), dirs_exist_ok=True)
    row("already passed, 3000 runs stored / 300", *map(seconds, take_turns(*(passed(rig, 50) for rig in rigs))))
    row("first review, 3000 runs stored / 300", *map(seconds, take_turns(*(first(rig, 50) for rig in rigs))))


def repository(folder):
    rigs = Rig(folder / "large", files=50_000).ours(), Rig(folder / "small", files=100).ours()
    large, small = take_turns(*(first(rig, 20, THREE) for rig in rigs))

    def new_clone(forgotten):
        """The first review writes the snapshots, and scans each file unless the scans are kept."""

        def side():
            for path in forgotten:
                shutil.rmtree(path)
            return first(rigs[0], 20, THREE)()

        return side

    snapshots, scans = rigs[0].box.home / ".cache/git-panel", rigs[0].repo.store / "scans"
    times = take_turns(new_clone([snapshots, scans]), new_clone([snapshots]), turns=3)
    row("the first review of 50,000 files / the same, with them scanned before", *map(seconds, times))
    peak = max(sample.megabytes for sample in large)
    row("20 files changed of 50,000 / of 100", seconds(large), seconds(small), f"{peak:.0f} MB at most")


def verify(folder):
    def timed(action):
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    def measure(receipts):
        team = Team(Sandbox(folder / str(receipts)))
        long_history(team, 1000, 1000 // receipts)
        return median(timed(lambda: team.verify("origin/main..long", expect=0)) for _ in range(3))

    one = measure(1)
    for receipts in (100, 1000):
        row(f"verify 1000 commits, {receipts} receipts / one", measure(receipts), one)


def bare_commits(folder):
    def side(commits):
        rig = Rig(folder / str(commits), files=1)
        header = "commit refs/heads/long\ncommitter Test <test@example.invalid> 1700000000 +0000\ndata 6\nChange\n"
        start = f"from {rig.repo.git('rev-parse', 'origin/main')}\n"
        edit = "M 644 inline src/{}.py\ndata <<END\nvalue = {}\nEND\n".format
        rig.repo.git("fast-import", input="".join(header + start * (n == 0) + edit(n % 50, n) for n in range(commits)))
        return lambda: rig.timed("git-panel", "verify", "origin/main..long", expect=1)

    row("verify 5000 commits without receipts / 500", *map(seconds, take_turns(side(5000), side(500), turns=3)))


def memory(folder):
    rig = Rig(folder, files=50).ours()
    (samples,) = take_turns(first(rig, 50), turns=3)

    def refusal(case):
        sample = rig.timed("git-panel", "review", expect=3)
        row(f"{case} / a first review", sample.seconds, seconds(samples), f"{sample.megabytes:.0f} MB at most")

    rig.repo.run("sh", "-c", "yes 'total = total + 1' | head -c 100000000 >huge.py && git add huge.py", expect=0)
    refusal("refusing a 100 MB file")
    rig.box.board({"harness": "command", "command": ["sh", "-c", "yes | head -c 200000000"]})
    rig.change(50)
    refusal("a reviewer that prints 200 MB")


def archives(folder):
    """Each is named as not scanned, by a review that has 1 GB of address space."""
    rig = Rig(folder, files=50).ours()
    (samples,) = take_turns(first(rig, 50), turns=3)
    nested = b"text"
    for _ in range(100):
        nested = gzip.compress(nested)
    bombs = {"of 10 GB": gzip.compress(bytes(10_000_000)) * 1000, "100 levels deep": nested}
    for case, data in bombs.items():
        rig.repo.git("reset", "-q", "--hard", "origin/main")
        rig.repo.commit({"bomb.gz": data})
        sample = rig.timed("sh", "-c", "ulimit -v 1000000 && exec git-panel review")
        assert "bomb.gz was not scanned" in (rig.box.root / "output").read_text()
        row(f"an archive {case} / a first review", sample.seconds, seconds(samples), f"{sample.megabytes:.0f} MB")


def findings(folder):
    for layout, one_file in (("one file", True), ("many files", False)):
        many, few = (many_findings.measure(folder / f"{layout} {n}", n, one_file) for n in (2000, 200))
        for step in many:
            peaks = f"{many[step].megabytes:.0f} MB against {few[step].megabytes:.0f}"
            row(f"{step}, 2000 findings in {layout} / 200", many[step].seconds, few[step].seconds, peaks)


def branches(folder):
    for layout, path in (("other files", None), ("the file that it changes", path_of(0))):
        rigs = [many_findings.with_refused_branches(folder / f"{layout} {n}", n, path) for n in (1000, 10)]
        times = map(seconds, take_turns(*(passed(rig, 1) for rig in rigs), turns=7))
        row(f"already passed, 10,000 findings over 1,000 branches / 100 over 10, in {layout}", *times)


def overview(folder):
    """A quarter of the branches are refused, a quarter have passed, a quarter are pushed unread."""
    rig = Rig(folder, files=1000)
    rig.box.board("ann")
    for number in range(100):
        rig.repo.git("switch", "-qc", f"work{number}", "origin/main")
        rig.repo.commit({path_of(number): source(number, f"BUG_{number}" if number % 4 == 0 else 7)})
        if number % 4 < 2:
            rig.repo.panel("review", expect=1 - number % 4)
        elif number % 4 == 2:
            rig.repo.push(expect=0)
    sides = lambda: rig.timed("git-panel"), lambda: rig.timed("git-panel", "status", expect=4)
    every, one = take_turns(*sides)
    row("the overview of 100 branches / `status` of one", seconds(every), seconds(one))


def week(folder):
    cost = ordinary_week.measure(folder)
    print(f"| a week of work | | | | {cost.calls} calls, {cost.waits} waits, {cost.lines} lines |", flush=True)


CASES = (
    peer,
    week,
    overview,
    reworded,
    seats,
    parts,
    moved,
    commit,
    store,
    repository,
    verify,
    bare_commits,
    memory,
    archives,
    findings,
    branches,
)
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in CASES}

print("| case / compared with | time | compared with | ratio | |\n|---|---|---|---|---|")
for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as scratch:
        BENCHMARKS[name](Path(scratch))
