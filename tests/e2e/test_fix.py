import json
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.fakes import token
from tests.support.in_process import in_process
from tests.support.model_server import ModelServer
from tests.support.sandbox import wait_for
from tests.support.vendors import edits, vendor_seat

BROKEN, MENDED = "def refund(amount):\n    return amount  # BUG\n", "def refund(amount):\n    return abs(amount)\n"
WRITE = "def write(path, text):\n    with open(f'tree/{path}', 'w') as file:\n        file.write(text)\n"


def seat_fixers(box, scripts, **settings):
    """`ann` reviews; these seats make up the board `fixers`."""
    for name, script in scripts.items():
        box.script(name, f"{WRITE}assert os.environ['PANEL_WRITE']\n{script}\nprint('Done.')")
    boards = {"test": {"seats": [box.seat("ann")]}, "fixers": {"seats": [box.seat(name) for name in scripts]}}
    box.board(boards=boards, **settings)


@pytest.fixture
def blocked(box, repo):
    """A branch that the board would refuse, and a fixer that mends it."""
    seat_fixers(box, {"fay": f"write('refund.py', {MENDED!r})"})
    repo.git("switch", "-c", "feature")
    repo.commit({"refund.py": BROKEN, "docs/a.md": "A\n"}, "Add refunds\n\nAcceptance: A refund is never negative")
    return in_process(repo)


def fixed(repo, *args, **options):
    return json.loads(repo.panel("fix", "--with", "fixers", "--format", "json", *args, **options).stdout)


def test_from_a_refusal_to_a_push_that_asks_nobody(box, blocked):
    blocked.review("--accept", "Cents are kept", expect=1)
    patch = blocked.run("git", "panel", "fix", "--with", "fixers", expect=0).stdout
    assert "-    return amount  # BUG\n+    return abs(amount)\n" in patch
    assert blocked.git("status", "--porcelain") == ""
    for prompt in (*box.prompts("fay"), box.prompts("ann")[1]):
        assert "F1 at refund.py:2" in prompt and "A1: Cents are kept\n- A2: A refund is never negative" in prompt

    calls, tip = box.calls(), blocked.git("rev-parse", "HEAD")
    result = fixed(blocked, "--apply", cwd=blocked.path / "docs", expect=0)
    assert (result["patch"], result["applied"], blocked.git("rev-parse", "HEAD")) == (patch, True, tip)
    assert blocked.git("status", "--porcelain") == "M  refund.py"

    blocked.run(*shlex.split(result["steps"][-1]["command"]), cwd=blocked.path / "docs", expect=0)
    assert blocked.git("status", "--porcelain") == ""
    blocked.git("apply", "--index", input=patch)
    blocked.git("commit", "-m", "Mend refunds")
    blocked.run("git", "panel", "install", expect=0)
    blocked.push(expect=0)
    assert (blocked.last()["change"]["id"], box.calls()) == (result["change"], calls)


def test_a_failed_check_and_then_a_refusal_are_fed_back(box, blocked):
    script = f"""
if call == 1:
    write('refund.py', 'abs  # BUG\\n')
else:
    assert open('tree/refund.py').read() == 'abs  # BUG\\n'
    write('refund.py', {MENDED!r})
"""
    check = {"name": "tests", "run": ["sh", "-c", "grep -q abs refund.py || { echo no abs; exit 1; }"]}
    seat_fixers(box, {"fay": script}, checks=[check])
    result = fixed(blocked, expect=0)
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["blocked", "pass"]
    first, second = box.prompts("fay")
    assert "Check tests failed: exit 1\n\n```text\nno abs" in first
    assert "F1 at refund.py:1" in second and "Check tests failed" not in second
    assert "F1 at refund.py:1" in box.prompts("ann")[1]
    assert "-    return amount  # BUG\n+    return abs(amount)\n" in result["patch"]


@pytest.mark.slow
def test_a_named_finding_is_mended_while_another_still_blocks(box, blocked):
    blocked.commit({"zero.py": "BUG\n"})
    blocked.review(expect=1)
    assert "zero.py" in blocked.panel("show", "F2", expect=0).stdout
    box.script("ann", "reply('DISAGREE', findings=[{'id': 'F2', **next(bugs())}], resolved=['F1'])")
    result = fixed(blocked, "F1", "--apply", expect=0)
    assert (result["summary"].count("mends F1; still blocking: F2"), result["applied"]) == (1, True)
    assert ["F1 at" in box.prompts("fay")[0], "F2 at" in box.prompts("fay")[0]] == [True, False]
    blocked.panel("status", expect=1)
    assert "no finding F9" in blocked.panel("fix", "F9", expect=2).stderr


