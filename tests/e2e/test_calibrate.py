import json
import os
import pty
import subprocess

import pytest

from tests.support.fakes import token
from tests.support.in_process import in_process


def blocking(*cases):
    """A seat that refuses exactly the changes to these files."""
    return f"reply('DISAGREE' if re.search(r'^added (\\w+)', prompt, re.M)[1] in {cases!r} else 'AGREE')"


@pytest.fixture
def listed(box, repo):
    """Three bugs and two other changes, in labels.txt."""
    lines = []
    for name in ("b1", "b2", "b3", "g1", "g2"):
        oid = repo.commit({f"{name}.py": "x = 1\n"})
        lines.append(f"{'block' if name[0] == 'b' else 'pass'} {oid}~1..{oid}\n")
    (box.root / "labels.txt").write_text("".join(lines))
    return in_process(repo)


def calibrated(repo, *args, **options):
    return json.loads(repo.panel("calibrate", "../labels.txt", "--format", "json", *args, **options).stdout)


def figures(result):
    return {
        "+".join(row["seats"]): (*(f"{row[k]['blocked']}/{row[k]['total']}" for k in ("bugs", "good")), row["failed"])
        for row in result["rows"]
    }


def test_seats_of_known_error_rates_with_a_failure_that_is_asked_again(box, listed):
    box.board("ann", "bob", fail_fast=True, checks=[{"name": "tests", "run": ["false"]}])
    box.script("ann", blocking("b1", "b2"))
    box.script("bob", "if call == 1: sys.exit(1)\n" + blocking("b3", "g1"))
    first = calibrated(listed, "--yes", expect=3)
    assert figures(first) == {"ann": ("2/3", "0/2", 0), "bob": ("1/2", "1/2", 1), "ann+bob": ("2/2", "1/2", 1)}
    assert (first["complete"], first["approximate"], box.calls()) == (False, False, 10)

    done = listed.panel("calibrate", "../labels.txt", "--yes", expect=0)
    assert "1 call to make" in done.stderr and box.calls() == 11
    assert [" ".join(line.split()) for line in done.stdout.split("\n")[1:4]] == [
        "ann 2/3 67% (21%-94%) 0/2 0% (0%-66%) 0",
        "bob 1/3 33% (6%-79%) 1/2 50% (9%-91%) 0",
        "ann + bob 3/3 100% (44%-100%) 1/2 50% (9%-91%) 0",
    ]
    assert [path.name for path in listed.store.iterdir()] == ["calibration"]


def test_it_asks_before_spending_and_the_budget_divides_the_work(box, listed):
    box.board("ann", budget_tokens=2500)
    done = listed.panel("calibrate", "../labels.txt", expect=2)
    assert "3 bugs and 2 other changes, 1 seat: 5 calls to make" in done.stderr and "--yes" in done.stderr
    assert box.calls() == 0

    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")
    argv = ["git-panel", "calibrate", "../labels.txt"]
    done = subprocess.run(argv, cwd=listed.path, env=box.env, stdin=theirs, capture_output=True, text=True)
    os.close(ours), os.close(theirs)
    assert done.returncode == 3 and "Go ahead?" in done.stderr
    assert 0 < box.calls() < 5 and f"{5 - box.calls()} changes not asked" in done.stdout


def test_misses_and_blocked_others_are_listed_with_their_findings(box, repo):
    box.board("ann")
    box.script(
        "ann",
        """
path = re.search(r'^added (.+)', prompt, re.M)[1]
finding = {'path': path, 'line': 1, 'title': f'Trouble in {path}', 'scenario': 'Refund twice.'}
if path == 'refund.py':
    reply('PARTIALLY AGREE', findings=[finding | {'severity': 'warning'}])
else:
    reply('DISAGREE', findings=[finding | {'severity': 'blocking'}])
""",
    )
    in_process(repo)
    bug = repo.commit({"refund.py": "limit = 0\n"}, "Add refunds")
    other = repo.commit({"tax.py": "RATE = 2\n"}, "Add tax")
    fix = repo.commit({"refund.py": "limit = 9\n"}, f"Raise the limit\n\nFixes: {bug[:12]}")

    first = repo.panel("calibrate", "--sample", "1", "--yes", expect=0)
    lines = [" ".join(line.split()) for line in first.stdout.split("\n")]
    assert lines[lines.index("Bugs that a seat passed:") + 1 :][:8] == [
        f"{bug[:12]} blamed by {fix[:12]}: Raise the limit",
        "ann: warning refund.py:1 Trouble in refund.py",
        "Refund twice.",
        "",
        "Other changes that a seat blocked. It may be right, so judge each finding:",
        f"{other[:12]} Add tax",
        "ann: blocking tax.py:1 Trouble in tax.py",
        "Refund twice.",
    ]
    assert "reversed" not in first.stdout + first.stderr
    assert (repo.panel("calibrate", "--sample", "1", expect=0).stdout, box.calls()) == (first.stdout, 2)

    (box.root / "labels.txt").write_text(repo.panel("calibrate", "--sample", "1", "--dry-run", expect=0).stdout)
    missed, _ = calibrated(repo, expect=0)["changes"]
    assert missed["note"] == f"blamed by {fix[:12]}: Raise the limit"
    assert [finding["title"] for finding in missed["findings"]["ann"]] == ["Trouble in refund.py"]

    box.script("ann", "reply('AGREE')")
    _, passed = calibrated(repo, "--fresh", "--yes", expect=0)["changes"]
    assert (passed["answers"], passed["findings"]) == ({"ann": "pass"}, {"ann": []})


