"""`git panel review` and the hook: outcomes, artifacts, notes and bad input."""

import json
import os
import stat
import subprocess
from pathlib import Path

import pytest

GOOD = {"a.py": "x = 1\n"}


def test_one_dissent_stops_the_push_and_the_fix_goes_through(box, gated):
    box.script("bob", "reply('AGREE')")
    gated.commit({"a.py": "x = 1\ny = 'BUG'\n"}, "Add a\n\nAcceptance: y is a number")

    pushed = gated.push("--porcelain", "origin", "HEAD", expect=1)

    assert "Push blocked: ann disagrees." in pushed.stderr
    assert "--no-verify" not in pushed.stderr
    assert "panel" not in pushed.stdout
    assert gated.origin.git("branch", "--list", "feature") == ""
    decision = gated.last()
    assert (decision["format"], decision["outcome"], decision["reason"]) == (1, "blocked", "disagree")
    assert [(c["id"], c["text"]) for c in decision["criteria"]] == [("A1", "y is a number")]
    assert [(x["seat"], x["status"], x["verdict"], x["reused"]) for x in decision["legs"]] == [
        ("ann", "OK", "DISAGREE", False),
        ("bob", "OK", "AGREE", False),
    ]
    assert [(f["id"], f["path"], f["line"], f["seats"]) for f in decision["findings"]] == [("F1", "a.py", 2, ["ann"])]
    folder = Path(decision["artifacts"])
    assert folder == gated.store / "runs" / decision["run"]
    assert box.prompts("ann")[0].endswith((folder / "bundle.md").read_text())
    assert box.prompts("ann")[0].startswith((folder / "instructions.md").read_text())
    assert (folder / "legs/ann/reply.md").read_text().strip().endswith("DISAGREE")
    assert (folder / "legs/ann/log.txt").exists()
    assert "A defect in" in (folder / "report.md").read_text()
    assert json.loads((folder / "events.jsonl").read_text().splitlines()[-1])["outcome"] == "blocked"
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [gated.store, *gated.store.rglob("*")]} == {0}

    tip = gated.commit({"a.py": "x = 1\ny = 2\n"})
    gated.push(expect=0)
    assert gated.origin.git("rev-parse", "feature") == tip


def test_a_review_leaves_index_work_tree_and_refs_alone(box, repo):
    box.board("ann")
    repo.stage(GOOD)
    repo.write({"a.py": "x = 'BUG, but not staged'\n"})

    def state():
        return (repo.path / ".git/index").read_bytes(), (repo.path / "a.py").read_text(), repo.git("show-ref", "--head")

    before = state()
    (repo.path / "deep").mkdir()
    assert repo.review(cwd=repo.path / "deep")["change"]["files"][0]["path"] == "a.py"
    assert (repo.last()["outcome"], state()) == ("pass", before)


def test_seats_sit_at_the_same_time(box, repo):
    box.board(*(box.seat(name, timeout=60) for name in "abc"))
    for name in "abc":
        box.script(name, f"import glob\nwhile len(glob.glob('{box.seats}/*/*.prompt')) < 3: time.sleep(0.01)\njudge()")
    repo.stage(GOOD)
    repo.panel("review", expect=0)


@pytest.mark.slow
def test_every_way_to_fail_is_incomplete_and_a_retry_asks_only_those_seats(box, repo):
    scripts = {
        "fine": ("judge()", "OK"),
        "crash": ("print('AGREE'); sys.exit(1)", "ERROR"),
        "hang": ("time.sleep(600)", "TIMEOUT"),
        "mute": ("pass", "EMPTY"),
        "vague": ("print('Looks good to me!')", "DEGRADED"),
        "noise": ("sys.stdout.buffer.write(b'\\xff\\xfe\\x00')", "DEGRADED"),
        "flood": ("for _ in range(40): print('x' * 2**20)\nprint('AGREE')", "ERROR"),
    }
    gone = {"name": "gone", "harness": "command", "command": ["no-such-reviewer"]}
    box.board(*(box.seat(name, timeout=1 if name == "hang" else 60) for name in scripts), gone)
    for name, (source, _) in scripts.items():
        box.script(name, source)
    repo.stage(GOOD)

    decision = json.loads(repo.panel("review", "--format", "json", expect=3).stdout)

    assert [leg["status"] for leg in decision["legs"]] == [*(status for _, status in scripts.values()), "UNAVAILABLE"]
    assert all(leg["detail"] and leg["remedy"] for leg in decision["legs"][1:])
    box.board(*scripts)
    for name in scripts:
        box.script(name, "judge()")
    assert [leg["reused"] for leg in repo.review()["legs"]] == [True] + [False] * 6