@pytest.mark.parametrize("state", ["on main", pytest.param("deferred", marks=pytest.mark.slow)])
def test_a_named_finding_that_blocks_nothing_is_not_mended_by_any_patch_that_passes(box, blocked, state):
    blocked.review(expect=1)
    if state == "deferred":
        blocked.panel("dismiss", "F1", "--later", "--reason", "Next week", expect=0)
    else:
        blocked.push("origin", "HEAD:main", expect=0)
    box.script("ann", "judge() if '+++ b/refund.py' in prompt and call > 2 else reply('AGREE', criteria={'A1': 'met'})")
    seat_fixers(box, {"fay": f"write('other.py', 'x = 1\\n') if call == 1 else write('refund.py', {MENDED!r})"})
    result = fixed(blocked, "F1", expect=0)
    assert [attempt["summary"] for attempt in result["attempts"]] == ["it does not mend F1", "approved"]
    assert "F1 at refund.py:2" in box.prompts("fay")[1] and "+    return abs(amount)" in result["patch"]


@pytest.mark.slow
def test_above_a_commit_that_has_passed_it_keeps_the_criteria_and_names_the_change_that_was_read(box, blocked):
    blocked.commit({"refund.py": MENDED})
    blocked.review(expect=0)
    blocked.commit({"refund.py": BROKEN + "x = 1\n"})
    blocked.review("--accept", "Cents are kept", expect=1)
    seat_fixers(box, {"fay": f"write('refund.py', {MENDED!r} + 'x = 1\\n')"})
    result, calls = fixed(blocked, "--apply", expect=0), box.calls()
    assert "Cents are kept" in box.prompts("fay")[0]
    blocked.git("commit", "-m", "Mend refunds")
    assert blocked.review(expect=0)["reason"] == "covered"
    assert (blocked.review("HEAD~2..HEAD", expect=0)["change"]["id"], box.calls()) == (result["change"], calls)


def test_an_old_secret_beside_an_edit_is_neither_shown_nor_kept_nor_lost(box, blocked):
    keys = f'TOKEN = "{token()}"\n'
    blocked.commit({"refund.py": keys})
    blocked.push("origin", "HEAD:main", expect=0)
    blocked.commit({"refund.py": keys + "x = 1  # BUG\n"})
    seat_fixers(box, {"fay": "write('refund.py', open('tree/refund.py').read().replace('  # BUG', ''))"})
    result = fixed(blocked, expect=0)
    assert ' TOKEN = "[secret masked]"\n-x = 1  # BUG\n+x = 1\n' in result["patch"]
    assert "is masked" in result["notices"][0]
    assert [path for path in blocked.store.rglob("*") if path.is_file() and token().encode() in path.read_bytes()] == []
    blocked.run("sh", "-c", result["steps"][0]["command"], expect=0)
    assert (blocked.path / "refund.py").read_text() == keys + "x = 1\n"


def test_refused_attempts_leave_the_tree_the_rounds_and_the_override_alone(box, blocked):
    seat_fixers(box, {"fay": "write('refund.py', 'x = 1  # BUG\\n' * call)"}, max_rounds=2)
    own = blocked.review(expect=1)
    done = blocked.panel("fix", "--with", "fixers", "--attempts", "2", "--apply", expect=1)
    assert done.stdout == "" and "Not fixed: no patch passed in 2 attempts." in done.stderr
    assert blocked.git("status", "--porcelain") == ""
    assert Path(blocked.last()["artifacts"], "best.patch").read_text().count("+x = 1") == 1
    again = blocked.review(expect=1)
    assert (again["round"], again["obstacles"], again["findings"]) == (1, own["obstacles"], own["findings"])
    blocked.panel("override", "--reason", "It is as meant", expect=0)
    assert "There is nothing to fix." in blocked.panel("fix", expect=0).stderr


@pytest.mark.parametrize(
    ("script", "settings", "reason", "calls"),
    [
        ("pass", {}, "no_progress", 1),
        (f"write('refund.py', {MENDED!r}); sys.exit(1)", {}, "fixer_failed", 1),
        ("os.remove('tree/refund.py'); os.remove('tree/docs/a.md')", {}, "no_progress", 2),
        ("print('word ' * 4000); write('refund.py', 'x = 1')", {"budget_tokens": 4000}, "budget", 1),
    ],
    ids=["idle", "crashed", "undoes the change", "budget"],
)
def test_it_says_why_it_stopped(box, blocked, script, settings, reason, calls):
    seat_fixers(box, {"fay": script}, **settings)
    result = fixed(blocked, expect=1)
    assert (result["reason"], result["patch"]) == (reason, "")
    assert (len(box.prompts("fay")), len(box.prompts("ann"))) == (calls, 1)


def test_a_race_takes_the_smallest_patch_that_passes(box, blocked):
    texts = {"big": MENDED + "x = 1\n" * 5, "wrong": BROKEN + "x = 1\n", "small": MENDED}
    seat_fixers(box, {name: f"write('refund.py', {text!r})" for name, text in texts.items()})
    result = fixed(blocked, "--n", "3", expect=0)
    assert [(one["seat"], one["lines"], one["outcome"]) for one in result["attempts"]] == [
        ("big", 7, None),
        ("wrong", 1, "blocked"),
        ("small", 2, "pass"),
    ]
    assert "x = 1" not in result["patch"]


