"""Ways in which a finding could be lost between parts, layers and versions, or block work that it is not about."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

pytestmark = pytest.mark.slow

PAD = "".join(f"v{n} = {n}\n" for n in range(20))
# It sees nothing by itself, and keeps what it is shown.
KEEPS = """
kept = [dict(id="F1", severity="blocking", title="Still so")] if "F1" in prompt else []
reply("DISAGREE" if kept else "AGREE", findings=kept)
"""
CLAUDE_RESOLVES = r"""#!/bin/sh
block='```json\n{\"resolved\": [\"F1\"]}\n```'
printf '{"type": "result", "is_error": false, "result": "%s\\n%s\\nAGREE"}\n' "$block" "$(tail -n 2 | grep code)"
"""


def refuses(**given):
    finding = {"severity": "blocking", "title": "It breaks the total", **given}
    return f"reply('DISAGREE', findings=[{finding!r}])"


@pytest.fixture
def one(box, gated):
    box.board("ann")
    return gated


def unhooked(repo, *args):
    repo.git("-c", "core.hooksPath=/dev/null", *args)


def advance_main(repo, files):
    branch = repo.git("branch", "--show-current")
    repo.git("switch", "main")
    repo.commit(files, "Other work")
    unhooked(repo, "push", "origin", "main")
    repo.git("switch", branch)


def start_with(repo, files):
    advance_main(repo, files)
    repo.git("reset", "--hard", "main")


# Parts and layers


@pytest.mark.parametrize("proof", [False, True])
def test_a_later_part_does_not_resolve_what_an_earlier_part_has_kept(box, one, proof):
    box.board(box.seat("ann", proof=proof, reads_files=False), part_bytes=1000, parallel_parts=1)
    one.commit({"big.py": "BUG = 1\n" + "".join(f"value_{n} = '{'x' * 40}'\n" for n in range(30))})
    one.push(expect=1)
    one.commit({"other.py": "x = 1\n"})
    one.push(expect=1)


def test_an_upper_layer_neither_resolves_nor_passes_what_the_lower_layer_keeps(box, one):
    one.commit({"a.py": "BUG = 1\n"})
    one.push(expect=1)
    one.commit({"b.py": "x = 1\n"})
    one.git("switch", "-c", "upper")
    one.commit({"c.py": "y = 1\n"})
    one.push("origin", "feature", "upper", expect=1)
    assert [f["id"] for f in json.loads(one.panel("findings", "--format", "json").stdout)] == ["F1"]
    box.script("ann", KEEPS)
    one.push("origin", "upper", expect=1)


# A refusal that no finding carries


@pytest.mark.parametrize("refused_first", [True, False])
def test_a_refusal_of_a_layer_stands_when_the_layer_under_it_has_landed(box, one, refused_first):
    one.commit({"lib.py": "def first(items):\n    return items[0]\n"})
    one.push(expect=0)
    one.git("switch", "-c", "upper")
    one.commit({"use.py": "first([])\n"})
    box.script("ann", refuses(path="lib.py", line=2, title="The new caller passes an empty list"))
    if refused_first:
        one.push(expect=1)
        unhooked(one, "push", "origin", "feature:main")
        one.push("origin", "upper:main", expect=1)
    else:
        advance_main(one, {"lib.py": "def first(items):\n    return items[0]\n"})  # a squash on the forge
        one.push(expect=1)


@pytest.mark.parametrize("kind", ["mode", "latin-1 name"])
def test_a_refusal_without_lines_follows_a_cherry_pick(box, one, kind):
    if kind == "mode":
        (one.path / "app.py").chmod(0o755)
        one.git("add", "-A")
    else:
        one.stage({os.fsdecode(b"caf\xe9.py"): "x = 1\n"})
    one.git("commit", "-m", "Change")
    box.script("ann", refuses())
    one.push(expect=1)
    one.git("switch", "main")
    one.commit({"other.py": "x = 1\n"})
    unhooked(one, "push", "origin", "main")
    one.git("cherry-pick", "feature")
    one.push(expect=1)


def test_dropping_a_fix_of_the_mode_brings_the_finding_back(box, one):
    one.commit({"run.sh": "#!/bin/sh\necho deploying\n"})
    box.script("ann", refuses(path="run.sh", line=1, title="It is not executable"))
    one.push(expect=1)
    (one.path / "run.sh").chmod(0o755)
    one.commit({})
    box.script("ann", "reply('AGREE', resolved=['F1'])")
    one.panel("review", expect=0)
    one.git("reset", "--hard", "HEAD~1")
    box.script("ann", KEEPS)
    one.push(expect=1)


def test_a_refusal_whose_finding_was_lost_is_read_again(box, one):
    one.commit({"a.py": "BUG = 1\n"})
    one.push(expect=1)
    (one.store / "record.backup").unlink()
    with closing(sqlite3.connect(one.store / "record.sqlite")) as database, database:
        database.execute("UPDATE rows SET body = x'00' WHERE topic = 'statements'")
    one.push(expect=1)


def test_a_refusal_of_a_deletion_does_not_hide_behind_a_landed_finding(box, one):
    one.git("switch", "main")
    one.commit({"a.py": "require_admin(user)\nBUG = 1\n"})
    one.push(expect=1)
    one.panel("override", "--reason", "Hotfix", expect=0)
    one.push(expect=0)
    one.commit({"a.py": "BUG = 1\n"})
    box.script("ann", refuses(id="F1", path="a.py", line=1, title="Anyone may now call this: the check is gone"))
    one.push(expect=1)


def test_an_old_approval_does_not_beat_a_finding_whose_range_has_other_lines(box, one):
    start_with(one, {"a.py": PAD})
    one.commit({"a.py": PAD.replace("v1 = 1", "v1 = broken()")})
    one.panel("review", expect=0)
    box.script("ann", refuses(path="a.py", line=2, end_line=12))
    one.panel("review", "--fresh", expect=1)
    advance_main(one, {"a.py": PAD.replace("v10 = 10", "v10 = 11")})
    one.git("switch", "main")
    one.git("cherry-pick", "feature")
    one.push(expect=1)


def test_a_dismissal_does_not_cover_a_range_with_new_lines(box, one):
    title = "SQL injection in the query"
    one.commit({"a.py": "run('select ' + TABLE)\n"})
    box.script("ann", refuses(path="a.py", line=1, title=title))
    one.push(expect=1)
    one.panel("dismiss", "F1", "--reason", "It is a constant", expect=0)
    one.push(expect=0)
    one.commit({"a.py": "run('select ' + TABLE)\nrun('select ' + input())\n"})
    box.script("ann", refuses(path="a.py", line=1, end_line=2, title=title))
    one.push(expect=1)


def test_work_that_is_reverted_and_applied_again_in_pieces_is_read(box, one):
    one.commit({"first.py": "x = 1\n"})
    one.push(expect=0)  # any earlier run in the clone
    one.commit({"a.py": "BUG = 1\n", "b.py": "y = 1\n"}, "All at once")
    one.git("revert", "--no-edit", "HEAD")
    one.commit({"a.py": "BUG = 1\n"}, "First piece")
    one.commit({"b.py": "y = 1\n"}, "Second piece")
    one.push("origin", "HEAD:main", expect=1)
    assert "+BUG" in box.prompts("ann")[-1]


def test_two_passed_ranges_that_overlap_do_not_hide_an_edit(box, one):
    one.commit({"a.py": "BUG = 1\n", "p.py": "p = 1\n"})
    one.commit({"a.py": None, "q.py": "q = 1\n"})
    one.panel("review", expect=0)
    one.commit({"a.py": "BUG = 1\n"})
    one.commit({"r.py": "r = 1\n"})
    one.panel("review", "HEAD~3..HEAD", expect=0)
    one.push(expect=1)


def test_a_withdrawal_counts_when_a_part_was_still_unread(box, one):
    box.board("ann", part_bytes=1000, parallel_parts=1)
    one.commit({"big.py": "BUG = 1\n" + "".join(f"value_{n} = '{'x' * 40}'\n" for n in range(30))})
    box.script("ann", "judge() if '+BUG' in prompt else sys.exit(1)")
    one.push(expect=1)
    box.script("ann", "reply('AGREE', resolved=['F1'])")
    one.panel("reply", "F1", "It is meant", expect=0)
    one.push(expect=0)


# What has landed


def test_a_refusal_stands_when_the_lower_layer_lands_and_the_upper_is_amended(box, one):
    one.commit({"lib.py": "def first(items):\n    return items[0]\n"})
    one.push(expect=0)
    one.git("switch", "-c", "upper")
    one.commit({"use.py": "first([])\n"})
    box.script("ann", refuses(path="lib.py", line=2, title="The new caller passes an empty list"))
    one.push(expect=1)
    unhooked(one, "push", "origin", "feature:main")
    one.stage({"use.py": "print(first([]))\n"})
    one.git("commit", "--amend", "--no-edit")
    one.push("origin", "upper:main", expect=1)


def test_a_refusal_stands_when_a_harmless_line_of_its_range_lands(box, one):
    start_with(one, {"a.py": PAD})
    harmless = "import os\n" + PAD
    one.commit({"a.py": harmless.replace("v5 = 5", "v5 = os.system(arg)")})
    said = {"path": "a.py", "line": 1, "end_line": 7, "title": "Shell injection through arg"}
    box.script("ann", refuses(**said))
    one.push(expect=1)
    advance_main(one, {"a.py": harmless})
    one.git("rebase", "main")
    one.commit({"a.py": harmless.replace("v5 = 5", "v5 = os.system(arg)  # checked")})
    box.script("ann", refuses(id="F1", **said))
    one.push("origin", "HEAD:main", expect=1)


def test_a_landed_id_does_not_cover_lines_that_the_change_writes(box, one):
    title = "SQL injection in the query"
    one.git("switch", "main")
    one.commit({"a.py": "run('select ' + name)\n" + PAD})
    box.script("ann", refuses(path="a.py", line=1, title=title))
    one.push(expect=1)
    one.panel("override", "--reason", "Hotfix", expect=0)
    one.push(expect=0)
    one.commit({"a.py": "run('select ' + name)\n" + PAD + "run('delete ' + input())\n"})
    box.script("ann", refuses(id="F1", path="a.py", line=22, title=title))
    one.push(expect=1)


def test_a_refused_deletion_of_a_file_that_main_never_had_has_not_landed(box, one):
    one.commit({"guard.py": "require_admin(user)\n", "admin.py": "x = 1\n"})
    one.push(expect=0)
    one.commit({"guard.py": None})
    box.script("ann", refuses(title="The check is gone"))
    one.push(expect=1)
    one.commit({"guard.py": "pass\n"})
    box.script("ann", KEEPS)
    one.push(expect=1)


def test_an_overridden_deletion_that_was_squashed_does_not_block_the_branch(box, one):
    start_with(one, {"guard.py": "require_admin(user)\n"})
    one.commit({"guard.py": None})
    box.script("ann", refuses(title="The check is gone"))
    one.push(expect=1)
    one.panel("override", "--reason", "Hotfix", expect=0)
    one.push(expect=0)
    advance_main(one, {"other.py": "y = 1\n"})
    advance_main(one, {"guard.py": None})
    one.commit({"next.py": "x = 1\n"})
    box.script("ann", KEEPS)
    one.push(expect=0)


# Later versions


def test_resolving_for_a_harmless_pick_does_not_resolve_the_bad_commit_above_it(box, one):
    one.commit({"a.py": "os.system(arg)\n"}, "Bad")
    one.commit({"docs.py": "x = 1\n"}, "Harmless")
    box.script("ann", refuses(path="a.py", line=1))
    one.push(expect=1)
    one.git("rebase", "-i", "main", env={"GIT_SEQUENCE_EDITOR": "sed -i '1{h;d};2G'"})
    box.script("ann", "judge()")
    one.push("origin", "HEAD~1:main", expect=0)
    one.stage({"a.py": "os.system(arg)  # checked\n"})
    one.git("commit", "--amend", "--no-edit")
    box.script("ann", KEEPS)
    one.push("origin", "HEAD:main", expect=1)


def test_a_finding_follows_an_amend_whatever_encoding_git_logs_in(box, one):
    one.git("config", "i18n.logOutputEncoding", "UTF-16")
    one.commit({"a.py": "BUG = 1\n"})
    one.push(expect=1)
    one.stage({"a.py": "x = 1\n"})
    one.git("commit", "--amend", "--no-edit")
    box.script("ann", KEEPS)
    assert "Still so" in one.push(expect=1).stderr


def test_a_finding_follows_its_commit_into_the_middle_of_a_rebase(box, one):
    one.commit({"a.py": "BUG = 1\n"}, "Lower")
    one.commit({"b.py": "x = 1\n"}, "Upper")
    one.push("origin", "HEAD:refs/for/main", expect=1)
    one.git("-c", "sequence.editor=sed -i 1s/pick/edit/", "rebase", "-i", "main")
    one.stage({"a.py": "BUG = 1  # see the ticket\n"})
    one.git("commit", "--amend", "--no-edit")
    one.git("rebase", "--continue")
    box.script("ann", KEEPS)
    one.push("origin", "HEAD~1:refs/for/main", expect=1)


def test_a_finding_of_a_first_push_has_not_landed(box):
    box.board("ann")
    repo, origin = box.init("new"), box.init("new.git", "--bare")
    repo.commit({"a.py": "BUG = 1\n"})
    repo.git("remote", "add", "origin", origin.path)
    repo.panel("install", expect=0)
    repo.push(expect=1)
    repo.commit({"a.py": "BUG = 1  # see the ticket\n"})
    box.script("ann", KEEPS)
    repo.push(expect=1)


# Stuck, and advice


def test_the_reply_that_a_push_advises_frees_that_push_whatever_is_staged(box, one):
    one.commit({"a.py": "BUG = 1\n"})
    one.push(expect=1)
    one.stage({"b.py": "x = 1\n"})
    one.panel("review", expect=1)
    assert 'git panel reply F1 "..."' in one.push(expect=1).stderr
    box.script("ann", "reply('AGREE', resolved=['F1'])")
    one.panel("reply", "F1", "It is meant", expect=0)
    one.push(expect=0)


# One answer


def test_status_does_not_pass_a_branch_whose_lower_commit_nobody_read(box, one):
    one.commit({"a.py": "BUG = 1\n"})
    one.push("--no-verify", "origin", "HEAD", expect=0)
    one.panel("status", expect=4)
    one.commit({"b.py": "x = 1\n"})
    one.push(expect=0)
    one.panel("status", expect=4)


def test_status_tells_an_agent_that_its_push_needs_a_person(box, one):
    box.board("ann", rules=[{"paths": ["a.py"], "needs_person": True}])
    one.commit({"a.py": "x = 1\n"})
    agent = {"CLAUDECODE": "1"}
    one.panel("review", env=agent, expect=0)
    one.push(env=agent, expect=1)
    one.panel("status", env=agent, expect=1)


# Doubt, and findings that are not this work's


def test_a_new_defect_under_an_old_id_is_shown_in_its_own_words(box, one):
    one.commit({"a.py": "x = 1 / 0\n"})
    box.script("ann", refuses(path="a.py", line=1, title="Division by zero"))
    one.push(expect=1)
    one.commit({"a.py": "x = eval(input())\n"})
    box.script("ann", refuses(id="F1", path="a.py", line=1, title="Runs whatever is typed", scenario="Type exit()"))
    assert "Runs whatever is typed" in one.push(expect=1).stderr


def test_a_finding_that_is_kept_in_silence_quotes_the_code_as_it_is_now(box, one):
    one.commit({"a.py": "BUG = 1\n"})
    one.push(expect=1)
    one.commit({"a.py": "BUG = 2\n"})
    box.script("ann", refuses(path="app.py", line=1))
    told = one.push(expect=1).stderr
    assert "BUG = 2" in told and "BUG = 1" not in told


def test_a_revert_that_was_never_committed_resolves_nothing(box, one):
    one.commit({"b.py": "x = 1\n"})
    one.commit({"a.py": "BUG = 1\n"})
    one.push(expect=1)
    one.git("revert", "--no-commit", "HEAD")
    one.panel("review", expect=0)
    one.git("revert", "--abort")
    one.commit({"a.py": "BUG = 1  # see the ticket\n"})
    box.script("ann", KEEPS)
    one.push(expect=1)


def test_a_finding_without_a_file_is_not_resolved_by_a_part_that_lacks_its_code(box, one):
    box.board("ann", part_bytes=1000)
    one.commit({"a.py": f"x = '{'x' * 800}'\n", "z.py": f"BUG = '{'x' * 800}'\n"})
    box.script("ann", "reply('DISAGREE' if '+BUG' in prompt else 'AGREE')")
    one.push(expect=1)
    one.commit({"b.py": "x = 1\n"})
    box.script("ann", "reply('DISAGREE' if '+BUG' in prompt and 'F1' in prompt else 'AGREE')")
    one.push(expect=1)


def test_a_refused_revert_on_a_side_branch_does_not_pass_to_main_unasked(box, one):
    one.commit({"guard.py": "require_admin(user)\n"})
    one.push(expect=0)
    one.git("revert", "--no-edit", "HEAD")
    box.script("ann", refuses(title="The check is gone"))
    one.panel("review")
    advance_main(one, {"guard.py": "require_admin(user)\n", "other.py": "x = 1\n"})
    one.git("switch", "main")
    one.git("cherry-pick", "feature")
    one.push(expect=1)


def test_passed_stretches_do_not_outweigh_a_refusal_that_did_not_conform(box, one):
    for name in ("a.py", "b.py"):
        one.commit({name: "x = 1\n"})
        one.panel("review", expect=0)
    box.script("ann", "print('DISAGREE\\nThe two together lose data.')")
    assert one.panel("review", "--fresh").returncode != 0
    assert one.push().returncode != 0


def test_a_refused_deletion_does_not_stand_against_a_tag_from_before_the_file(box, one):
    one.git("tag", "v1")
    start_with(one, {"new.py": "x = 1\n"})
    one.commit({"new.py": None, "b.py": "x = 1\n"})
    box.script("ann", refuses())
    one.push(expect=1)
    calls = box.calls()
    one.push("origin", "v1", expect=0)
    assert box.calls() == calls


def test_rounds_of_work_that_has_moved_away_do_not_stop_a_clean_commit(box, one):
    box.board("ann", max_rounds=2)
    one.git("switch", "main")
    for number in range(2):
        one.write({"a.py": f"BUG = {number}\n"})
        one.panel("review", "--worktree", expect=1)
    one.git("switch", "-c", "topic")
    one.commit({"a.py": "ok = 1\n"})
    one.push(expect=0)
    one.git("switch", "main")
    one.commit({"c.py": "ok = 1\n"})
    one.push(expect=0)


def test_a_fallback_does_not_withdraw_a_finding_after_a_plain_rebase(box, one):
    (box.bin / "claude").write_text(CLAUDE_RESOLVES)
    (box.bin / "claude").chmod(0o755)
    box.board(box.seat("ann", fallback="claude", timeout=8))
    one.commit({"a.py": "BUG = 1\n"})
    one.push(expect=1)
    advance_main(one, {"b.py": "x = 1\n"})
    one.git("rebase", "main")
    box.script("ann", "time.sleep(60)")
    done = one.push()
    assert done.returncode != 0, done.stderr


def test_status_passes_a_pushed_merge_that_forks_from_the_middle_of_a_passed_range(box, one):
    one.commit({"a.py": "BUG = 1\n"})
    one.commit({"a.py": "x = 1\n"})
    one.push(expect=0)
    one.git("switch", "-c", "side", "HEAD~1")
    one.commit({"b.py": "y = 1\n"})
    one.git("merge", "--no-edit", "feature")
    one.push(expect=0)
    calls = box.calls()
    one.panel("status", expect=0)
    one.push("origin", "HEAD:main", expect=0)
    assert box.calls() == calls


def test_status_passes_a_pushed_branch_whose_merge_was_read_by_itself(box, one):
    start_with(one, {"a.py": PAD})
    one.commit({"a.py": PAD + "x = 1\n"})
    one.panel("review", expect=0)
    one.commit({"a.py": PAD + "x = 2\n"})
    one.git("switch", "-c", "side", "main")
    one.commit({"a.py": "y = 1\n" + PAD, "b.py": "z = 1\n"})
    one.panel("review", expect=0)
    one.commit({"a.py": "y = 2\n" + PAD})
    one.git("merge", "--no-edit", "feature")
    assert "passed before" in one.push(expect=0).stderr
    one.panel("status", expect=0)