@pytest.mark.slow
def test_a_nonconforming_objection_is_handed_back_in_the_next_run_too(box, repo):
    box.board("ann", box.seat("bob", optional=True))
    box.script("bob", "print(f'This loses data, take {call}.')")
    repo.stage(GOOD)
    repo.panel("review", expect=3)
    box.script("bob", "reply('DISAGREE' if 'This loses data' in prompt else 'AGREE')")
    repo.panel("review", "--accept", "other notes", expect=1)


def test_an_approval_needs_proof_and_no_objection(box, repo):
    box.board(box.seat("blind", proof=True), box.seat("reads", proof=True), "finds", "unmet", "partly")
    box.script("blind", "print('Bundle code: 00000000\\nAGREE')")
    box.script("finds", "reply('AGREE', findings=[{'severity': 'blocking', 'path': 'nowhere.py', 'title': 'Bad'}])")
    box.script("unmet", "reply('AGREE', criteria={'A1': 'unmet'})")
    box.script("partly", "reply('PARTIALLY AGREE')")
    repo.stage(GOOD)

    decision = repo.review("--accept", "x is 2")

    assert [(leg["status"], leg["refuses"]) for leg in decision["legs"]] == [
        ("DEGRADED", False),
        ("OK", False),
        ("OK", True),
        ("OK", True),
        ("OK", False),
    ]
    assert (decision["outcome"], decision["findings"][0]["located"]) == ("blocked", False)


@pytest.mark.slow
def test_strict_asks_again_where_an_approval_was_given_without_it(box, repo):
    box.board("ann")
    box.script("ann", "reply('PARTIALLY AGREE')")
    repo.stage(GOOD)
    repo.panel("review", expect=0)
    box.board("ann", strict=True)
    repo.panel("review", expect=1)
    assert box.calls() == 2


@pytest.mark.slow
def test_an_optional_outage_warns_but_still_counts_against_min_vendors(box, repo):
    away = {"name": "away", "harness": "command", "command": ["no-such-reviewer"], "vendor": "x", "optional": True}
    box.board("ann", away)
    repo.stage(GOOD)
    assert "away" in repo.panel("review", expect=0).stdout
    box.board("ann", away, min_vendors=2)
    assert repo.review()["reason"] == "vendors"


@pytest.mark.slow
def test_fail_fast_stops_the_others_and_an_override_does_not_cover_them(box, repo):
    box.board("ann", "slow", fail_fast=True)
    box.script("ann", f"import glob\nwhile not glob.glob('{box.seats}/slow/*.prompt'): time.sleep(0.01)\njudge()")
    box.script("slow", "time.sleep(600)")
    repo.stage({"a.py": "BUG\n"})
    assert repo.review()["unasked"] == ["slow"]
    repo.panel("override", "--reason", "ann is wrong", expect=0)
    box.script("slow", "judge()")
    assert "ann and slow disagree" in repo.panel("review", expect=1).stdout


@pytest.mark.slow
def test_the_budget_is_checked_before_any_call_and_between_parts(box, repo):
    repo.stage({f"{name}.py": "x = 1\n" * 100 for name in "ab"})
    box.board("ann", part_bytes=1000, budget_tokens=100)
    assert (repo.review()["reason"], box.calls()) == ("budget", 0)
    box.board("ann", part_bytes=1000, budget_tokens=5000)
    box.script("ann", "print('word ' * 5000); judge()")
    decision = repo.review()
    assert (decision["outcome"], decision["legs"][0]["cause"], box.calls()) == ("incomplete", "budget", 1)
    assert (repo.review()["outcome"], box.calls()) == ("pass", 2)


