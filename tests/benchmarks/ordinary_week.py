"""What a week of ordinary work asks of one seat: calls, waits one after another, and lines of diff."""

from itertools import pairwise
from typing import NamedTuple

from tests.support.sandbox import Sandbox

CALL_SECONDS = 4
FEATURE_LINES = 100
STACK = ("cart", "coupons", "checkout")


class Cost(NamedTuple):
    calls: int
    waits: int
    lines: int


def feature(name, edition=1):
    return {f"{name}.py": "".join(f"feature_{name}_{line} = {edition}\n" for line in range(FEATURE_LINES))}


def block_a_bug(repo):
    repo.git("switch", "-c", "refunds")
    repo.commit({**feature("refunds"), "limit.py": "limit = BUG\n"})
    repo.push(expect=1)


def review_and_push_its_fix(repo):
    repo.stage({"limit.py": "limit = 10\n"})
    repo.panel("review", expect=0)
    repo.git("commit", "-m", "Set the limit")
    repo.push(expect=0)


def push_a_stack(repo):
    for branch in STACK:
        repo.git("switch", "-c", branch)
        repo.commit(feature(branch))
    repo.push("origin", *STACK, expect=0)


def amend_its_bottom(repo):
    repo.git("switch", STACK[0])
    repo.stage(feature(STACK[0], edition=2))
    repo.git("commit", "--amend", "--no-edit")
    repo.git("rebase", "--update-refs", "--onto", STACK[0], f"origin/{STACK[0]}", STACK[-1])
    repo.push("--force", "origin", *STACK, expect=0)


def rebase_all_on_a_new_main(repo):
    colleague = repo.box.clone(repo.origin.path, "colleague")
    colleague.commit({"shipping.py": "rate = 5\n"})
    colleague.push(expect=0)
    repo.git("fetch")
    repo.git("rebase", "--update-refs", "origin/main")
    repo.push("--force", "origin", "refunds", *STACK, expect=0)


def land_it_with_a_tag(repo):
    repo.git("switch", "main")
    repo.git("merge", "--ff-only", STACK[-1])
    repo.git("tag", "v1")
    repo.push("origin", "main", "v1", expect=0)


STEPS = (
    block_a_bug,
    review_and_push_its_fix,
    push_a_stack,
    amend_its_bottom,
    rebase_all_on_a_new_main,
    land_it_with_a_tag,
)


def measure(folder):
    box = Sandbox(folder)
    repo = box.project()
    box.board(box.seat("ann", reads_files=True))
    box.script("ann", f"time.sleep({CALL_SECONDS}); judge()")
    repo.panel("install", expect=0)
    for step in STEPS:
        step(repo)

    starts = sorted(int(prompt.stem) / 1e9 for prompt in box.seats.glob("ann/*.prompt"))
    overlaps = sum(later - earlier < CALL_SECONDS for earlier, later in pairwise(starts))
    lines = sum(prompt.count("\n+feature_") for prompt in box.prompts("ann"))
    return Cost(len(starts), len(starts) - overlaps, lines)