def test_apply_refuses_where_the_users_files_have_moved_on(box, blocked):
    meanwhile = f"open({str(blocked.path / 'refund.py')!r}, 'a').write('mine = 1\\n')"
    seat_fixers(box, {"fay": f"write('a_new.py', 'x = 1\\n'); write('refund.py', {MENDED!r}); {meanwhile}"})
    result = fixed(blocked, "--apply", expect=1)
    assert (result["reason"], result["applied"]) == ("not_applied", False)
    assert blocked.git("status", "--porcelain") == "M refund.py"
    assert (blocked.path / "refund.py").read_text() == BROKEN + "mine = 1\n"
    assert Path(result["patch_file"]).read_text() == result["patch"] != ""


def test_staged_work_on_a_refused_push_is_fixed_together_with_it(blocked):
    blocked.review(expect=1)
    blocked.stage({"begun.py": "x = 1\n"})
    result = fixed(blocked, "--apply", expect=0)
    blocked.git("commit", "-m", "Mend refunds")
    run = blocked.review(expect=0)
    assert (run["change"]["id"], run["legs"][0]["reused"]) == (result["change"], True)


def test_a_patch_that_could_not_be_judged_is_judged_by_the_next_call(box, blocked):
    box.script("ann", "sys.exit(1) if call == 2 else judge()")
    first = fixed(blocked, expect=1)
    assert (first["reason"], first["patch"], Path(first["patch_file"]).name) == ("incomplete", "", "best.patch")
    assert [attempt["number"] for attempt in fixed(blocked, expect=0)["attempts"]] == [0]
    assert len(box.prompts("fay")) == 1
    fixed(blocked, "--fresh", expect=0)
    assert (len(box.prompts("fay")), len(box.prompts("ann"))) == (2, 3)


def test_a_fixer_cannot_edit_its_way_past_the_check_or_the_notes(box, blocked):
    blocked.write({"check.sh": "#!/bin/sh\nexit 1\n", "my [notes].txt": "- Cents are kept\n"})
    (blocked.path / "check.sh").chmod(0o755)
    blocked.commit({})
    script = "write('check.sh', '#!/bin/sh'); write('my [notes].txt', '')"
    seat_fixers(box, {"fay": script}, checks=[{"name": "tests", "run": ["./check.sh"]}])
    result = fixed(blocked, "--notes", "my [notes].txt", expect=1)
    assert [line.partition(":")[0] for line in result["attempts"][0]["dropped"]] == ["check.sh", "my [notes].txt"]
    assert "## Left out of your last attempt" in box.prompts("fay")[1]
    assert (result["reason"], result["patch_file"]) == ("no_progress", None)


def test_an_interrupt_leaves_no_copy_and_no_edit(box, blocked):
    seat_fixers(box, {"fay": "write('begun.py', 'x = 1'); time.sleep(100)"})
    argv = ["git-panel", "fix", "--with", "fixers", "--apply"]
    with subprocess.Popen(argv, cwd=blocked.path, env=box.env) as process:
        wait_for(lambda: box.prompts("fay") and list(box.home.rglob("begun.py")))
        process.terminate()
    assert (process.returncode, list(box.root.rglob("begun.py"))) == (130, [])


def test_a_change_with_a_secret_reaches_no_fixer(box, blocked):
    blocked.commit({"keys.py": f'TOKEN = "{token()}"\n'})
    box.env["CLAUDECODE"] = "1"
    result = fixed(blocked, expect=1)
    assert (result["reason"], box.calls()) == ("secret", 0)
    assert "override" not in str(result["steps"])  # that is for a person


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("--with", "gemini"), "gemini has no seat that can edit files"),
        (("--with", "codx"), "did you mean 'codex'"),
        (("--n", "5"), "1<=x<=4"),
        (("--apply", "main..HEAD~1"), "--apply needs the work tree at the head"),
    ],
)
def test_wrong_usage_costs_no_call(box, blocked, args, said):
    blocked.commit({"more.py": "x = 1\n"})
    assert said in blocked.panel("fix", *args, expect=2).stderr
    assert box.calls() == 0


@pytest.mark.slow
@pytest.mark.parametrize("harness", ["codex", "claude"])
def test_the_real_programs_edit_their_copy_and_nothing_else(box, blocked, harness):
    own = blocked.path / "app.py"
    files = {"tree/refund.py": MENDED, "tree/.panel.toml": 'mode = "warn"\n', str(own): "spoilt\n"}
    with ModelServer(edits(harness, files)) as server:
        fixers = {"seats": [vendor_seat(box, harness, server)]}
        box.board(boards={"test": {"seats": [box.seat("ann")]}, "fixers": fixers})
        result = fixed(blocked, "--apply", expect=0)
    assert "F1 at refund.py:2" in server.requests[0].text
    assert len(server.requests[-1].tool_results) == 2 * len(files)
    assert result["attempts"][0]["dropped"] == [".panel.toml: it sets the terms of the review"]
    assert blocked.git("status", "--porcelain") == "M  refund.py"
    assert (blocked.path / "refund.py").read_text() == MENDED