def test_a_dry_run_needs_no_reviewer(box, repo):
    (box.root / "labels.txt").write_text(f"block {repo.commit({'refund.py': 'limit = 0'})}\n")
    in_process(repo)
    assert repo.panel("calibrate", box.root / "labels.txt", "--dry-run", expect=0).stdout.startswith("block ")
    assert "no reviewer is installed" in repo.panel("calibrate", box.root / "labels.txt", "--yes").stderr


def test_findings_of_a_seats_earlier_model_are_not_listed(box, repo):
    in_process(repo)
    (box.root / "labels.txt").write_text(f"block {repo.commit({'refund.py': 'limit = 0  # BUG'})}")
    box.board("ann")
    assert calibrated(repo, "--yes", expect=0)["changes"][0]["findings"]["ann"]

    box.script("ann", "reply('AGREE')")
    box.board(box.seat("ann", model="new"))
    (missed,) = calibrated(repo, "--yes", expect=0)["changes"]
    assert (missed["answers"], missed["findings"]) == ({"ann": "pass"}, {"ann": []})


def test_no_sample_is_told_what_was_found_in_another(box, repo):
    box.board("ann")
    first, second = repo.commit({"a.py": "BUG = 1\n"}), repo.commit({"a.py": "BUG = 1\nx = 2\n"})
    (box.root / "labels.txt").write_text(f"block {first}\npass {second}\n")
    for options in ([], ["--fresh"]):
        result = calibrated(in_process(repo), "--yes", *options, expect=0)
        assert [change["answers"]["ann"] for change in result["changes"]] == ["block", "pass"]
    assert [("A defect in" in prompt) for prompt in box.prompts("ann")] == [False] * 4


def test_a_reviewer_sees_nothing_that_came_after_the_commit(box, repo):
    box.board("ann")
    box.script("ann", "assert not os.path.exists('tree/later.py')\njudge()")
    in_process(repo)
    repo.commit({"REVIEW.md": "Money is in cents.\n"}, "Add rules")
    bug = repo.commit({"refund.py": "limit = 0  # BUG\n"}, "Add refunds")
    later = {"refund.py": "limit = 9\n", "later.py": "x = 1\n", "REVIEW.md": "A limit of 0 is wrong.\n"}
    repo.commit(later, f"Raise the limit\n\nFixes: {bug}")
    repo.git("push", "-q", "origin", "HEAD:main")

    assert "1/1" in repo.panel("calibrate", "--yes", expect=0).stdout
    (prompt,) = box.prompts("ann")
    assert "Add refunds" in prompt and "Money is in cents." in prompt
    assert not any(words in prompt for words in ("A limit of 0", "Raise the limit", "blamed"))


def test_reversed_fixes_are_announced_and_do_not_give_their_label_away(box, repo):
    box.board("ann")
    box.script("ann", "assert not os.path.exists('tree/tests') or 'BUG' not in prompt\njudge()")
    in_process(repo)
    repo.commit({"refund.py": "limit = 0  # BUG\n" + "x = 1\n" * 200}, "Add refunds")
    other = repo.commit({"tax.py": "RATE = 2\n"}, "Add tax")
    repo.commit({"keys.py": f'TOKEN = "{token()}"\n'}, "Add keys")
    files = {"refund.py": "limit = 9\n" + "x = 1\n" * 200, "tests/test_refund.py": "x\n", "CHANGES.md": "Fixed.\n"}
    fix = repo.commit(files, "Fix the limit of refunds")

    done = repo.panel("calibrate", "--dry-run", expect=0)
    drawn = done.stdout
    assert "(0 of 10), so falling back to 1 reversed fix" in done.stderr
    assert f"block revert {fix[:12]}  # Fix the limit of refunds\n" in drawn and f"pass  code {other[:12]}" in drawn
    assert (drawn.count("\n"), box.calls()) == (3, 0)

    (box.root / "labels.txt").write_text(drawn)
    result = calibrated(repo, "--yes", expect=0)
    assert (figures(result), result["approximate"], result["reversed_fixes"]) == ({"ann": ("1/1", "0/1", 0)}, True, 1)
    assert [one["skipped"] for one in result["changes"] if one["skipped"]] == ["it adds a secret"]
    sent = "".join(box.prompts("ann"))
    assert not any(word in sent for word in ("Commit messages", "test_refund", "CHANGES", "reversed", token()))
    assert "include 1 reversed fix" in repo.panel("calibrate", expect=0).stdout and box.calls() == 2