@pytest.mark.slow
def test_notes_come_from_all_four_sources_and_old_ones_do_not_count(box, repo):
    repo.commit({"ACCEPTANCE.md": "- old work\n"})
    repo.push(expect=0)
    repo.git("switch", "-c", "feature")
    repo.commit(GOOD)
    assert "No acceptance criteria" in repo.panel("notes", expect=0).stdout
    repo.commit({"ACCEPTANCE.md": "- from the file\n"})
    repo.push(expect=0)
    repo.commit({"b.py": "y = 1\n"}, "Add b\n\nAcceptance: from the commit")
    repo.panel("notes", "--edit", env={"GIT_EDITOR": "echo '- from the branch' >"}, expect=0)
    (box.root / "n.md").write_text("1. from --notes\n2. from the commit\n")
    flags = ("--accept", "from --accept", "--notes", box.root / "n.md")

    criteria = json.loads(repo.panel("notes", "--format", "json", *flags).stdout)["criteria"]

    texts = ["from --accept", "from --notes", "from the commit", "from the file", "from the branch"]
    assert [(c["id"], c["text"]) for c in criteria] == [(f"A{n}", text) for n, text in enumerate(texts, 1)]
    prompt = repo.panel("review", "--dry-run", *flags, expect=0).stdout
    assert all(f"- A{n}: {text}\n" in prompt for n, text in enumerate(texts, 1))


@pytest.mark.slow
def test_require_notes_and_partial(box, gated):
    box.board("ann", require_notes=True)
    gated.commit(GOOD)
    assert (gated.review()["reason"], box.calls()) == ("no_notes", 0)
    box.board("ann", require_notes=True, partial=["push"])
    gated.git("commit", "--amend", "-m", "Begin\n\nAcceptance: all of it works")
    gated.push(expect=0)
    assert (gated.last()["criteria"], "all of it works" in box.prompts("ann")[0]) == ([], True)
    gated.push("origin", "HEAD:main", expect=0)
    assert "- A1: all of it works" in box.prompts("ann")[1]


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (["review"], 3, "no reviewer is installed"),
        (["review", "nope..HEAD"], 2, "unknown revision: nope"),
        (["review", "HEAD"], 2, "HEAD~1..HEAD"),
        (["review", "HEAD..HEAD"], 0, "nothing to review"),
        (["review", "--staged", "HEAD..HEAD"], 2, "one or the other"),
        (["review", "--config", "missing.toml"], 2, "cannot read missing.toml"),
        (["review", "--config", "app.py"], 2, "app.py is not valid TOML"),
        (["review", "--notes", "missing.md"], 2, "cannot read missing.md"),
        (["review", "--seat", "codx"], 2, "did you mean 'codex'"),
        (["review", "--jobs", "0"], 2, "--jobs"),
        (["override", "--reason", "x"], 2, "has failed in this worktree"),
        (["override", "--reason", "..."], 2, "needs a reason"),
        (["reveiw"], 2, "review"),
        (["hook", "pre-push"], 2, "git's arguments"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_input(repo, args, code, said):
    repo.stage(GOOD)
    done = repo.panel(*args, expect=code)
    assert said in done.stdout + done.stderr


def test_outside_a_repository_and_before_the_first_commit(box):
    assert "inside a git repository" in box.run("git", "panel", "review", expect=2).stderr
    new = box.init("new")
    assert "no commits yet" in new.panel("review", expect=0).stdout
    box.board("ann")
    new.stage({"a.py": "BUG\n"})
    new.panel("review", expect=1)


def test_too_few_vendors_is_known_before_any_call(box, repo):
    box.board(box.seat("a", vendor="same"), box.seat("b", vendor="same"), min_vendors=2)
    repo.stage(GOOD)
    assert "`min_vendors` is 2" in repo.panel("review", expect=3).stdout
    assert box.calls() == 0


def test_version_and_help(box):
    assert box.run("git", "panel", "--version", expect=0).stdout.startswith("git-panel 0.")
    assert "Examples:" in box.run("git", "panel", "review", "-h", expect=0).stdout


def test_json_is_utf_8_in_any_locale_and_a_closed_pipe_is_no_verdict(repo):
    assert repo.review("--accept", "Café", env={"PYTHONIOENCODING": "ascii"})["criteria"][0]["text"] == "Café"
    read, write = os.pipe()
    os.close(read)
    for args in (["review"], ["review", "--format", "json"], ["notes"]):
        options = {"cwd": repo.path, "env": repo.box.env, "stdout": write, "stderr": subprocess.PIPE}
        done = subprocess.run(["git-panel", *args], **options)
        assert (done.returncode, done.stderr) == (141, b"")
    os.close(write)
